#pragma once

#include "importers/log.hpp"

namespace motifdeck::importers {

// Gives every receive the source (now a rank of the job), tag and size of the send that it matched, or
// drops it. Where the log leaves a choice, a receive takes the earliest send that no other needs.
// Notes in the log's RunInfo what it assumed and what has no partner. Throws Error.
void match_messages(Log &log);

} // namespace motifdeck::importers
