// Events held in memory.
#pragma once

#include "deck/events/source.hpp"

#include <deque>

namespace motifdeck {

// A sequence of events that owns their lists.
class EventBuffer {
public:
    EventBuffer() = default;
    EventBuffer(EventBuffer &&) = default;
    EventBuffer &operator=(EventBuffer &&) = default;

    Event &push(const Event &event) {
        Event &kept = events_.emplace_back(event);
        kept.list = keep(event.list);
        kept.recv_list = keep(event.recv_list);
        return kept;
    }
    const std::vector<Event> &events() const { return events_; }
    std::vector<Event> &events() { return events_; }

private:
    List keep(List list) { return list.empty() ? List() : List(lists_.emplace_back(list.begin(), list.end())); }

    std::vector<Event> events_;
    std::deque<std::vector<int64_t>> lists_;
};

class MemorySource : public Source {
public:
    explicit MemorySource(RunInfo info) : info_(std::move(info)), ranks_(info_.ranks) {}

    EventBuffer &rank(int64_t rank) { return ranks_.at(rank); }
    const RunInfo &info() const override { return info_; }
    bool is_thread_safe() const override { return true; }
    std::unique_ptr<EventStream> events(int64_t rank) const override {
        return std::make_unique<Stream>(ranks_.at(rank).events());
    }

private:
    class Stream : public EventStream {
    public:
        explicit Stream(const std::vector<Event> &events) : events_(events) {}
        const Event *next() override { return at_ < events_.size() ? &events_[at_++] : nullptr; }

    private:
        const std::vector<Event> &events_;
        size_t at_ = 0;
    };

    RunInfo info_;
    std::vector<EventBuffer> ranks_;
};

} // namespace motifdeck
