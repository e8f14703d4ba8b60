// DXT's accesses as strands. DXT has no opens, syncs or collective flags, so those come from the counters: a file is
// opened before its first access, synced after its last write and closed after its last access, and the largest
// accesses are taken to be the collective ones.
#pragma once

#include "importers/darshan/strand.hpp"

#include <array>

namespace motifdeck::importers::darshan {

// As in the log.
struct Segment {
    int64_t offset;
    int64_t bytes;
    double start_s;
    double end_s;
};

// What the log has of one file at one layer. Arrays hold the reads and then the writes.
struct TracedFile {
    struct User {
        int64_t rank = 0;
        std::array<std::vector<Segment>, 2> segments;
        int64_t syncs = 0;
    };

    // Its `file`, `api` and whatever else the log tells.
    Event open;
    Event sync;
    // Whether the users open it collectively.
    bool together = false;
    // Each user's.
    std::array<int64_t, 2> collective_calls{};
    std::vector<User> users;
};

struct Traced final : Strand {
    struct Access {
        int64_t at_ns;
        int64_t duration_ns;
        int64_t offset;
        int64_t bytes;
        bool writes;
        bool collective;
    };

    int64_t rank = 0;
    Event opening;
    Event sync;
    int64_t syncs = 0;
    // The ranks of the communicator that MPI-IO needs, if that is not the world.
    std::shared_ptr<const std::vector<int64_t>> members;
    // In order of time.
    std::vector<Access> accesses;
    int64_t open_ns = 0;
    int64_t sync_ns = 0;
    int64_t close_ns = 0;

    int64_t start_ns() const override { return open_ns; }
    std::unique_ptr<Cursor> open(int64_t rank) const override;
};

// One for each user. `ranks` is the size of the job.
std::vector<std::shared_ptr<Traced>> strands_of(const TracedFile &file, int64_t ranks);

// The times of the fewest barriers that put each read after the other ranks' earlier writes to its bytes:
//
//     rank 0   write 0-99                   |  write 0-99    read 0-99      (its own bytes need none)
//     rank 1               write 100-199    |                          |  read 0-99
//     rank 2                                |  read 50-149
std::vector<int64_t> barriers_for(std::vector<const Traced *> strands);

} // namespace motifdeck::importers::darshan
