// Collectives as messages. A non-blocking one starts the same messages all at once.
//
//   barrier                  dissemination
//   bcast                    binomial tree; from 512 KiB, scatter and ring
//   reduce                   binomial tree
//   allreduce                recursive doubling; from 16 KiB, recursive halving and doubling
//   scan, exscan             recursive doubling
//   allgather                Bruck; from 1 KiB, and for allgatherv, ring
//   alltoall                 Bruck up to 256 B on 8 ranks or more; up to 32 KiB, and for alltoallv, 32 shifts at a
//                            time; above, one at a time
//   reduce_scatter           pairwise shifts
//   gather, scatter, and neighbourhood collectives: direct
#pragma once

#include "deck/events/comms.hpp"

namespace motifdeck {

struct CollectiveTransfer {
    Op op;
    // Whether the rank waits for this and all earlier transfers before it starts the next.
    bool ends_round;
    int64_t peer;
    int64_t bytes;
};

// One rank's part. Any two ranks list the transfers between them in the same order.
std::vector<CollectiveTransfer> collective_transfers(const Event &event, const Comm &comm, int64_t rank);

} // namespace motifdeck
