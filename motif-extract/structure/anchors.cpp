// A good anchor for a loop is a shape whose neighbouring occurrences have between them, each time, most of
// what comes between its first and its last. Outer loops do best by that measure, so they are found first,
// and their inner loops when their bodies are searched in turn.
#include "structure/folds.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace motifdeck::extract {
namespace {

constexpr int64_t least_saved_lines = 10;
// A loop that ranks run out of step hides the calls that they share, so it must save much more.
constexpr int64_t least_saved_if_uneven = 150;
constexpr int most_anchors = 40;

// Sums of a sequence's values from a place to the end of those set so far (a Fenwick tree).
class TailSums {
public:
    explicit TailSums(size_t size) : sums_(size + 1) {}
    void add(size_t place, int64_t value) {
        total_ += value;
        for (++place; place < sums_.size(); place += place & -place) {
            sums_[place] += value;
        }
    }
    int64_t from(size_t place) const {
        int64_t sum = total_;
        for (; place > 0; place &= place - 1) {
            sum -= sums_[place];
        }
        return sum;
    }

private:
    std::vector<int64_t> sums_;
    int64_t total_ = 0;
};

// Lines are those of distinct shapes, as if the inner loops were already folded.
struct AnchorFacts {
    int64_t iterations = 0;
    int64_t iteration_lines = 0;
    int64_t loop_lines = 0;
    int64_t saved_lines = 0;
    int64_t sequences = 0;
    size_t order = 0;
    // Whether it cuts some ranks at moments when it does not cut others.
    bool is_uneven = false;

    double score() const {
        if (saved_lines < std::max(is_uneven ? least_saved_if_uneven : least_saved_lines / 2, loop_lines / 4)) {
            return 0;
        }
        const auto count = static_cast<double>(iterations);
        const double mean = static_cast<double>(iteration_lines) / count;
        const double sureness = count / (count + 2 * static_cast<double>(sequences));
        return mean * mean / static_cast<double>(loop_lines) * sureness * static_cast<double>(sequences) /
               (is_uneven ? 8 : 1);
    }
};

void study_anchors(const Terms &terms, const Sequence &sequence, std::unordered_map<Id, AnchorFacts> &facts) {
    struct Seen {
        size_t first;
        size_t last;
        int64_t iterations = 0;
        int64_t iteration_lines = 0;
        int64_t loop_lines = 0;
    };
    std::unordered_map<Id, Seen> seen;
    std::vector<Id> in_order;
    // Each shape counts at its latest place only.
    TailSums distinct(sequence.size());
    for (size_t at = 0; at < sequence.size(); ++at) {
        const Id shape = terms.shape_of(sequence[at]);
        const int64_t lines = terms.shape(shape).lines;
        const auto [found, is_new] = seen.try_emplace(shape, Seen{at, at});
        Seen &here = found->second;
        if (is_new) {
            in_order.push_back(shape);
        } else {
            ++here.iterations;
            here.iteration_lines += distinct.from(here.last);
            here.loop_lines = distinct.from(here.first);
            distinct.add(here.last, -lines);
            here.last = at;
        }
        distinct.add(at, lines);
    }
    for (const Id shape : in_order) {
        const Seen &here = seen.at(shape);
        const auto [found, is_new] = facts.try_emplace(shape);
        AnchorFacts &all = found->second;
        all.order = is_new ? facts.size() : all.order;
        all.is_uneven |= all.iterations != all.sequences * here.iterations;
        all.iterations += here.iterations;
        all.iteration_lines += here.iteration_lines;
        all.loop_lines = std::max(all.loop_lines, here.loop_lines);
        all.saved_lines = std::max(all.saved_lines, here.iteration_lines - here.loop_lines);
        ++all.sequences;
    }
}

std::optional<Id> best_anchor(const Terms &terms, const std::vector<Sequence> &sequences, bool are_ranks) {
    std::unordered_map<Id, AnchorFacts> facts;
    for (const Sequence &sequence : sequences) {
        study_anchors(terms, sequence, facts);
    }
    for (auto &[shape, one] : facts) {
        one.is_uneven = are_ranks && (one.is_uneven || one.sequences < static_cast<int64_t>(sequences.size()));
    }
    const auto best = std::max_element(facts.begin(), facts.end(), [](const auto &a, const auto &b) {
        return std::pair(a.second.score(), b.second.order) < std::pair(b.second.score(), a.second.order);
    });
    if (best == facts.end() || best->second.score() == 0) {
        return std::nullopt;
    }
    // A call that iterations only sometimes make scores a little higher than one that they all make. Of those that
    // they all make, the first is where they start.
    const auto merit = [](const AnchorFacts &one) { return std::pair(one.iterations, ~one.order); };
    auto first = best;
    for (auto at = facts.begin(); at != facts.end(); ++at) {
        if (at->second.score() >= 0.7 * best->second.score() && merit(at->second) > merit(first->second)) {
            first = at;
        }
    }
    return first->first;
}

class AnchorCutter {
public:
    AnchorCutter(Terms &terms, const std::vector<Sequence> &sequences, Id anchor)
        : terms_(terms), anchor_(anchor), inside_(terms.shape_count()) {
        std::vector<Id> body;
        for (const Sequence &sequence : sequences) {
            const auto [first, last] = anchored(sequence);
            for (size_t at = first; at < last; ++at) {
                if (const Id shape = terms.shape_of(sequence[at]); !inside_[shape]) {
                    inside_[shape] = true;
                    body.push_back(shape);
                }
            }
        }
        shape_ = terms.irregular_shape(std::move(body));
    }

