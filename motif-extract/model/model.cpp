// The structure of a model. gather.cpp fills in its numbers.
#include "model/model.hpp"

#include "transfers.hpp"

#include <map>

namespace motifdeck::extract {
namespace {

// The sizes that one place in the program sends. Those that come back (A B A B) belong to different exchanges, as a
// solver's levels or fields do, and keep their lines apart. Those that drift (A A B B C, or A B A B C D C D) are one
// exchange, and so are those that share out about the same bytes in other ways, as the stages of a solve do.
class SizeHistory {
public:
    void add(const Step &step) {
        if (!follows_data()) {
            const auto [sizes, is_new] = seen_.try_emplace(step.sizes, Seen{uses_, uses_, step.bytes, step.sizes});
            sizes->second.last_use = uses_++;
            returns_ += std::exchange(last_, step.sizes) != step.sizes && !is_new ? 1 : 0;
        }
    }

    // After the last step.
    void settle() {
        std::vector<Seen *> by_bytes;
        size_t lasting = 0;
        for (auto &[sizes, seen] : seen_) {
            by_bytes.push_back(&seen);
            lasting += 3 * (seen.last_use - seen.first_use) >= uses_ ? 1 : 0;
        }
        comes_back_ = returns_ >= seen_.size() && 2 * lasting >= seen_.size();
        std::stable_sort(by_bytes.begin(), by_bytes.end(), [](auto *a, auto *b) { return a->bytes < b->bytes; });
        for (size_t at = 0, first = 0; at < by_bytes.size(); ++at) {
            first = by_bytes[at]->bytes > widest_level * by_bytes[first]->bytes ? at : first;
            by_bytes[at]->level = by_bytes[first]->level;
        }
    }

    // More sizes than a program has levels or fields.
    bool follows_data() const { return seen_.size() > 32; }
    bool comes_back() const { return comes_back_; }
    uint32_t level_of(const Step &step) const { return seen_.at(step.sizes).level; }

private:
    // Uneven blocks move a stage's bytes by a cell in ten or so. The nearest fields, five against four, are further.
    static constexpr double widest_level = 1.2;

    struct Seen {
        int64_t first_use;
        int64_t last_use;
        double bytes;
        uint32_t level;
    };
    std::map<uint32_t, Seen> seen_;
    uint32_t last_ = 0;
    int64_t uses_ = 0;
    size_t returns_ = 0;
    bool comes_back_ = false;
};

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
    const int64_t moved_ns = gaps_before_send();
    sums[time_before_send] -= moved_ns;
    sums[later_times] += moved_ns;
    sums[first_time] += plan_.later_calls == 0 ? std::exchange(sums[later_times], 0) : 0;
    return sums;
}

int64_t ExchangeTimes::gaps_before_send() const {
    return plan_.first_send_takes_gaps && plan_.later_calls > 1
               ? std::min(sums_[time_before_send], sums_[later_times] / (plan_.later_calls - 1))
               : 0;
}

void LaterTimes::add(int64_t rank, uint64_t order, const std::vector<int64_t> &gaps_ns) {
    if (orders.empty() || orders.back().first != rank) {
        orders.emplace_back(rank, order);
    }
    std::vector<int64_t> &sums = sums_ns[order];
    sums.resize(gaps_ns.size());
    std::transform(sums.begin(), sums.end(), gaps_ns.begin(), sums.begin(), std::plus<>());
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
    const std::vector<TapeEntry> &entries = tape_.ranks[rank_].entries;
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

std::pair<std::vector<Token>, Sequence> tokens_of(const Tape &tape, const Steps &steps, bool any_graph) {
    std::vector<Token> by_form;
    for (const Form &form : steps.forms) {
        std::set<uint64_t> kinds;
        for (size_t at = 0; form.is_collective && at < form.parts.size(); ++at) {
            const Action &action = *tape.bursts[*form.parts[at].begin()].actions[0];
            kinds.insert(action.kind + (any_graph || form.sites[0] == 0 ? action.comm.members.size() : 0));
        }
        const bool is_any = any_graph && form.name != nullptr && !form.name->is_motif();
        // A line for any scale has one set of ranks, and one size of group.
        const uint64_t ranks = any_graph && form.is_collective ? form.parts.size() : 0;
        by_form.push_back(
            {form.name != nullptr && !is_any ? form.name->hash : hash_of(kinds) + ranks, hash_of(form.sites), 0});
    }
    std::unordered_map<uint64_t, SizeHistory> histories;
    std::vector<SizeHistory *> history_of;
    history_of.reserve(by_form.size());
    for (const Token &token : by_form) {
        history_of.push_back(&histories[mix(token.kind, token.site)]);
    }
    for (const Step &step : steps.sequence) {
        history_of[step.form]->add(step);
    }
    std::for_each(histories.begin(), histories.end(), [](auto &history) { history.second.settle(); });
    std::vector<Token> tokens;
    Sequence sequence;
    Numbering numbers;
    for (const Step &step : steps.sequence) {
        Token token = by_form[step.form];
        if (const SizeHistory &history = *history_of[step.form]; !history.follows_data()) {
            const Name *name = steps.forms[step.form].name;
            token.values = any_graph && name != nullptr ? 0 : step.sizes;
            if (history.comes_back() && name != nullptr && (!any_graph || name->is_motif())) {
                token.kind = mix(token.kind, history.level_of(step));
            }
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
    auto model = std::make_unique<Model>(tape.size());
    progress("Finding loops", 0, 1);
    gather_numbers(*model, tape, steps, fold_model(*model, tape, steps), keep, progress);
    return model;
}

} // namespace motifdeck::extract
