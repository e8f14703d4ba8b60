// The structure of a model. gather.cpp fills in its numbers.
#include "model/model.hpp"

#include "transfers.hpp"

#include <map>

namespace motifdeck::extract {
namespace {

// More sizes than this at one place are not the levels or fields of a program, but follow its data.
constexpr size_t most_sizes_apart = 32;

// Where there are no call sites, peers tell calls apart.
uint64_t site_of(const Action &action) {
    const Event &event = action.event;
    return event.site != 0 ? event.site : mix(mix(action.to_offset, action.from_offset), mix(event.root, event.comm));
}

// What is found in one gap, over all ranks and uses.
struct GapContents {
    std::vector<Token> tokens;
    Numbering token_numbers;
    std::vector<Sequence> sequences;
    std::vector<int64_t> times;
    ByHash<Id> numbers;

    void add(const StepWalker &walker) {
        const auto [at, is_new] = numbers.try_emplace(walker.gap_hash(), static_cast<Id>(sequences.size()));
        if (is_new) {
            Sequence &sequence = sequences.emplace_back();
            for (const Action *action : walker.gap()) {
                const Token token{action->kind, site_of(*action), 0};
                const auto [number, is_new_token] = token_numbers(mix(token.kind, token.site));
                tokens.insert(tokens.end(), is_new_token ? 1 : 0, token);
                sequence.push_back(number);
            }
            times.push_back(0);
        }
        ++times[at->second];
    }

    std::unique_ptr<Gap> folded() && {
        auto gap = std::make_unique<Gap>();
        gap->tree = std::make_unique<Tree>(Folded(std::move(tokens), std::move(sequences), times));
        gap->sequences = std::move(numbers);
        return gap;
    }
};

struct LineFinder {
    Tree &tree;
    std::vector<Id> lines = {};