    void fold(Sequence &sequence) {
        auto [first, last] = anchored(sequence);
        if (first < last) {
            first -= reach(sequence.rend() - static_cast<std::ptrdiff_t>(first), sequence.rend());
            last += reach(sequence.begin() + static_cast<std::ptrdiff_t>(last), sequence.end());
        } else {
            std::tie(first, last) = likest_stretch(sequence);
        }
        std::vector<Pass> passes;
        for (size_t start = first, at = first + 1; at <= last; ++at) {
            if (at == last || terms_.shape_of(sequence[at]) == anchor_) {
                terms_.add_pass(passes, sequence.data() + start, sequence.data() + at);
                start = at;
            }
        }
        if (!passes.empty()) {
            sequence[first] = terms_.add_loop(shape_, std::move(passes));
            sequence.erase(sequence.begin() + static_cast<std::ptrdiff_t>(first + 1),
                           sequence.begin() + static_cast<std::ptrdiff_t>(last));
        }
    }

private:
    // From the first anchor to just after the last.
    std::pair<size_t, size_t> anchored(const Sequence &sequence) const {
        const auto is_anchor = [&](Id term) { return terms_.shape_of(term) == anchor_; };
        return {std::find_if(sequence.begin(), sequence.end(), is_anchor) - sequence.begin(),
                sequence.rend() - std::find_if(sequence.rbegin(), sequence.rend(), is_anchor)};
    }

    // The lines saved by putting the term inside the loop.
    int64_t gain(Id term) const {
        const Id shape = terms_.shape_of(term);
        return inside_[shape] ? terms_.shape(shape).lines : -terms_.shape(shape).lines;
    }

    // How many of these terms belong to a partial iteration.
    template <typename Iterator>
    size_t reach(Iterator first, Iterator last) const {
        size_t best = 0;
        int64_t lead = 0;
        for (Iterator at = first; at != last; ++at) {
            if ((lead += gain(*at)) > 0) {
                best = at - first + 1;
                lead = 0;
            }
        }
        return best;
    }

    // A sequence with no anchor may still hold much of one iteration.
    std::pair<size_t, size_t> likest_stretch(const Sequence &sequence) const {
        std::pair<size_t, size_t> best;
        int64_t most = std::max(least_saved_lines, terms_.shape(shape_).lines / 4);
        int64_t sum = 0;
        for (size_t start = 0, at = 0; at < sequence.size(); ++at) {
            if ((sum += gain(sequence[at])) <= 0) {
                sum = 0;
                start = at + 1;
            } else if (sum > most) {
                most = sum;
                best = {start, at + 1};
            }
        }
        return best;
    }

