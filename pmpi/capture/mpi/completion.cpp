// Starting, testing, waiting for, cancelling and freeing requests.
#include "capture/mpi/issue.hpp"

#include <algorithm>

namespace motifdeck::pmpi {
namespace {

constexpr int items_on_stack = 64;

// An uninitialised array, in `room` unless it is long. Null if there is no memory.
template <class Item>
class Scratch {
public:
    MOTIFDECK_INLINE Scratch(int count, std::array<Item, items_on_stack> &room)
        : on_heap_(__builtin_expect(count > items_on_stack, 0)),
          data_(on_heap_ ? new (std::nothrow) Item[count] : room.data()) {}
    MOTIFDECK_INLINE ~Scratch() {
        if (on_heap_) {
            delete[] data_;
        }
    }
    Scratch(const Scratch &) = delete;
    Scratch &operator=(const Scratch &) = delete;
    Item *data() const { return data_; }

private:
    bool on_heap_;
    Item *data_;
};

// Ends a request that the trace has, and returns what the record of that must say of it. `status` is null if the
// operation has not completed.
trace::Completion end_request(Recorder &recorder, int32_t id, Request &request, const MPI_Status *status,
                              bool cancelled = false) {
    request.in_trace = request.is_plain = false;
    if (__builtin_expect(std::exchange(request.cancelling, false), 0) && status != nullptr) {
        int answer = 0;
        mpi.Test_cancelled(status, &answer);
        cancelled = answer != 0;
    }
    const trace::Completion nothing_more = {id, no_id, 0, 0, cancelled};
    const int64_t posted_bytes = std::exchange(request.posted_bytes, none);
    if (posted_bytes == none) {
        return nothing_more;
    }
    trace::Completion completion = nothing_more;
    if (status != nullptr && !cancelled) {
        const int64_t bytes = received_bytes(*status);
        completion.bytes_plus_one = bytes == posted_bytes ? 0 : bytes + 1;
        if (request.wildcard && status->MPI_SOURCE >= 0) {
            completion.from = status->MPI_SOURCE;
            completion.tag = status->MPI_TAG;
        }
    }
    if (Record *posting = recorder.take_posting(request)) {
        trace::settle(*posting, completion);
        return nothing_more;
    }
    return completion;
}

void describe(Record &record, const trace::Completion &completion) {
    record.request = completion.request;
    record.from = completion.from;
    record.recv_tag = completion.tag;
    record.recv_bytes = completion.bytes_plus_one;
    if (completion.cancelled) {
        record.set(Flag::cancelled);
    }
}

// Records the end of one request by itself.
void add_end(Recorder &recorder, Op op, int32_t id, const MPI_Status *status, bool cancelled = false) {
    Record record(op);
    describe(record, end_request(recorder, id, recorder.requests[id], status, cancelled));
    recorder.add(record);
}

// What a call of the Wait and Test family has completed.
class Completions {
public:
    // `before` has the handles as they were before the call, or is null if there was no memory for that.
    Completions(Call &call, int count, const MPI_Request *before, const MPI_Request *requests,
                const MPI_Status *statuses)
        : call_(call), count_(count), before_(before), requests_(requests), statuses_(statuses) {}

    // `done` requests have completed: those at `indices`, or the first if that is null.
    __attribute__((noinline)) void write(int result, bool polled, int done, const int *indices) {
        record(call_, [&](Recorder &recorder) MOTIFDECK_INLINE {
            if (before_ == nullptr) {
                throw std::bad_alloc();
            }
            if (result == MPI_SUCCESS) {
                add_wait(recorder, polled, done, indices);
            } else {
                forget_failed(recorder);
            }
        });
    }

private:
    MOTIFDECK_INLINE void add_wait(Recorder &recorder, bool polled, int done, const int *indices) {
        const MPI_Request *const before = before_;
        const MPI_Request *const after = requests_;
        const MPI_Status *status = statuses_;
        for (int nth = 0; nth < done; ++nth, ++status) {
            const int index = indices == nullptr ? nth : indices[nth];
            const auto settles_in_queue = [&](Request &request) MOTIFDECK_INLINE {
                if (request.posted_bytes == none) {
                    return true;
                }
                Record *posting = recorder.take_posting(request);
                if (posting != nullptr) {
                    posting->recv_bytes = received_bytes(*status);
                    request.posted_bytes = none;
                }
                return posting != nullptr;
            };
            const int32_t id = after[index] != MPI_REQUEST_NULL
                                   ? no_id
                                   : recorder.requests.release_plain(before[index], &after[index], settles_in_queue);
            if (id == no_id) {
                add_any(recorder, index, status);
            } else {
                add_id(recorder, id);
            }
        }
        if (wait_ != nullptr) {
            if (polled) {
                wait_->set(Flag::polled);
            }
            recorder.end(*wait_);
        } else if (ended_other_) {
            recorder.add_waiting();
        }
    }

