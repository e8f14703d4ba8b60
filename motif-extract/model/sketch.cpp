#include "model/sketch.hpp"

#include "deck/base/slots.hpp"
#include "deck/events/memory_source.hpp"
#include "deck/events/vocabulary.hpp"
#include "model/tape_writer.hpp"
#include "transfers.hpp"

#include <numeric>

namespace motifdeck::extract {
namespace {

// The calls from one site in one gap, over all ranks.
struct Extra {
    Activity::Is is;
    uint32_t site;
    Statement line;
    // By pair, or by rank and none.
    std::map<std::pair<int64_t, int64_t>, double> bytes = {};
    double calls = 0;
    std::set<int64_t> files = {};
};

Statement line_of(const Event &event) {
    Statement line = motif_line(std::string(op_info(event.op).name));
    line.kind = is_collective(event.op) ? Kind::motif : Kind::op;
    for (const WordKey &key : op_info(event.op).words) {
        if (key.get(event) != key.get(Event()) && key.name != "layout") {
            line.with(std::string(key.name), std::string(key.words[key.get(event)]));
        }
    }
    return line;
}

// A member's block, or its mean share.
double block_of(const Event &event) {
    const List list = event.op == Op::scatterv ? List() : event.list;
    return !has_shares(event.op) || list.empty()
               ? static_cast<double>(event.bytes + event.recv_bytes)
               : std::accumulate(list.begin(), list.end(), 0.0) / static_cast<double>(list.size());
}

class Sketcher {
public:
    Sketcher(const Tape &tape, const std::optional<Placement> &grid, const std::vector<StepHint> &hints,
             const Progress &progress)
        : tape_(tape), grid_(grid), hints_(hints), namer_(tape, grid, false),
          steps_(find_steps(tape, &namer_, hints, progress)), activities_(steps_.forms.size(), no_id),
          totals_(steps_.sequence.size()) {
        Numbering sizes;
        for (size_t at = 0; at < totals_.size(); ++at) {
            const Step &step = steps_.sequence[at];
            Id &activity = activities_[step.form];
            activity = activity != no_id ? activity : add_activity(steps_.forms[step.form], tape);
            const auto [number, is_new] = sizes(mix(step.form, step.sizes));
            totals_[at] = {activity, number};
            is_first_.push_back(is_new);
            sketch_.sizes.resize(sketch_.sizes.size() + (is_new ? 1 : 0));
        }
        for (int64_t rank = 0; rank < tape.size(); ++rank) {
            progress("Gathering values", rank, tape.size());
            add_rank(rank);
        }
    }

    Sketch finish(bool fold) {
        if (fold) {
            auto [tokens, sequence] = tokens_of(tape_, steps_, true);
            const Folded folded(std::move(tokens), {std::move(sequence)}, {1});
            folded.walk(0, *this);
            sketch_.tree = folded.nodes();
        }
        for (size_t at = 0; at <= totals_.size(); ++at) {
            for (const Extra &extra : extras_.count(at) != 0 ? extras_[at] : std::vector<Extra>()) {
                add_occurrence(extra);
            }
            if (at < totals_.size()) {
                sketch_.occurrences.push_back(totals_[at]);
            }
        }
        for (Id at = 0; at < hints_.size(); ++at) {
            const Tape line = expansion_of(hints_[at].line, tape_.size());
            sketch_.idle_hints.insert(sketch_.idle_hints.end(), line.messages == 0 && !line.ranks.empty() ? 1 : 0, at);
        }
        return std::move(sketch_);
    }

    // For Folded::walk.
    void line(const Node &node) { totals_[walked_++].line = node.number; }
    void again(const Node &loop) { totals_[walked_].again = loop.number; }
    void count(const Node & /*node*/, int64_t /*count*/) {}

private:
    Id add_activity(const Form &form, const Tape &tape) {
        Activity &activity = sketch_.activities.emplace_back();
        activity.is = form.is_collective ? Activity::Is::collective : Activity::Is::exchange;
        activity.sites = form.sites;
        activity.hints = form.hints;
        activity.ranks = form.parts.ranks();
        const auto share = 1 / static_cast<double>(form.parts.size());
        for (size_t at = 0; at < form.parts.size(); ++at) {
            const Parts::Part part = form.parts[at];
            if (form.is_collective) {
                // A root may differ from the other members in its words.
                const Action &action = *tape.bursts[*part.begin()].actions[0];
                activity.line = at + 1 == form.parts.size() ? line_of(action.event) : Statement();
                activity.rows.push_back({part.rank, action.comm.members[0], action.comm.members.size()});
                continue;
            }
            const std::vector<Id> items = form.name->items_sent(tape, part);
            auto item = items.begin();
            each_action(tape, part, [&](const Action &action) {
                if (action.event.sends()) {
                    activity.rows.push_back({part.rank, part.rank + action.to_offset, *item++});
                }
            });
            const Name::Plan &plan = form.name->plan(tape, part);
            activity.time_uses[later_times] += share * static_cast<double>(plan.later_calls);
            activity.time_uses[time_before_send] += share * static_cast<double>(plan.inner_uses[0]);
            activity.time_uses[time_before_wait] += share * static_cast<double>(plan.inner_uses[1]);
        }
        if (!form.is_collective) {
            activity.line = form.name->line;
            activity.items = form.name->items;
            activity.inner_keys = form.name->inner_keys;
        }
        return static_cast<Id>(sketch_.activities.size() - 1);
    }

