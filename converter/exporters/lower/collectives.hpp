// Collectives as messages, by the textbook algorithms that docs/simulators.md lists.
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
