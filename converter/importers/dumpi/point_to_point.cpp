// DUMPI's records of sends, receives, probes, waits and tests, as calls.
#include "deck/base/error.hpp"
#include "importers/dumpi/rank_reader.hpp"

namespace motifdeck::importers::dumpi {
namespace {

// DUMPI writes -1 for both wildcards, and passes on MPI_PROC_NULL as it is: -1 in MPICH, -2 in Open MPI.
constexpr int64_t wildcard = -1;

Mode mode_of(size_t function) {
    switch (function) {
    case id("MPI_Bsend"):
    case id("MPI_Ibsend"):
    case id("MPI_Bsend_init"):
        return Mode::buffered;
    case id("MPI_Ssend"):
    case id("MPI_Issend"):
    case id("MPI_Ssend_init"):
        return Mode::synchronous;
    case id("MPI_Rsend"):
    case id("MPI_Irsend"):
    case id("MPI_Rsend_init"):
        return Mode::ready;
    default:
        return Mode::standard;
    }
}

// Replaces a receive's wildcards with what its status says; false if that is MPI_PROC_NULL.
template <typename Number>
bool apply_status(Number &from, Number &tag, const Status &status) {
    if (from == any && status.source < 0) {
        return false;
    }
    from = from == any ? status.source : from;
    tag = tag == any && status.tag >= 0 ? status.tag : tag;
    return true;
}

} // namespace

void RankReader::set_send(Event &call, int64_t count, int64_t type, int64_t to, int64_t tag) {
    log_.any_may_be_null = log_.any_may_be_null || to == wildcard;
    if (to >= 0) {
        if (tag < 0) {
            throw Error("a message has a negative tag");
        }
        call.to = to;
        call.tag = tag;
        call.bytes = payload(call, count, type);
    }
}

void RankReader::set_receive(Event &call, int64_t count, int64_t type, int64_t from, int64_t tag) {
    if (from >= wildcard) {
        call.from = from == wildcard ? any : from;
        call.recv_tag = tag < 0 ? any : tag;
        call.recv_bytes = payload(call, count, type);
    }
}

Event RankReader::message(Op op, const DumpiRecord &record) {
    const auto &n = record.numbers;
    Event call;
    call.op = op;
    call.comm = comm(n[4]);
    if (op == Op::send) {
        call.mode = mode_of(record.function);
        set_send(call, n[0], n[1], n[2], n[3]);
    } else {
        set_receive(call, n[0], n[1], n[2], n[3]);
    }
    return call;
}

void RankReader::add_blocking(Event call, const DumpiRecord &record) {
    if (!record.statuses.empty() && !apply_status(call.from, call.recv_tag, record.statuses[0])) {
        call.from = none;
    }
    if (call.op == Op::probe && (call.from == any || call.recv_tag == any || call.from == none)) {
        // The receive that follows does the same waiting.
        log_.omit("probes_without_status", call.from == none ? 0 : 1);
        return out_.skip(record.span);
    }
    out_.add(call, record.span);
}

bool RankReader::point_to_point(const DumpiRecord &record) {
    const auto &n = record.numbers;
    const auto start_persistent = [&](int64_t request, Span span) {
        if (const auto found = persistent_.find(request); found != persistent_.end()) {
            out_.start(found->second, span, request);
        } else {
            log_.lose("unrecorded_calls");
        }
    };
    const auto probe = [&](bool polled) {
        Event call;
        call.op = Op::probe;
        call.comm = comm(n[2]);
        set_receive(call, 0, datatype_null, n[0], n[1]);
        if (polled) {
            call.set(Flag::polled);
        }
        add_blocking(call, record);
    };
    switch (record.function) {
    case id("MPI_Send"):
    case id("MPI_Bsend"):
    case id("MPI_Ssend"):
    case id("MPI_Rsend"):
        out_.add(message(Op::send, record), record.span);
        break;
    case id("MPI_Recv"):
        add_blocking(message(Op::recv, record), record);
        break;
    case id("MPI_Isend"):
    case id("MPI_Ibsend"):
    case id("MPI_Issend"):
    case id("MPI_Irsend"):
        out_.start(message(Op::send, record), record.span, n[5]);
        break;
    case id("MPI_Irecv"):
        out_.start(message(Op::recv, record), record.span, n[5]);
        break;
    case id("MPI_Send_init"):
    case id("MPI_Bsend_init"):
    case id("MPI_Ssend_init"):
    case id("MPI_Rsend_init"):
        (persistent_[n[5]] = message(Op::send, record)).set(Flag::persistent);
        break;
    case id("MPI_Recv_init"):
        (persistent_[n[5]] = message(Op::recv, record)).set(Flag::persistent);
        break;
    case id("MPI_Start"):
        start_persistent(n[0], record.span);
        break;
    case id("MPI_Startall"):
        for (const int64_t request : record.arrays[0]) {
            start_persistent(request, record.span);
        }
        break;
    case id("MPI_Sendrecv"): {
        Event call;
        call.op = Op::sendrecv;
        call.comm = comm(n[8]);
        set_receive(call, n[4], n[5], n[6], n[7]);
        set_send(call, n[0], n[1], n[2], n[3]);
        add_blocking(call, record);
        break;
    }
    case id("MPI_Sendrecv_replace"): {
        Event call;
        call.op = Op::sendrecv;
        call.set(Flag::in_place);
        call.comm = comm(n[6]);
        set_receive(call, n[0], n[1], n[4], n[5]);
        set_send(call, n[0], n[1], n[2], n[3]);
        add_blocking(call, record);
        break;
    }
    case id("MPI_Probe"):
        probe(false);
        break;
    case id("MPI_Iprobe"):
        n[3] != 0 ? probe(true) : out_.poll(record.span);
        break;
    case id("MPI_Cancel"):
        if (const RankWriter::Request *request = out_.find(n[0]); request != nullptr && request->message != nullptr) {
            request->message->state = LoggedMessage::State::maybe_cancelled;
        }
        break;
    default:
        return false;
    }
    return true;
}

void RankReader::complete(int64_t key, const DumpiRecord &record, size_t status) {
    const RankWriter::Request *request = out_.complete(key);
    if (request == nullptr || request->message == nullptr || status >= record.statuses.size()) {
        return;
    }
    LoggedMessage &message = *request->message;
    const Status &found = record.statuses[status];
    // Some MPIs leave a send's status unset, so the flag counts only after MPI_Cancel. Without a
    // status, a send is taken to go through, as it does in most MPIs.
    if (found.cancelled && message.state == LoggedMessage::State::maybe_cancelled) {
        log_.omit("cancelled_requests");
        message.state = LoggedMessage::State::dropped;
    } else if (request->receives) {
        message.state =
            apply_status(message.peer, message.tag, found) ? LoggedMessage::State::done : LoggedMessage::State::dropped;
    }
}

bool RankReader::completion(const DumpiRecord &record) {
    const auto &n = record.numbers;
    const std::vector<int64_t> &requests = record.arrays[0];
    // An index outside the array is MPI_UNDEFINED.
    const auto complete_at = [&](int64_t index, size_t status) {
        if (index >= 0 && index < static_cast<int64_t>(requests.size())) {
            complete(requests[index], record, status);
        }
    };
    bool polled = false;
    switch (record.function) {
    case id("MPI_Test"):
        polled = true;
        [[fallthrough]];
    case id("MPI_Wait"):
        if (!polled || n[1] != 0) {
            complete(n[0], record, 0);
        }
        break;
    case id("MPI_Testany"):
        polled = true;
        [[fallthrough]];
    case id("MPI_Waitany"):
        if (!polled || n[2] != 0) {
            complete_at(n[1], 0);
        }
        break;
    case id("MPI_Testall"):
        polled = true;
        [[fallthrough]];
    case id("MPI_Waitall"):
        for (size_t index = 0; index < requests.size() && (!polled || n[1] != 0); ++index) {
            complete(requests[index], record, index);
        }
        break;
    case id("MPI_Testsome"):
        polled = true;
        [[fallthrough]];
    case id("MPI_Waitsome"):
        for (size_t index = 0; index < record.arrays[1].size(); ++index) {
            complete_at(record.arrays[1][index], index);
        }
        break;
    case id("MPI_Request_free"):
        persistent_.erase(n[0]);
        out_.complete(n[0]);
        out_.wait(Op::request_free, false, record.span);
        return true;
    default:
        return false;
    }
    out_.wait(Op::wait, polled, record.span);
    return true;
}

} // namespace motifdeck::importers::dumpi
