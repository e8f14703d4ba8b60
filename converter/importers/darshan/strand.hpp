// A strand is what one rank did with one file, or in one phase: events in order, each with the time when it began.
#pragma once

#include "deck/events/source.hpp"

namespace motifdeck::importers::darshan {

// A place in a strand. Its slots are its own, and its events have no gaps.
class Cursor {
public:
    virtual ~Cursor() = default;
    // Moves to the next event; false at the end.
    virtual bool next() = 0;

    Event event;
    // Since the job began. It never decreases.
    int64_t at_ns = 0;
};

class Strand {
public:
    virtual ~Strand() = default;
    // No event comes before this.
    virtual int64_t start_ns() const = 0;
    virtual std::unique_ptr<Cursor> open(int64_t rank) const = 0;
};

// Calls that the log only counts. A deck gives them, and they are spread over the time that they took.
struct Counted final : Strand {
    // Which calls take that time. If ranks wait for each other, only calls that all of them make may move the clock.
    enum class Timed : uint8_t { independent_accesses, collective_accesses, all };

    // A deck's job without parameters, which are all that its ranks' streams would share.
    std::shared_ptr<Source> calls;
    Timed timed = Timed::all;
    // Points of a rising line: the share of the timed calls that is done, from 0 to 1, and when.
    std::vector<std::pair<double, int64_t>> clock;
    // One rank's time inside the calls.
    int64_t busy_ns = 0;

    int64_t start_ns() const override { return clock.front().second; }
    std::unique_ptr<Cursor> open(int64_t rank) const override;
};

struct Barrier final : Strand {
    explicit Barrier(int64_t time_ns) : at_ns(time_ns) {}

    int64_t at_ns;

    int64_t start_ns() const override { return at_ns; }
    std::unique_ptr<Cursor> open(int64_t rank) const override;
};

} // namespace motifdeck::importers::darshan
