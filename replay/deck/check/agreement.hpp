// What the members of a collective must agree on.
#pragma once

#include "deck/events/comms.hpp"

namespace motifdeck {

// Equal on all members. Sizes count only if `with_sizes`.
uint64_t collective_signature(const Event &event, const Comm &comm, bool with_sizes);
// Sums to 0 over the members if each expects what the others send it, and they form the same groups.
uint64_t collective_balance(const Event &event, const Comm &comm, int64_t rank);
// Whether a real MPI may let this rank return before the others arrive.
bool may_leave_early(const Event &event, int64_t rank);

} // namespace motifdeck
