// Makes loops of iterations that are only alike. A term that comes again and again is taken as an anchor, and the
// sequence is cut at each; the pieces become a loop if that costs less. Short pieces go first, so inner loops do.
//
// Loops that hold the anchor once in each iteration are opened first. That turns "20 steps, output, 20 steps, output,
// 10 steps, checkpoint" into one loop of steps with two extras, each with its own period.
#include "deck/base/slots.hpp"
#include "fold/fold.hpp"

#include <algorithm>
#include <map>
#include <optional>

namespace motifdeck::extract {
namespace {

// The cost of a longer stretch is judged by its start.
constexpr size_t most_terms_judged = 1024;
constexpr size_t most_anchors = 256;
constexpr size_t most_rounds = 64;
// Any sequence can be written as one loop of conditions. That is harder to read, and to scale, so it must be
// clearly shorter.
constexpr int64_t least_saving_percent = 30;
// The language allows 64 blocks, for these loops and their branches, and those in the gaps.
constexpr int deepest_loop = 7;

struct Anchor {
    // With or without its call site.
    uint64_t Term::*shape;
    uint64_t value;
    // Whether it comes last in an iteration but for extras, or else first; and whether a loop of it alone is opened
    // too.
    bool is_last = false;
    bool opens_lines = false;
    // If it comes last: the shape that usually comes first. What stands before that is the iteration before's.
    uint64_t first_shape = 0;
};

// Cuts terms into iterations.
class Cutter {
public:
    Cutter(Terms &terms, const Anchor &anchor, ByHash<bool> &opens) : terms_(terms), anchor_(anchor), opens_(opens) {}

    bool is_anchor(Id term) const {
        return terms_[term].*anchor_.shape == anchor_.value && !(anchor_.opens_lines && !terms_[term].passes.empty());
    }

    bool opens(Id term) {
        const Term &loop = terms_[term];
        if (loop.passes.empty() || is_anchor(term)) {
            return false;
        }
        if (const auto known = opens_.find(term); known != opens_.end()) {
            return known->second;
        }
        const Sequence &body = terms_.sequence(loop.passes[0].sequence);
        const bool result = std::count_if(body.begin(), body.end(), [&](Id inner) { return is_anchor(inner); }) == 1 ||
                            std::any_of(body.begin(), body.end(), [&](Id inner) { return opens(inner); });
        return opens_[term] = result;
    }

    void add(Id term) {
        if (!opens(term)) {
            if (anchor_.is_last && is_anchor(term) && after_anchor_ > 0) {
                const Sequence rest(piece_.begin() + after_anchor_, piece_.end());
                piece_.resize(after_anchor_);
                end_piece();
                piece_ = rest;
            } else if (anchor_.is_last ? after_anchor_ > 0 && terms_[term].shape == anchor_.first_shape
                                       : is_anchor(term)) {
                end_piece();
            }
            piece_.push_back(term);
            example_ = is_anchor(term) ? term : example_;
            after_anchor_ = is_anchor(term) ? piece_.size() : after_anchor_;
            return;
        }
        for (const Pass &pass : terms_[term].passes) {
            for (int64_t time = 0; time < pass.times; ++time) {
                const int64_t before = count_;
                const Sequence open = piece_;
                for (const Id inner : terms_.sequence(pass.sequence)) {
                    add(inner);
                }
                if (count_ == before + 1 && piece_ == open) {
                    passes_.back().times += pass.times - time - 1;
                    count_ += pass.times - time - 1;
                    break;
                }
            }
        }
    }

    // Whether the term is of a kind that earlier iterations have, while the last is shorter than they are.
    bool completes(Id term) const {
        return !is_anchor(term) && (terms_[term].kinds & ~kinds_) == 0 && piece_.size() + 1 <= longest_;
    }

    std::optional<Id> finish() {
        end_piece();
        const auto is_one_line = [&](const Pass &pass) {
            const Sequence &body = terms_.sequence(pass.sequence);
            return body.size() == 1 && terms_[body[0]].is_line;
        };
        if (std::all_of(passes_.begin(), passes_.end(), is_one_line)) {
            for (const Pass &outer : std::exchange(passes_, {})) {
                const std::vector<Pass> inner = terms_.passes_of(terms_.sequence(outer.sequence)[0]);
                for (int64_t time = 0; time < (inner.size() == 1 ? 1 : outer.times); ++time) {
                    for (const Pass &pass : inner) {
                        Terms::add_pass(passes_, {pass.sequence, pass.times * (inner.size() == 1 ? outer.times : 1)});
                    }
                }
            }
        }
        return count_ > 1 ? std::optional(terms_.add_loop(std::move(passes_), &terms_[example_])) : std::nullopt;
    }

private:
    void end_piece() {
        if (!piece_.empty()) {
            Terms::add_pass(passes_, {terms_.add_sequence(piece_), 1});
            std::for_each(piece_.begin(), piece_.end(), [&](Id term) { kinds_ |= terms_[term].kinds; });
            longest_ = std::max(longest_, piece_.size());
            ++count_;
            piece_.clear();
            after_anchor_ = 0;
        }
    }

