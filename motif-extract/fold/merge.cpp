// Lays a loop's iterations side by side, as diff does, so that each term has a slot. Slots that only some iterations
// fill go under branches.
//
//   a b   d         a
//   a   c d         [IF] b [ELSE] c
//   a b   d         d
#include "fold/fold.hpp"

#include "model/column.hpp"

#include <algorithm>
#include <numeric>

namespace motifdeck::extract {
namespace {

// Beyond this many cells, lining up is greedy.
constexpr size_t most_cells = size_t{1} << 22U;
constexpr size_t greedy_reach = 64;
constexpr int most_branch_depth = 3;

// A formula for a short cycle that comes again, or else a table, whose values take about four characters each. A
// formula for what happens once is no easier to follow than a table, and is charged as one.
int64_t series_cost(const Runs &series) {
    if (series.size() <= 1) {
        return 0;
    }
    const Runs cycle = shortest_cycle(series);
    const bool is_periodic = cycle.size() <= 3 && series.size() > 3;
    return cycle.size() <= 1 ? 0
           : is_periodic     ? key_cost
                             : key_cost + line_cost + 4 * static_cast<int64_t>(cycle.size());
}

int64_t match_score(const Term &a, const Term &b) {
    if (a.is_line != b.is_line) {
        return 0;
    }
    const int64_t lines = std::min(a.lines, b.lines);
    if (a.blind_shape == b.blind_shape) {
        return 4 * lines + (a.shape == b.shape ? 3 : 0);
    }
    const bool are_alike =
        !a.is_line && 2 * __builtin_popcountll(a.kinds & b.kinds) >= __builtin_popcountll(a.kinds | b.kinds);
    return are_alike ? 2 * lines : 0;
}

// For each term of `b`, the place in `a` that it matches, or no_id.
std::vector<Id> line_up(const Terms &terms, const Sequence &a, const Sequence &b) {
    std::vector<Id> places(b.size(), no_id);
    size_t first = 0;
    size_t a_end = a.size();
    size_t b_end = b.size();
    for (; first < std::min(a_end, b_end) && terms[a[first]].shape == terms[b[first]].shape; ++first) {
        places[first] = static_cast<Id>(first);
    }
    while (first < std::min(a_end, b_end) && terms[a[a_end - 1]].shape == terms[b[b_end - 1]].shape) {
        places[--b_end] = static_cast<Id>(--a_end);
    }
    const size_t width = b_end - first + 1;
    if ((a_end - first + 1) * width > most_cells) {
        for (size_t at = first, next = first; at < b_end; ++at) {
            for (size_t place = next; place < std::min(next + greedy_reach, a_end) && places[at] == no_id; ++place) {
                if (terms[a[place]].shape == terms[b[at]].shape) {
                    places[at] = static_cast<Id>(place);
                    next = place + 1;
                }
            }
        }
        return places;
    }
    std::vector<int32_t> scores((a_end - first + 1) * width);
    const auto cell = [&](size_t i, size_t j) -> int32_t & { return scores[(i - first) * width + j - first]; };
    const auto matched = [&](size_t i, size_t j) {
        const int64_t score = match_score(terms[a[i]], terms[b[j]]);
        return score > 0 ? static_cast<int32_t>(score) + cell(i + 1, j + 1) : -1;
    };
    for (size_t i = a_end; i-- > first;) {
        for (size_t j = b_end; j-- > first;) {
            cell(i, j) = std::max({cell(i + 1, j), cell(i, j + 1), matched(i, j)});
        }
    }
    for (size_t i = first, j = first; i < a_end && j < b_end;) {
        if (cell(i, j) == matched(i, j)) {
            places[j++] = static_cast<Id>(i++);
        } else {
            ++(cell(i, j) == cell(i + 1, j) ? i : j);
        }
    }
    return places;
}

class Merger {
public:
    // With `costs` only the cost is wanted, and inner loops' bodies are left empty.
    Merger(Terms &terms, const std::vector<Pass> &iterations, MergeCosts *costs)
        : terms_(terms), iterations_(iterations), costs_(costs) {
        Numbering numbers;
        for (const Pass &pass : iterations) {
            const auto [number, is_new] = numbers(mix(pass.sequence, 0));
            if (is_new) {
                distinct_.push_back({pass.sequence, 0});
            }
            distinct_[number].times += pass.times;
            distinct_of_.push_back(number);
        }
        fill_slots();
    }