    void line(const Node &node) { lines.push_back(node.number); }
    void again(const Node & /*loop*/) {}
    void count(const Node &node, int64_t count) { tree.nodes[node.number].column.push(count); }
};

} // namespace

size_t ExchangeTimes::add(const Event &call, int64_t gap_ns) {
    const bool is_first = !std::exchange(is_taken_[first_time], true);
    size_t field = is_first ? first_time : later_times;
    // The blocks of a sweep that is one burst.
    const bool is_block = plan_.inner_uses[0] > 1 && !is_first;
    if (is_block || (call.sends() && plan_.inner_uses[0] == 1 && !std::exchange(is_taken_[time_before_send], true))) {
        field = time_before_send;
    } else if (call.op == Op::wait && plan_.inner_uses[1] == 1 && !std::exchange(is_taken_[time_before_wait], true)) {
        field = time_before_wait;
    }
    sums_[field] += gap_ns;
    return field;
}

std::array<int64_t, time_field_count> ExchangeTimes::sums() const {
    std::array<int64_t, time_field_count> sums = sums_;
    sums[first_time] += plan_.later_calls == 0 ? std::exchange(sums[later_times], 0) : 0;
    return sums;
}

Parts::Part StepWalker::enter(const Step &step) {
    const Parts &parts = steps_.forms[step.form].parts;
    const size_t place = parts.find(rank_);
    gap_.clear();
    if (place == parts.size()) {
        return {rank_, nullptr, nullptr};
    }
    read_gap();
    entry_ += parts[place].size();
    return parts[place];
}

void StepWalker::read_gap() {
    const std::vector<Entry> &entries = tape_.ranks[rank_].entries;
    for (gap_.clear(); entry_ < entries.size() && !steps_.is_shared[rank_][entry_]; ++entry_) {
        const std::vector<const Action *> &actions = tape_.bursts[entries[entry_].burst].actions;
        gap_.insert(gap_.end(), actions.begin(), actions.end());
    }
}

uint64_t StepWalker::gap_hash() const {
    uint64_t hash = 0;
    for (const Action *action : gap_) {
        hash = chain(hash, action->kind + site_of(*action));
    }
    return hash;
}

// Sizes that come back (A B A B) belong to different exchanges, as a solver's levels or fields do, and keep their lines
// apart. Sizes that drift (A A B B C, or A B A B C D C D) are one exchange.
std::pair<std::vector<Token>, Sequence> tokens_of(const Tape &tape, const Steps &steps, bool any_graph) {
    struct History {
        // By sizes: the first and the last of the place's uses that have them.
        std::map<uint32_t, std::pair<int64_t, int64_t>> seen;
        uint32_t last = 0;
        int64_t uses = 0;
        int64_t returns = 0;

        bool come_back() const {
            const auto lasts = [&](const auto &sizes) {
                return 3 * (sizes.second.second - sizes.second.first) >= uses;
            };
            return returns >= static_cast<int64_t>(seen.size()) &&
                   2 * std::count_if(seen.begin(), seen.end(), lasts) >= static_cast<int64_t>(seen.size());
        }
    };
    std::vector<Token> by_form;
    for (const Form &form : steps.forms) {
        std::set<uint64_t> kinds;
        for (size_t at = 0; form.is_collective && at < form.parts.size(); ++at) {
            const Action &action = *tape.bursts[*form.parts[at].begin()].actions[0];
            kinds.insert(action.kind + (form.sites[0] == 0 ? action.comm.members.size() : 0));
        }
        const bool is_any = any_graph && form.name != nullptr && !form.name->is_motif();
        by_form.push_back({form.name != nullptr && !is_any ? form.name->hash : hash_of(kinds), hash_of(form.sites), 0});
    }
    std::unordered_map<uint64_t, History> histories;
    std::vector<History *> history_of;
    history_of.reserve(by_form.size());
    for (const Token &token : by_form) {
        history_of.push_back(&histories[mix(token.kind, token.site)]);
    }
    for (const Step &step : steps.sequence) {
        if (History &history = *history_of[step.form]; history.seen.size() <= most_sizes_apart) {
            const auto [sizes, is_new] = history.seen.try_emplace(step.sizes, history.uses, history.uses);
            sizes->second.second = history.uses++;
            history.returns += std::exchange(history.last, step.sizes) != step.sizes && !is_new ? 1 : 0;
        }
    }
    std::vector<Token> tokens;
    Sequence sequence;
    Numbering numbers;
    for (const Step &step : steps.sequence) {
        Token token = by_form[step.form];
        const History &history = *history_of[step.form];
        if (history.seen.size() <= most_sizes_apart) {
            const bool come_back = history.come_back();
            const Name *name = steps.forms[step.form].name;
            token.values = any_graph && name != nullptr ? 0 : step.sizes;
            token.kind = come_back && name != nullptr && (!any_graph || name->is_motif()) ? mix(token.kind, step.sizes)
                                                                                          : token.kind;
        }
        const auto [number, is_new] = numbers(mix(mix(token.kind, token.site), token.values));
        tokens.insert(tokens.end(), is_new ? 1 : 0, token);
        sequence.push_back(number);
    }
    return {std::move(tokens), std::move(sequence)};
}

std::vector<Id> fold_model(Model &model, const Tape &tape, const Steps &steps) {
    auto [tokens, sequence] = tokens_of(tape, steps);
    model.shared = std::make_unique<Tree>(Folded(std::move(tokens), {std::move(sequence)}, {1}));
    LineFinder finder{*model.shared};
    model.shared->folded.walk(0, finder);
    for (NodeNumbers &node : model.shared->nodes) {
        node.column.end_all_ranks(model.ranks, model.pool);
    }
    std::map<Id, GapContents> gaps;
    for (int64_t rank = 0; rank < model.ranks; ++rank) {
        const std::vector<bool> &is_shared = steps.is_shared[rank];
        if (std::find(is_shared.begin(), is_shared.end(), false) == is_shared.end()) {
            continue;
        }
        StepWalker walker(tape, steps, rank);
        for (size_t at = 0; at <= steps.sequence.size(); ++at) {
            at < steps.sequence.size() ? void(walker.enter(steps.sequence[at])) : walker.finish();
            if (!walker.gap().empty()) {
                gaps[at < steps.sequence.size() ? finder.lines[at] : no_id].add(walker);
            }
        }
    }
    for (auto &[line, contents] : gaps) {
        (line == no_id ? model.last_gap : model.shared->nodes[line].gap) = std::move(contents).folded();
    }
    return std::move(finder.lines);
}

std::unique_ptr<Model> build_model(const Tape &tape, const Steps &steps, KeepTimes keep, const Progress &progress) {
    auto model = std::make_unique<Model>();
    model->ranks = tape.size();
    progress("Finding loops", 0, 1);
    gather_numbers(*model, tape, steps, fold_model(*model, tape, steps), keep, progress);
    return model;
}

} // namespace motifdeck::extract
