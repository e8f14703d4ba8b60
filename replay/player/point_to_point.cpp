#include "player/point_to_point.hpp"

#include <cstring>

namespace motifdeck {
namespace {

template <class Call>
Call by_mode(Mode mode, Call standard, Call synchronous, Call ready) {
    return mode == Mode::synchronous ? synchronous : mode == Mode::ready ? ready : standard;
}

} // namespace

PointToPoint::PointToPoint(Rig &rig) : rig_(rig) {
    int *highest = nullptr;
    int found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void *>(&highest), &found);
    unused_tag_ = found != 0 ? *highest : unused_tag_;
}

Buffer PointToPoint::send_buffer(const Event &event, const Message &message) {
    Buffer buffer = rig_.send_buffers.take(message.shape.span, event.memory);
    if (rig_.verifying) {
        fill_message(buffer->on_host, event.bytes, rig_.rank, event.to, event.tag);
        buffer->upload();
    }
    return buffer;
}

void PointToPoint::give_receive_buffer(const Event &event, const Message &message, Transfer &transfer) {
    transfer.in = rig_.receive_buffers.take(message.shape.span, event.recv_memory);
    if (rig_.verifying && event.from != none) {
        transfer.detail().expected = {
            expect_message(transfer.in->on_host, event.recv_bytes, event.from, rig_.rank, event.recv_tag)};
        transfer.in->upload();
    }
}

void PointToPoint::send(const Event &event) {
    if (!is_usual(event) || rig_.verifying) {
        send_unusual(event);
        return;
    }
    const auto [shape, peer, tag, comm] = outgoing(event);
    count_message(event);
    Buffer buffer = rig_.send_buffers.take(shape.span, event.memory);
    char *data = buffer->data;
    if (event.request == none) {
        rig_.pacer.ready(*buffer, shape.span);
        check_mpi(MPI_Send(data, shape.count, shape.type, peer, tag, comm));
        return;
    }
    Transfer &transfer = rig_.requests[event.request];
    transfer.out = std::move(buffer);
    transfer.line = event.site;
    rig_.pacer.ready(*transfer.out, shape.span);
    check_mpi(MPI_Isend(data, shape.count, shape.type, peer, tag, comm, &transfer.request));
}

void PointToPoint::recv(const Event &event) {
    if (!is_usual(event) || rig_.verifying) {
        recv_unusual(event);
        return;
    }
    const auto [shape, peer, tag, comm] = incoming(event);
    Buffer buffer = rig_.receive_buffers.take(shape.span, event.recv_memory);
    char *data = buffer->data;
    if (event.request == none) {
        rig_.look_ahead();
        rig_.pacer.ready();
        check_mpi(MPI_Recv(data, shape.count, shape.type, peer, tag, comm, MPI_STATUS_IGNORE));
        return;
    }
    Transfer &transfer = rig_.requests[event.request];
    transfer.in = std::move(buffer);
    transfer.line = event.site;
    rig_.pacer.ready();
    check_mpi(MPI_Irecv(data, shape.count, shape.type, peer, tag, comm, &transfer.request));
}

void PointToPoint::send_unusual(const Event &event) {
    if (event.has(Flag::cancelled)) {
        // Few MPIs can take a send back, so it is never posted.
        rig_.pacer.ready();
        return;
    }
    const Message message = outgoing(event);
    count_message(event);
    const auto &[shape, peer, tag, comm] = message;
    const bool detached = event.count == 0 && (event.has(Flag::detached) || event.mode == Mode::buffered);
    if (detached) {
        rig_.requests.reap();
    }
    Transfer transfer;
    transfer.line = event.site;
    if (event.count > 0) {
        start_partitioned(event, message, transfer);
    } else if (event.has(Flag::persistent) && event.mode != Mode::buffered) {
        start_persistent(event, message, transfer);
    } else {
        transfer.out = send_buffer(event, message);
        rig_.pacer.ready(*transfer.out, shape.span);
        if (event.mode == Mode::buffered) {
            // MPI's own buffer has a fixed size, which a slower receiver on this machine could overrun.
            Buffer copy = rig_.send_buffers.take(shape.span, Memory::plain);
            if (transfer.out->is_on_gpu()) {
                transfer.out->gpu->copy(copy->data, transfer.out->data, shape.span);
            } else {
                std::memcpy(copy->data, transfer.out->data, shape.span);
            }
            transfer.out = std::move(copy);
        }
        char *data = transfer.out->data;
        check_mpi(
            event.request == none && !detached
                ? by_mode(event.mode, MPI_Send, MPI_Ssend, MPI_Rsend)(data, shape.count, shape.type, peer, tag, comm)
                : by_mode(event.mode, MPI_Isend, MPI_Issend, MPI_Irsend)(data, shape.count, shape.type, peer, tag, comm,
                                                                         &transfer.request));
    }
    if (detached) {
        rig_.requests.detach(std::move(transfer));
    } else {
        rig_.settle(event, std::move(transfer));
    }
}

