// Leads each rank through the model, and sorts the numbers on its tape by the line that they belong to.
#include "deck/base/slots.hpp"
#include "deck/events/vocabulary.hpp"
#include "model/model.hpp"
#include "transfers.hpp"

#include <map>

namespace motifdeck::extract {
namespace {

Keep what_to_keep(const Event &event) {
    if (has_shares(event.op)) {
        return has_owned_blocks(event.op) ? Keep::by_owner : event.has(Flag::in_place) ? Keep::each : Keep::total;
    }
    const bool tied = event.has(Flag::in_place) || event.has(Flag::persistent) || event.has(Flag::cancelled);
    return tied || event.count != 0 ? Keep::each : Keep::histogram;
}

template <typename Visit>
void each_node(Tree &tree, Visit &&visit) {
    for (NodeNumbers &node : tree.nodes) {
        visit(node);
        if (node.gap) {
            each_node(*node.gap->tree, visit);
        }
    }
}

class Gatherer {
public:
    Gatherer(Model &model, const Tape &tape, const Steps &steps, const std::vector<Id> &lines, KeepTimes keep)
        : model_(model), tape_(tape), steps_(steps), lines_(lines), keep_(keep),
          exchanges_(model.shared->nodes.size()) {
        std::set<std::pair<Id, Id>> seen;
        for (size_t at = 0; at < lines.size(); ++at) {
            if (seen.emplace(lines[at], steps.sequence[at].form).second) {
                add_lines(model.shared->nodes[lines[at]], steps.forms[steps.sequence[at].form]);
            }
        }
    }

    void add_rank(int64_t rank) {
        rank_ = rank;
        TapeReader numbers(tape_.ranks[rank], rank);
        numbers_ = &numbers;
        for (ExchangeSizes &exchange : exchanges_) {
            exchange.use = 0;
        }
        StepWalker walker(tape_, steps_, rank);
        for (size_t at = 0; at < lines_.size(); ++at) {
            NodeNumbers &node = model_.shared->nodes[lines_[at]];
            const Parts::Part part = walker.enter(steps_.sequence[at]);
            read_gap(node.gap.get(), walker);
            if (node.lines[0].name == nullptr) {
                read_collective(node, part);
            } else if (part.size() > 0) {
                read_exchange(node.lines[0], *steps_.forms[steps_.sequence[at].form].name, part,
                              exchanges_[lines_[at]]);
            }
        }
        walker.finish();
        read_gap(model_.last_gap.get(), walker);
        model_.tail.push(tape_.ranks[rank].tail_ns);
        end_rank();
    }

    // A motif's sizes stay apart if each is the same for all its messages, and differs from the others at some time.
    // Sizes that differ between pairs need a row for each pair anyway, so one table serves.
    void share_size_keys() {
        for (size_t number = 0; number < exchanges_.size(); ++number) {
            std::map<std::vector<int64_t>, Id> keys;
            for (size_t item = 0; item < exchanges_[number].by_item.size(); ++item) {
                const Line &line = model_.shared->nodes[number].lines[0];
                const Id key = line.fields[item].size_key;
                const std::string &name = line.name->items[item].key;
                if (key != no_id && (name == "bytes" || name == "back_bytes")) {
                    const auto &sizes =
                        exchanges_[number].is_even ? exchanges_[number].by_item[item] : std::vector<int64_t>();
                    model_.size_keys[key].same_as = keys.emplace(sizes, key).first->second;
                }
            }
        }
    }

