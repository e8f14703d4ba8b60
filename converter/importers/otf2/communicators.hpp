// Gives each rank the communicators that its records name. Older tracers never record a creation, so
// any communicator that some member uses without one is made at the start of the run.
//
// They are split off the world, and those with no member in common share a split: {0, 2}, {1, 3} and {1, 2} take two.
#pragma once

#include "importers/otf2/definitions.hpp"

#include <set>

namespace motifdeck::importers::otf2 {

class Communicators {
public:
    Communicators(Log &log, const Definitions &definitions)
        : log_(log), definitions_(definitions), indices_(definitions.ranks.size()) {}

    // An index into the rank's `comms`. Throws Error, without a place, if the rank is not a member.
    int64_t use(int64_t rank, OTF2_CommRef ref);
    // The same for a recorded creation; none if the rank already has the communicator, or cannot make it there.
    int64_t create(int64_t rank, OTF2_CommRef ref);
    // The same for a recorded end; none if the rank has nothing to free.
    int64_t destroy(int64_t rank, OTF2_CommRef ref);
    // A record's peer or root as a rank of the communicator.
    int64_t peer(int64_t rank, OTF2_CommRef ref, uint32_t given);
    // After all ranks are read.
    void finish();

private:
    int64_t add(int64_t rank, uint64_t id, const Group &members, const Group &remote);
    int64_t add(int64_t rank, OTF2_CommRef ref, const Communicator &comm);

    Log &log_;
    const Definitions &definitions_;
    std::vector<ByNumber<int64_t>> indices_;
    std::unordered_map<OTF2_CommRef, uint64_t> ids_;
    uint64_t next_id_ = first_comm_id;
    std::set<OTF2_CommRef> uncreated_;
};

} // namespace motifdeck::importers::otf2
