// Folds what repeats exactly, shortest period first. A body that repeats somewhere is a loop wherever it stands, even
// if it runs once there, so that outer iterations are equal whatever their inner counts.
//
//   a b b b c a b c a b b c      period 1:  a [b] c a [b] c a [b] c      period 3:  [a [b] c]
#include "fold/fold.hpp"

#include <algorithm>
#include <map>

namespace motifdeck::extract {
namespace {

class RepeatFolder {
public:
    RepeatFolder(Terms &terms, std::vector<Sequence> &sequences)
        : terms_(terms), sequences_(sequences), shapes_(sequences.size()) {
        for (size_t at = 0; at < sequences.size(); ++at) {
            note_shapes(at);
        }
    }

    void run() {
        // A new loop may complete a shorter period. Starting again only at twice its period bounds the passes.
        for (size_t period = 1, restart_at = SIZE_MAX;; ++period) {
            size_t longest = 0;
            bodies_.clear();
            bool has_changed = false;
            for (size_t at = 0; at < sequences_.size(); ++at) {
                longest = std::max(longest, sequences_[at].size());
                has_changed = fold_period(at, period) || has_changed;
            }
            for (size_t at = 0; at < sequences_.size() && period > 1 && has_changed; ++at) {
                wrap_lone_bodies(at, period);
            }
            restart_at = has_changed && period > 1 ? std::min(restart_at, 2 * period - 2) : restart_at;
            if (period >= restart_at || 2 * period >= longest) {
                if (std::exchange(restart_at, SIZE_MAX) == SIZE_MAX) {
                    return;
                }
                period = 0;
            }
        }
    }

private:
    using Shapes = std::vector<uint64_t>;

    void note_shapes(size_t at) {
        shapes_[at].resize(sequences_[at].size());
        std::transform(sequences_[at].begin(), sequences_[at].end(), shapes_[at].begin(),
                       [&](Id term) { return terms_[term].shape; });
    }

    bool is_body(const uint64_t *first, size_t period) const {
        const auto [from, to] = bodies_.equal_range(*first);
        return std::any_of(from, to,
                           [&](const auto &body) { return std::equal(first, first + period, body.second.begin()); });
    }

    // Replaces stretches by loops, from left to right.
    class Rewriter {
    public:
        Rewriter(Terms &terms, const Sequence &old) : terms_(terms), old_(old) {}
        size_t done() const { return done_; }

        void loop(size_t first, size_t period, size_t count) {
            fresh_.insert(fresh_.end(), old_.begin() + done_, old_.begin() + first);
            std::vector<Pass> passes;
            for (done_ = first; count-- > 0; done_ += period) {
                const Id *at = old_.data() + done_;
                if (period == 1 && !terms_[*at].passes.empty()) {
                    for (const Pass &pass : terms_[*at].passes) {
                        Terms::add_pass(passes, pass);
                    }
                } else if (!passes.empty() && done_ > first && std::equal(at, at + period, at - period)) {
                    ++passes.back().times;
                } else {
                    Terms::add_pass(passes, {terms_.add_sequence(at, at + period), 1});
                }
            }
            fresh_.push_back(terms_.add_loop(std::move(passes), period == 1 ? irregular(old_[first]) : nullptr));
        }

        Sequence finish() && {
            fresh_.insert(fresh_.end(), old_.begin() + done_, old_.end());
            return std::move(fresh_);
        }

    private:
        // Runs of a loop with unequal iterations keep a shape apart from that of their first iteration.
        const Term *irregular(Id term) {
            return terms_[terms_.add_loop(terms_.passes_of(term))].shape != terms_[term].shape ? &terms_[term]
                                                                                               : nullptr;
        }

        Terms &terms_;
        const Sequence &old_;
        Sequence fresh_;
        size_t done_ = 0;
    };

    // Two periods in a row hold a multiple of the period, so only those places need a look.
    bool fold_period(size_t number, size_t period) {
        const Shapes &shapes = shapes_[number];
        Rewriter rewriter(terms_, sequences_[number]);
        for (size_t probe = 0; probe + period < shapes.size(); probe += period) {
            if (probe < rewriter.done() || shapes[probe] != shapes[probe + period]) {
                continue;
            }
            size_t first = probe;
            size_t end = probe;
            for (; first > rewriter.done() && shapes[first - 1] == shapes[first - 1 + period];) {
                --first;
            }
            for (; end + period < shapes.size() && shapes[end] == shapes[end + period];) {
                ++end;
            }
            if (end - first < period) {
                continue;
            }
            // The same loop may be entered at different places in its body. Its first reading stands.
            size_t shift = 0;
            for (; shift < period && period > 1 && !is_body(&shapes[first + shift], period);) {
                ++shift;
            }
            if (shift == period) {
                shift = 0;
                bodies_.emplace(shapes[first], Shapes(shapes.begin() + first, shapes.begin() + first + period));
            }
            rewriter.loop(first + shift, period, (end + period - first - shift) / period);
        }
        return finish(number, std::move(rewriter));
    }

    void wrap_lone_bodies(size_t number, size_t period) {
        const Shapes &shapes = shapes_[number];
        Rewriter rewriter(terms_, sequences_[number]);
        for (size_t first = 0; first + period <= shapes.size(); first = std::max(first + 1, rewriter.done())) {
            if (is_body(&shapes[first], period)) {
                rewriter.loop(first, period, 1);
            }
        }
        finish(number, std::move(rewriter));
    }

    bool finish(size_t number, Rewriter rewriter) {
        const bool has_changed = rewriter.done() > 0;
        if (has_changed) {
            sequences_[number] = std::move(rewriter).finish();
            note_shapes(number);
        }
        return has_changed;
    }

    Terms &terms_;
    std::vector<Sequence> &sequences_;
    std::vector<Shapes> shapes_;
    // The bodies found with the present period, by their first shape.
    std::multimap<uint64_t, Shapes> bodies_;
};

} // namespace

void fold_repeats(Terms &terms, std::vector<Sequence> &sequences) { RepeatFolder(terms, sequences).run(); }

} // namespace motifdeck::extract
