// Makes a deck's collectives in MPI.
#pragma once

#include "player/collective_call.hpp"
#include "player/rig.hpp"

namespace motifdeck {

class Collectives {
public:
    explicit Collectives(Rig &rig) : rig_(rig) {}

    void run(const Event &event) {
        Remembered &last = remembered_[event.site % remembered_.size()];
        const Event &same = last.event;
        if (event.op != same.op || event.bytes != same.bytes || event.request != none || event.root != same.root ||
            event.type != same.type || event.reduce != same.reduce || event.layout != same.layout ||
            event.flags != same.flags || event.memory != same.memory || event.recv_memory != same.recv_memory ||
            rig_.comms[event.comm].id != last.comm_id) {
            run_afresh(event, last);
            return;
        }
        count(last.counted_bytes);
        rig_.pacer.ready();
        check_mpi(call_collective(last.call));
    }

private:
    // A small blocking collective, ready to be called again: working it out would take longer than some calls do.
    struct Remembered {
        uint64_t comm_id = 0;
        Event event;
        int64_t counted_bytes = 0;
        CollectiveCall call;
        Buffer out;
        Buffer in;
    };

    void count(int64_t bytes) {
        SectionTally &tally = rig_.pacer.tally();
        ++tally.collectives;
        tally.collective_bytes += bytes;
    }
    // All but the buffers and the request. The call refers to `details` for a vector collective's lists.
    CollectiveCall describe(const Event &event, const Communicator &comm, const Sides &sides, TransferDetails &details);
    void run_afresh(const Event &event, Remembered &remembered);
    void run_persistent(const Event &event, CollectiveCall call, const std::shared_ptr<Restartable> &made);
    std::shared_ptr<Restartable> persistent_request(const Event &event, const Communicator &comm);

    Rig &rig_;
    // Reused by blocking calls, so that they allocate nothing.
    TransferDetails scratch_;
    std::array<Remembered, 32> remembered_;
};

} // namespace motifdeck
