// Starting, testing, waiting for, cancelling and freeing requests.
#include "mpi/issue.hpp"

#include <algorithm>

namespace motifdeck::pmpi {
namespace {

// An uninitialised array, on the stack unless it is long. Null if there is no memory.
template <class Item>
class Scratch {
public:
    explicit Scratch(int count)
        : heap_(count > on_stack ? new (std::nothrow) Item[count] : nullptr),
          data_(count > on_stack ? heap_.get() : stack_) {}
    Item *data() const { return data_; }

private:
    static constexpr int on_stack = 64;
    Item stack_[on_stack];
    std::unique_ptr<Item[]> heap_;
    Item *data_;
};

// The record of a request's end. `status` is null if the operation has not completed.
inline void describe_end(Record &record, int32_t id, Request &request, const MPI_Status *status) {
    record.request = id;
    request.in_trace = false;
    int cancelled = 0;
    if (std::exchange(request.cancelling, false) && status != nullptr) {
        PMPI_Test_cancelled(status, &cancelled);
    }
    if (cancelled != 0) {
        record.set(Flag::cancelled);
    } else if (request.posted_bytes != none && status != nullptr) {
        const int64_t bytes = received_bytes(*status);
        record.recv_bytes = bytes == request.posted_bytes ? 0 : bytes + 1;
        if (request.wildcard && status->MPI_SOURCE >= 0) {
            record.from = status->MPI_SOURCE;
            record.recv_tag = status->MPI_TAG;
        }
    }
}

// One call of the Wait and Test family. MPI overwrites the handles of what it completes, so it copies them first.
class Completions {
public:
    Completions(Call &call, int count, MPI_Request *requests, MPI_Status *statuses, int statuses_to_supply)
        : call_(call), requests_(requests), count_(requests == nullptr ? 0 : count), before_(count_),
          own_statuses_(statuses_to_supply),
          statuses_(statuses_to_supply > 0 && own_statuses_.data() != nullptr ? own_statuses_.data() : statuses),
          usable_(before_.data() != nullptr && own_statuses_.data() != nullptr) {
        for (int index = 0; usable_ && index < count_; ++index) {
            before_.data()[index] = requests[index];
        }
    }

    MPI_Status *statuses() const { return statuses_; }

    // `done` requests have completed: those at `indices`, or the first if that is null.
    __attribute__((always_inline)) int finish(int result, bool polled, int done, const int *indices) {
        if (result == MPI_SUCCESS && done == 0 && polled) {
            poll_failed(call_);
            return result;
        }
        record(call_, [&](Recorder &recorder) {
            if (!usable_) {
                throw std::bad_alloc();
            }
            if (result == MPI_SUCCESS) {
                write(recorder, polled, done, indices);
            } else {
                forget_failed(recorder);
            }
        });
        return result;
    }

private:
    __attribute__((noinline)) void write(Recorder &recorder, bool polled, int done, const int *indices) {
        Record record(Op::wait);
        for (int nth = 0; nth < done; ++nth) {
            const int index = indices == nullptr ? nth : indices[nth];
            const int32_t id =
                recorder.requests.find(before_.data()[index], &requests_[index], this_thread.number_plus_one);
            if (id == no_id) {
                continue;
            }
            Request &request = recorder.requests[id];
            if (request.in_trace) {
                if (record.request != no_id) {
                    record.marks = trace::mark::more;
                    recorder.add(record);
                    record = Record(Op::wait);
                }
                // With a shared handle, this may be another thread's request, started since the call began.
                call_.entered = call_.entered && request.started_ticks < call_.entry_ticks;
                describe_end(record, id, request, &statuses_[nth]);
            }
            if (requests_[index] == MPI_REQUEST_NULL) {
                recorder.requests.release(id);
            }
        }
        if (record.request != no_id) {
            if (polled) {
                record.set(Flag::polled);
            }
            recorder.add(record);
        }
    }

    __attribute__((noinline)) void forget_failed(Recorder &recorder) {
        recorder.omit(trace::Omitted::failed_receives);
        for (int index = 0; index < count_; ++index) {
            const int32_t id =
                recorder.requests.find(before_.data()[index], &requests_[index], this_thread.number_plus_one);
            if (id == no_id) {
                continue;
            }
            Request &request = recorder.requests[id];
            const bool gone = requests_[index] == MPI_REQUEST_NULL;
            if (request.in_trace && (gone || request.persistent)) {
                Record record(Op::wait);
                describe_end(record, id, request, nullptr);
                call_.entered = false;
                recorder.add(record);
            }
            if (gone) {
                recorder.requests.release(id);
            }
        }
    }

