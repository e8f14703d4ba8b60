// Reading a run rank by rank.
#pragma once

#include "deck/base/slots.hpp"
#include "deck/events/source.hpp"

namespace motifdeck {

template <class Visit>
void for_each_event(const Source &source, int64_t rank, const Progress &progress, const char *stage, Visit visit) {
    const auto stream = source.events(rank);
    uint16_t since_report = 0;
    while (const Event *event = stream->next()) {
        if (since_report++ == 0 || event->op == Op::compute) {
            progress(stage, rank, source.info().ranks);
        }
        visit(*event);
    }
}

// A lowered send or receive, from either end.
inline int64_t peer_of(const Event &event) { return event.op == Op::send ? event.to : event.from; }
inline int64_t tag_of(const Event &event) { return event.op == Op::send ? event.tag : event.recv_tag; }
inline int64_t bytes_of(const Event &event) { return event.op == Op::send ? event.bytes : event.recv_bytes; }

inline Event message_event(Op op, int64_t peer, int64_t tag, int64_t bytes) {
    Event event;
    event.op = op;
    (op == Op::send ? event.to : event.from) = peer;
    (op == Op::send ? event.tag : event.recv_tag) = tag;
    (op == Op::send ? event.bytes : event.recv_bytes) = bytes;
    return event;
}

} // namespace motifdeck
