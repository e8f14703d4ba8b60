#include "structure/align.hpp"

#include "deck/random.hpp"

#include <algorithm>
#include <numeric>

namespace motifdeck::extract {
namespace {

// Longer sequences are aligned a window at a time.
constexpr size_t alignment_window = 1500;
constexpr size_t few_comparisons = 20'000;

int64_t count_shared(const std::vector<Id> &first, const std::vector<Id> &second) {
    return std::count_if(first.begin(), first.end(),
                         [&](Id id) { return std::binary_search(second.begin(), second.end(), id); });
}

} // namespace

const Aligner::Contents &Aligner::contents(Id shape) {
    if (const auto known = contents_.find(shape); known != contents_.end()) {
        return known->second;
    }
    Contents all;
    if (!terms_.shape(shape).is_loop()) {
        all = {{shape}, {terms_.shape(shape).token.kind}};
    }
    for (const Id part : terms_.shape(shape).body) {
        const Contents &inner = contents(part);
        all.tokens.insert(all.tokens.end(), inner.tokens.begin(), inner.tokens.end());
        all.kinds.insert(all.kinds.end(), inner.kinds.begin(), inner.kinds.end());
    }
    for (std::vector<Id> *ids : {&all.tokens, &all.kinds}) {
        std::sort(ids->begin(), ids->end());
        ids->erase(std::unique(ids->begin(), ids->end()), ids->end());
    }
    return contents_[shape] = std::move(all);
}

int64_t Aligner::loop_likeness(Id first, Id second, bool on_other_ranks) {
    const auto [found, is_new] = loop_likenesses_.try_emplace(mix(mix(first, second), on_other_ranks ? 1 : 0), 0);
    if (is_new) {
        const Contents &a = contents(first);
        const Contents &b = contents(second);
        const int64_t tokens = count_shared(a.tokens, b.tokens);
        const int64_t kinds = count_shared(a.kinds, b.kinds);
        if (2 * tokens >= static_cast<int64_t>(std::min(a.tokens.size(), b.tokens.size()))) {
            found->second = 4 + 3 * tokens;
        } else if (on_other_ranks && 2 * kinds > static_cast<int64_t>(std::max(a.kinds.size(), b.kinds.size()))) {
            found->second = 2 + 2 * kinds;
        }
    }
    return found->second;
}

bool Aligner::holds(size_t place, Id shape) const {
    const std::vector<Id> &shapes = places_[place].shapes;
    return std::find(shapes.begin(), shapes.end(), shape) != shapes.end();
}

// Calls from two sites share a line only for different ranks. On one rank they are different things.
int64_t Aligner::likeness(size_t place, Id shape) {
    const Shape &ours = terms_.shape(shape);
    if (holds(place, shape)) {
        return 4 * ours.lines;
    }
    const Shape &theirs = terms_.shape(places_[place].shapes[0]);
    if (ours.is_loop() != theirs.is_loop() || (!ours.is_loop() && ours.token.kind != theirs.token.kind)) {
        return 0;
    }
    const bool on_other_ranks = (ours.users & places_[place].users) == 0;
    if (ours.is_loop()) {
        return loop_likeness(places_[place].shapes[0], shape, on_other_ranks);
    }
    return !on_other_ranks ? 0 : ours.token.is_joint ? 3 : 1;
}

// Each term takes the next place that has its shape, until one finds none.
std::vector<Aligner::Match> Aligner::match_in_order(const std::vector<Id> &shapes) const {
    std::vector<Match> matches;
    for (size_t place = 0; place < places_.size() && matches.size() < shapes.size(); ++place) {
        if (holds(place, shapes[matches.size()])) {
            matches.emplace_back(place, matches.size());
        }
    }
    return matches;
}

// The heaviest common subsequence.
std::vector<Aligner::Match> Aligner::match_window(const std::vector<Id> &shapes, Match first, Match last) {
    const size_t height = last.first - first.first;
    const size_t width = last.second - first.second;
    effort_ -= static_cast<int64_t>(height * width);
    std::vector<int64_t> table((height + 1) * (width + 1));
    const auto best = [&](size_t row, size_t column) -> int64_t & { return table[row * (width + 1) + column]; };
    for (size_t row = height; row-- > 0;) {
        for (size_t column = width; column-- > 0;) {
            const int64_t gain = likeness(first.first + row, shapes[first.second + column]);
            best(row, column) =
                std::max({best(row + 1, column), best(row, column + 1), gain + best(row + 1, column + 1)});
        }
    }
    std::vector<Match> matches;
    for (size_t row = 0, column = 0; row < height && column < width;) {
        const int64_t gain = likeness(first.first + row, shapes[first.second + column]);
        if (gain > 0 && best(row, column) == gain + best(row + 1, column + 1)) {
            matches.emplace_back(first.first + row++, first.second + column++);
        } else if (best(row, column) == best(row + 1, column)) {
            ++row;
        } else {
            ++column;
        }
    }
    return matches;
}

// A send or two that ranks with different roles happen to share would only chop up their blocks.
void Aligner::drop_chance_matches(const std::vector<Id> &shapes, std::vector<Match> &matches) const {
    std::vector<Match> kept;
    for (size_t first = 0, last = 0; first < matches.size(); first = last) {
        bool is_sure = false;
        do {
            const auto [place, at] = matches[last++];
            const Shape &shape = terms_.shape(shapes[at]);
            is_sure |= holds(place, shapes[at]) || shape.is_loop() || shape.token.is_joint;
        } while (last < matches.size() && matches[last].first == matches[last - 1].first + 1 &&
                 matches[last].second == matches[last - 1].second + 1);
        if (is_sure || last - first >= 3 || last - first == shapes.size()) {
            kept.insert(kept.end(), matches.begin() + static_cast<std::ptrdiff_t>(first),
                        matches.begin() + static_cast<std::ptrdiff_t>(last));
        }
    }
    matches = std::move(kept);
}

std::vector<Aligner::Match> Aligner::match(const std::vector<Id> &shapes) {
    if (effort_ <= 0 || places_.size() * shapes.size() > few_comparisons) {
        std::vector<Match> matches = match_in_order(shapes);
        if (effort_ <= 0 || matches.size() == shapes.size()) {
            return matches;
        }
    }
    std::vector<Match> matches;
    for (Match first; first.first < places_.size() && first.second < shapes.size() && effort_ > 0;) {
        const size_t terms_left = std::min(shapes.size() - first.second, alignment_window);
        const size_t places_left =
            std::min(places_.size() - first.first, alignment_window * alignment_window / terms_left);
        const Match last = {first.first + places_left, first.second + terms_left};
        const std::vector<Match> found = match_window(shapes, first, last);
        // Matches near a window's far edge are made without knowing what follows.
        const bool is_last = last == Match(places_.size(), shapes.size());
        const size_t trusted = is_last ? found.size() : (found.size() + 1) / 2;
        matches.insert(matches.end(), found.begin(), found.begin() + static_cast<std::ptrdiff_t>(trusted));
        first = is_last || found.empty() ? last : Match(matches.back().first + 1, matches.back().second + 1);
    }
    drop_chance_matches(shapes, matches);
    return matches;
}

Alignment Aligner::align(const std::vector<Sequence> &sequences) {
    // The longest go first, as the shorter ones are often parts of them.
    std::vector<size_t> order(sequences.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](size_t a, size_t b) { return sequences[a].size() > sequences[b].size(); });
    places_.clear();
    Alignment result;
    result.places.resize(sequences.size());
    for (const size_t index : order) {
        std::vector<Id> shapes = sequences[index];
        std::transform(shapes.begin(), shapes.end(), shapes.begin(), [&](Id term) { return terms_.shape_of(term); });
        std::vector<Match> matches = match(shapes);
        std::vector<Id> &ids = result.places[index];
        ids.resize(shapes.size());
        for (const auto &[place, at] : matches) {
            if (!holds(place, shapes[at])) {
                places_[place].shapes.push_back(shapes[at]);
                places_[place].users |= terms_.shape(shapes[at]).users;
            }
            ids[at] = places_[place].id;
        }
        if (matches.size() == shapes.size()) {
            continue;
        }
        matches.emplace_back(places_.size(), shapes.size());
        std::vector<Place> merged;
        Match next;
        for (const auto &[place, at] : matches) {
            for (; next.first < place; ++next.first) {
                merged.push_back(std::move(places_[next.first]));
            }
            for (; next.second < at; ++next.second) {
                ids[next.second] = static_cast<Id>(result.place_count++);
                merged.push_back({ids[next.second], {shapes[next.second]}, terms_.shape(shapes[next.second]).users});
            }
            if (place < places_.size()) {
                merged.push_back(std::move(places_[place]));
            }
            next = {place + 1, at + 1};
        }
        places_ = std::move(merged);
    }
    std::vector<Id> place_of(places_.size());
    for (Id place = 0; place < places_.size(); ++place) {
        place_of[places_[place].id] = place;
    }
    for (std::vector<Id> &ids : result.places) {
        std::transform(ids.begin(), ids.end(), ids.begin(), [&](Id id) { return place_of[id]; });
    }
    return result;
}

} // namespace motifdeck::extract
