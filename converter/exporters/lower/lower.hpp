// The one pass that rewrites a run in terms of what a simulator can do.
#pragma once

#include "deck/source.hpp"

#include <limits>

namespace motifdeck {

// What a target can take, beyond sends, receives and waits on the whole job.
struct Abilities {
    // The blocking collectives that it runs itself.
    std::vector<Op> collectives;
    // Whether it has intra-communicators for those collectives, and whether messages may use them too.
    bool communicators = false;
    bool messages_on_communicators = false;
    bool self_messages = true;
    // A smaller send completes without its receiver.
    int64_t eager_bytes = 0;
    // A longer message goes in pieces, and a collective with a longer buffer as messages.
    int64_t max_message_bytes = std::numeric_limits<int64_t>::max();
    int64_t max_collective_bytes = std::numeric_limits<int64_t>::max();
};

// The result has only compute, send, recv, wait and what `abilities` adds, and waits for every request.
// Messages that stand for a collective have Flag::collective. Its `info().omitted` adds up what the ranks
// read so far have lost or had approximated.
std::shared_ptr<Source> lower(std::shared_ptr<const Source> source, const Abilities &abilities,
                              const Progress &progress);

// The run, `rounds` times over.
std::shared_ptr<Source> repeated(std::shared_ptr<const Source> source, int64_t rounds);

// The rest take lowered runs whose messages are on the job's own communicator.
// For a target that posts a receive only when it waits for it:
std::shared_ptr<Source> with_blocking_receives(std::shared_ptr<const Source> lowered, int64_t eager_bytes,
                                               const Progress &progress);
// For a target that matches a pair's nth send with its nth receive, whatever their tags:
std::shared_ptr<Source> with_receives_in_send_order(std::shared_ptr<const Source> lowered, const Progress &progress);
// Jobs without collectives as one run, padded with idle ranks to at least `ranks`.
std::shared_ptr<Source> side_by_side(std::vector<std::shared_ptr<const Source>> lowered, int64_t ranks);

} // namespace motifdeck