    // Requests with consecutive ids share one record, unless it must say more of them.
    MOTIFDECK_INLINE void add_id(Recorder &recorder, int32_t id) {
        if (std::exchange(next_in_run_, id + 1) == id) {
            ++wait_->further;
        } else {
            wait_ = wait_ == nullptr ? &recorder.begin(Op::wait) : &recorder.next_part(*wait_);
            wait_->request = id;
        }
    }

    __attribute__((noinline)) void add_any(Recorder &recorder, int index, const MPI_Status *status) {
        const int32_t id = recorder.requests.find(before_[index], &requests_[index], this_thread.number_plus_one);
        if (id == no_id) {
            return;
        }
        Request &request = recorder.requests[id];
        ended_other_ = ended_other_ || !request.in_trace;
        if (request.in_trace) {
            // With a shared handle, this may be another thread's request, started since the call began.
            call_.entered = call_.entered && request.started_ticks < call_.entry_ticks;
            const trace::Completion completion = end_request(recorder, id, request, status);
            next_in_run_ = completion.says_more() ? no_id : next_in_run_;
            add_id(recorder, id);
            if (completion.says_more()) {
                describe(*wait_, completion);
                next_in_run_ = no_id;
            }
        }
        if (requests_[index] == MPI_REQUEST_NULL) {
            recorder.requests.release(id);
        }
    }

    __attribute__((noinline)) void forget_failed(Recorder &recorder) {
        recorder.omit(trace::Omitted::failed_receives);
        for (int index = 0; index < count_; ++index) {
            const int32_t id = recorder.requests.find(before_[index], &requests_[index], this_thread.number_plus_one);
            if (id == no_id) {
                continue;
            }
            Request &request = recorder.requests[id];
            const bool gone = requests_[index] == MPI_REQUEST_NULL;
            if (request.in_trace && (gone || request.persistent)) {
                call_.entered = false;
                add_end(recorder, Op::wait, id, nullptr);
            }
            if (gone) {
                recorder.requests.release(id);
            }
        }
    }

