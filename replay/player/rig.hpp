// What the parts of one rank's player share.
#pragma once

#include "player/communicators.hpp"
#include "player/pacer.hpp"
#include "player/persistent.hpp"
#include "together.hpp"

namespace motifdeck {

struct Rig {
    Rig(Machine &machine, MPI_Comm job, const Sections &sections, bool verifying)
        : machine(machine), rank(rank_in(job)), verifying(verifying), pacer(machine, sections), send_buffers(machine),
          receive_buffers(machine), datatypes(notes), comms(job), requests(machine) {}

    // The next event; the one before it is then gone.
    const Event *advance() {
        if (looked_ahead) {
            looked_ahead = false;
            return ahead;
        }
        return events->next();
    }

    // Call before blocking on a message, when done with the current event: the next one is then expanded while the
    // message is in flight. When a gap is likely to follow, the gap hides that work better.
    void look_ahead() {
        if (!pacer.expects_gap()) {
            ahead = events->next();
            looked_ahead = true;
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

    std::unique_ptr<EventStream> events;
    const Event *ahead = nullptr;
    bool looked_ahead = false;
};

} // namespace motifdeck
