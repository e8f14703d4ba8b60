// The one pass that rewrites a run in terms of what a simulator can do.
//
//   communicators                  the job's ranks, with tags that keep them apart; OTF2 keeps intra-communicators
//   collectives                    messages (collectives.hpp); OTF2 keeps them
//   matched probes, persistent     plain sends and receives; probes, polls and cancelled calls leave only their compute
//     and partitioned calls
//   buffered and detached sends    sends that are waited for at the end
//   one-sided calls                messages, whose other half the target posts as the epoch starts; locks cost nothing
//   a message of over 1 GiB        pieces, where the format counts in an int
//   a message to oneself           for Ember and TraceR, its time in the node's memory
#pragma once

#include "deck/events/source.hpp"
#include "lower/rules.hpp"

namespace motifdeck {

// The result has only compute, send, recv, wait and what the rules add, and waits for every request. Its ranks are the
// source's, and then one for each storage server. Messages that stand for a collective have Flag::collective. An
// event's `duration_ns` is the part of its gap that is the platform's cost, and not the deck's compute. Its
// `info().omitted` adds up what the ranks read so far have lost or had approximated.
std::shared_ptr<Source> lower(std::shared_ptr<const Source> source, const LoweringRules &rules,
                              const Progress &progress);

// The rest take lowered runs whose messages are on the job's own communicator.
// The run, `rounds` times over.
std::shared_ptr<Source> repeated(std::shared_ptr<const Source> lowered, int64_t rounds);
// For a target that matches a pair's nth send with its nth receive, whatever their tags:
std::shared_ptr<Source> with_receives_in_send_order(std::shared_ptr<const Source> lowered, const Progress &progress);
// Jobs without collectives as one run.
std::shared_ptr<Source> side_by_side(std::vector<std::shared_ptr<const Source>> lowered);

} // namespace motifdeck
