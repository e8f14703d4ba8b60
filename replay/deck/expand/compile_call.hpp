// From one plain operation's line to a Call.
#pragma once

#include "deck/expand/program.hpp"

namespace motifdeck {

// A motif's `gaps`, and what the last of its calls made of it. A constant serves them all.
struct LaterGap {
    const std::string *text;
    const ValueNode *last = nullptr;
};

struct CallContext {
    // The [MOTIF] line that it is part of, if any.
    const Statement *motif_line = nullptr;
    // Sets apart the draws of a procedure's lines for each place that calls it.
    uint64_t caller = 0;
    Scale scale;
    int line = 0;
    bool in_motif = false;
    LaterGap *later_gap = nullptr;
    // Sets apart the draws of a motif's calls, which share its line.
    uint64_t serial = 0;
};

// Null if the line gives this rank no event, ever. Throws Error, without a place.
CompiledCall *compile_call(Program &program, const Statement &statement, OpName name, const CallContext &context);

// A time, scaled.
const ValueNode *compile_time(Program &program, std::string_view text, const CallContext &context, uint64_t key);

// The ranks for which a condition of `rank` holds. Throws Error, without a place.
std::vector<int64_t> ranks_where(Program &program, std::string_view condition, bool holds = true);

// The slot of the communicator that a line's `grid` and `along`, or its `among`, give, which is set once the whole job
// is read.
const int64_t *grid_comm(Program &program, const Statement &statement, int line);

// Throws Error unless the value has the same items each time that it runs.
std::vector<int64_t> fixed_items(Scope &scope, std::string_view key, std::string_view text);

} // namespace motifdeck
