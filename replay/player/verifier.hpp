// --verify: payloads that depend on who sent them to whom, and the check that they arrived.
//
// That pass has no compute or plugins, and its payloads are contiguous, never in place, and not persistent. Reductions
// run as sums of 64-bit integers, whose result is known exactly.
#pragma once

#include "deck/events/sides.hpp"
#include "deck/events/source.hpp"

namespace motifdeck {

// A stretch of a receive buffer, and what must arrive there.
struct Expected {
    const char *data;
    int64_t bytes;
    uint64_t key;
    // Where the stretch begins in the pattern, in bytes.
    int64_t phase;
    // none for the result of a reduction.
    int64_t sender;
};

// The events as a verifying pass runs them: with no compute or plugins, every payload contiguous and in a buffer of
// its own, and every reduction a sum of 64-bit integers, whose result is known exactly.
std::unique_ptr<EventStream> verifiable(std::unique_ptr<EventStream> events);

void fill_message(char *data, int64_t bytes, int64_t sender, int64_t receiver, int64_t tag);
// These also wipe the buffer, so that an earlier message cannot pass for this one.
Expected expect_message(char *data, int64_t bytes, int64_t sender, int64_t receiver, int64_t tag);
std::vector<Expected> prepare_collective(const Event &event, const Comm &comm, int64_t rank, char *out, char *in);

// Returns the bytes checked. Throws Error.
int64_t verify(const std::vector<Expected> &stretches);

} // namespace motifdeck