    Terms &terms_;
    const Anchor &anchor_;
    ByHash<bool> &opens_;
    Sequence piece_;
    std::vector<Pass> passes_;
    int64_t count_ = 0;
    uint64_t kinds_ = 0;
    size_t longest_ = 0;
    // The place in the piece that follows its anchor; 0 if it has none yet.
    size_t after_anchor_ = 0;
    Id example_ = 0;
};

// Terms from `first` to before `end` become one loop.
struct Move {
    size_t first;
    size_t end;
    Anchor anchor;
    // Of its `terms`, the first `judged` become this loop, which must cost less than `budget`.
    size_t terms = 0;
    size_t judged = 0;
    Id loop = 0;
    int64_t budget = 0;
    // What it saves; 0 until it is weighed.
    int64_t gain = 0;
    // The lines in one of its iterations.
    int64_t scale = 0;
    // Its iterations, if they are the run's time steps.
    int64_t steps = 0;
};

class ResemblanceFolder {
public:
    ResemblanceFolder(Terms &terms, int64_t tokens) : terms_(terms), all_tokens_(tokens) {}

    Sequence improved(Sequence sequence) {
        for (Id &term : sequence) {
            term = improved(term);
        }
        // Iterations of one shape must stay alike, so the first decides for all.
        uint64_t shapes = 0;
        for (const Id term : sequence) {
            shapes = chain(shapes, terms_[term].shape);
        }
        const auto [known, is_new] = plans_.try_emplace(shapes);
        std::vector<std::vector<Move>> &plan = known->second;
        for (size_t round = 0; round < (is_new ? most_rounds : plan.size()); ++round) {
            if (is_new && plan.emplace_back(best_moves(sequence)).empty()) {
                plan.pop_back();
                break;
            }
            sequence = moved(sequence, plan[round]);
        }
        return sequence;
    }

private:
    Id improved(Id term) {
        if (terms_[term].is_line) {
            return term;
        }
        if (const auto known = improved_.find(term); known != improved_.end()) {
            return known->second;
        }
        std::vector<Pass> passes;
        ByHash<Id> bodies;
        for (const Pass &pass : terms_[term].passes) {
            if (bodies.count(pass.sequence) == 0) {
                const Id body = terms_.add_sequence(improved(terms_.sequence(pass.sequence)));
                bodies[pass.sequence] = body;
            }
            Terms::add_pass(passes, {bodies[pass.sequence], pass.times});
        }
        const Id loop = terms_.add_loop(std::move(passes));
        return improved_[term] = loop;
    }

    Sequence moved(const Sequence &old, const std::vector<Move> &moves) {
        Sequence fresh;
        size_t done = 0;
        for (const Move &move : moves) {
            ByHash<bool> opens;
            Cutter cutter(terms_, move.anchor, opens);
            std::for_each(old.begin() + move.first, old.begin() + move.end, [&](Id term) { cutter.add(term); });
            fresh.insert(fresh.end(), old.begin() + done, old.begin() + move.first);
            const std::optional<Id> loop = cutter.finish();
            fresh.push_back(
                loop ? *loop
                     : terms_.add_loop({{terms_.add_sequence(old.data() + move.first, old.data() + move.end), 1}}));
            done = move.end;
        }
        fresh.insert(fresh.end(), old.begin() + done, old.end());
        return fresh;
    }

    // The run's main loop keeps its count: it is not joined with calls from other places that look like it.
    bool is_main(const Term &term) const { return term.iterations > 8 && 4 * term.tokens > all_tokens_; }

