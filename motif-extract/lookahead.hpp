// The events ahead of a stream's reader, side by side in memory.
#pragma once

#include "deck/source.hpp"

#include <algorithm>

namespace motifdeck::extract {

class Lookahead {
public:
    Lookahead(std::unique_ptr<EventStream> stream, size_t wanted) : stream_(std::move(stream)), wanted_(wanted) {}

    // Tops up, and gives how many events there are.
    size_t fill() {
        if (stream_ && events_.size() - at_ < wanted_) {
            refill();
        }
        return events_.size() - at_;
    }
    const Event *events() const { return events_.data() + at_; }
    void skip(size_t count) { at_ += count; }

private:
    void refill() {
        events_.erase(events_.begin(), events_.begin() + static_cast<std::ptrdiff_t>(at_));
        at_ = 0;
        spare_.clear();
        const auto keep_lists = [&](const Event &event) {
            if (!event.list.empty() || !event.recv_list.empty()) {
                spare_.insert(spare_.end(), event.list.begin(), event.list.end());
                spare_.insert(spare_.end(), event.recv_list.begin(), event.recv_list.end());
            }
        };
        std::for_each(events_.begin(), events_.end(), keep_lists);
        while (stream_ && events_.size() < 4 * wanted_ + 128) {
            if (const Event *event = stream_->next()) {
                keep_lists(events_.emplace_back(*event));
            } else {
                stream_.reset();
            }
        }
        lists_.swap(spare_);
        const int64_t *data = lists_.data();
        for (Event &event : events_) {
            event.list = List(data, event.list.size());
            event.recv_list = List(event.list.end(), event.recv_list.size());
            data = event.recv_list.end();
        }
    }

    std::unique_ptr<EventStream> stream_;
    size_t wanted_;
    std::vector<Event> events_;
    size_t at_ = 0;
    std::vector<int64_t> lists_;
    std::vector<int64_t> spare_;
};

} // namespace motifdeck::extract
