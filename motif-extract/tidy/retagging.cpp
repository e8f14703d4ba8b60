#include "tidy/retagging.hpp"

#include "deck/events/tags.hpp"

#include <utility>

namespace motifdeck::extract {

RunTags choose_tags(decltype(Findings::matches) &&matches) {
    RunTags tags;
    for (auto &[key, runs] : matches) {
        std::sort(runs.begin(), runs.end(), [](const Matches &a, const Matches &b) { return a.sent < b.sent; });
        if (std::is_sorted(runs.begin(), runs.end(),
                           [](const Matches &a, const Matches &b) { return a.posted < b.posted; })) {
            continue;
        }
        std::vector<int64_t> places;
        for (const Matches &run : runs) {
            for (int64_t step = 0; step < run.length; ++step) {
                places.push_back(run.posted + step);
            }
        }
        const std::vector<int64_t> chosen = canonical_tags(places);
        ChannelTags &channel = tags[key];
        channel.sent.resize(runs.back().sent + runs.back().length);
        channel.posted.resize(*std::max_element(places.begin(), places.end()) + 1);
        auto tag = chosen.begin();
        for (const Matches &run : std::exchange(runs, {})) {
            for (int64_t step = 0; step < run.length; ++step) {
                channel.sent[run.sent + step] = channel.posted[run.posted + step] = static_cast<int32_t>(*tag++);
            }
        }
    }
    return tags;
}

void Retagging::apply(Event &event, int64_t probed) {
    if (is_io(event.op)) {
        return;
    }
    event.tag = event.recv_tag = 0;
    if (tags_.empty()) {
        return;
    }
    const auto channel_of = [&](int64_t src, int64_t dst) {
        const auto found = tags_.find({comms_[event.comm].id, src, dst, ChannelKey::kind_of(event)});
        return found == tags_.end() ? nullptr : &found->second;
    };
    // A call that has no partner may lie past the end.
    const auto tag_at = [](const std::vector<int32_t> &tags, size_t place) {
        return place < tags.size() ? tags[place] : 0;
    };
    if (const ChannelTags *channel = event.sends() ? channel_of(rank_, event.to) : nullptr) {
        event.tag = tag_at(channel->sent, places_[channel].first++);
    }
    const bool probes = event.op == Op::probe;
    if (const ChannelTags *channel = event.receives() || probes ? channel_of(event.from, rank_) : nullptr) {
        int64_t &place = places_[channel].second;
        event.recv_tag =
            probes ? tag_at(channel->sent, probed == none ? place : probed) : tag_at(channel->posted, place++);
    }
    comms_.follow(event);
}

} // namespace motifdeck::extract
