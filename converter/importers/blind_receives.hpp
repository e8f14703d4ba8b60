// Gives messages to blind receives: those of which the log says only that they were posted (EZTrace's MPI_Irecv in C).
//
// The sends are all known, so any choice keeps the run's traffic. A good one also lets the deck run, and is the same in
// every step. The ranks' clocks give neither, so the run is played again in rounds instead: each rank goes on to its
// next blocking call, the round's messages arrive, and each wait gives its oldest receives the earliest messages.
//
//     round 1   rank 0: Irecv Send(1) Wait    rank 1: Irecv Send(2) Wait    rank 2: Irecv Send(0) Wait
//     round 2   rank 0: Irecv Send(2) Wait    rank 1: Irecv Send(0) Wait    rank 2: Irecv Send(1) Wait
//
// Rank 1 hears from 0 and then from 2, even if rank 2's second send came first by the clock.
//
// A rank with more receives than messages had some that were cancelled or from MPI_PROC_NULL. Its waits hold out only
// for their even share of its messages, and their other receives are dropped. When no rank can go on, some wait was
// given a request too early, and leaves it to the next wait.
//
// A blind receive may take a message that a later MPI_Recv, which names it, cannot do without. Then the run is played
// once more, with that channel's named receives served first.
#pragma once

#include "importers/log.hpp"

namespace motifdeck::importers {

// Describes or drops every blind receive, and fills RankLog::completions from RankLog::guessed_waits.
void place_blind_receives(Log &log);

} // namespace motifdeck::importers