    int64_t cost() {
        nodes_of(0, slots_.size(), Presence(distinct_.size(), 1), 0);
        return cost_;
    }

    Node loop() {
        Node loop;
        loop.is = Node::Is::loop;
        loop.body = nodes_of(0, slots_.size(), Presence(distinct_.size(), 1), 0);
        const auto fillings = std::make_shared<Fillings>();
        for (size_t at = 0; at < distinct_.size(); ++at) {
            std::vector<Id> &filling = (*fillings)[distinct_[at].sequence];
            std::transform(slots_.begin(), slots_.end(), std::back_inserter(filling),
                           [&](const Slot &slot) { return slot[at]; });
        }
        loop.fillings = fillings;
        return loop;
    }

private:
    // By distinct sequence: its term here, or no_id; and whether it has one.
    using Slot = std::vector<Id>;
    using Presence = std::vector<uint8_t>;

    void fill_slots() {
        std::vector<size_t> order(distinct_.size());
        std::iota(order.begin(), order.end(), 0);
        const auto weight = [&](size_t at) {
            return std::pair(terms_.sequence(distinct_[at].sequence).size(), distinct_[at].times);
        };
        std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return weight(a) > weight(b); });
        Sequence examples;
        for (const size_t number : order) {
            const Sequence &sequence = terms_.sequence(distinct_[number].sequence);
            const std::vector<Id> places = line_up(terms_, examples, sequence);
            Sequence new_examples;
            std::vector<Slot> new_slots;
            new_examples.reserve(examples.size() + sequence.size());
            new_slots.reserve(new_examples.capacity());
            size_t old = 0;
            const auto keep_up_to = [&](size_t end) {
                for (; old < end; ++old) {
                    new_examples.push_back(examples[old]);
                    new_slots.push_back(std::move(slots_[old]));
                }
            };
            for (size_t at = 0; at < sequence.size(); ++at) {
                // New slots go after the old ones that they stand in for.
                if (at == 0 || places[at] != no_id || places[at - 1] != no_id) {
                    const auto next =
                        std::find_if(places.begin() + at, places.end(), [](Id place) { return place != no_id; });
                    keep_up_to(next == places.end() ? slots_.size() : *next + (places[at] != no_id ? 1 : 0));
                }
                if (places[at] == no_id) {
                    new_examples.push_back(sequence[at]);
                    new_slots.emplace_back(distinct_.size(), no_id);
                }
                new_slots.back()[number] = sequence[at];
            }
            keep_up_to(slots_.size());
            examples = std::move(new_examples);
            slots_ = std::move(new_slots);
        }
    }

    Presence presence(size_t slot) const {
        Presence present(distinct_.size());
        std::transform(slots_[slot].begin(), slots_[slot].end(), present.begin(),
                       [](Id term) { return term != no_id; });
        return present;
    }

    // The end of the slots from `first` on that are filled only where it is.
    size_t end_of_branch(size_t first, size_t end, int depth) const {
        size_t last = first + 1;
        const auto is_within = [&](Id outer, Id inner) {
            return outer != no_id ? inner != no_id || depth < most_branch_depth : inner == no_id;
        };
        while (last < end && std::equal(slots_[first].begin(), slots_[first].end(), slots_[last].begin(), is_within)) {
            ++last;
        }
        return last;
    }

    // The value of each iteration among these.
    template <typename Value>
    Runs series(const Presence &among, Value &&value) const {
        Runs runs;
        runs.reserve(iterations_.size());
        for (size_t at = 0; at < iterations_.size(); ++at) {
            if (among[distinct_of_[at]] != 0) {
                append(runs, value(distinct_of_[at]), iterations_[at].times);
            }
        }
        return runs;
    }

