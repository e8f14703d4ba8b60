#include "importers/otf2/rank_reader.hpp"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

namespace motifdeck::importers::otf2 {
namespace {

// EZTrace writes it as it is: -2 in Open MPI, and -1 in MPICH.
bool is_proc_null(uint32_t peer) { return peer >= UINT32_MAX - 1; }

// A call that takes its time and may have a request, but gives no event.
Event no_message() {
    Event call;
    call.op = Op::send;
    return call;
}

} // namespace

RankReader::RankReader(Log &log, const Definitions &definitions, Communicators &comms, Collectives &collectives,
                       Views &views, int64_t rank)
    : log_(log), definitions_(definitions), comms_(comms), collectives_(collectives), views_(views), rank_(rank),
      out_(log, rank), threads_(definitions.ranks[rank].size()) {
    for (size_t number = 0; number < threads_.size(); ++number) {
        threads_[number].number = number;
    }
}

int64_t RankReader::time_ns(uint64_t tick) const {
    const uint64_t ticks = std::max(tick, definitions_.first_tick) - definitions_.first_tick;
    return static_cast<int64_t>(std::min(static_cast<double>(ticks) * definitions_.ns_per_tick, 4e18));
}

void RankReader::begin(uint64_t tick) { out_.begin({0, time_ns(tick), time_ns(tick)}); }

void RankReader::take(uint16_t number, const Otf2Record &record) {
    Thread &thread = threads_[number];
    const int64_t now_ns = time_ns(record.tick);
    switch (record.kind) {
    // Enters and leaves need not balance, as measurement can go off between them.
    case Kind::enter:
        end_call(thread, now_ns);
        thread.region = record.region;
        thread.enter_ns = now_ns;
        return;
    case Kind::leave:
        return end_call(thread, now_ns);
    case Kind::pause:
        end_call(thread, now_ns);
        if (thread.paused_ns == none && !finalized_) {
            thread.paused_ns = now_ns;
            log_.lose("recording_pauses");
        }
        return;
    case Kind::resume:
        if (thread.paused_ns != none) {
            out_.skip({number, std::exchange(thread.paused_ns, none), now_ns});
        }
        return;
    case Kind::flush:
        if (thread.region == nullptr) {
            out_.skip({number, now_ns, time_ns(record.id)});
        }
        return;
    default:
        break;
    }
    thread.inside.push_back(record);
    if (thread.region != nullptr) {
        return;
    }
    // A record outside any MPI region is a call of its own, or one end of one.
    if (record.kind == Kind::collective_begin ||
        (record.kind == Kind::io_begin && (record.tag & OTF2_IO_OPERATION_FLAG_NON_BLOCKING) == 0)) {
        ++thread.open_records;
    } else if (record.kind == Kind::collective_end || record.kind == Kind::io_complete) {
        thread.open_records = std::max(thread.open_records - 1, 0);
    }
    if (thread.open_records == 0) {
        end_call(thread, now_ns);
    }
}

void RankReader::end_call(Thread &thread, int64_t leave_ns) {
    if (thread.region == nullptr && thread.inside.empty()) {
        return;
    }
    const Region outside;
    const Region &region = thread.region != nullptr ? *thread.region : outside;
    const Span span{thread.number, thread.region != nullptr ? thread.enter_ns : time_ns(thread.inside[0].tick),
                    leave_ns};
    if (thread.last_test && region.kind == Region::Kind::test) {
        out_.poll(*std::exchange(thread.last_test, std::nullopt));
    }
    end_tests(thread);
    if (region.kind == Region::Kind::init) {
        initialized_ = true;
        out_.begin(span);
    } else if (region.kind == Region::Kind::finalize) {
        finalized_ = true;
        out_.end(span);
        out_.skip(span);
    } else if (region.kind == Region::Kind::file_sync) {
        sync_last_file(span);
    } else if (region.kind == Region::Kind::set_view) {
        for (const OTF2_IoHandleRef ref : mpi_files_) {
            ++files_.at(ref)->views;
        }
        out_.skip(span);
    } else if (thread.inside.empty()) {
        bare_call(thread, region, span);
    } else if (thread.region != nullptr && region.kind == Region::Kind::unsized && thread.inside.size() == 1 &&
               thread.inside[0].kind == Kind::collective_begin) {
        // EZTrace's non-blocking collectives have no end, and so no sizes. One still uses up a wait.
        log_.omit(region.name);
        out_.start(no_message(), span, 0);
    } else {
        write_call(region, thread.inside, span);
    }
    thread.region = nullptr;
    thread.inside.clear();
    thread.open_records = 0;
}

void RankReader::end_tests(Thread &thread) {
    if (thread.last_test) {
        out_.guess_wait(Completes::unknown, true, *std::exchange(thread.last_test, std::nullopt));
    }
}

void RankReader::bare_call(Thread &thread, const Region &region, Span span) {
    using Is = Region::Kind;
    if (region.kind == Is::test && log_.hides_completions) {
        thread.last_test = span;
    } else if (region.kind == Is::wait && log_.hides_completions) {
        out_.guess_wait(region.completes, false, span);
    } else if (region.kind == Is::test || region.kind == Is::iprobe) {
        out_.poll(span);
    } else if (region.kind != Is::local) {
        // Score-P leaves an exchange bare only if both peers are MPI_PROC_NULL. EZTrace always does.
        const bool exchanges = region.kind == Is::sendrecv || region.kind == Is::replace;
        log_.omit(region.name, region.kind == Is::unsized || (exchanges && definitions_.from_eztrace) ? 1 : 0);
        out_.skip(span);
    }
}

Event RankReader::message(Op op, const Otf2Record &record) {
    if (is_proc_null(record.peer)) {
        return no_message();
    }
    Event call;
    call.op = op;
    call.comm = comms_.use(rank_, record.ref);
    if (record.sent > most_bytes) {
        throw Error("a message is above 1 TiB");
    }
    // The largest tags would be negative in a Message, and pass for a wildcard.
    const int64_t tag = record.tag & static_cast<uint32_t>(INT32_MAX);
    (op == Op::send ? call.to : call.from) = comms_.peer(rank_, record.ref, record.peer);
    (op == Op::send ? call.tag : call.recv_tag) = tag;
    (op == Op::send ? call.bytes : call.recv_bytes) = static_cast<int64_t>(record.sent);
    return call;
}

void RankReader::complete_receive(const Otf2Record &record, Span span) {
    const Event matched = message(Op::recv, record);
    const RankWriter::Request *request = out_.find(record.id);
    if (request == nullptr || !request->receives) {
        // It was posted while measurement was off.
        return out_.add(matched, span);
    }
    LoggedMessage &receive = *out_.complete(record.id)->message;
    if (!matched.receives()) {
        receive.state = LoggedMessage::State::dropped;
        return;
    }
    receive.comm = static_cast<int32_t>(matched.comm);
    receive.peer = static_cast<int32_t>(matched.from);
    receive.tag = static_cast<int32_t>(matched.recv_tag);
    receive.bytes = matched.recv_bytes;
    log_.ranks[rank_].comms[matched.comm].count(Op::recv);
}

int64_t RankReader::root_of(const Otf2Record &record) {
    const bool rooted = (record.op >= OTF2_COLLECTIVE_OP_BCAST && record.op <= OTF2_COLLECTIVE_OP_SCATTERV) ||
                        record.op == OTF2_COLLECTIVE_OP_REDUCE;
    const int64_t comm = comms_.use(rank_, record.ref);
    return rooted && log_.ranks[rank_].comms[comm].remote.size() == 0 ? comms_.peer(rank_, record.ref, record.peer)
                                                                      : none;
}

// A creation is a collective on the parent, and on each member a record of what was made.
void RankReader::create(const Region &region, const std::vector<Otf2Record> &records, const Otf2Record &end,
                        Span span) {
    const auto made = std::find_if(records.begin(), records.end(),
                                   [](const Otf2Record &record) { return record.kind == Kind::comm_create; });
    Event call;
    if (made != records.end() && made->ref == end.ref) {
        call.op = Op::comm_group;
    } else {
        call.op = region.kind == Region::Kind::comm_dup ? Op::comm_dup : Op::comm_split;
        call.comm = comms_.use(rank_, end.ref);
    }
    const Comm &parent = log_.ranks[rank_].comms[call.comm];
    if (parent.id == 0 || parent.remote.size() > 0 || region.kind == Region::Kind::intercomm) {
        return out_.skip(span);
    }
    call.made = made == records.end() ? none : comms_.create(rank_, made->ref);
    out_.add(call, span);
}

void RankReader::write_call(const Region &region, const std::vector<Otf2Record> &records, Span span) {
    const auto start = [&](Event call, uint64_t request) {
        if (region.kind == Region::Kind::start) {
            call.set(Flag::persistent);
        }
        out_.start(call, span, request);
    };
    const auto send = [&](const Otf2Record &record) {
        Event call = message(Op::send, record);
        call.mode = region.mode;
        return call;
    };
    const bool exchanges = region.kind == Region::Kind::sendrecv || region.kind == Region::Kind::replace;
    std::optional<Event> exchange;
    for (const Otf2Record &record : records) {
        switch (record.kind) {
        case Kind::send:
        case Kind::recv: {
            const Event half = record.kind == Kind::send ? send(record) : message(Op::recv, record);
            if (!exchanges || is_proc_null(record.peer) || (exchange && exchange->comm != half.comm)) {
                out_.add(half, span);
            } else if (!exchange) {
                exchange = half;
            } else if (half.op == Op::send) {
                std::tie(exchange->to, exchange->tag, exchange->bytes) = std::tie(half.to, half.tag, half.bytes);
            } else {
                std::tie(exchange->from, exchange->recv_tag, exchange->recv_bytes) =
                    std::tie(half.from, half.recv_tag, half.recv_bytes);
            }
            break;
        }
        case Kind::isend:
            start(send(record), record.id);
            break;
        case Kind::irecv_request: {
            Event call;
            call.op = Op::recv;
            call.comm = none;
            call.from = any;
            start(call, record.id);
            break;
        }
        case Kind::isend_complete:
            out_.complete(record.id);
            break;
        case Kind::irecv:
            complete_receive(record, span);
            break;
        case Kind::cancelled:
            if (const RankWriter::Request *request = out_.complete(record.id); request && request->message) {
                request->message->state = LoggedMessage::State::dropped;
                log_.omit("cancelled_requests");
            }
            break;
        case Kind::collective_end:
            if (record.op == OTF2_COLLECTIVE_OP_CREATE_HANDLE) {
                create(region, records, record, span);
            } else if (record.op < OTF2_COLLECTIVE_OP_CREATE_HANDLE) {
                out_.add(collectives_.blocking(rank_, record, comms_.use(rank_, record.ref), root_of(record)), span);
            }
            break;
        case Kind::icollective: {
            const Event call = collectives_.start(rank_);
            started_[record.id] = call.handle;
            out_.start(call, span, record.id);
            break;
        }
        case Kind::icollective_end:
            if (const auto started = started_.extract(record.id); !started.empty()) {
                collectives_.complete(rank_, started.mapped(), record, comms_.use(rank_, record.ref), root_of(record));
                out_.complete(record.id);
            }
            break;
        case Kind::comm_destroy: {
            Event call;
            call.op = Op::comm_free;
            call.comm = comms_.destroy(rank_, record.ref);
            if (call.comm != none && region.kind == Region::Kind::comm_free) {
                out_.add(call, span);
            }
            break;
        }
        default:
            file_record(record, records, span, region.kind != Region::Kind::user);
        }
    }
    if (exchange) {
        exchange->op = Op::sendrecv;
        if (region.kind == Region::Kind::replace) {
            exchange->set(Flag::in_place);
        }
        out_.add(*exchange, span);
    }
    if (log_.hides_completions && (region.kind == Region::Kind::wait || region.kind == Region::Kind::test)) {
        return out_.guess_wait(region.completes, region.kind == Region::Kind::test, span);
    }
    out_.wait(region.kind == Region::Kind::request_free ? Op::request_free : Op::wait,
              region.kind == Region::Kind::test, span);
}

void RankReader::finish(uint64_t last_tick) {
    for (Thread &thread : threads_) {
        // A call that never returned has not happened, unless its records say so.
        end_call(thread, thread.enter_ns);
        end_tests(thread);
    }
    if (!finalized_) {
        const int64_t paused_ns = threads_[0].paused_ns;
        out_.end({0, paused_ns != none ? paused_ns : time_ns(last_tick), 0});
    }
    log_.lose("ranks_without_finalize", initialized_ && !finalized_ ? 1 : 0);
    out_.finish();
}

} // namespace motifdeck::importers::otf2
