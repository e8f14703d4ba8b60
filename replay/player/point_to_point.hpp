// Makes a deck's sends, receives and probes in MPI.
#pragma once

#include "player/rig.hpp"

namespace motifdeck {

class PointToPoint {
public:
    explicit PointToPoint(Rig &rig);

    void send(const Event &event);
    void recv(const Event &event);
    void sendrecv(const Event &event);
    // Also mprobe.
    void probe(const Event &event);
    void mrecv(const Event &event);
    void poll(const Event &event);

    // One half of an event, as MPI takes it.
    struct Message {
        Payload shape;
        int peer;
        int tag;
        MPI_Comm comm;
    };

    // Whether the event needs nothing but a standard call.
    static bool is_usual(const Event &event) {
        return (event.flags | event.count | static_cast<int64_t>(event.mode)) == 0;
    }
    Message outgoing(const Event &event) const {
        const Communicator &comm = rig_.comms[event.comm];
        return {rig_.datatypes.shape(event.bytes, event), comm.peer(event.to), mpi_tag(event.tag), comm.handle};
    }
    Message incoming(const Event &event) const {
        const Communicator &comm = rig_.comms[event.comm];
        return {rig_.datatypes.shape(event.recv_bytes, event), comm.peer(event.from), mpi_tag(event.recv_tag),
                comm.handle};
    }

private:
    void count_message(const Event &event) {
        SectionTally &tally = rig_.pacer.tally();
        ++tally.messages;
        tally.message_bytes += event.bytes;
    }

    int mpi_tag(int64_t tag) const { return static_cast<int>(tag < unused_tag_ ? tag : tag % unused_tag_); }
    Buffer send_buffer(const Event &event, const Message &message);
    void give_receive_buffer(const Event &event, const Message &message, Transfer &transfer);

    void send_unusual(const Event &event);
    void recv_unusual(const Event &event);
    void start_persistent(const Event &event, const Message &message, Transfer &transfer);
    void start_partitioned(const Event &event, Message message, Transfer &transfer);
    bool start_real_partitioned(const Event &event, const Message &message, Transfer &transfer);

    Rig &rig_;
    // No message has this tag, so a receive or probe with it finds nothing.
    int64_t unused_tag_ = 32767;
};

} // namespace motifdeck
