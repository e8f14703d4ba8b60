// A time-step loop with extras folds into pieces: runs of plain steps, with breaks between them. A break
// holds extras, and may hold whole steps of another sort, which are known by an anchor: a term that
// every sort of step has once.
#include "deck/random.hpp"
#include "structure/folds.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

namespace motifdeck::extract {
namespace {

constexpr Id no_anchor = ~Id{0};
constexpr size_t most_step_candidates = 6;
constexpr size_t most_sampled_sequences = 16;
constexpr int most_step_loops = 6;
constexpr int64_t shortest_interval = 3;

using ShapeCounts = std::map<Id, int64_t>;

// One sequence, with the loops around the pieces unrolled.
class Pieces {
public:
    Pieces(Terms &terms, const Sequence &sequence, Id piece) : terms_(terms), piece_(piece) {
        for (const Id part : terms.shape(piece).body) {
            ++body_[part];
        }
        for (const Id term : sequence) {
            open(term);
        }
        drop_strays();
        for (size_t index = 1; index < places_.size(); ++index) {
            const std::vector<Id> shapes = shapes_of(places_[index - 1] + 1, places_[index]);
            for (const Id shape : shapes) {
                ++in_breaks_[shape];
            }
            breaks_.insert(shapes);
        }
    }

    bool empty() const { return places_.empty(); }

    // Terms of the body that also come in the breaks; one for each number of times.
    void suggest_anchors(std::set<Id> &anchors) const {
        std::map<int64_t, Id> by_count;
        for (const auto &[shape, count] : in_breaks_) {
            if (const auto found = body_.find(shape); found != body_.end() && found->second == 1) {
                by_count.emplace(count, shape);
            }
        }
        for (auto at = by_count.rbegin(); at != by_count.rend() && anchors.size() < 4; ++at) {
            anchors.insert(at->second);
        }
    }

    // Cuts the sequence into steps, and leaves in `before` and `after` what is outside them.
    std::vector<Pass> cut(Id anchor, Sequence &before, Sequence &after) {
        anchor_ = anchor;
        passes_.clear();
        step_.clear();
        const size_t end = find_end();
        const size_t start = find_start(end);
        find_trailers();
        before.assign(flat_.begin(), flat_.begin() + static_cast<std::ptrdiff_t>(start));
        after.assign(flat_.begin() + static_cast<std::ptrdiff_t>(end), flat_.end());
        size_t at = start;
        for (const size_t place : places_) {
            add_piece(flat_[place], add_break(at, place), place);
            at = place + 1;
        }
        at = add_break(at, end);
        step_.insert(step_.end(), flat_.data() + at, flat_.data() + end);
        end_step();
        return std::move(passes_);
    }

private:
    Id shape_at(size_t at) const { return terms_.shape_of(flat_[at]); }
    bool in_body(Id shape) const { return anchor_ != no_anchor && body_.count(shape) != 0; }

    std::vector<Id> shapes_of(size_t first, size_t last) const {
        std::vector<Id> shapes;
        for (; first < last; ++first) {
            shapes.push_back(shape_at(first));
        }
        return shapes;
    }

    bool holds_piece(Id shape) {
        if (const auto known = holders_.find(shape); known != holders_.end()) {
            return known->second;
        }
        const Shape &outer = terms_.shape(shape);
        const bool holds = outer.is_regular && std::any_of(outer.body.begin(), outer.body.end(), [&](Id part) {
                               return part == piece_ || holds_piece(part);
                           });
        return holders_[shape] = holds;
    }

    void open(Id term) {
        if (terms_.shape_of(term) == piece_) {
            places_.push_back(flat_.size());
        }
        if (!holds_piece(terms_.shape_of(term))) {
            flat_.push_back(term);
            return;
        }
        Sequence inner;
        terms_.unroll(term, inner);
        for (const Id part : inner) {
            open(part);
        }
    }

    // Set-up and clean-up may make a step's calls too, with things of their own in between.
    void drop_strays() {
        ShapeCounts counts;
        for (size_t at = 0; at < flat_.size(); ++at) {
            ++counts[shape_at(at)];
        }
        const auto is_stray = [&](size_t place, size_t first, size_t last) {
            const std::vector<Id> between = shapes_of(first, last);
            return terms_[flat_[place]].iterations <= 2 &&
                   std::any_of(between.begin(), between.end(), [&](Id shape) { return counts[shape] == 1; });
        };
        while (places_.size() > 1 && is_stray(places_[0], places_[0] + 1, places_[1])) {
            places_.erase(places_.begin());
        }
        while (places_.size() > 1 && is_stray(places_.back(), places_[places_.size() - 2] + 1, places_.back())) {
            places_.pop_back();
        }
    }

