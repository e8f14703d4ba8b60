// A time-step loop with extras folds into pieces: runs of plain steps, with breaks between them. A break
// holds extras, and may hold whole steps of another sort, which are known by an anchor: a term that
// every sort of step has once.
#pragma once

#include "structure/terms.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace motifdeck::extract {

constexpr Id no_anchor = ~Id{0};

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

} // namespace motifdeck::extract
