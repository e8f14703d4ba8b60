// What the passes over a run's events share.
#pragma once

#include "deck/events/source.hpp"

namespace motifdeck::extract {

// An event that owns its lists. Moving it keeps them valid.
struct OwnedEvent {
    Event event;
    std::vector<int64_t> list;
    std::vector<int64_t> recv_list;

    void assign(const Event &other) {
        event = other;
        list.assign(other.list.begin(), other.list.end());
        recv_list.assign(other.recv_list.begin(), other.recv_list.end());
        event.list = list;
        event.recv_list = recv_list;
    }
};

// A run with each rank's stream passed through a filter.
class Filtered : public Source {
public:
    using Filter = std::function<std::unique_ptr<EventStream>(std::unique_ptr<EventStream>, int64_t rank)>;
    Filtered(std::shared_ptr<const Source> run, Filter filter)
        : about(run->info()), run_(std::move(run)), filter_(std::move(filter)) {}

    const RunInfo &info() const override { return about; }
    bool is_thread_safe() const override { return run_->is_thread_safe(); }
    std::unique_ptr<EventStream> events(int64_t rank) const override { return filter_(run_->events(rank), rank); }

    RunInfo about;

private:
    std::shared_ptr<const Source> run_;
    Filter filter_;
};

} // namespace motifdeck::extract
