#pragma once

#include "player/rig.hpp"

namespace motifdeck {

class PointToPoint {
public:
    explicit PointToPoint(Rig &rig);

    [[gnu::always_inline]] void send(const Event &event) {
        if (!is_small(event, event.bytes, event.tag, event.memory)) {
            send_any(event);
            return;
        }
        const Communicator &comm = rig_.comms[event.comm];
        const int peer = comm.peer(event.to);
        const auto count = static_cast<int>(event.bytes);
        const auto tag = static_cast<int>(event.tag);
        count_message(event);
        if (event.request == none) {
            rig_.pacer.ready();
            check_mpi(MPI_Send(small_out_->data, count, MPI_BYTE, peer, tag, comm.handle));
        } else {
            Transfer &transfer = small_transfer(event);
            check_mpi(MPI_Isend(transfer.small->data, count, MPI_BYTE, peer, tag, comm.handle, &transfer.request));
        }
    }

    [[gnu::always_inline]] void recv(const Event &event) {
        if (!is_small(event, event.recv_bytes, event.recv_tag, event.recv_memory)) {
            recv_any(event);
            return;
        }
        const Communicator &comm = rig_.comms[event.comm];
        const int peer = comm.peer(event.from);
        const auto count = static_cast<int>(event.recv_bytes);
        const auto tag = static_cast<int>(event.recv_tag);
        if (event.request == none) {
            receive({{count, MPI_BYTE, static_cast<size_t>(count)}, peer, tag, comm.handle}, small_in_->data);
        } else {
            Transfer &transfer = small_transfer(event);
            check_mpi(MPI_Irecv(transfer.small->data, count, MPI_BYTE, peer, tag, comm.handle, &transfer.request));
        }
    }

    void sendrecv(const Event &event);
    // Also mprobe.
    void probe(const Event &event);
    void mrecv(const Event &event);
    void poll(const Event &event);

private:
    // One half of an event, as MPI takes it.
    struct Message {
        Shape shape;
        int peer;
        int tag;
        MPI_Comm comm;
    };

    // Whether the event needs nothing but a standard call.
    static bool is_usual(const Event &event) {
        return (event.flags | event.count | static_cast<int64_t>(event.mode)) == 0;
    }
    // Such calls are so quick that the engine's own cost would show.
    bool is_small(const Event &event, int64_t bytes, int64_t tag, Memory memory) const {
        return bytes <= most_small_bytes_ && is_usual(event) && event.layout == Layout::contiguous &&
               memory == Memory::plain && tag < unused_tag_;
    }
    // Blocks.
    [[gnu::always_inline]] void receive(const Message &message, char *data) {
        rig_.look_ahead();
        rig_.pacer.ready();
        const auto &[shape, peer, tag, comm] = message;
        check_mpi(MPI_Recv(data, shape.count, shape.type, peer, tag, comm, MPI_STATUS_IGNORE));
    }
    // Also ends the gap.
    Transfer &small_transfer(const Event &event) {
        Transfer &transfer = rig_.requests[event.request];
        if (!transfer.small) {
            transfer.small = rig_.receive_buffers.take(small_bytes, Memory::plain);
        }
        transfer.line = event.site;
        rig_.pacer.ready();
        return transfer;
    }
    void count_message(const Event &event) {
        SectionTally &tally = rig_.pacer.tally();
        ++tally.messages;
        tally.message_bytes += event.bytes;
    }

    int mpi_tag(int64_t tag) const { return static_cast<int>(tag < unused_tag_ ? tag : tag % unused_tag_); }
    Message outgoing(const Event &event);
    Message incoming(const Event &event);
    Buffer send_buffer(const Event &event, const Message &message);
    void give_receive_buffer(const Event &event, const Message &message, Transfer &transfer);

    void send_any(const Event &event);
    void recv_any(const Event &event);
    void send_unusual(const Event &event);
    void recv_unusual(const Event &event);
    void start_persistent(const Event &event, const Message &message, Transfer &transfer);
    void start_partitioned(const Event &event, Message message, Transfer &transfer);
    bool start_real_partitioned(const Event &event, const Message &message, Transfer &transfer);

    Rig &rig_;
    // No message has this tag, so a receive or probe with it finds nothing.
    int64_t unused_tag_ = 32767;
    const int64_t most_small_bytes_;
    Buffer small_out_;
    Buffer small_in_;
};

} // namespace motifdeck