    // For Folded::walk.
    void line(const Node &node) {
        std::deque<Line> &lines = tree_->nodes[node.number].lines;
        if (lines.empty()) {
            add_plain_line(lines, **next_action_);
        }
        read_plain(lines[0], **next_action_++);
    }
    void again(const Node & /*loop*/) {}
    void count(const Node &node, int64_t count) { tree_->nodes[node.number].column.push(count); }

private:
    struct ExchangeSizes {
        // For each item, its size at each use of the line.
        std::vector<std::vector<int64_t>> by_item;
        bool is_even = true;
        size_t use = 0;
    };
    // Where the numbers of a rank's calls in an exchange go.
    struct PartPlan {
        struct PlannedCall {
            int64_t to_offset;
            // The item and the key of its size, which is its first number; no item if it does not send.
            Id item;
            Id size_key;
            uint8_t time_field;
            int8_t numbers;
        };
        const Name::Plan *plan;
        std::vector<PlannedCall> calls;
        // For LaterTimes.
        uint64_t order;
    };

    static void add_plain_line(std::deque<Line> &lines, const Action &action) {
        lines.emplace_back().action = &action;
        lines.back().fields.resize(plain_field_count);
    }

    void add_lines(NodeNumbers &node, const Form &form) {
        if (!form.is_collective && node.lines.empty()) {
            Line &line = node.lines.emplace_back();
            line.name = form.name;
            line.fields.resize(form.name->items.size() + time_field_count);
            first_keys_[&line] = static_cast<Id>(model_.size_keys.size());
            model_.size_keys.resize(model_.size_keys.size() + form.name->items.size(),
                                    {Keep::histogram, true, true, true});
        }
        for (size_t at = 0; form.is_collective && at < form.parts.size(); ++at) {
            const Action &action = *tape_.bursts[*form.parts[at].begin()].actions[0];
            if (std::none_of(node.lines.begin(), node.lines.end(),
                             [&](const Line &line) { return line.action->kind == action.kind; })) {
                add_plain_line(node.lines, action);
            }
        }
    }

    void read_gap(Gap *gap, const StepWalker &walker) {
        if (gap == nullptr) {
            return;
        }
        gap->is_there.push(walker.gap().empty() ? 0 : 1);
        if (!walker.gap().empty()) {
            tree_ = gap->tree.get();
            next_action_ = walker.gap().data();
            tree_->folded.walk(gap->sequences.at(walker.gap_hash()), *this);
        }
    }

    void read_collective(NodeNumbers &node, const Parts::Part &part) {
        const Action *action = part.size() > 0 ? tape_.bursts[*part.begin()].actions[0] : nullptr;
        for (Line &line : node.lines) {
            const bool is_own = action != nullptr && line.action->kind == action->kind;
            line.takes_part.push(is_own ? 1 : 0);
            if (is_own) {
                read_plain(line, *action);
            }
        }
    }

    const PartPlan &plan_of(Line &line, const Name &name, const Parts::Part &part) {
        const auto [known, is_new] = part_plans_.try_emplace(mix(hash_of(part) + name.hash, first_keys_.at(&line)));
        PartPlan &plan = known.value();
        if (!is_new) {
            return plan;
        }
        plan.plan = &name.plan(tape_, part);
        const std::vector<Id> items = name.items_sent(tape_, part);
        auto next_item = items.begin();
        ExchangeTimes times(*plan.plan);
        plan.order = plan.plan->later_calls;
        each_action(tape_, part, [&](const Action &action) {
            // Waits may be grouped otherwise from one use to the next.
            plan.order =
                action.event.op == Op::wait ? plan.order : mix(plan.order, static_cast<uint64_t>(action.event.op));
            const Id item = action.event.sends() ? *next_item++ : no_id;
            const Id key = item != no_id ? line.fields[item].size_key = first_keys_.at(&line) + item : no_id;
            if (item != no_id) {
                note_use(key, action.event, true);
            }
            plan.calls.push_back(
                {action.to_offset, item, key, static_cast<uint8_t>(times.add(action.event, 0)), action.numbers});
        });
        return plan;
    }

