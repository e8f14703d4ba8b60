// Windows, one-sided transfers and their synchronisation.
//
// An offset assumes that the target has the caller's displacement unit. In a dynamic window it is 0.
#include "capture/mpi/issue.hpp"

namespace motifdeck::pmpi {
namespace {

void create_window(Recorder &recorder, int64_t bytes, int64_t unit_bytes, MPI_Comm handle, const MPI_Win *made) {
    const Communicator *comm = recorder.comm(handle);
    if (comm == nullptr) {
        return recorder.comms.windows.erase(handle_key(*made));
    }
    Record record(Op::win_create);
    record.comm = comm->id;
    record.made = static_cast<int32_t>(recorder.comms.window_ids.take());
    record.bytes = bytes;
    record.memory = recorder.call().memory;
    recorder.comms.windows[handle_key(*made)] = {record.made, unit_bytes, recorder.comms.windows_made++, 0};
    recorder.add(record);
}

void on_win_create(Recorder &recorder, void *, int64_t bytes, int64_t unit, MPI_Info, MPI_Comm comm, MPI_Win *made) {
    create_window(recorder, bytes, unit, comm, made);
}

void on_win_allocate(Recorder &recorder, int64_t bytes, int64_t unit, MPI_Info, MPI_Comm comm, void *, MPI_Win *made) {
    create_window(recorder, bytes, unit, comm, made);
}

void on_win_create_dynamic(Recorder &recorder, MPI_Info, MPI_Comm comm, MPI_Win *made) {
    create_window(recorder, 0, 0, comm, made);
}

void on_win_attach(Recorder &recorder, MPI_Win handle, void *, int64_t bytes) {
    Window *window = recorder.comms.windows.find(handle_key(handle));
    if (window != nullptr && bytes > window->attached_bytes) {
        window->attached_bytes = bytes;
        recorder.note(trace::Note::window, window->serial, bytes);
    }
}

template <class Next>
int on_win_free(Call &call, Next next, MPI_Win *handle) {
    const uint64_t key = handle_key(handle == nullptr ? MPI_WIN_NULL : *handle);
    Record freed(Op::win_free);
    const auto id_now = [&](Recorder &recorder) {
        const Window *window = recorder.comms.windows.find(key);
        return window == nullptr ? no_id : window->id;
    };
    record(call, [&](Recorder &recorder) { freed.handle = id_now(recorder); });
    const int result = next(handle);
    if (result == MPI_SUCCESS && freed.handle != no_id) {
        record(call, [&](Recorder &recorder) {
            // Another thread may have the handle by now.
            if (id_now(recorder) == freed.handle) {
                recorder.comms.windows.erase(key);
            }
            recorder.add(freed);
            recorder.comms.window_ids.release(freed.handle);
        });
    }
    return result;
}

// Null for a window that reaches outside the job.
const Window *set_window(Recorder &recorder, Record &record, MPI_Win handle) {
    const Window *window = recorder.comms.windows.find(handle_key(handle));
    if (window == nullptr) {
        recorder.omit(trace::Omitted::calls_outside_the_job);
    } else {
        record.handle = window->id;
    }
    return window;
}

// Only messages could tell the target's displacement unit, so it is taken to be this rank's.
template <class... Tail>
void access_window(Recorder &recorder, Record &record, int target, int64_t displacement, int64_t count,
                   MPI_Datatype type, MPI_Win handle, Tail... tail) {
    const Window *window = target < 0 ? nullptr : set_window(recorder, record, handle);
    if (window == nullptr) {
        return skip(recorder, tail...);
    }
    record.to = target;
    record.memory = recorder.call().memory;
    record.offset = displacement * window->unit_bytes;
    record.bytes = recorder.datatypes.transfer(record, count, type);
    issue(recorder, record, {}, {}, tail...);
}

template <Op op, class... Tail>
void on_put(Recorder &recorder, const void *, int64_t count, MPI_Datatype type, int target, int64_t displacement,
            int64_t target_count, MPI_Datatype target_type, MPI_Win handle, Tail... tail) {
    Record record(op);
    recorder.datatypes.transfer(record, count, type);
    access_window(recorder, record, target, displacement, target_count, target_type, handle, tail...);
}

template <Op op, class... Tail>
void accumulate(Recorder &recorder, int target, int64_t displacement, int64_t count, MPI_Datatype type, MPI_Op reduce,
                MPI_Win handle, Tail... tail) {
    Record record(op);
    recorder.datatypes.reduction(record, target < 0 ? 0 : count, type, reduce);
    // A one-sided call cannot take an operation of the user's own.
    record.reduce = record.reduce == Reduce::user ? Reduce::bitwise : record.reduce;
    access_window(recorder, record, target, displacement, count, type, handle, tail...);
}

template <class... Rest>
void on_accumulate(Recorder &recorder, const void *, int64_t, MPI_Datatype, Rest... rest) {
    accumulate<Op::accumulate>(recorder, rest...);
}

template <class... Rest>
void on_get_accumulate(Recorder &recorder, const void *, int64_t, MPI_Datatype, void *, int64_t, MPI_Datatype,
                       Rest... rest) {
    accumulate<Op::get_accumulate>(recorder, rest...);
}

void on_fetch_and_op(Recorder &recorder, const void *, void *, MPI_Datatype type, int target, int64_t displacement,
                     MPI_Op reduce, MPI_Win handle) {
    accumulate<Op::get_accumulate>(recorder, target, displacement, 1, type, reduce, handle);
}

void on_compare_and_swap(Recorder &recorder, const void *, const void *, void *, MPI_Datatype type, int target,
                         int64_t displacement, MPI_Win handle) {
    accumulate<Op::get_accumulate>(recorder, target, displacement, 1, type, MPI_REPLACE, handle);
}

constexpr Flag no_flag{};

template <Op op, Flag flag = no_flag>
void on_window(Recorder &recorder, MPI_Win handle, int32_t target = no_id) {
    Record record(op);
    record.set(flag);
    record.to = target;
    if (set_window(recorder, record, handle) != nullptr) {
        recorder.add(record);
    }
}

template <Op op, Flag flag = no_flag>
void on_target(Recorder &recorder, int target, MPI_Win handle) {
    if (target >= 0) {
        on_window<op, flag>(recorder, handle, target);
    }
}

template <Op op>
void on_asserted(Recorder &recorder, int /*assertions*/, MPI_Win handle) {
    on_window<op>(recorder, handle);
}

void on_lock(Recorder &recorder, int kind, int target, int /*assertions*/, MPI_Win handle) {
    (kind == MPI_LOCK_EXCLUSIVE ? on_target<Op::lock, Flag::exclusive> : on_target<Op::lock>)(recorder, target, handle);
}

template <Op op>
void on_epoch(Recorder &recorder, MPI_Group group, int /*assertions*/, MPI_Win handle) {
    Record record(op);
    if (set_window(recorder, record, handle) != nullptr && job_ranks(group, recorder.list)) {
        recorder.add(record, recorder.list);
    }
}

template <class Next>
int on_win_test(Call &call, Next next, MPI_Win handle, int *done) {
    const int result = next(handle, done);
    if (result == MPI_SUCCESS && *done == 0) {
        poll_failed(call);
    } else if (result == MPI_SUCCESS) {
        record(call, [&](Recorder &recorder) { on_window<Op::win_wait>(recorder, handle); });
    }
    return result;
}

} // namespace

MOTIFDECK_LARGE(AFTER, Win_create, 6, on_win_create)
MOTIFDECK_LARGE(AFTER, Win_allocate, 6, on_win_allocate)
MOTIFDECK_LARGE(AFTER, Win_allocate_shared, 6, on_win_allocate)
MOTIFDECK_AFTER(Win_create_dynamic, 3, on_win_create_dynamic)
MOTIFDECK_AFTER(Win_attach, 3, on_win_attach)
MOTIFDECK_AROUND(Win_free, 1, on_win_free)

MOTIFDECK_LARGE(AFTER, Put, 8, on_put<Op::put>)
MOTIFDECK_LARGE(AFTER, Rput, 9, on_put<Op::put>)
MOTIFDECK_LARGE(AFTER, Get, 8, on_put<Op::get>)
MOTIFDECK_LARGE(AFTER, Rget, 9, on_put<Op::get>)
MOTIFDECK_LARGE(AFTER, Accumulate, 9, on_accumulate)
MOTIFDECK_LARGE(AFTER, Raccumulate, 10, on_accumulate)
MOTIFDECK_LARGE(AFTER, Get_accumulate, 12, on_get_accumulate)
MOTIFDECK_LARGE(AFTER, Rget_accumulate, 13, on_get_accumulate)
MOTIFDECK_AFTER(Fetch_and_op, 7, on_fetch_and_op)
MOTIFDECK_AFTER(Compare_and_swap, 7, on_compare_and_swap)

MOTIFDECK_BLOCKING(Win_fence, 2, on_asserted<Op::fence>)
MOTIFDECK_BLOCKING(Win_lock, 4, on_lock)
MOTIFDECK_BLOCKING(Win_lock_all, 2, on_asserted<Op::lock>)
MOTIFDECK_BLOCKING(Win_unlock, 2, on_target<Op::unlock>)
MOTIFDECK_BLOCKING(Win_unlock_all, 1, on_window<Op::unlock>)
MOTIFDECK_BLOCKING(Win_flush, 2, on_target<Op::flush>)
MOTIFDECK_BLOCKING(Win_flush_all, 1, on_window<Op::flush>)
MOTIFDECK_BLOCKING(Win_flush_local, 2, on_target<Op::flush, Flag::local>)
MOTIFDECK_BLOCKING(Win_flush_local_all, 1, on_window<Op::flush, Flag::local>)
MOTIFDECK_AFTER(Win_post, 3, on_epoch<Op::win_post>)
MOTIFDECK_BLOCKING(Win_start, 3, on_epoch<Op::win_start>)
MOTIFDECK_BLOCKING(Win_complete, 1, on_window<Op::win_complete>)
MOTIFDECK_BLOCKING(Win_wait, 1, on_window<Op::win_wait>)
MOTIFDECK_POLLING(Win_test, 2, on_win_test)

} // namespace motifdeck::pmpi
