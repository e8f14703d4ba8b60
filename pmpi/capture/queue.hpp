// The records that wait to be encoded. A call only fills one in; the encoder takes many at once, with its code and
// tables in the cache.
//
// A posted receive stays here until it completes, and is then given the size and source that matched. One that is
// still open after about a thousand further calls goes on unsettled, and leaves that work to the reader.
#pragma once

#include "capture/clock.hpp"
#include "encode/writer.hpp"

namespace motifdeck::pmpi {

class CallQueue {
public:
    CallQueue()
        : slots_(std::allocator<trace::TimedRecord>().allocate(capacity)), end_(slots_), limit_(slots_ + batch) {}
    ~CallQueue() { std::allocator<trace::TimedRecord>().deallocate(slots_, capacity); }
    CallQueue(const CallQueue &) = delete;
    CallQueue &operator=(const CallQueue &) = delete;

    const trace::TimedRecord *begin() const { return slots_; }
    const trace::TimedRecord *end() const { return end_; }

    // If so, drain it before using the next slot.
    bool is_full() const { return end_ == limit_; }
    trace::Record *next_slot() const { return &end_->record; }
    __attribute__((always_inline)) void push(int64_t gap_ticks, int64_t duration_ticks) {
        trace::TimedRecord *slot = end_++;
        slot->gap_ticks = gap_ticks;
        slot->duration_ticks = duration_ticks;
    }
    // How many records there have been.
    int64_t pushed() const { return drained_ + (end_ - slots_); }

    // Marks the last record as unsettled, and returns its place.
    __attribute__((always_inline)) int64_t hold_last() {
        end_[-1].record.marks |= trace::mark::unsettled;
        ++held_;
        return pushed() - 1;
    }
    // The held record at that place, for the caller to settle; null if it has gone on unsettled.
    __attribute__((always_inline)) trace::Record *take_held(int64_t place) {
        if (place < drained_) {
            return nullptr;
        }
        --held_;
        trace::Record &record = slots_[place - drained_].record;
        record.marks &= ~trace::mark::unsettled;
        return &record;
    }

    void drain(trace::Writer &writer, bool all) {
        trace::TimedRecord *kept = end_;
        const trace::TimedRecord *oldest = all ? end_ : end_ - slots_ == capacity ? slots_ + capacity / 2 : slots_;
        int64_t still_held = 0;
        for (trace::TimedRecord *call = end_; still_held < held_ && call != oldest;) {
            if (((--call)->record.marks & trace::mark::unsettled) != 0) {
                ++still_held;
                kept = call;
            }
        }
        writer.write(slots_, kept, Clock::rate());
        held_ = still_held;
        drained_ += kept - slots_;
        end_ = kept == slots_ ? end_ : std::copy(kept, end_, slots_);
        limit_ = slots_ + std::min(end_ - slots_ + batch, capacity);
    }

private:
    // 16 KiB, which is half of the first-level cache.
    static constexpr ptrdiff_t batch = 128;
    static constexpr ptrdiff_t capacity = 2048;

    trace::TimedRecord *slots_;
    trace::TimedRecord *end_;
    trace::TimedRecord *limit_;
    int64_t drained_ = 0;
    int64_t held_ = 0;
};

} // namespace motifdeck::pmpi