    std::vector<Anchor> anchors_in(const Sequence &sequence) {
        struct Seen {
            int64_t times = 0;
            size_t first = 0;
        };
        std::map<std::pair<bool, uint64_t>, Seen> seen;
        std::vector<Anchor> anchors;
        for (size_t at = 0; at < sequence.size(); ++at) {
            const Term *term = &terms_[sequence[at]];
            const auto note = [&](const Term &one, int64_t times) {
                for (const bool blind : {false, true}) {
                    seen.try_emplace({blind, blind ? one.blind_shape : one.shape}, Seen{0, at}).first->second.times +=
                        times;
                }
            };
            note(*term, 1);
            const bool is_large = 8 * term->tokens > all_tokens_ / static_cast<int64_t>(sequence.size());
            while (is_large && !term->is_line) {
                const Sequence &body = terms_.sequence(term->passes[0].sequence);
                note(terms_[body[0]], 2);
                anchors.push_back({&Term::shape, terms_[body.back()].shape, true, false, terms_[body[0]].shape});
                term = &terms_[*std::max_element(body.begin(), body.end(),
                                                 [&](Id a, Id b) { return terms_[a].tokens < terms_[b].tokens; })];
            }
            if (term->is_line && !term->passes.empty()) {
                line_tokens_[term->shape] +=
                    term == &terms_[sequence[at]]
                        ? term->tokens
                        : terms_[sequence[at]].tokens * term->tokens / std::max<int64_t>(term->tokens + 1, 1);
            }
        }
        std::multimap<std::pair<int64_t, size_t>, Anchor> by_times;
        for (const auto &[shape, count] : seen) {
            if (count.times > 1) {
                by_times.insert(
                    {{-count.times, count.first}, {shape.first ? &Term::blind_shape : &Term::shape, shape.second}});
            }
        }
        for (const auto &[order, anchor] : by_times) {
            anchors.push_back(anchor);
        }
        for (const auto &[shape, tokens] : std::exchange(line_tokens_, {})) {
            if (3 * tokens > 2 * all_tokens_) {
                anchors.insert(anchors.begin(), {&Term::shape, shape, false, true});
            }
        }
        Numbering numbers;
        anchors.erase(
            std::remove_if(
                anchors.begin(), anchors.end(),
                [&](const Anchor &anchor) {
                    return !numbers(mix(anchor.value, anchor.first_shape + (anchor.opens_lines ? 2 : 0))).is_new;
                }),
            anchors.end());
        anchors.resize(std::min(anchors.size(), most_anchors));
        return anchors;
    }

    // The stretches in which the anchor comes at most so many terms apart, for a few such distances.
    void add_moves(const Sequence &sequence, const Anchor &anchor, std::vector<Move> &moves) {
        ByHash<bool> opens;
        Cutter probe(terms_, anchor, opens);
        const bool is_blind = anchor.shape == &Term::blind_shape;
        std::vector<size_t> places;
        std::vector<size_t> mains = {0};
        for (size_t at = 0; at < sequence.size(); ++at) {
            const bool holds_anchor = probe.is_anchor(sequence[at]) || probe.opens(sequence[at]);
            const bool is_barred = is_main(terms_[sequence[at]]) && is_blind;
            mains.push_back(mains.back() + (is_barred ? 1 : 0));
            if (holds_anchor && !is_barred) {
                places.push_back(at);
            }
        }
        std::map<std::pair<size_t, size_t>, bool> tried;
        for (size_t apart = 1; apart < 4 * sequence.size(); apart = apart < 4 ? apart + 1 : 2 * apart) {
            for (size_t first = 0, last = 0; first < places.size(); first = ++last) {
                while (last + 1 < places.size() && places[last + 1] - places[last] <= apart &&
                       mains[places[last + 1]] == mains[places[last]]) {
                    ++last;
                }
                if ((last > first || probe.opens(sequence[places[first]])) &&
                    tried.emplace(std::pair(first, last), true).second) {
                    propose(sequence, {places[first], places[last] + 1, anchor}, opens, moves);
                }
            }
        }
    }