    void add_rank(int64_t rank) {
        TapeReader numbers(tape_.ranks[rank], rank);
        StepWalker walker(tape_, steps_, rank);
        files_.clear();
        for (size_t at = 0; at <= totals_.size(); ++at) {
            Parts::Part part{rank, nullptr, nullptr};
            at < totals_.size() ? void(part = walker.enter(steps_.sequence[at])) : walker.finish();
            int64_t gap_ns = 0;
            for (const Action *action : walker.gap()) {
                const Event &event = numbers.event(*action);
                gap_ns += event.worker == 0 ? event.gap_ns : 0;
                add_own_call(at, rank, *action, event);
            }
            if (at == totals_.size()) {
                sketch_.tail_ns +=
                    static_cast<double>(gap_ns + tape_.ranks[rank].tail_ns) / static_cast<double>(tape_.size());
            } else if (part.size() > 0) {
                add_part(at, part, gap_ns, numbers);
            }
        }
        sketch_.compute_ns.push_back(tape_.ranks[rank].compute_ns);
    }

    void add_part(size_t at, const Parts::Part &part, int64_t gap_ns, TapeReader &numbers) {
        const Form &form = steps_.forms[steps_.sequence[at].form];
        Occurrence &step = totals_[at];
        std::vector<double> unused;
        std::vector<double> &sizes = is_first_[at] ? sketch_.sizes[step.sizes] : unused;
        std::array<int64_t, time_field_count> sums_ns{};
        if (form.is_collective) {
            const Action &action = *tape_.bursts[*part.begin()].actions[0];
            const Event &event = numbers.event(action);
            sums_ns[first_time] = event.gap_ns;
            sizes.push_back(block_of(event));
            if (is_neighbor(event.op)) {
                add_own_call(at, part.rank, action, event);
            }
        } else {
            ExchangeTimes compute(form.name->plan(tape_, part));
            each_action(tape_, part, [&](const Action &action) {
                const CallSizes call = numbers.sizes(action);
                compute.add(action.event, call.gap_ns);
                sizes.insert(sizes.end(), action.event.sends() && is_first_[at] ? 1 : 0,
                             static_cast<double>(call.sent));
            });
            sums_ns = compute.sums();
        }
        sums_ns[first_time] += gap_ns;
        for (size_t field = 0; field < time_field_count; ++field) {
            step.times_ns[field] += static_cast<double>(sums_ns[field]) / static_cast<double>(form.parts.size());
        }
        step.slowest_ns = std::max(step.slowest_ns, std::accumulate(sums_ns.begin(), sums_ns.end(), 0.0));
    }

    Extra &extra_at(size_t step, Activity::Is is, uint32_t site, const Statement &line) {
        std::vector<Extra> &extras = extras_[step];
        const auto found = std::find_if(extras.begin(), extras.end(), [&](const Extra &extra) {
            return extra.is == is && extra.site == site && extra.line.head == line.head;
        });
        return found != extras.end() ? *found : extras.emplace_back(Extra{is, site, line});
    }

    void add_own_call(size_t step, int64_t rank, const Action &action, const Event &event) {
        const auto note = [&](Extra &extra, int64_t peer, double bytes) {
            extra.bytes[{rank, peer}] += bytes;
            ++extra.calls;
        };
        if (event.sends()) {
            note(extra_at(step, Activity::Is::exchange, event.site, {}), event.to, static_cast<double>(event.bytes));
        } else if (is_neighbor(event.op)) {
            const std::vector<int64_t> &peers = action.comm.destinations;
            for (size_t at = 0; at < peers.size(); ++at) {
                note(extra_at(step, Activity::Is::exchange, event.site, {}), peers[at],
                     static_cast<double>(at < event.list.size() ? event.list[at] : event.bytes));
            }
            sketch_.neighborhood = {sketch_.neighborhood[0] + 1,
                                    sketch_.neighborhood[1] + static_cast<int64_t>(peers.size())};
        } else if (is_collective(event.op)) {
            note(extra_at(step, Activity::Is::collective, event.site, line_of(event)), none, block_of(event));
        } else if (event.op == Op::open) {
            grown_to(files_, event.made) = {event, step};
        } else if ((event.op == Op::read || event.op == Op::write) && event.bytes > 0) {
            const auto &[open, opened_at] = grown_to(files_, event.handle);
            Statement line = motif_line(std::string(op_info(event.op).name));
            const WordKey &api = op_info(Op::open).words[0];
            line.with("api", std::string(api.words[api.get(open)]))
                .with("collective", event.has(Flag::collective) ? "yes" : "no");
            // A file that stays open from step to step is a plain operation's.
            line.kind = opened_at == step ? Kind::motif : Kind::op;
            Extra &extra = extra_at(step, Activity::Is::file, open.site, line);
            note(extra, none, static_cast<double>(event.bytes));
            extra.files.insert(open.file);
        } else if (is_one_sided(event.op) || (is_io(event.op) && event.op != Op::close && event.op != Op::read)) {
            ++sketch_.calls_left_out;
        }
    }