void PointToPoint::recv_unusual(const Event &event) {
    Transfer transfer;
    if (event.has(Flag::cancelled)) {
        rig_.pacer.ready();
        check_mpi(MPI_Irecv(nullptr, 0, MPI_BYTE, MPI_ANY_SOURCE, static_cast<int>(unused_tag_),
                            rig_.comms[event.comm].handle, &transfer.request));
        transfer.detail().must_cancel = true;
    } else if (const Message message = incoming(event); event.count > 0) {
        start_partitioned(event, message, transfer);
    } else if (event.has(Flag::persistent)) {
        start_persistent(event, message, transfer);
    } else {
        const auto &[shape, peer, tag, comm] = message;
        give_receive_buffer(event, message, transfer);
        rig_.pacer.ready();
        check_mpi(MPI_Irecv(transfer.in->data, shape.count, shape.type, peer, tag, comm, &transfer.request));
    }
    rig_.settle(event, std::move(transfer));
}

void PointToPoint::start_persistent(const Event &event, const Message &message, Transfer &transfer) {
    const auto &[shape, peer, tag, comm] = message;
    const bool sends = event.op == Op::send;
    const Memory memory = sends ? event.memory : event.recv_memory;
    const auto made = rig_.persistent.own(rig_.comms[event.comm].id,
                                          {sends ? 1 : 0, peer, tag, event.bytes + event.recv_bytes, event.block,
                                           static_cast<int64_t>(event.layout), static_cast<int64_t>(event.mode),
                                           static_cast<int64_t>(memory)},
                                          shape.span);
    if (made->request == MPI_REQUEST_NULL && sends) {
        made->out = rig_.send_buffers.take(shape.span, memory);
        check_mpi(by_mode(event.mode, MPI_Send_init, MPI_Ssend_init,
                          MPI_Rsend_init)(made->out->data, shape.count, shape.type, peer, tag, comm, &made->request));
    } else if (made->request == MPI_REQUEST_NULL) {
        made->in = rig_.receive_buffers.take(shape.span, memory);
        check_mpi(MPI_Recv_init(made->in->data, shape.count, shape.type, peer, tag, comm, &made->request));
    }
    rig_.pacer.ready(sends ? *made->out : *made->in, sends ? shape.span : 0);
    transfer.start(made);
}

void PointToPoint::start_partitioned(const Event &event, Message message, Transfer &transfer) {
    const bool sends = event.op == Op::send;
    constexpr int64_t most_partitions = int64_t{1} << 24U;
    if (event.count > most_partitions) {
        throw Error("a message can have at most " + std::to_string(most_partitions) + " partitions");
    }
    if (sends) {
        transfer.detail().readied.assign(event.count, false);
        transfer.details->unready = event.count;
    }
    if (!rig_.verifying && start_real_partitioned(event, message, transfer)) {
        return;
    }
    // Partitioned messages never match ordinary ones, so they take their tags from the other end.
    message.tag = static_cast<int>(unused_tag_) - 1 - message.tag;
    rig_.pacer.ready();
    if (sends) {
        transfer.out = send_buffer(event, message);
        transfer.details->send_whole = [message, data = transfer.out->data](MPI_Request &request) {
            check_mpi(MPI_Isend(data, message.shape.count, message.shape.type, message.peer, message.tag, message.comm,
                                &request));
        };
    } else {
        const auto &[shape, peer, tag, comm] = message;
        give_receive_buffer(event, message, transfer);
        check_mpi(MPI_Irecv(transfer.in->data, shape.count, shape.type, peer, tag, comm, &transfer.request));
    }
}

