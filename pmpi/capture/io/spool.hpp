// Holds the file events that cannot go straight into the trace: those before MPI_Init, and those of forked workers.
//
// It is a ring in memory that a process shares with all that it forks. Any of them appends, and the rank alone takes
// out. An entry counts only once it is whole, so a worker may be killed at any moment.
#pragma once

#include "capture/io/paths.hpp"
#include "deck/events/event.hpp"

#include <functional>
#include <sys/types.h>

namespace motifdeck::pmpi {

struct SpooledEvent {
    // Its `file` and `folder`, and a rename's new ones, are still to be made from the names.
    Event event;
    FileName name;
    FileName target;
    pid_t process = 0;
    // On CLOCK_MONOTONIC.
    int64_t start_ns = 0;
    int64_t end_ns = 0;
};

class Spool {
public:
    // Maps the ring, unless it is there. Returns whether it is.
    static bool prepare();
    // Whether only the closing of files still fits.
    static bool is_full();
    // Returns false if it did not fit.
    static bool append(const SpooledEvent &entry);
    static void take_all(const std::function<void(SpooledEvent &)> &take);

    // Counts of what is left out, by trace::Omitted.
    static constexpr size_t counters = 64;
    static void count(size_t counter, int64_t amount);
    static void take_counts(const std::function<void(size_t, int64_t)> &take);
    // Whether there is an entry or a count to take.
    static bool has_news();
};

} // namespace motifdeck::pmpi
