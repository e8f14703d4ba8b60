// The sizes in an event that a deck states for a pair of ranks (see "Tables" in docs/decks.md).
#pragma once

#include "deck/events/comms.hpp"
#include "packing.hpp"

#include <algorithm>

namespace motifdeck::extract {

// Every rank of such a collective evaluates the size of each owner's block.
constexpr bool has_owned_blocks(Op op) {
    return op == Op::allgatherv || op == Op::reduce_scatter || op == Op::neighbor_allgatherv;
}
constexpr bool has_shares(Op op) {
    return (op >= Op::gatherv && op <= Op::alltoallw) || op == Op::neighbor_allgatherv || op == Op::neighbor_alltoallv;
}
constexpr bool has_messages(Op op) { return (op >= Op::send && op <= Op::sendrecv) || op == Op::mprobe; }

// Transfers between two ranks arrive in order if they have the same channel.
inline uint64_t channel_of(const Event &event, const Comm &comm, bool sending) {
    // These have no other end.
    if (event.has(Flag::cancelled) || has_owned_blocks(event.op)) {
        return sending ? 1 : 2;
    }
    return comm.id + hash_factor(98) * (has_shares(event.op) ? 1 : 2 + (sending ? event.tag : event.recv_tag));
}

// Sizes from 2^(n-1) to 2^n - 1 are in bucket n, and 0 is alone in bucket 0.
inline int size_bucket(int64_t bytes) { return bytes <= 0 ? 0 : 64 - __builtin_clzll(bytes); }

// Calls visit(peer, sending, bytes) for each share of a vector collective.
template <typename Visit>
void each_share(const Event &event, const Comm &comm, int64_t rank, Visit &&visit) {
    const auto each = [&](List sizes, const auto &peers, bool sending) {
        for (size_t at = 0; at < std::min<size_t>(sizes.size(), peers.size()); ++at) {
            // An owner's block counts once, and the rank's own comes below.
            bool is_repeat = has_owned_blocks(event.op) && peers[at] == rank;
            for (size_t before = 0; event.op == Op::neighbor_allgatherv && before < at; ++before) {
                is_repeat = is_repeat || peers[before] == peers[at];
            }
            if (peers[at] != none && !is_repeat) {
                visit(peers[at], sending, sizes[at]);
            }
        }
    };
    if (is_neighbor(event.op)) {
        each(event.list, comm.destinations, true);
        each(event.recv_list, comm.sources, false);
    } else {
        each(event.list, comm.peers(), true);
        each(event.recv_list, event.op == Op::reduce_scatter ? comm.members : comm.peers(), false);
    }
    if (has_owned_blocks(event.op)) {
        visit(rank, false, event.bytes);
    } else if (event.root != none && (event.root != rank || comm.remote.size() == 0)) {
        visit(event.root, event.op == Op::gatherv, event.op == Op::gatherv ? event.bytes : event.recv_bytes);
    }
}

// Calls visit(peer, sending, bytes) for each of the event's messages or shares.
template <typename Visit>
void each_transfer(const Event &event, const Comm &comm, int64_t rank, Visit &&visit) {
    if (has_messages(event.op)) {
        if (event.to != none) {
            visit(event.to, true, event.bytes);
        }
        if (event.from != none) {
            visit(event.from, false, event.recv_bytes);
        }
    } else if (has_shares(event.op)) {
        each_share(event, comm, rank, visit);
    }
}

} // namespace motifdeck::extract