#if MPI_VERSION >= 4
bool PointToPoint::start_real_partitioned(const Event &event, const Message &message, Transfer &transfer) {
    const bool sends = event.op == Op::send;
    const int64_t bytes = event.bytes + event.recv_bytes;
    const auto made = rig_.persistent.shared(rig_.comms[event.comm].id,
                                             {static_cast<int64_t>(event.op), message.peer, message.tag}, {bytes});
    if (!made) {
        rig_.notes.insert("Partitioned messages of very many sizes ran as one non-blocking message each.");
        return false;
    }
    if (made->request == MPI_REQUEST_NULL) {
        made->partitions = bytes % event.count == 0 ? static_cast<int>(event.count) : 1;
        const Payload part = rig_.datatypes.shape(bytes / made->partitions, event);
        const size_t span = part.span * made->partitions;
        std::shared_ptr<PoolBlock> &buffer = sends ? made->out : made->in;
        rig_.furnish(buffer, span, sends ? event.memory : event.recv_memory);
        check_mpi(sends ? MPI_Psend_init(buffer->data, made->partitions, part.count, part.type, message.peer,
                                         message.tag, message.comm, MPI_INFO_NULL, &made->request)
                        : MPI_Precv_init(buffer->data, made->partitions, part.count, part.type, message.peer,
                                         message.tag, message.comm, MPI_INFO_NULL, &made->request));
    }
    rig_.pacer.ready();
    transfer.start(made);
    if (sends && made->partitions != event.count) {
        transfer.details->send_whole = [last = made->partitions - 1](MPI_Request &request) {
            check_mpi(MPI_Pready_range(0, last, request));
        };
    }
    return true;
}
#else
bool PointToPoint::start_real_partitioned(const Event & /*event*/, const Message & /*message*/,
                                          Transfer & /*transfer*/) {
    rig_.notes.insert(
        "This MPI has no partitioned requests: each ran as one MPI_Isend, once all partitions were ready.");
    return false;
}
#endif

void PointToPoint::sendrecv(const Event &event) {
    const Message absent{{0, MPI_BYTE, 0}, MPI_PROC_NULL, 0, rig_.comms[event.comm].handle};
    const Message out = event.to == none ? absent : outgoing(event);
    const Message in = event.from == none ? absent : incoming(event);
    if (event.to != none) {
        count_message(event);
    }
    const bool detached = event.has(Flag::detached);
    if (detached) {
        rig_.requests.reap();
    }
    Transfer transfer;
    // One buffer serves both halves only if it has one size; a missing half takes that of the other.
    const bool replaces = event.has(Flag::in_place) && !detached && event.request == none &&
                          (event.to == none || event.from == none || event.bytes == event.recv_bytes);
    if (replaces) {
        const Payload &shape = event.to == none ? in.shape : out.shape;
        transfer.out = rig_.send_buffers.take(shape.span, event.to == none ? event.recv_memory : event.memory);
        rig_.pacer.ready(*transfer.out, shape.span);
        check_mpi(MPI_Sendrecv_replace(transfer.out->data, shape.count, shape.type, out.peer, out.tag, in.peer, in.tag,
                                       in.comm, MPI_STATUS_IGNORE));
        return;
    }
    transfer.out = event.to == none ? rig_.send_buffers.take(0, Memory::plain) : send_buffer(event, out);
    give_receive_buffer(event, in, transfer);
    char *sent = transfer.out->data;
    char *received = transfer.in->data;
    rig_.pacer.ready(*transfer.out, out.shape.span);
    if (event.request == none && !detached) {
        check_mpi(MPI_Sendrecv(sent, out.shape.count, out.shape.type, out.peer, out.tag, received, in.shape.count,
                               in.shape.type, in.peer, in.tag, in.comm, MPI_STATUS_IGNORE));
#if MPI_VERSION >= 4
    } else if (!detached && event.to != none && event.from != none && out.shape.type == MPI_BYTE &&
               in.shape.type == MPI_BYTE) {
        // MPICH 4.0 mishandles null peers and derived types in this call.
        check_mpi(MPI_Isendrecv(sent, out.shape.count, MPI_BYTE, out.peer, out.tag, received, in.shape.count, MPI_BYTE,
                                in.peer, in.tag, in.comm, &transfer.request));
#endif
    } else {
        Transfer sending;
        check_mpi(MPI_Irecv(received, in.shape.count, in.shape.type, in.peer, in.tag, in.comm, &transfer.request));
        check_mpi(MPI_Isend(sent, out.shape.count, out.shape.type, out.peer, out.tag, out.comm,
                            detached ? &sending.request : &transfer.detail().second));
        if (detached) {
            sending.out = std::move(transfer.out);
            sending.line = event.site;
            rig_.requests.detach(std::move(sending));
        } else {
            rig_.notes.insert("MPI_Isendrecv ran as MPI_Irecv and MPI_Isend, as this MPI cannot run it.");
        }
    }
    rig_.settle(event, std::move(transfer));
}

