#include "player/routine.hpp"

#include "player/point_to_point.hpp"

namespace motifdeck {

bool Routine::prepare(const EventBatch &batch) {
    // Each message keeps a buffer for all the rounds. Moving this much takes some 100 us, beside which nothing shows.
    constexpr int64_t most_bytes = int64_t{1} << 20U;
    const auto is_ours = [](const Event &event) {
        return event.op == Op::wait ? event.flags == 0
                                    : (event.op == Op::send || event.op == Op::recv) && PointToPoint::is_usual(event) &&
                                          event.layout == Layout::contiguous;
    };
    int64_t bytes = 0;
    for (const Event *event = batch.begin; event != batch.end; ++event) {
        bytes += is_ours(*event) ? event->bytes + event->recv_bytes : 0;
        const bool uses_requests =
            event->op == Op::wait || event->request != none || event->handle != none || event->made != none;
        if (bytes > most_bytes || (uses_requests && !is_ours(*event))) {
            return false;
        }
    }
    calls_.clear();
    stretches_.clear();
    in_flight_.clear();
    requests_.clear();
    requests_.reserve(batch.end - batch.begin);
    for (const Event *event = batch.begin; event != batch.end; ++event) {
        if (!is_ours(*event) || stretches_.empty() || stretches_.back().calls == 0 ||
            !rig_.pacer.runs_on(*stretches_.back().event, *event)) {
            stretches_.push_back({event, calls_.size()});
        }
        if (!is_ours(*event)) {
            continue;
        }
        if (event->op != Op::wait) {
            add_message(*event);
        } else {
            add_wait(*event);
        }
        ++stretches_.back().calls;
    }
    return true;
}

void Routine::add_message(const Event &event) {
    const bool sends = event.op == Op::send;
    const bool blocks = event.request == none;
    const auto [shape, peer, tag, comm] = sends ? messages_.outgoing(event) : messages_.incoming(event);
    const Buffer &buffer = buffers_.emplace_back(sends ? rig_.send_buffers.take(shape.span, event.memory)
                                                       : rig_.receive_buffers.take(shape.span, event.recv_memory));
    if (!blocks) {
        in_flight_[event.request] = calls_.size();
    }
    const Form form = sends ? (blocks ? Form::send : Form::isend) : (blocks ? Form::recv : Form::irecv);
    calls_.push_back({form, event.op, event.site, shape.count, peer, tag, comm, buffer->data, nullptr});
    if (Stretch &stretch = stretches_.back(); sends) {
        stretch.payload = stretch.calls == 0 ? buffer.get() : stretch.payload;
        ++stretch.messages;
        stretch.message_bytes += event.bytes;
    }
}

// No request is in flight where a batch begins or ends, so each has both its call and its wait here.
void Routine::add_wait(const Event &event) {
    MPI_Request *first = requests_.data() + requests_.size();
    for (const int64_t slot : event.list) {
        calls_[in_flight_.at(slot)].request = &requests_.emplace_back(MPI_REQUEST_NULL);
    }
    const auto count = static_cast<int>(event.list.size());
    calls_.push_back(
        {count == 1 ? Form::wait : Form::waitall, event.op, event.site, count, 0, 0, MPI_COMM_NULL, nullptr, first});
}

void Routine::run_stretch(const Stretch &stretch, int64_t times) {
    const ReadyCall *const begin = &calls_[stretch.first_call];
    const ReadyCall *const end = begin + stretch.calls;
    if (!rig_.pacer.enter_quickly(*stretch.event)) {
        rig_.pacer.enter(*stretch.event);
    }
    SectionTally &tally = rig_.pacer.tally();
    tally.calls += times * stretch.calls - 1;
    tally.messages += times * stretch.messages;
    tally.message_bytes += times * stretch.message_bytes;
    stretch.payload != nullptr ? rig_.pacer.ready(*stretch.payload, begin->count) : rig_.pacer.ready();
    for (; times > 0; --times) {
        for (const ReadyCall *call = begin; call != end; ++call) {
            const auto &[form, op, line, count, peer, tag, comm, data, request] = *call;
            rig_.beat(op, line);
            switch (form) {
            case Form::send:
                check_mpi(MPI_Send(data, count, MPI_BYTE, peer, tag, comm));
                break;
            case Form::isend:
                check_mpi(MPI_Isend(data, count, MPI_BYTE, peer, tag, comm, request));
                break;
            case Form::recv:
                check_mpi(MPI_Recv(data, count, MPI_BYTE, peer, tag, comm, MPI_STATUS_IGNORE));
                break;
            case Form::irecv:
                check_mpi(MPI_Irecv(data, count, MPI_BYTE, peer, tag, comm, request));
                break;
            case Form::wait:
                check_mpi(MPI_Wait(request, MPI_STATUS_IGNORE));
                break;
            case Form::waitall:
                check_mpi(MPI_Waitall(count, request, MPI_STATUSES_IGNORE));
                break;
            }
        }
    }
    rig_.pacer.leave();
}

} // namespace motifdeck