    // The activity of messages that are all posted at once between these pairs.
    Id exchange_of(const Extra &extra) {
        RunInfo info;
        info.ranks = tape_.size();
        MemorySource run(info);
        std::map<int64_t, std::vector<int64_t>> requests;
        for (const bool sends : {false, true}) {
            for (const auto &[pair, bytes] : extra.bytes) {
                const int64_t rank = sends ? pair.first : pair.second;
                Event event;
                event.op = sends ? Op::send : Op::recv;
                event.site = extra.site;
                (sends ? event.to : event.from) = sends ? pair.second : pair.first;
                event.request = requests[rank].emplace_back(requests[rank].size());
                run.rank(rank).push(event);
            }
        }
        for (const auto &[rank, slots] : requests) {
            Event wait;
            wait.op = Op::wait;
            wait.list = slots;
            run.rank(rank).push(wait);
        }
        const Tape tape = read_tape(run);
        Namer namer(tape, grid_, false);
        const Steps steps = find_steps(tape, &namer, hints_, {});
        if (steps.sequence.size() == 1 && steps.forms[steps.sequence[0].form].parts.size() == requests.size()) {
            return add_activity(steps.forms[steps.sequence[0].form], tape);
        }
        Activity &activity = sketch_.activities.emplace_back(
            Activity{Activity::Is::exchange, motif_line("exchange"), {extra.site}, {}, {}, {}, {{"bytes", 0}}, {}});
        std::for_each(requests.begin(), requests.end(),
                      [&](const auto &rank) { activity.ranks.push_back(rank.first); });
        std::for_each(extra.bytes.begin(), extra.bytes.end(), [&](const auto &pair) {
            activity.rows.push_back({pair.first.first, pair.first.second, 0});
        });
        return static_cast<Id>(sketch_.activities.size() - 1);
    }

    void add_occurrence(const Extra &extra) {
        const bool is_shared = extra.files.size() == 1 && extra.bytes.size() > 1;
        uint64_t hash =
            mix(mix(extra.site, static_cast<uint64_t>(extra.line.kind)), std::hash<std::string>()(extra.line.head)) +
            (is_shared ? 1 : 0);
        const double repeats = extra.calls / static_cast<double>(extra.bytes.size());
        std::vector<double> &sizes = sketch_.sizes.emplace_back();
        for (const auto &[pair, bytes] : extra.bytes) {
            hash = mix(mix(hash, pair.first), pair.second);
            sizes.push_back(bytes / repeats);
        }
        const auto [known, is_new] = extra_activities_.try_emplace(hash, static_cast<Id>(sketch_.activities.size()));
        if (is_new && extra.is == Activity::Is::exchange) {
            exchange_of(extra);
        } else if (is_new) {
            Activity &activity =
                sketch_.activities.emplace_back(Activity{extra.is, extra.line, {extra.site}, {}, {}, {}, {}, {}});
            for (const auto &[pair, bytes] : extra.bytes) {
                activity.ranks.push_back(pair.first);
                activity.rows.push_back({pair.first, activity.ranks[0], static_cast<int64_t>(extra.bytes.size())});
            }
            if (is_shared) {
                activity.line.with("layout", "shared");
            }
        }
        sketch_.occurrences.push_back({known->second, static_cast<Id>(sketch_.sizes.size() - 1), true, repeats});
    }

    const Tape &tape_;
    const std::optional<Placement> &grid_;
    const std::vector<StepHint> &hints_;
    Namer namer_;
    Steps steps_;
    Sketch sketch_;
    // By form.
    std::vector<Id> activities_;
    // By step; and whether it is the first with its sizes.
    std::vector<Occurrence> totals_;
    std::vector<bool> is_first_;
    std::map<size_t, std::vector<Extra>> extras_;
    ByHash<Id> extra_activities_;
    // By the present rank's slot: the call that opened the file, and before which step.
    std::vector<std::pair<Event, size_t>> files_;
    size_t walked_ = 0;
};

} // namespace

Sketch sketch_of(const Tape &tape, const std::optional<Placement> &grid, const std::vector<StepHint> &hints, bool fold,
                 const Progress &progress) {
    return Sketcher(tape, grid, hints, progress).finish(fold);
}

} // namespace motifdeck::extract
