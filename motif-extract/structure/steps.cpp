// Chooses which loop, if any, is a time-step loop in pieces, by the lines that joining them saves.
#include "deck/random.hpp"
#include "structure/folds.hpp"
#include "structure/pieces.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

namespace motifdeck::extract {
namespace {

constexpr size_t most_step_candidates = 6;
constexpr size_t most_sampled_sequences = 16;
constexpr int most_step_loops = 6;
constexpr int64_t shortest_interval = 3;

// What the extras of a joined loop are like.
class Extras {
public:
    Extras(const Terms &terms, Id piece) : terms_(terms) {
        for (const Id part : terms.shape(piece).body) {
            ++body_[part];
        }
    }

    void add(const std::vector<Pass> &passes) {
        std::map<Id, std::vector<int64_t>> steps_of;
        int64_t step = 0;
        for (const Pass &pass : passes) {
            ShapeCounts counts;
            for (const Id term : terms_.sequence(pass.sequence)) {
                const Id shape = terms_.shape_of(term);
                const int64_t beyond = ++counts[shape] - body_[shape];
                int64_t &tokens = beyond > 0 ? extra_tokens_ : step_tokens_;
                tokens += terms_[term].tokens * pass.times;
                most_[shape] = std::max(most_[shape], beyond);
                for (int64_t time = 0; beyond == 1 && time < pass.times; ++time) {
                    steps_of[shape].push_back(step + time);
                }
            }
            step += pass.times;
        }
        for (auto &[shape, steps] : steps_of) {
            classify(steps, step);
        }
    }

    // The lines that the extras add to the loop, or nothing if they are better seen as an outer loop.
    std::optional<int64_t> lines() const {
        // Two extras with one interval are more likely the borders of two inner loops.
        for (auto at = intervals_.begin(); at != intervals_.end(); ++at) {
            if (const auto next = std::next(at); next != intervals_.end() && next->first == at->first) {
                const int64_t apart = next->second - at->second;
                if (apart > 1 && apart < at->first - 1) {
                    return std::nullopt;
                }
            }
        }
        if (intervals_.empty() && !irregular_.empty()) {
            return std::nullopt;
        }
        constexpr int64_t lines_for_no_interval = 8;
        auto lines = static_cast<int64_t>(2 * (intervals_.size() + once_.size()) + 4 * irregular_.size());
        for (const auto &[shape, count] : most_) {
            lines += count * terms_.shape(shape).lines;
        }
        return lines + (intervals_.empty() ? lines_for_no_interval : 0);
    }

    // People choose round intervals for extras, and an inner loop's count is seldom one.
    bool look_chosen() const {
        return std::all_of(intervals_.begin(), intervals_.end(), [](auto every) { return every.first % 5 == 0; });
    }
    bool outweigh_the_steps() const { return extra_tokens_ >= step_tokens_; }

private:
    void classify(std::vector<int64_t> &steps, int64_t total) {
        if (steps.size() == 1) {
            once_.insert(steps[0]);
            return;
        }
        const int64_t interval = steps[1] - steps[0];
        // The last step often has every extra.
        if (steps.size() > 2 && steps.back() == total - 1 && (steps.back() - steps[0]) % interval != 0) {
            steps.pop_back();
        }
        uint64_t hash = 0;
        bool even = interval >= shortest_interval && steps[0] <= interval && total - steps.back() <= interval + 1;
        for (size_t index = 0; index < steps.size(); ++index) {
            even = even && steps[index] == steps[0] + static_cast<int64_t>(index) * interval;
            hash = mix(hash, steps[index]);
        }
        if (even) {
            intervals_.emplace(interval, steps[0] % interval);
        } else {
            irregular_.insert(hash);
        }
    }

