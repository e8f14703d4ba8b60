// Places the accesses that a program made through an MPI-IO view. Score-P records that a view was set, but not on which
// file or what it is, and gives each offset as the program did: in etypes from the view's start.
//
// - The etype is the smallest that keeps the accesses apart. Writes of 800 bytes at 0, 100 and 200 have an etype of 8.
// - If two ranks begin at the same offset, each had a view of its own. Their parts are laid side by side.
// - A view that begins at 0 follows the earlier views of the open file, as when each variable has its displacement.
//
// MPI_File_sync names no file either. It is given to the one last used, and kept if all that file's ranks agree.
#pragma once

#include "importers/log.hpp"

namespace motifdeck::importers::otf2 {

// A sync that cannot be placed is counted under its name, as other calls are that are left out.
constexpr const char *sync_call = "MPI_File_sync";

class Views {
public:
    // An access lies `skip_bytes` past the offset that the program last named.
    struct Access {
        int64_t etypes = 0;
        int64_t skip_bytes = 0;
        int64_t bytes = 0;
    };

    explicit Views(Log &log) : log_(log) {}

    // These return a number for the call's `made`. A file is known by its handle's reference, and a view by how many
    // were set since the file was opened.
    int64_t access(int64_t rank, uint32_t file, int64_t view, Access access);
    int64_t sync(int64_t rank, uint32_t file, int64_t file_ranks);
    // After all ranks are read.
    void finish();
    // See Log::amend.
    bool amend(Event &call) const;

private:
    struct Use : Access {
        int64_t rank = 0;
        int64_t number = 0;
    };
    using Uses = std::vector<Use>::iterator;
    struct Syncs {
        int64_t ranks = 0;
        std::map<int64_t, std::vector<int64_t>> by_rank;
    };

    // Sets the offsets of accesses that share a view, and returns where they end.
    int64_t place(Uses first, Uses last, int64_t base);

    Log &log_;
    std::map<uint32_t, std::map<int64_t, std::vector<Use>>> uses_;
    std::map<uint32_t, Syncs> syncs_;
    // By number: an access's offset, or whether a sync is kept.
    std::vector<int64_t> answers_;
};

} // namespace motifdeck::importers::otf2
