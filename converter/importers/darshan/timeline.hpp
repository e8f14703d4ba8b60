// A Darshan log as a run: each rank's strands, merged in order of time as they are read.
//
// Alone, all time between the calls is compute. With an MPI-only trace of the same run, the calls go among the trace's,
// and their time comes out of its compute:
//
//     trace    recv ---------- 1 s ---------- allreduce
//     log           at 0.2 s, a write of 0.5 s
//     events   recv, 0.2 s, write, 0.3 s, allreduce
//
// A joint strand is one in which ranks wait for each other. Such a call has the same time on all of them, and ties go
// to the strand added first, so all ranks make these calls in one order. Within a trace they wait for the next
// collective of all ranks: at their own time they could fall between the two ends of a message, and hang. A barrier
// goes to the nearest such collective, and no call changes sides of it, as the two clocks agree only to milliseconds.
#pragma once

#include "importers/darshan/traced.hpp"

namespace motifdeck::importers::darshan {

class Timeline {
public:
    explicit Timeline(int64_t ranks) : ranks_(ranks) {}

    void add(const std::shared_ptr<const Strand> &strand, const std::vector<int64_t> &ranks, bool joint);
    void add_barrier(int64_t at_ns);
    void add_file(const TracedFile &file);
    // Takes the strands. `trace` may be null; without one, the run ends at `end_ns`.
    std::shared_ptr<Source> finish(int64_t end_ns, std::shared_ptr<Source> trace);

    struct Entry {
        std::shared_ptr<const Strand> strand;
        // The order of adding.
        int64_t number;
    };
    // Each in order of start.
    struct Strands {
        std::vector<Entry> own;
        std::vector<Entry> joint;
    };

private:
    std::vector<Strands> ranks_;
    std::vector<const Traced *> traced_;
    // Their times and numbers.
    std::vector<std::pair<int64_t, int64_t>> barriers_;
    int64_t added_ = 0;
};

} // namespace motifdeck::importers::darshan
