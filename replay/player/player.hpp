// Runs one rank's events on MPI and the machine.
//
//   In the deck              In MPI
//   a detached send          MPI_Isend, completed in the background
//   mode=buffered            A copy and a detached send, which no attached buffer can limit
//   persistent, partitions   Made once for each size and peer. Collective and partitioned requests take turns among 8.
//   cancelled                A receive that nothing can match, and MPI_Cancel. A cancelled send is not posted.
//   polled; poll             MPI_Test or MPI_Iprobe until done; MPI_Tests of a receive that nothing can match
//   layout                   A derived type of `block`-byte pieces. In a put or get, only at the origin.
//   type, op                 The same, or the nearest type on which MPI defines the operation. `user` adds bytes.
//   win_create               MPI_Win_allocate (MPI_Win_create on a GPU's memory), after an allgather of the sizes. An
//                            access that would stick out of its window moves back until it fits.
//   over 2 GiB               A derived type; in a reduction of over 2^30 elements, a user operation on 4 KiB elements
//
// Before MPI 4, a partitioned send is one MPI_Isend once every partition is ready, MPI_Isendrecv is an Irecv and an
// Isend (also with a derived type or a missing peer), and a persistent collective is a non-blocking one (also if it is
// a vector, neighbourhood or inter-communicator collective).
#pragma once

#include "player/collectives.hpp"
#include "player/one_sided.hpp"
#include "player/point_to_point.hpp"
#include "player/routine.hpp"

namespace motifdeck {

// All but `reserve` are collective over the job. A pass is set_up, start, play, finish and clean_up; a congestor has
// rewind and play for each further round. Faults are Errors without a place: the machine's pulse has the line.
class Player {
public:
    Player(Machine &machine, MPI_Comm job, const Sections &sections, bool verifying);

    // Makes the buffers that the stream's first events need, so that page faults stay out of the timed phase.
    void reserve(EventStream &events);

    // Runs the events that come before the timed phase.
    void set_up(std::unique_ptr<EventStream> events);
    void start() { rig_.pacer.start(); }
    // Runs the other events, and completes whatever they leave in flight.
    void play() {
        run_events();
        drain();
    }
    void run_events();
    void drain() { rig_.requests.drain(); }
    // In place of `drain`, if the stream ended before the deck did. No pass can follow.
    void abandon();
    // With `reset_files`, which all ranks must agree on, the files are put back as they were at the start.
    void rewind(std::unique_ptr<EventStream> events, bool reset_files = false);
    Tallies finish() { return rig_.pacer.finish(); }
    void clean_up();

    bool has_used_files() const { return has_used_files_; }
    const std::set<std::string> &notes() const { return rig_.notes; }
    int64_t verified_bytes() const { return rig_.requests.verified_bytes(); }

private:
    void open(std::unique_ptr<EventStream> events, bool run_setup);
    void run(const Event &event);
    void run_other(const Event &event);
    void wait(const Event &event);
    void access_file(const Event &event);
    void hand_to_worker(const Event &event);
    void wait_for_workers();

    Rig rig_;
    PointToPoint point_to_point_;
    Collectives collectives_;
    OneSided one_sided_;
    Routine routine_;
    bool has_used_files_ = false;
    bool has_workers_ = false;
};

} // namespace motifdeck
