// The events that a player has yet to run, a batch at a time.
#pragma once

#include "deck/events/source.hpp"

namespace motifdeck {

class EventQueue {
public:
    EventQueue() = default;
    explicit EventQueue(std::unique_ptr<EventStream> events) : events_(std::move(events)) {}

    // The next event, or null at the end. The one before it may then be gone.
    const Event *peek() {
        if (at_ == batch_.end) {
            refill();
        }
        return at_;
    }
    void pop() { ++at_; }

    // Call after `peek`. The batch, if it has just begun and comes more than once; else null.
    const EventBatch *repeating() const { return is_fresh_ && at_ == batch_.begin ? &batch_ : nullptr; }
    void pop_batch() {
        at_ = batch_.end;
        batch_.times = 1;
    }

private:
    void refill() {
        is_fresh_ = false;
        if (--batch_.times <= 0) {
            batch_ = events_->next_batch();
            is_fresh_ = batch_.times > 1;
        }
        at_ = batch_.begin;
    }

    std::unique_ptr<EventStream> events_;
    EventBatch batch_;
    const Event *at_ = nullptr;
    bool is_fresh_ = false;
};

} // namespace motifdeck