void PointToPoint::probe(const Event &event) {
    const Communicator &comm = rig_.comms[event.comm];
    const int peer = comm.peer(event.from);
    const int tag = mpi_tag(event.recv_tag);
    MPI_Message *taken = nullptr;
    if (event.op == Op::mprobe) {
        TransferDetails &details = rig_.requests[event.made].detail();
        details.probed = event;
        taken = &details.message;
    }
    rig_.pacer.ready();
    if (!event.has(Flag::polled)) {
        check_mpi(taken != nullptr ? MPI_Mprobe(peer, tag, comm.handle, taken, MPI_STATUS_IGNORE)
                                   : MPI_Probe(peer, tag, comm.handle, MPI_STATUS_IGNORE));
        return;
    }
    for (int found = 0; found == 0;) {
        check_mpi(taken != nullptr ? MPI_Improbe(peer, tag, comm.handle, &found, taken, MPI_STATUS_IGNORE)
                                   : MPI_Iprobe(peer, tag, comm.handle, &found, MPI_STATUS_IGNORE));
    }
}

void PointToPoint::mrecv(const Event &event) {
    Transfer transfer = std::exchange(rig_.requests[event.handle], {});
    if (!transfer.details || transfer.details->message == MPI_MESSAGE_NULL) {
        throw Error("no mprobe has taken this message");
    }
    TransferDetails &details = *transfer.details;
    const Payload shape = rig_.datatypes.shape(details.probed.recv_bytes, event);
    details.probed.recv_memory = event.recv_memory;
    give_receive_buffer(details.probed, {shape, 0, 0, MPI_COMM_NULL}, transfer);
    rig_.pacer.ready();
    char *data = transfer.in->data;
    check_mpi(event.request == none ? MPI_Mrecv(data, shape.count, shape.type, &details.message, MPI_STATUS_IGNORE)
                                    : MPI_Imrecv(data, shape.count, shape.type, &details.message, &transfer.request));
    rig_.settle(event, std::move(transfer));
}

void PointToPoint::poll(const Event &event) {
    MPI_Request unmatched = MPI_REQUEST_NULL;
    check_mpi(MPI_Irecv(nullptr, 0, MPI_BYTE, static_cast<int>(rig_.rank), static_cast<int>(unused_tag_),
                        rig_.comms[world].handle, &unmatched));
    rig_.pacer.poll(event.count, [&] {
        int done = 0;
        MPI_Test(&unmatched, &done, MPI_STATUS_IGNORE);
    });
    check_mpi(MPI_Cancel(&unmatched));
    check_mpi(MPI_Wait(&unmatched, MPI_STATUS_IGNORE));
}

} // namespace motifdeck
