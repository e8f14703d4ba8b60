// Replaces a run's tags with the fewest that keep every match.
#pragma once

#include "deck/check/dry_run.hpp"
#include "deck/events/comms.hpp"

namespace motifdeck::extract {

// For each channel whose receives are not in the order of its sends: the tag at each place among both.
struct ChannelTags {
    std::vector<int32_t> sent;
    std::vector<int32_t> posted;
};
using RunTags = std::unordered_map<ChannelKey, ChannelTags, ChannelKey::Hash>;

RunTags choose_tags(decltype(Findings::matches) &&matches);

class Retagging {
public:
    Retagging(const RunTags &tags, int64_t rank, int64_t ranks) : tags_(tags), rank_(rank), comms_(ranks) {}
    // Call with every event of the rank as the dry run saw it. `probed` is from its amendment.
    void apply(Event &event, int64_t probed);

private:
    const RunTags &tags_;
    int64_t rank_;
    Comms comms_;
    // How many sends and receives each channel has had.
    std::unordered_map<const ChannelTags *, std::pair<int64_t, int64_t>> places_;
};

} // namespace motifdeck::extract
