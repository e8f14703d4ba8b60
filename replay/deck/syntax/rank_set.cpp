#include "deck/base/error.hpp"
#include "deck/base/limits.hpp"
#include "deck/base/text.hpp"
#include "deck/syntax/deck.hpp"

#include <algorithm>

namespace motifdeck {
namespace {

int64_t range_size(const RankRange &range) { return (range.last - range.first) / range.step + 1; }

RankRange parse_range(std::string_view text) {
    const auto rank = [](std::string_view digits) { return whole_number(trim(digits), max_ranks - 1); };
    const size_t dash = text.find('-');
    if (dash == std::string_view::npos) {
        return {rank(text), rank(text), 1};
    }
    const size_t colon = text.find(':', dash);
    RankRange range{rank(text.substr(0, dash)), rank(text.substr(dash + 1, colon - dash - 1)),
                    colon == std::string_view::npos ? 1 : rank(text.substr(colon + 1))};
    if (range.step == 0) {
        throw Error("the step in " + shown(text) + " is 0");
    }
    range.step *= range.last < range.first ? -1 : 1;
    range.last -= (range.last - range.first) % range.step;
    return range;
}

} // namespace

RankSet::RankSet(const std::vector<int64_t> &ranks) {
    for (size_t at = 0; at < ranks.size();) {
        const int64_t step = at + 1 < ranks.size() ? ranks[at + 1] - ranks[at] : 0;
        size_t last = at;
        while (step != 0 && last + 1 < ranks.size() && ranks[last + 1] - ranks[last] == step) {
            ++last;
        }
        // Two ranks are shorter as a list than as a range with a step.
        last = last == at + 1 && step != 1 ? at : last;
        ranges_.push_back({ranks[at], ranks[last], last == at ? 1 : step});
        at = last + 1;
    }
}

RankSet RankSet::parse(std::string_view text) {
    RankSet set;
    int64_t size = 0;
    for (const std::string_view part : split(text, ',')) {
        if (part.empty() || !is_digit(part[0])) {
            throw Error(shown(text) + " is not a set such as 0,2,4-5,8-64:8");
        }
        size += range_size(set.ranges_.emplace_back(parse_range(part)));
        if (size > max_ranks) {
            throw Error("a set may hold at most " + std::to_string(max_ranks) + " ranks");
        }
    }
    return set;
}

std::string RankSet::text() const {
    std::string text;
    for (const RankRange &range : ranges_) {
        text += (text.empty() ? "" : ",") + std::to_string(range.first);
        if (range.last != range.first) {
            text += "-" + std::to_string(range.last);
            text += std::abs(range.step) == 1 ? "" : ":" + std::to_string(std::abs(range.step));
        }
    }
    return text;
}

bool RankSet::contains(int64_t rank) const {
    return std::any_of(ranges_.begin(), ranges_.end(), [rank](const RankRange &range) {
        return rank >= std::min(range.first, range.last) && rank <= std::max(range.first, range.last) &&
               (rank - range.first) % range.step == 0;
    });
}

int64_t RankSet::size() const {
    int64_t size = 0;
    for (const RankRange &range : ranges_) {
        size += range_size(range);
    }
    return size;
}

int64_t RankSet::highest() const {
    int64_t highest = -1;
    for (const RankRange &range : ranges_) {
        highest = std::max({highest, range.first, range.last});
    }
    return highest;
}

std::vector<int64_t> RankSet::ranks() const {
    std::vector<int64_t> ranks;
    ranks.reserve(size());
    for (const RankRange &range : ranges_) {
        for (int64_t index = 0; index < range_size(range); ++index) {
            ranks.push_back(range.first + index * range.step);
        }
    }
    return ranks;
}

} // namespace motifdeck
