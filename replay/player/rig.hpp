// What the parts of one rank's player share.
#pragma once

#include "player/communicators.hpp"
#include "player/event_queue.hpp"
#include "player/pacer.hpp"
#include "player/persistent.hpp"
#include "together.hpp"

namespace motifdeck {

struct Rig {
    Rig(Machine &machine, MPI_Comm job, const Sections &sections, bool verifying)
        : machine(machine), rank(rank_in(job)), verifying(verifying), pacer(machine, sections), send_buffers(machine),
          receive_buffers(machine), datatypes(notes), comms(job), requests(machine), pulse(machine.pulse()) {}

    // Tells the stall detector what the rank is about to do.
    void beat(Op op, uint32_t line) { pulse.store(next_pulse(beats, op, line), std::memory_order_relaxed); }

    // Call before blocking on a message, when done with the current event: the next one is then expanded while the
    // message is in flight. When a gap is likely to follow, the gap hides that work better.
    void look_ahead() {
        if (!pacer.expects_gap()) {
            events.peek();
        }
    }

    // Gives the operation to the event's request slot, or completes it if the event is blocking.
    void settle(const Event &event, Transfer &&transfer) {
        transfer.line = event.site;
        if (event.request == none) {
            requests.complete(transfer);
        } else {
            requests[event.request] = std::move(transfer);
        }
    }

    // Gives a collective or partitioned request a buffer, unless an earlier turn's is large enough. Such requests are
    // made in step with other ranks, and so cannot be made anew when only this rank's kind of memory changes.
    void furnish(std::shared_ptr<PoolBlock> &buffer, size_t bytes, Memory memory) {
        if (!buffer || buffer->committed < bytes) {
            buffer = receive_buffers.take(bytes, memory);
        } else if (buffer->memory != memory) {
            notes.insert("Some persistent requests kept the kind of memory of an earlier one that is otherwise equal.");
        }
    }

    Machine &machine;
    const int64_t rank;
    const bool verifying;
    std::set<std::string> notes;
    Pacer pacer;
    BufferPool send_buffers;
    BufferPool receive_buffers;
    Datatypes datatypes;
    Communicators comms;
    PersistentRequests persistent;
    Requests requests;

    EventQueue events;
    Pulse &pulse;
    uint64_t beats = 0;
};

} // namespace motifdeck