    void read_exchange(Line &line, const Name &name, const Parts::Part &part, ExchangeSizes &sizes) {
        const PartPlan &planned = plan_of(line, name, part);
        const Name::Plan &plan = *planned.plan;
        Field *times = &line.fields[name.items.size()];
        sizes.by_item.resize(name.items.size());
        ExchangeTimes compute(plan);
        int64_t messages = 0;
        int64_t all_bytes = 0;
        later_ns_.clear();
        std::optional<size_t> first_send;
        for (const PartPlan::PlannedCall &call : planned.calls) {
            const int64_t gap_ns = numbers_->number();
            const int64_t bytes = call.numbers > 0 ? numbers_->number() : 0;
            for (int8_t at = 1; at < call.numbers; ++at) {
                numbers_->number();
            }
            compute.add(call.time_field, gap_ns);
            if (keep_ == KeepTimes::exact) {
                times[&call == planned.calls.data() ? first_time : later_times].column.push(gap_ns);
            } else if (call.time_field == later_times) {
                later_ns_.push_back(gap_ns);
            } else if (call.time_field == time_before_send && plan.first_send_takes_gaps && !first_send) {
                first_send = later_ns_.size();
            }
            if (call.item == no_id) {
                continue;
            }
            model_.transfers.add(rank_ + call.to_offset, true, {call.size_key, 0, bytes});
            if (sizes.is_even) {
                std::vector<int64_t> &by_use = sizes.by_item[call.item];
                by_use.resize(std::max(by_use.size(), sizes.use + 1), bytes);
                sizes.is_even = by_use[sizes.use] == bytes;
            }
            ++messages;
            all_bytes += bytes;
        }
        model_.motif_messages += name.is_motif() ? messages : 0;
        model_.motif_bytes += name.is_motif() ? all_bytes : 0;
        ++sizes.use;
        if (first_send) {
            later_ns_.insert(later_ns_.begin() + *first_send, compute.gaps_before_send());
        }
        if (keep_ == KeepTimes::by_use && plan.later_calls > 1) {
            // The line may group its waits otherwise.
            later_ns_.resize(plan.later_calls);
            line.later.add(rank_, planned.order, later_ns_);
        }
        const auto sums_ns = compute.sums();
        const int64_t uses[] = {1, plan.later_calls, plan.inner_uses[0], plan.inner_uses[1]};
        for (size_t field = 0; field < time_field_count && keep_ != KeepTimes::exact; ++field) {
            if (field == later_times && keep_ == KeepTimes::by_call &&
                static_cast<int64_t>(later_ns_.size()) == uses[field]) {
                std::for_each(later_ns_.begin(), later_ns_.end(), [&](int64_t ns) { times[field].column.push(ns); });
            } else if (uses[field] > 0) {
                times[field].column.push((sums_ns[field] + uses[field] / 2) / uses[field], uses[field]);
            }
        }
    }

    void read_plain(Line &line, const Action &action) {
        const Event &event = numbers_->event(action);
        const OpInfo &info = op_info(event.op);
        Field *sides[2] = {};
        for (size_t at = 0; at < info.numbers.size(); ++at) {
            const NumberKey &key = info.numbers[at];
            if (key.role == Role::sent || key.role == Role::received || key.role == Role::shares) {
                sides[0] = key.role != Role::sent ? &line.fields[at] : sides[0];
                sides[1] = key.role != Role::received ? &line.fields[at] : sides[1];
            } else if (key.member != &Event::made || event.made != none) {
                // A rank that is left out of a new communicator does not evaluate its name.
                line.fields[at].column.push(event.*key.member);
            }
            if (key.role == Role::request && key.member == &Event::handle && event.op != Op::mrecv) {
                use_request(event.handle, line);
            } else if (key.member == &Event::root) {
                line.fields[default_field].column.push(
                    action.comm.remote.size() == 0 && event.root == action.comm.members[0] ? 1 : 0);
            }
        }
        line.fields[gap_field].column.push(event.gap_ns);
        each_transfer(event, action.comm, rank_, [&](int64_t peer, bool sending, int64_t bytes) {
            Id &key = sides[sending ? 1 : 0]->size_key;
            if (key == no_id) {
                key = static_cast<Id>(model_.size_keys.size());
                model_.size_keys.emplace_back();
            }
            note_use(key, event, sending);
            const Id channel = 1 + channels_(mix(channel_of(event, action.comm, sending), 0)).number;
            model_.transfers.add(peer, sending, {key, channel, bytes});
        });
        if (event.request != none) {
            line.fields[request_field].column.push(event.request);
            grown_to(openers_, event.request) = &line;
        }
        if (event.op == Op::wait) {
            line.fields[default_field].column.push(action.waits_for_all ? 1 : 0);
            std::for_each(action.list.begin(), action.list.end(), [&](int64_t request) { use_request(request, line); });
        }
        if (!info.lists.empty()) {
            line.fields[list_field].column.push(list_number(action.list));
            line.fields[recv_list_field].column.push(list_number(action.recv_list));
        }
    }