    Terms &terms_;
    Id anchor_;
    std::vector<bool> inside_;
    Id shape_ = 0;
};

void add_with_parts(const Terms &terms, Id shape, std::set<Id> &shapes) {
    if (shapes.insert(shape).second) {
        for (const Id part : terms.shape(shape).body) {
            add_with_parts(terms, part, shapes);
        }
    }
}

// The lines of the loop's body that have other holders too.
int64_t shared_lines(const Terms &terms, const Shape &loop, const std::unordered_map<Id, int> &holders) {
    int64_t lines = 0;
    for (const Id part : loop.body) {
        lines += holders.at(part) > 1 ? terms.shape(part).lines : shared_lines(terms, terms.shape(part), holders);
    }
    return lines;
}

// Loops whose terms also come outside them are likely the calm stretches of an irregular loop. A loop that is
// most of its sequence is left as it is.
std::set<Id> find_stretches(const Terms &terms, const std::vector<Sequence> &sequences, bool are_ranks) {
    std::set<Id> shapes;
    std::set<Id> main_loops;
    for (const Sequence &sequence : sequences) {
        int64_t tokens = 0;
        std::for_each(sequence.begin(), sequence.end(), [&](Id term) { tokens += terms[term].tokens; });
        for (const Id term : sequence) {
            shapes.insert(terms.shape_of(term));
            if (are_ranks && 5 * terms[term].tokens >= 4 * tokens) {
                main_loops.insert(terms.shape_of(term));
            }
        }
    }
    std::unordered_map<Id, int> holders;
    for (const Id shape : shapes) {
        std::set<Id> held;
        add_with_parts(terms, shape, held);
        std::for_each(held.begin(), held.end(), [&](Id part) { ++holders[part]; });
    }
    // Only the outermost, as the loops that they hold may turn out to share nothing.
    std::set<Id> stretches;
    int depth = 0;
    for (const Id shape : shapes) {
        const Shape &loop = terms.shape(shape);
        const int64_t shared = shared_lines(terms, loop, holders);
        if (shared >= 3 && 3 * shared >= loop.lines - 2 && main_loops.count(shape) == 0 && loop.depth >= depth) {
            if (std::exchange(depth, loop.depth) < loop.depth) {
                stretches.clear();
            }
            stretches.insert(shape);
        }
    }
    return stretches;
}

void unroll_stretches(const Terms &terms, std::vector<Sequence> &sequences, bool are_ranks) {
    for (int round = 0; round < 2 * deepest_loop; ++round) {
        const std::set<Id> stretches = find_stretches(terms, sequences, are_ranks);
        if (stretches.empty()) {
            return;
        }
        for (Sequence &sequence : sequences) {
            Sequence unrolled;
            for (const Id term : sequence) {
                if (stretches.count(terms.shape_of(term)) != 0) {
                    terms.unroll(term, unrolled);
                } else {
                    unrolled.push_back(term);
                }
            }
            sequence = std::move(unrolled);
        }
    }
}

} // namespace

void fold_at_anchors(Terms &terms, std::vector<Sequence> &sequences, bool are_ranks) {
    const int64_t lines = terms.merged_lines(sequences);
    if (lines < 2 * least_saved_lines) {
        return;
    }
    std::vector<Sequence> folded = sequences;
    unroll_stretches(terms, folded, are_ranks);
    for (int round = 0; round < most_anchors; ++round) {
        const std::optional<Id> anchor = best_anchor(terms, folded, are_ranks);
        if (!anchor) {
            break;
        }
        AnchorCutter cutter(terms, folded, *anchor);
        for (Sequence &sequence : folded) {
            cutter.fold(sequence);
        }
    }
    fold_repeats(terms, folded, Likeness::same_sites);
    // Conditions cost lines too, and are harder to read.
    if (terms.merged_lines(folded) + std::max(least_saved_lines, lines / 4) <= lines) {
        sequences = std::move(folded);
    }
}

} // namespace motifdeck::extract
