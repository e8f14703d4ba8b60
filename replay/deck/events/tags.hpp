#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

namespace motifdeck {

// The fewest tags that keep every match between one sender and one receiver. The argument has, for each
// message in the order sent, the place of its receive in the order posted. All are 0 if the orders agree.
inline std::vector<int64_t> canonical_tags(const std::vector<int64_t> &receive_places) {
    std::vector<int64_t> tags;
    tags.reserve(receive_places.size());
    // The place of each tag's latest message. It descends, as a message takes the first tag that it can.
    std::vector<int64_t> latest;
    for (const int64_t place : receive_places) {
        const auto tag = std::upper_bound(latest.begin(), latest.end(), place, std::greater<>());
        tags.push_back(tag - latest.begin());
        if (tag == latest.end()) {
            latest.push_back(place);
        } else {
            *tag = place;
        }
    }
    return tags;
}

} // namespace motifdeck
