// Sends, receives and probes.
#include "capture/mpi/issue.hpp"

namespace motifdeck::pmpi {
namespace {

MOTIFDECK_INLINE inline void set_sent(Record &record, Payload payload, Memory memory, int to, int tag) {
    record.to = to;
    record.tag = tag;
    record.memory = memory;
    record.bytes = payload.lay_out(record);
}

MOTIFDECK_INLINE inline void set_posted(Record &record, Payload payload, Memory memory, int from, int tag) {
    record.from = from == MPI_ANY_SOURCE ? trace::any : from;
    record.recv_tag = tag == MPI_ANY_TAG ? trace::any : tag;
    record.recv_memory = memory;
    record.recv_bytes = payload.lay_out(record);
}

// The same for a half that may be absent.
inline void set_sent(Recorder &recorder, Record &record, int64_t count, MPI_Datatype type, int to, int tag) {
    if (to != MPI_PROC_NULL) {
        set_sent(record, recorder.datatypes.payload(count, type), recorder.call().memory, to, tag);
    }
}

inline void set_posted(Recorder &recorder, Record &record, int64_t count, MPI_Datatype type, int from, int tag) {
    if (from != MPI_PROC_NULL) {
        set_posted(record, recorder.datatypes.payload(count, type), recorder.call().second_memory, from, tag);
    }
}

inline void set_matched(Record &record, const MPI_Status &status) {
    if (status.MPI_SOURCE >= 0) {
        record.from = status.MPI_SOURCE;
        record.recv_tag = status.MPI_TAG;
        record.recv_bytes = received_bytes(status);
    }
}

// Whether the call is an event.
MOTIFDECK_INLINE inline bool set_comm(Recorder &recorder, Record &record, MPI_Comm handle) {
    const Communicator *comm = record.to == no_id && record.from == no_id ? nullptr : recorder.comm(handle);
    record.comm = comm == nullptr ? no_id : comm->id;
    return comm != nullptr;
}

// For a record from Recorder::begin().
template <class... Tail>
MOTIFDECK_INLINE inline void transfer(Recorder &recorder, Record &record, MPI_Comm comm, Tail... tail) {
    if (set_comm(recorder, record, comm)) {
        issue_begun(recorder, record, tail...);
    } else {
        skip(recorder, tail...);
    }
}

// A send or a posted receive. All look-ups come before the record, so that the compiler knows what is in it.
template <Op op, class... Tail>
MOTIFDECK_INLINE inline void one_way(Recorder &recorder, Mode mode, int64_t count, MPI_Datatype type, int peer, int tag,
                                     MPI_Comm handle, Tail... tail) {
    const Communicator *comm = peer == MPI_PROC_NULL ? nullptr : recorder.comm(handle);
    if (comm == nullptr) {
        return skip(recorder, tail...);
    }
    const Payload payload = recorder.datatypes.payload(count, type);
    Record &record = recorder.begin(op);
    record.comm = comm->id;
    record.mode = static_cast<uint8_t>(mode);
    if constexpr (op == Op::send) {
        set_sent(record, payload, recorder.call().memory, peer, tag);
    } else {
        set_posted(record, payload, recorder.call().memory, peer, tag);
    }
    issue_begun(recorder, record, tail...);
}

template <Mode mode, class... Rest>
MOTIFDECK_INLINE inline void on_send(Recorder &recorder, const void *, Rest... rest) {
    one_way<Op::send>(recorder, mode, rest...);
}

template <Mode mode>
void on_send_init(Recorder &recorder, const void *buffer, int64_t count, MPI_Datatype type, int to, int tag,
                  MPI_Comm comm, MPI_Request *request) {
    on_send<mode>(recorder, buffer, count, type, to, tag, comm, MPI_INFO_NULL, request);
}

template <class... Rest>
MOTIFDECK_INLINE inline void on_irecv(Recorder &recorder, void *, Rest... rest) {
    one_way<Op::recv>(recorder, Mode::standard, rest...);
}

void on_recv_init(Recorder &recorder, void *buffer, int64_t count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
                  MPI_Request *request) {
    on_irecv(recorder, buffer, count, type, from, tag, comm, MPI_INFO_NULL, request);
}

// The program's status, or one of ours if it wants none.
class Status {
public:
    explicit Status(MPI_Status *given) : used_(given == MPI_STATUS_IGNORE ? &own_ : given) {}
    Status(const Status &) = delete;
    Status &operator=(const Status &) = delete;
    MPI_Status *get() const { return used_; }

private:
    MPI_Status own_;
    MPI_Status *used_;
};

// A receive that fails, for lack of room, has still taken its message.
template <class Fill>
inline int received(Call &call, int result, const Status &status, Op op, MPI_Comm comm, Fill fill) {
    record(call, [&](Recorder &recorder) {
        if (result != MPI_SUCCESS) {
            return recorder.omit(trace::Omitted::failed_receives);
        }
        Record &record = recorder.begin(op);
        fill(recorder, record);
        set_matched(record, *status.get());
        transfer(recorder, record, comm);
    });
    return result;
}

template <class Next, class Count>
int on_recv(Call &call, Next next, void *buffer, Count count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
            MPI_Status *given) {
    const Status status(given);
    may_block(call);
    return received(call, next(buffer, count, type, from, tag, comm, status.get()), status, Op::recv, comm,
                    [&](Recorder &recorder, Record &record) { set_posted(recorder, record, count, type, from, tag); });
}

template <class Next, class Count>
int on_sendrecv(Call &call, Next next, const void *sent, Count count, MPI_Datatype type, int to, int tag, void *buffer,
                Count recv_count, MPI_Datatype recv_type, int from, int recv_tag, MPI_Comm comm, MPI_Status *given) {
    const Status status(given);
    may_block(call);
    const int result =
        next(sent, count, type, to, tag, buffer, recv_count, recv_type, from, recv_tag, comm, status.get());
    return received(call, result, status, Op::sendrecv, comm, [&](Recorder &recorder, Record &record) {
        set_sent(recorder, record, count, type, to, tag);
        set_posted(recorder, record, recv_count, recv_type, from, recv_tag);
    });
}

template <class Next, class Count>
int on_sendrecv_replace(Call &call, Next next, void *buffer, Count count, MPI_Datatype type, int to, int tag, int from,
                        int recv_tag, MPI_Comm comm, MPI_Status *given) {
    const Status status(given);
    may_block(call);
    const int result = next(buffer, count, type, to, tag, from, recv_tag, comm, status.get());
    return received(call, result, status, Op::sendrecv, comm, [&](Recorder &recorder, Record &record) {
        record.set(Flag::in_place);
        set_sent(recorder, record, count, type, to, tag);
        set_posted(recorder, record, count, type, from, recv_tag);
    });
}

// `found` is null for a blocking probe, and `message` for one that leaves the message where it is.
MOTIFDECK_INLINE inline int probed(Call &call, int result, MPI_Comm comm, const int *found, const MPI_Message *message,
                                   const Status &status) {
    if (result != MPI_SUCCESS) {
        omit(call, trace::Omitted::failed_calls);
    } else if (found != nullptr && *found == 0) {
        poll_failed(call);
    } else {
        record(call, [&](Recorder &recorder) {
            Record record(message == nullptr ? Op::probe : Op::mprobe);
            if (found != nullptr) {
                record.set(Flag::polled);
            }
            set_matched(record, *status.get());
            if (recorder.paused() || !set_comm(recorder, record, comm)) {
                return;
            }
            if (message == nullptr) {
                record.recv_bytes = 0;
            } else {
                record.made = recorder.requests.messages[handle_key(*message)] = recorder.requests.take();
            }
            recorder.add(record);
        });
    }
    return result;
}

template <class Next>
int on_probe(Call &call, Next next, int from, int tag, MPI_Comm comm, MPI_Status *given) {
    const Status status(given);
    may_block(call);
    return probed(call, next(from, tag, comm, status.get()), comm, nullptr, nullptr, status);
}

template <class Next>
MOTIFDECK_INLINE inline int on_iprobe(Call &call, Next next, int from, int tag, MPI_Comm comm, int *found,
                                      MPI_Status *given) {
    const Status status(given);
    return probed(call, next(from, tag, comm, found, status.get()), comm, found, nullptr, status);
}

template <class Next>
int on_mprobe(Call &call, Next next, int from, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *given) {
    const Status status(given);
    return probed(call, next(from, tag, comm, message, status.get()), comm, nullptr, message, status);
}

template <class Next>
int on_improbe(Call &call, Next next, int from, int tag, MPI_Comm comm, int *found, MPI_Message *message,
               MPI_Status *given) {
    const Status status(given);
    return probed(call, next(from, tag, comm, found, message, status.get()), comm, found, message, status);
}

template <class Next, class Count, class Last>
int on_mrecv(Call &call, Next next, void *buffer, Count count, MPI_Datatype type, MPI_Message *message, Last *last) {
    // Once the call has run, another thread's probe may get the same handle.
    int32_t id = no_id;
    record(call, [&](Recorder &recorder) {
        if (const int32_t *found =
                message == nullptr ? nullptr : recorder.requests.messages.find(handle_key(*message))) {
            id = *found;
            recorder.requests.messages.erase(handle_key(*message));
        }
    });
    const int result = next(buffer, count, type, message, last);
    record(call, [&](Recorder &recorder) {
        constexpr bool blocking = std::is_same_v<Last, MPI_Status>;
        if (result != MPI_SUCCESS) {
            return recorder.omit(trace::Omitted::failed_receives);
        }
        if (id == no_id) {
            if constexpr (!blocking) {
                recorder.ignore(last);
            }
            return;
        }
        Record record(Op::mrecv);
        record.handle = id;
        record.recv_memory = call.memory;
        recorder.datatypes.transfer(record, count, type);
        if constexpr (blocking) {
            recorder.add(record);
            recorder.requests.release(id);
        } else {
            recorder.requests.attach(id, last);
            recorder.start(id, record);
        }
    });
    return result;
}

#ifdef MOTIFDECK_HAS_MPI_4
void on_isendrecv(Recorder &recorder, const void *, int64_t count, MPI_Datatype type, int to, int tag, void *,
                  int64_t recv_count, MPI_Datatype recv_type, int from, int recv_tag, MPI_Comm comm,
                  MPI_Request *request, bool in_place = false) {
    Record &record = recorder.begin(Op::sendrecv);
    if (in_place) {
        record.set(Flag::in_place);
    }
    set_sent(recorder, record, count, type, to, tag);
    set_posted(recorder, record, recv_count, recv_type, from, recv_tag);
    if (!set_comm(recorder, record, comm)) {
        return skip(recorder, request);
    }
    recorder.end_posted(record, request);
#ifdef MPICH
    // MPICH does not fill in this request's status.
    Request &posted = recorder.requests[record.request];
    if (std::exchange(posted.posted_bytes, none) != none) {
        recorder.take_posting(posted);
    }
    if (std::exchange(posted.wildcard, false)) {
        recorder.omit(trace::Omitted::unresolved_receives);
    }
#endif
}

void on_isendrecv_replace(Recorder &recorder, void *buffer, int64_t count, MPI_Datatype type, int to, int tag, int from,
                          int recv_tag, MPI_Comm comm, MPI_Request *request) {
    on_isendrecv(recorder, buffer, count, type, to, tag, buffer, count, type, from, recv_tag, comm, request, true);
}

template <Op op>
void on_partitioned(Recorder &recorder, const void *, int partitions, int64_t count, MPI_Datatype type, int peer,
                    int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request) {
    Record &record = recorder.begin(op);
    record.count = partitions;
    if (op == Op::send) {
        set_sent(recorder, record, partitions * count, type, peer, tag);
    } else {
        set_posted(recorder, record, partitions * count, type, peer, tag);
    }
    transfer(recorder, record, comm, info, request);
}

void on_pready_range(Recorder &recorder, int first, int last, MPI_Request request) {
    Record record(Op::pready);
    record.handle = recorder.requests.find(request, nullptr, this_thread.number_plus_one);
    record.offset = first;
    record.count = last - first + 1;
    if (record.handle != no_id && recorder.requests[record.handle].in_trace && record.count > 0) {
        recorder.add(record);
    }
}

void on_pready(Recorder &recorder, int partition, MPI_Request request) {
    on_pready_range(recorder, partition, partition, request);
}

void on_pready_list(Recorder &recorder, int count, const int *partitions, MPI_Request request) {
    std::for_each_n(partitions, count, [&](int partition) { on_pready(recorder, partition, request); });
}
#endif

} // namespace

#define MOTIFDECK_SENDS(blocking, nonblocking, mode)                                                                   \
    MOTIFDECK_LARGE(BLOCKING, blocking, 6, on_send<mode>)                                                              \
    MOTIFDECK_LARGE(POSTING, nonblocking, 7, on_send<mode>)                                                            \
    MOTIFDECK_LARGE(AFTER, blocking##_init, 7, on_send_init<mode>)

MOTIFDECK_SENDS(Send, Isend, Mode::standard)
MOTIFDECK_SENDS(Ssend, Issend, Mode::synchronous)
MOTIFDECK_SENDS(Bsend, Ibsend, Mode::buffered)
MOTIFDECK_SENDS(Rsend, Irsend, Mode::ready)
MOTIFDECK_LARGE(AROUND, Recv, 7, on_recv)
MOTIFDECK_LARGE(POSTING, Irecv, 7, on_irecv)
MOTIFDECK_LARGE(AFTER, Recv_init, 7, on_recv_init)
MOTIFDECK_LARGE(AROUND, Sendrecv, 12, on_sendrecv)
MOTIFDECK_LARGE(AROUND, Sendrecv_replace, 9, on_sendrecv_replace)
MOTIFDECK_AROUND(Probe, 4, on_probe)
MOTIFDECK_POLLING(Iprobe, 5, on_iprobe)
MOTIFDECK_AROUND(Mprobe, 5, on_mprobe)
MOTIFDECK_POLLING(Improbe, 6, on_improbe)
MOTIFDECK_LARGE(AROUND, Mrecv, 5, on_mrecv)
MOTIFDECK_LARGE(AROUND, Imrecv, 5, on_mrecv)
#ifdef MOTIFDECK_HAS_MPI_4
MOTIFDECK_LARGE(POSTING, Isendrecv, 12, on_isendrecv)
MOTIFDECK_LARGE(POSTING, Isendrecv_replace, 9, on_isendrecv_replace)
MOTIFDECK_AFTER(Psend_init, 9, on_partitioned<Op::send>)
MOTIFDECK_AFTER(Precv_init, 9, on_partitioned<Op::recv>)
MOTIFDECK_AFTER(Pready, 2, on_pready)
MOTIFDECK_AFTER(Pready_range, 3, on_pready_range)
MOTIFDECK_AFTER(Pready_list, 3, on_pready_list)
#endif

} // namespace motifdeck::pmpi