    const Terms &terms_;
    ShapeCounts body_;
    ShapeCounts most_;
    // Each interval, with the step that it starts at.
    std::set<std::pair<int64_t, int64_t>> intervals_;
    std::set<int64_t> once_;
    std::set<uint64_t> irregular_;
    int64_t step_tokens_ = 0;
    int64_t extra_tokens_ = 0;
};

// The regular loops that come several times and cover the most tokens.
std::vector<Id> step_candidates(const Terms &terms, const std::vector<Sequence> &sequences) {
    // A loop's number is higher than those of the terms in it, so its count is whole when its turn comes.
    std::map<Id, int64_t, std::greater<>> uses;
    const auto add = [&](const Sequence &sequence, int64_t times) {
        for (const Id term : sequence) {
            if (terms[term].iterations > 0 && terms.shape(terms.shape_of(term)).is_regular) {
                uses[term] += times;
            }
        }
    };
    std::for_each(sequences.begin(), sequences.end(), [&](const Sequence &sequence) { add(sequence, 1); });
    ShapeCounts tokens;
    ShapeCounts pieces;
    for (const auto &[term, times] : uses) {
        tokens[terms.shape_of(term)] += terms[term].tokens * times;
        pieces[terms.shape_of(term)] += times;
        for (const Pass &pass : terms[term].passes) {
            add(terms.sequence(pass.sequence), pass.times * times);
        }
    }
    std::vector<Id> shapes;
    for (const auto &[shape, count] : pieces) {
        if (count > 1) {
            shapes.push_back(shape);
        }
    }
    std::stable_sort(shapes.begin(), shapes.end(), [&](Id a, Id b) { return tokens[a] > tokens[b]; });
    shapes.resize(std::min(shapes.size(), most_step_candidates));
    return shapes;
}

struct Joining {
    Id piece;
    Id anchor;
};

std::optional<Joining> best_joining(Terms &terms, const std::vector<Sequence> &sample) {
    std::optional<Joining> best;
    // In half lines, which leaves room to break ties.
    int64_t least = 2 * terms.merged_lines(sample);
    for (const Id piece : step_candidates(terms, sample)) {
        std::vector<Pieces> all;
        std::set<Id> anchors = {no_anchor};
        for (const Sequence &sequence : sample) {
            all.emplace_back(terms, sequence, piece).suggest_anchors(anchors);
        }
        const bool is_everywhere = std::none_of(all.begin(), all.end(), [](const Pieces &one) { return one.empty(); });
        for (const Id anchor : anchors) {
            Extras extras(terms, piece);
            std::vector<Sequence> outside = sample;
            for (size_t index = 0; index < all.size(); ++index) {
                if (Sequence after; !all[index].empty()) {
                    extras.add(all[index].cut(anchor, outside[index], after));
                    outside[index].insert(outside[index].end(), after.begin(), after.end());
                }
            }
            const std::optional<int64_t> lines = extras.lines();
            if (!lines || extras.outweigh_the_steps()) {
                continue;
            }
            const int64_t cost = 2 * (terms.merged_lines(outside) + terms.shape(piece).lines + *lines) -
                                 (is_everywhere && extras.look_chosen() ? 1 : 0);
            if (cost < least || (cost == least && best && terms.shape(piece).depth < terms.shape(best->piece).depth)) {
                least = cost;
                best = {piece, anchor};
            }
        }
    }
    return best;
}

void join(Terms &terms, std::vector<Sequence> &sequences, const Joining &joining) {
    std::vector<std::vector<Pass>> passes(sequences.size());
    std::vector<Sequence> afters(sequences.size());
    std::set<Id> steps;
    for (size_t index = 0; index < sequences.size(); ++index) {
        if (Pieces pieces(terms, sequences[index], joining.piece); !pieces.empty()) {
            passes[index] = pieces.cut(joining.anchor, sequences[index], afters[index]);
        }
        std::for_each(passes[index].begin(), passes[index].end(), [&](Pass pass) { steps.insert(pass.sequence); });
    }
    std::set<Id> parts;
    for (const Id step : steps) {
        for (const Id term : terms.sequence(step)) {
            parts.insert(terms.shape_of(term));
        }
    }
    const Id shape = terms.irregular_shape({parts.begin(), parts.end()});
    for (size_t index = 0; index < sequences.size(); ++index) {
        if (!passes[index].empty()) {
            sequences[index].push_back(terms.add_loop(shape, std::move(passes[index])));
            sequences[index].insert(sequences[index].end(), afters[index].begin(), afters[index].end());
        }
    }
}

} // namespace

void join_steps(Terms &terms, std::vector<Sequence> &sequences) {
    for (int round = 0; round < most_step_loops; ++round) {
        const auto sampled = static_cast<std::ptrdiff_t>(std::min(sequences.size(), most_sampled_sequences));
        const std::optional<Joining> best = best_joining(terms, {sequences.begin(), sequences.begin() + sampled});
        if (!best) {
            return;
        }
        join(terms, sequences, *best);
    }
}

} // namespace motifdeck::extract