    Call &call_;
    MPI_Request *requests_;
    int count_;
    Scratch<MPI_Request> before_;
    Scratch<MPI_Status> own_statuses_;
    MPI_Status *statuses_;
    bool usable_;
};

inline int one_if_ignored(const MPI_Status *status) { return status == MPI_STATUS_IGNORE ? 1 : 0; }
inline int all_if_ignored(const MPI_Status *statuses, int count) { return statuses == MPI_STATUSES_IGNORE ? count : 0; }
// MPI_UNDEFINED is negative: every request was null, so the call is neither an event nor a failed poll.
inline int one_unless_undefined(int index) { return index == MPI_UNDEFINED ? MPI_UNDEFINED : 1; }

template <class Next>
int on_wait(Call &call, Next next, MPI_Request *request, MPI_Status *status) {
    Completions completions(call, 1, request, status, one_if_ignored(status));
    may_block(call);
    return completions.finish(next(request, completions.statuses()), false, 1, nullptr);
}

template <class Next>
int on_waitall(Call &call, Next next, int count, MPI_Request *requests, MPI_Status *statuses) {
    Completions completions(call, count, requests, statuses, all_if_ignored(statuses, count));
    may_block(call);
    return completions.finish(next(count, requests, completions.statuses()), false, count, nullptr);
}

template <class Next>
int on_waitany(Call &call, Next next, int count, MPI_Request *requests, int *index, MPI_Status *status) {
    Completions completions(call, count, requests, status, one_if_ignored(status));
    may_block(call);
    const int result = next(count, requests, index, completions.statuses());
    return completions.finish(result, false, result == MPI_SUCCESS ? one_unless_undefined(*index) : 0, index);
}

template <bool polled, class Next>
int on_some(Call &call, Next next, int count, MPI_Request *requests, int *done, int *indices, MPI_Status *statuses) {
    Completions completions(call, count, requests, statuses, all_if_ignored(statuses, count));
    if (!polled) {
        may_block(call);
    }
    const int result = next(count, requests, done, indices, completions.statuses());
    return completions.finish(result, polled, result == MPI_SUCCESS ? *done : 0, indices);
}

template <class Next>
int on_test(Call &call, Next next, MPI_Request *request, int *found, MPI_Status *status) {
    Completions completions(call, 1, request, status, one_if_ignored(status));
    const int result = next(request, found, completions.statuses());
    return completions.finish(result, true, result == MPI_SUCCESS && *found != 0 ? 1 : 0, nullptr);
}

template <class Next>
int on_testall(Call &call, Next next, int count, MPI_Request *requests, int *found, MPI_Status *statuses) {
    Completions completions(call, count, requests, statuses, all_if_ignored(statuses, count));
    const int result = next(count, requests, found, completions.statuses());
    return completions.finish(result, true, result == MPI_SUCCESS && *found != 0 ? count : 0, nullptr);
}

template <class Next>
int on_testany(Call &call, Next next, int count, MPI_Request *requests, int *index, int *found, MPI_Status *status) {
    Completions completions(call, count, requests, status, one_if_ignored(status));
    const int result = next(count, requests, index, found, completions.statuses());
    const int done = result == MPI_SUCCESS && *found != 0 ? one_unless_undefined(*index) : 0;
    return completions.finish(result, true, done, index);
}

// Tests that complete nothing.
int looked(Call &call, int result, const int *found) {
    if (result == MPI_SUCCESS && *found == 0) {
        poll_failed(call);
    }
    return result;
}

template <class Next>
int on_get_status(Call &call, Next next, MPI_Request request, int *found, MPI_Status *status) {
    return looked(call, next(request, found, status), found);
}

template <class Next>
int on_parrived(Call &call, Next next, MPI_Request request, int partition, int *found) {
    return looked(call, next(request, partition, found), found);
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
            Record end(Op::wait);
            describe_end(end, id, recorder.requests[id], nullptr);
            recorder.add(end);
        }
        Record record = persistent->record;
        recorder.start(id, record, persistent->list, persistent->recv_list);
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
            recorder.requests[id].cancelling = recorder.requests[id].in_trace;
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
        PMPI_Request_get_status(*handle, &completed, &status);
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
            Record record(Op::request_free);
            describe_end(record, id, request, completed != 0 ? &status : nullptr);
            recorder.add(record);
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
        PMPI_Request_get_status(receive.second, &completed, &status);
        record(call, [&](Recorder &recorder) {
            Record record(Op::wait);
            describe_end(record, receive.first, recorder.requests[receive.first], completed != 0 ? &status : nullptr);
            if (completed == 0) {
                record.set(Flag::cancelled);
            }
            recorder.add(record);
        });
    }
}

MOTIFDECK_AROUND(Wait, 2, on_wait)
MOTIFDECK_AROUND(Waitall, 3, on_waitall)
MOTIFDECK_AROUND(Waitany, 4, on_waitany)
MOTIFDECK_AROUND(Waitsome, 5, on_some<false>)
MOTIFDECK_AROUND(Test, 3, on_test)
MOTIFDECK_AROUND(Testall, 4, on_testall)
MOTIFDECK_AROUND(Testany, 5, on_testany)
MOTIFDECK_AROUND(Testsome, 5, on_some<true>)
MOTIFDECK_AROUND(Request_get_status, 3, on_get_status)
MOTIFDECK_POSTING(Start, 1, on_start)
MOTIFDECK_POSTING(Startall, 2, on_startall)
MOTIFDECK_AROUND(Cancel, 1, on_cancel)
MOTIFDECK_AROUND(Request_free, 1, on_request_free)
#ifdef MOTIFDECK_HAS_MPI_4
MOTIFDECK_AROUND(Parrived, 3, on_parrived)
#endif

} // namespace motifdeck::pmpi