    Call &call_;
    int count_;
    const MPI_Request *before_;
    const MPI_Request *requests_;
    const MPI_Status *statuses_;
    bool ended_other_ = false;
    // The id that the wait's latest record could take in.
    int32_t next_in_run_ = no_id;
    Record *wait_ = nullptr;
};

// How many requests a call has completed: those at `indices`, or the first if that is null.
struct Done {
    int count;
    const int *indices = nullptr;
};

// Makes such a call: `real(statuses)`, and then if that succeeds, `done()`. MPI overwrites the handles of what it
// completes, so this copies them first. The recorder needs the statuses even if the program does not.
template <bool polled, class Real, class Count>
MOTIFDECK_INLINE inline int complete(Call &call, int count, const MPI_Request *requests, MPI_Status *statuses,
                                     bool has_room, Real real, Count done) {
    count = requests == nullptr ? 0 : count;
    std::array<MPI_Request, items_on_stack> room;
    const Scratch<MPI_Request> before(count, room);
    if (count == 1) {
        before.data()[0] = requests[0];
    } else if (count > 1 && before.data() != nullptr) {
        std::copy_n(requests, count, before.data());
    }
    if (!polled) {
        may_block(call);
    }
    const int result = real(statuses);
    const Done found = result == MPI_SUCCESS ? done() : Done{0};
    if (polled && result == MPI_SUCCESS && found.count == 0) {
        poll_failed(call);
    } else {
        // If only a copy leaves this function, a failed poll need not store its call at all.
        Call copy(call.caller, call.entry_ticks);
        Completions(polled ? copy : call, count, has_room ? before.data() : nullptr, requests, statuses)
            .write(result, polled, found.count, found.indices);
    }
    return result;
}

template <bool polled, class Real, class Count>
MOTIFDECK_INLINE inline int complete_one(Call &call, int count, const MPI_Request *requests, MPI_Status *status,
                                         Real real, Count done) {
    MPI_Status own;
    return complete<polled>(call, count, requests, status == MPI_STATUS_IGNORE ? &own : status, true, real, done);
}

template <bool polled, class Real, class Count>
MOTIFDECK_INLINE inline int complete_many(Call &call, int count, const MPI_Request *requests, MPI_Status *statuses,
                                          Real real, Count done) {
    const bool ignored = statuses == MPI_STATUSES_IGNORE;
    std::array<MPI_Status, items_on_stack> room;
    const Scratch<MPI_Status> own(ignored ? count : 0, room);
    const bool has_room = own.data() != nullptr;
    return complete<polled>(call, count, requests, ignored && has_room ? own.data() : statuses, has_room, real, done);
}

// MPI_UNDEFINED is negative: every request was null, so the call is neither an event nor a failed poll.
inline Done one_at(const int *index) { return {*index == MPI_UNDEFINED ? MPI_UNDEFINED : 1, index}; }

template <class Next>
MOTIFDECK_INLINE inline int on_wait(Call &call, Next next, MPI_Request *request, MPI_Status *status) {
    const auto real = [=](MPI_Status *used) { return next(request, used); };
    return complete_one<false>(call, 1, request, status, real, [] { return Done{1}; });
}

template <class Next>
MOTIFDECK_INLINE inline int on_waitall(Call &call, Next next, int count, MPI_Request *requests, MPI_Status *statuses) {
    const auto real = [=](MPI_Status *used) { return next(count, requests, used); };
    return complete_many<false>(call, count, requests, statuses, real, [=] { return Done{count}; });
}

template <class Next>
int on_waitany(Call &call, Next next, int count, MPI_Request *requests, int *index, MPI_Status *status) {
    const auto real = [=](MPI_Status *used) { return next(count, requests, index, used); };
    return complete_one<false>(call, count, requests, status, real, [=] { return one_at(index); });
}

template <bool polled, class Next, class Handle>
int on_some(Call &call, Next next, int count, Handle *requests, int *done, int *indices, MPI_Status *statuses) {
    const auto real = [=](MPI_Status *used) { return next(count, requests, done, indices, used); };
    return complete_many<polled>(call, count, requests, statuses, real, [=] { return Done{*done, indices}; });
}

template <class Next>
MOTIFDECK_INLINE inline int on_test(Call &call, Next next, MPI_Request *request, int *found, MPI_Status *status) {
    const auto real = [=](MPI_Status *used) { return next(request, found, used); };
    return complete_one<true>(call, 1, request, status, real, [=] { return Done{*found != 0 ? 1 : 0}; });
}

template <class Next, class Handle>
int on_testall(Call &call, Next next, int count, Handle *requests, int *found, MPI_Status *statuses) {
    const auto real = [=](MPI_Status *used) { return next(count, requests, found, used); };
    return complete_many<true>(call, count, requests, statuses, real, [=] { return Done{*found != 0 ? count : 0}; });
}

template <class Next, class Handle>
MOTIFDECK_INLINE inline int on_testany(Call &call, Next next, int count, Handle *requests, int *index, int *found,
                                       MPI_Status *status) {
    const auto real = [=](MPI_Status *used) { return next(count, requests, index, found, used); };
    return complete_one<true>(call, count, requests, status, real,
                              [=] { return *found != 0 ? one_at(index) : Done{0}; });
}

// The trace has a request's end where the program first learns of it, even from a call that leaves it its handle.
template <class Next>
int on_get_status(Call &call, Next next, MPI_Request request, int *found, MPI_Status *status) {
    const auto leave = [next](const MPI_Request *handle, int *flag, MPI_Status *used) {
        return next(*handle, flag, used);
    };
    return on_test(call, leave, &request, found, status);
}

template <class Next>
int on_parrived(Call &call, Next next, MPI_Request request, int partition, int *found) {
    const int result = next(request, partition, found);
    if (result == MPI_SUCCESS && *found == 0) {
        poll_failed(call);
    } else if (result == MPI_SUCCESS) {
        record(call, [](Recorder &recorder) { recorder.add_waiting(); });
    }
    return result;
}

int32_t find_request(Recorder &recorder, const MPI_Request *request) {
    return request == nullptr ? no_id : recorder.requests.find(*request, request, this_thread.number_plus_one);
}

void on_start(Recorder &recorder, MPI_Request *handle) {
    const int32_t id = find_request(recorder, handle);
    if (id == no_id) {
        recorder.omit(trace::Omitted::unknown_persistent_requests);
    } else if (const Persistent *persistent = recorder.requests[id].persistent.get()) {
        if (recorder.requests[id].in_trace) {
            // The last start ended in a call that was not seen.
            add_end(recorder, Op::wait, id, nullptr);
        }
        recorder.start(id, persistent->record, persistent->list, persistent->recv_list);
    }
}

void on_startall(Recorder &recorder, int count, MPI_Request *requests) {
    for (int index = 0; index < count; ++index) {
        on_start(recorder, &requests[index]);
    }
}

// Whether a cancel worked shows only when the request ends, and the trace has it there.
template <class Next>
int on_cancel(Call &call, Next next, MPI_Request *request) {
    record(without_site(call), [&](Recorder &recorder) {
        if (const int32_t id = find_request(recorder, request); id != no_id) {
            Request &cancelled = recorder.requests[id];
            cancelled.is_plain = false;
            cancelled.cancelling = cancelled.in_trace;
            if (cancelled.in_trace && cancelled.posted_bytes == none) {
                recorder.note(trace::Note::cancels);
            }
        }
    });
    return next(request);
}

template <class Next>
int on_request_free(Call &call, Next next, MPI_Request *handle) {
    int32_t id = no_id;
    bool wants_status = false;
    record(call, [&](Recorder &recorder) {
        if ((id = find_request(recorder, handle)) != no_id) {
            const Request &request = recorder.requests[id];
            wants_status = request.in_trace && (request.cancelling || request.posted_bytes != none);
        }
    });
    int completed = 0;
    MPI_Status status;
    if (wants_status) {
        mpi.Request_get_status(*handle, &completed, &status);
    }
    const int result = next(handle);
    if (id == no_id || result != MPI_SUCCESS) {
        return result;
    }
    record(call, [&](Recorder &recorder) {
        Request &request = recorder.requests[id];
        if (request.in_trace) {
            if (request.wildcard && completed == 0) {
                recorder.omit(trace::Omitted::unresolved_receives);
            }
            add_end(recorder, Op::request_free, id, completed != 0 ? &status : nullptr);
        }
        if (request.persistent) {
            --recorder.comms.uses[request.persistent->record.comm].requests;
            recorder.free_comm_if_unused(request.persistent->record.comm);
        }
        recorder.requests.release(id);
    });
    return result;
}

} // namespace

void settle_receives(Call &call) {
    std::vector<std::pair<int32_t, MPI_Request>> posted;
    record(call, [&](Recorder &recorder) {
        for (int32_t id = 0; id < recorder.requests.end(); ++id) {
            if (recorder.requests[id].in_trace && recorder.requests[id].posted_bytes != none) {
                posted.emplace_back(id, recorder.requests[id].handle);
            }
        }
    });
    for (const auto &receive : posted) {
        int completed = 0;
        MPI_Status status;
        mpi.Request_get_status(receive.second, &completed, &status);
        record(call, [&](Recorder &recorder) {
            add_end(recorder, Op::wait, receive.first, completed != 0 ? &status : nullptr, completed == 0);
        });
    }
}

MOTIFDECK_AROUND(Wait, 2, on_wait)
MOTIFDECK_AROUND(Waitall, 3, on_waitall)
MOTIFDECK_AROUND(Waitany, 4, on_waitany)
MOTIFDECK_AROUND(Waitsome, 5, on_some<false>)
MOTIFDECK_POLLING(Test, 3, on_test)
MOTIFDECK_POLLING(Testall, 4, on_testall)
MOTIFDECK_POLLING(Testany, 5, on_testany)
MOTIFDECK_POLLING(Testsome, 5, on_some<true>)
MOTIFDECK_POLLING(Request_get_status, 3, on_get_status)
MOTIFDECK_POSTING(Start, 1, on_start)
MOTIFDECK_POSTING(Startall, 2, on_startall)
MOTIFDECK_AROUND(Cancel, 1, on_cancel)
MOTIFDECK_AROUND(Request_free, 1, on_request_free)
#ifdef MOTIFDECK_HAS_MPI_4
MOTIFDECK_POLLING(Parrived, 3, on_parrived)
#endif
#ifdef MOTIFDECK_HAS_MPI_4_1
MOTIFDECK_POLLING(Request_get_status_all, 4, on_testall)
MOTIFDECK_POLLING(Request_get_status_any, 5, on_testany)
MOTIFDECK_POLLING(Request_get_status_some, 5, on_some<true>)
#endif

} // namespace motifdeck::pmpi