    // The last break is what follows the last piece, for as long as it looks like the others.
    size_t find_end() const {
        ShapeCounts room;
        for (const std::vector<Id> &shapes : breaks_) {
            ShapeCounts counts;
            for (const Id shape : shapes) {
                room[shape] = std::max(room[shape], ++counts[shape]);
            }
        }
        const size_t first = places_.back() + 1;
        size_t end = first;
        bool has_step = false;
        for (; end < flat_.size() && room[shape_at(end)]-- > 0; ++end) {
            has_step |= shape_at(end) == anchor_;
        }
        for (size_t at = first; at < end && !has_step; ++at) {
            end = in_body(shape_at(at)) ? at : end;
        }
        return end;
    }

    // The first break is a whole other step, or else the extras that lead a step rather than trail one.
    size_t find_start(size_t end) {
        const size_t place = places_.front();
        size_t whole = 0;
        size_t shared = 0;
        for (const std::vector<Id> &shapes : breaks_) {
            size_t same = 0;
            while (same < std::min(place, shapes.size()) && shapes.rbegin()[same] == shape_at(place - 1 - same)) {
                ++same;
            }
            shared = std::max(shared, same);
            if (same == shapes.size() && std::count(shapes.begin(), shapes.end(), anchor_) != 0) {
                whole = std::max(whole, same);
            }
        }
        leaders_.clear();
        const std::vector<Id> last = shapes_of(places_.back() + 1, end);
        if (whole != 0 && std::count(last.begin(), last.end(), anchor_) == 0) {
            return place - whole;
        }
        size_t start = place;
        for (; start > place - shared; --start) {
            const Id shape = shape_at(start - 1);
            if (in_body(shape) || std::count(last.begin(), last.end(), shape) != 0) {
                break;
            }
            leaders_.insert(shape);
        }
        return start;
    }

    void find_trailers() {
        trailers_.clear();
        for (const std::vector<Id> &shapes : breaks_) {
            if (std::count(shapes.begin(), shapes.end(), anchor_) == 0) {
                std::copy_if(shapes.begin(), shapes.end(), std::inserter(trailers_, trailers_.end()),
                             [&](Id shape) { return leaders_.count(shape) == 0 && !in_body(shape); });
            }
        }
        const std::vector<Id> &body = terms_.shape(piece_).body;
        const auto anchor = std::find(body.begin(), body.end(), anchor_);
        rest_of_step_ = std::set<Id>(anchor == body.end() ? anchor : anchor + 1, body.end());
    }

    void end_step() {
        if (!step_.empty()) {
            terms_.add_pass(passes_, step_.data(), step_.data() + step_.size());
        }
        step_.clear();
    }

    // Returns where the terms that lead the next piece start.
    size_t add_break(size_t at, size_t end) {
        const auto take_while = [&](auto &&wanted) {
            for (; at < end && wanted(shape_at(at)); ++at) {
                step_.push_back(flat_[at]);
            }
        };
        const std::vector<Id> shapes = shapes_of(at, end);
        const auto steps = std::count(shapes.begin(), shapes.end(), anchor_);
        for (std::ptrdiff_t step = 0; step < steps; ++step) {
            take_while([&](Id shape) {
                return !step_.empty() && (trailers_.count(shape) != 0 || (step > 0 && rest_of_step_.count(shape) != 0));
            });
            end_step();
            take_while([&](Id shape) { return shape != anchor_; });
            step_.push_back(flat_[at++]);
        }
        take_while([&](Id shape) { return leaders_.count(shape) == 0; });
        return at;
    }

    // The piece's last iteration is left open, as extras may trail it.
    void add_piece(Id piece, size_t first_leader, size_t place) {
        end_step();
        step_.assign(flat_.data() + first_leader, flat_.data() + place);
        bool is_open = false;
        for (const Pass &pass : terms_[piece].passes) {
            const Sequence &body = terms_.sequence(pass.sequence);
            if (is_open) {
                end_step();
            }
            step_.insert(step_.end(), body.begin(), body.end());
            is_open = true;
            if (pass.times > 1) {
                end_step();
                if (pass.times > 2) {
                    terms_.add_pass(passes_, body.data(), body.data() + body.size(), pass.times - 2);
                }
                step_ = body;
            }
        }
    }

    Terms &terms_;
    Id piece_;
    ShapeCounts body_;
    std::unordered_map<Id, bool> holders_;
    Sequence flat_;
    // Where the pieces are in flat_.
    std::vector<size_t> places_;
    std::set<std::vector<Id>> breaks_;
    ShapeCounts in_breaks_;

    Id anchor_ = no_anchor;
    std::set<Id> leaders_;
    std::set<Id> trailers_;
    std::set<Id> rest_of_step_;
    std::vector<Pass> passes_;
    Sequence step_;
};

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
