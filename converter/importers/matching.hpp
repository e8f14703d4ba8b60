// Pairs a log's receives with its sends. The deck library's matcher cannot: it takes events, which have no wildcards.
//
// Each rank is matched alone. Its receives take, in the order posted, the earliest send that fits and that no later
// receive must have. With sends from ranks 1 and 2, in that order:
//
//     Recv(any source)   takes 2's, as 1's is the only one that the next receive can take
//     Recv(from 1)       takes 1's
#pragma once

#include "importers/log.hpp"

namespace motifdeck::importers {

// Gives every receive the source (now a rank of the job), tag and size of the send that it matched, or
// drops it. Where the log leaves a choice, a receive takes the earliest send that no other needs.
// Notes in the log's RunInfo what it assumed and what has no partner. Throws Error.
void match_messages(Log &log);

} // namespace motifdeck::importers