    std::vector<Node> nodes_of(size_t first, size_t end, const Presence &all, int depth) {
        std::vector<Node> nodes;
        while (first < end) {
            const Presence present = presence(first);
            size_t last = present == all ? first + 1 : end_of_branch(first, end, depth);
            const auto count = [&](size_t at) {
                return slots_[first][at] == no_id ? 0 : terms_[slots_[first][at]].iterations;
            };
            if (present == all || (last == first + 1 && series(present, count).size() > 1)) {
                nodes.push_back(node_of(first, series(all, count)));
                first = last;
                continue;
            }
            Node &branch = nodes.emplace_back();
            branch.is = Node::Is::branch;
            branch.slot = first;
            branch.body = nodes_of(first, last, present, depth + 1);
            Presence others(all.size());
            std::transform(all.begin(), all.end(), present.begin(), others.begin(), std::not_equal_to<>());
            if (last < end && presence(last) == others) {
                const size_t second = std::exchange(last, end_of_branch(last, end, depth));
                branch.otherwise = nodes_of(second, last, others, depth + 1);
            }
            const bool is_key = last == first + 1 && branch.body[0].is == Node::Is::line;
            cost_ += (is_key                     ? key_cost
                      : branch.otherwise.empty() ? 2 * line_cost
                                                 : 3 * line_cost) +
                     series_cost(series(all, [&](size_t at) { return present[at]; }));
            first = last;
        }
        return nodes;
    }

    Node node_of(size_t slot, const Runs &counts) {
        const auto is_loop = [&](Id term) { return term != no_id && !terms_[term].passes.empty(); };
        if (std::none_of(slots_[slot].begin(), slots_[slot].end(), is_loop)) {
            const Presence present = presence(slot);
            Node line;
            line.slot = slot;
            line.token = *std::find_if(slots_[slot].begin(), slots_[slot].end(), [](Id term) { return term != no_id; });
            const auto varying = [&](uint64_t Token::*member) {
                return series(present,
                              [&](size_t at) { return static_cast<int64_t>(terms_.token(slots_[slot][at]).*member); });
            };
            cost_ += line_cost + series_cost(varying(&Token::values)) / 2 +
                     (varying(&Token::site).size() > 1 ? key_cost : 0);
            return line;
        }
        std::vector<Pass> inner;
        bool is_line = true;
        for (size_t at = 0; at < iterations_.size(); ++at) {
            const Id term = slots_[slot][distinct_of_[at]];
            is_line = is_line && (term == no_id || terms_[term].is_line);
            // A second time shows a cycle as well as any more do.
            for (int64_t time = 0; term != no_id && time < std::min<int64_t>(iterations_[at].times, 2); ++time) {
                for (const Pass &pass : terms_.passes_of(term)) {
                    Terms::add_pass(inner, pass);
                }
            }
        }
        Node loop;
        if (costs_ != nullptr) {
            const bool runs_once = counts.size() == 1 && counts[0].value == 1;
            cost_ += (*costs_)(inner) + (runs_once ? 0 : is_line ? key_cost : 2 * line_cost) + series_cost(counts);
        } else {
            loop = Merger(terms_, inner, nullptr).loop();
        }
        loop.is = Node::Is::loop;
        loop.slot = slot;
        return loop;
    }

    Terms &terms_;
    const std::vector<Pass> &iterations_;
    MergeCosts *costs_;
    std::vector<Pass> distinct_;
    std::vector<Id> distinct_of_;
    std::vector<Slot> slots_;
    int64_t cost_ = 0;
};

void number_nodes(std::vector<Node> &nodes, Id &count) {
    for (Node &node : nodes) {
        node.number = count++;
        number_nodes(node.body, count);
        number_nodes(node.otherwise, count);
    }
}

} // namespace

int64_t MergeCosts::operator()(const std::vector<Pass> &iterations) {
    uint64_t hash = hash_factor(0);
    for (const Pass &pass : iterations) {
        hash = chain(chain(hash, pass.sequence), pass.times);
    }
    if (const auto known = known_.find(hash); known != known_.end()) {
        return known->second;
    }
    const int64_t cost = Merger(terms_, iterations, this).cost();
    return known_[hash] = cost;
}

Folded::Folded(std::vector<Token> tokens, std::vector<Sequence> sequences, const std::vector<int64_t> &times)
    : terms_(std::move(tokens)) {
    fold_repeats(terms_, sequences);
    fold_resemblances(terms_, sequences);
    std::vector<Pass> iterations;
    for (size_t at = 0; at < sequences.size(); ++at) {
        iterations.push_back({folded_.emplace_back(terms_.add_sequence(sequences[at])), times[at]});
    }
    top_ = Merger(terms_, iterations, nullptr).loop();
    number_nodes(top_.body, node_count_);
}

} // namespace motifdeck::extract