    void propose(const Sequence &sequence, Move move, ByHash<bool> &opens, std::vector<Move> &moves) {
        const size_t judged = std::min(move.end, move.first + most_terms_judged);
        Cutter cutter(terms_, move.anchor, opens);
        std::for_each(sequence.begin() + move.first, sequence.begin() + judged, [&](Id term) { cutter.add(term); });
        size_t end = judged;
        while (end < sequence.size() && cutter.completes(sequence[end]) && !cutter.opens(sequence[end]) &&
               !is_main(terms_[sequence[end]])) {
            cutter.add(sequence[end++]);
        }
        const std::optional<Id> loop = cutter.finish();
        if (!loop || terms_[*loop].depth > deepest_loop) {
            return;
        }
        int64_t cost_before = 0;
        int64_t most_before = 0;
        for (size_t at = move.first; at < end; ++at) {
            cost_before += cost_of(sequence[at]);
            most_before = std::max(most_before, terms_[sequence[at]].iterations);
        }
        // Steps with extras now and then are the time steps, which are worth a block more.
        const Term &made = terms_[*loop];
        const Pass &usual = *std::max_element(made.passes.begin(), made.passes.end(),
                                              [](const Pass &a, const Pass &b) { return a.times < b.times; });
        const bool shows_steps =
            !is_blind(move.anchor) && most_before > 1 && 2 * made.iterations > 3 * most_before &&
            2 * made.tokens > all_tokens_ &&
            4 * made.iterations * terms_[terms_.add_loop({{usual.sequence, 1}})].tokens > 3 * made.tokens;
        move.loop = *loop;
        move.judged = judged - move.first;
        move.terms = move.end - move.first;
        move.budget = shows_steps ? cost_before + 4 * line_cost : cost_before * (100 - least_saving_percent) / 100;
        move.scale = terms_[*loop].lines;
        move.steps = shows_steps ? made.iterations : 0;
        move.end = judged == move.end ? end : move.end;
        if (move.budget > line_cost * made.lines && !(move.end == move.first + 1 && made.iterations <= most_before)) {
            moves.push_back(move);
        }
    }

    static bool is_blind(const Anchor &anchor) { return anchor.shape == &Term::blind_shape; }

    int64_t cost_of(Id term) {
        int64_t &cost = grown_to(term_costs_, term);
        return cost = cost != 0 ? cost : costs_({{terms_.add_sequence({term}), 1}});
    }

    // Works out the gains of the smallest moves that gain anything, and of those up to about twice their scale. Larger
    // ones are costly to weigh, and wait for a later round.
    void weigh(std::vector<Move> &moves) {
        std::vector<Move *> by_scale(moves.size());
        std::transform(moves.begin(), moves.end(), by_scale.begin(), [](Move &move) { return &move; });
        std::sort(by_scale.begin(), by_scale.end(), [](const Move *a, const Move *b) { return a->scale < b->scale; });
        int64_t largest = INT64_MAX;
        for (auto next = by_scale.begin(); next != by_scale.end() && (*next)->scale <= largest; ++next) {
            Move &move = **next;
            move.gain = (move.budget - cost_of(move.loop)) * static_cast<int64_t>(move.terms) /
                        static_cast<int64_t>(move.judged);
            largest = move.gain > 0 ? std::min(largest, 2 * move.scale + 2) : largest;
        }
    }

    // The best that do not overlap. In order of place.
    std::vector<Move> best_moves(const Sequence &sequence) {
        std::vector<Move> moves;
        for (const Anchor &anchor : anchors_in(sequence)) {
            add_moves(sequence, anchor, moves);
        }
        weigh(moves);
        std::stable_sort(moves.begin(), moves.end(), [](const Move &a, const Move &b) {
            return std::tie(a.steps, a.gain) > std::tie(b.steps, b.gain);
        });
        std::map<size_t, Move> chosen;
        for (const Move &move : moves) {
            const auto next = chosen.lower_bound(move.end);
            if (move.gain > 0 && (next == chosen.begin() || std::prev(next)->second.end <= move.first)) {
                chosen.emplace(move.first, move);
            }
        }
        moves.clear();
        for (const auto &[first, move] : chosen) {
            moves.push_back(move);
        }
        return moves;
    }

    Terms &terms_;
    int64_t all_tokens_;
    ByHash<Id> improved_;
    MergeCosts costs_{terms_};
    // By term; 0 until it is known.
    std::vector<int64_t> term_costs_;
    std::map<uint64_t, int64_t> line_tokens_;
    // By the hash of a sequence's shapes: the moves of each round.
    std::map<uint64_t, std::vector<std::vector<Move>>> plans_;
};

} // namespace

void fold_resemblances(Terms &terms, std::vector<Sequence> &sequences) {
    int64_t tokens = 0;
    for (const Sequence &sequence : sequences) {
        int64_t own = 0;
        std::for_each(sequence.begin(), sequence.end(), [&](Id term) { own += terms[term].tokens; });
        tokens = std::max(tokens, own);
    }
    ResemblanceFolder folder(terms, tokens);
    for (Sequence &sequence : sequences) {
        sequence = folder.improved(std::move(sequence));
    }
}

} // namespace motifdeck::extract