    void use_request(int64_t request, const Line &user) {
        if (Line *opener = grown_to(openers_, request)) {
            opener->request_users.insert(&user);
        }
    }

    int64_t list_number(const std::vector<int64_t> &list) {
        const auto [known, is_new] = lists_.try_emplace(mix(reinterpret_cast<uintptr_t>(&list), 0));
        if (is_new) {
            const auto [number, is_new_list] = list_numbers_(hash_of(list));
            model_.lists.insert(model_.lists.end(), is_new_list ? 1 : 0, list);
            known.value() = number;
        }
        return known->second;
    }

    void note_use(Id number, const Event &event, bool sending) {
        SizeKey &key = model_.size_keys[number];
        key.keep = std::max(key.keep, what_to_keep(event));
        (sending ? key.sends : key.receives) = true;
    }

    void end_rank() {
        model_.transfers.end_rank(rank_);
        const auto end_gap = [&](Gap *gap) { gap != nullptr ? gap->is_there.end_rank(rank_, model_.pool) : void(); };
        const auto end_node = [&](NodeNumbers &node) {
            node.column.end_rank(rank_, model_.pool);
            end_gap(node.gap.get());
            for (Line &line : node.lines) {
                line.takes_part.end_rank(rank_, model_.pool);
                for (Field &field : line.fields) {
                    field.column.end_rank(rank_, model_.pool);
                }
            }
        };
        each_node(*model_.shared, end_node);
        end_gap(model_.last_gap.get());
        if (model_.last_gap) {
            each_node(*model_.last_gap->tree, end_node);
        }
        model_.tail.end_rank(rank_, model_.pool);
    }

    Model &model_;
    const Tape &tape_;
    const Steps &steps_;
    const std::vector<Id> &lines_;
    KeepTimes keep_;
    // By node.
    std::vector<ExchangeSizes> exchanges_;
    std::map<const Line *, Id> first_keys_;
    ByHash<PartPlan> part_plans_;
    Numbering channels_;
    Numbering list_numbers_;
    ByHash<Id> lists_;

    int64_t rank_ = 0;
    TapeReader *numbers_ = nullptr;
    // By request slot.
    std::vector<Line *> openers_;
    // The times before an exchange's later calls.
    std::vector<int64_t> later_ns_;
    // The gap that is being read.
    Tree *tree_ = nullptr;
    const Action *const *next_action_ = nullptr;
};

} // namespace

void gather_numbers(Model &model, const Tape &tape, const Steps &steps, const std::vector<Id> &lines, KeepTimes keep,
                    const Progress &progress) {
    Gatherer gatherer(model, tape, steps, lines, keep);
    for (int64_t rank = 0; rank < model.ranks; ++rank) {
        progress("Gathering values", rank, model.ranks);
        gatherer.add_rank(rank);
    }
    gatherer.share_size_keys();
    model.transfers.finish();
}

} // namespace motifdeck::extract
