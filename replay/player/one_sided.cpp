#include "player/one_sided.hpp"

#include "player/check.hpp"

#include <algorithm>

namespace motifdeck {
namespace {

// Room for the padding of one element, and for a whole number of the largest.
constexpr int64_t window_slack = 64;

// Not every MPI checks an access against its window, and a deck must not write outside one. An access that would
// stick out, as after scaling, moves back until it fits.
MPI_Aint place_in_window(const Event &event, int64_t window_bytes, int64_t span, int64_t alignment) {
    if (event.bytes > window_bytes) {
        throw Error("an access of " + std::to_string(event.bytes) + " bytes does not fit rank " +
                    std::to_string(event.to) + "'s window of " + std::to_string(window_bytes) +
                    "; raise bytes= in win_create");
    }
    const int64_t offset = std::max<int64_t>(0, std::min(event.offset, window_bytes - span));
    return offset - offset % alignment;
}

int lock_or_unlock(Op op, bool exclusive, int peer, MPI_Win window) {
    if (op == Op::unlock) {
        return peer == none ? MPI_Win_unlock_all(window) : MPI_Win_unlock(peer, window);
    }
    return peer == none ? MPI_Win_lock_all(0, window)
                        : MPI_Win_lock(exclusive ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, peer, 0, window);
}

int flush_window(bool local, int peer, MPI_Win window) {
    if (peer == none) {
        return local ? MPI_Win_flush_local_all(window) : MPI_Win_flush_all(window);
    }
    return local ? MPI_Win_flush_local(peer, window) : MPI_Win_flush(peer, window);
}

} // namespace

void OneSided::run(const Event &event) {
    ++rig_.pacer.tally().one_sided;
    if (event.op == Op::win_create) {
        create(event);
        return;
    }
    if (static_cast<size_t>(event.handle) >= windows_.size() || windows_[event.handle].handle == MPI_WIN_NULL) {
        throw Error("this window has not been made, or has been freed");
    }
    Window &window = windows_[event.handle];
    if (is_remote_access(event.op)) {
        access(event, window);
        return;
    }
    rig_.pacer.ready();
    if (event.op == Op::win_free) {
        release(window, false);
    } else {
        synchronise(event, window);
    }
}

void OneSided::create(const Event &event) {
    Window window;
    window.comm = rig_.comms[event.comm];
    window.age = ++made_so_far_;
    window.lasting = event.has(Flag::setup);
    rig_.pacer.ready();
    const std::array<int64_t, 2> own = {event.bytes, event.memory != Memory::plain && rig_.machine.gpu() != nullptr};
    std::vector<std::array<int64_t, 2>> all(window.comm.peers().size());
    check_mpi(MPI_Allgather(own.data(), 2, MPI_INT64_T, all.data(), 2, MPI_INT64_T, window.comm.handle));
    bool any_from_driver = false;
    for (const auto &[bytes, from_driver] : all) {
        window.bytes_of_peer.push_back(bytes);
        any_from_driver |= from_driver != 0;
    }
    const int64_t bytes = (event.bytes / window_slack + 2) * window_slack;
    if (any_from_driver) {
        window.memory = rig_.receive_buffers.take(bytes, event.memory);
        check_mpi(MPI_Win_create(window.memory->data, bytes, 1, MPI_INFO_NULL, window.comm.handle, &window.handle));
    } else {
        char *memory = nullptr;
        check_mpi(MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, window.comm.handle, static_cast<void *>(&memory),
                                   &window.handle));
        rig_.machine.commit(memory, bytes);
    }
    MPI_Win_set_errhandler(window.handle, MPI_ERRORS_RETURN);
    windows_.resize(std::max<size_t>(windows_.size(), event.made + 1));
    windows_[event.made] = std::move(window);
}

void OneSided::access(const Event &event, Window &window) {
    rig_.pacer.tally().one_sided_bytes += event.bytes;
    Transfer transfer;
    if (event.op == Op::put || event.op == Op::get) {
        const int peer = window.comm.peer(event.to);
        const MPI_Aint offset = place_in_window(event, window.bytes_of_peer.at(peer), event.bytes, 1);
        const Payload origin = rig_.datatypes.shape(event.bytes, event);
        const Payload target = rig_.datatypes.shape(event.bytes, Event{});
        const auto call = [&](auto plain, auto with_request, char *data) {
            return event.request == none
                       ? plain(data, origin.count, origin.type, peer, offset, target.count, target.type, window.handle)
                       : with_request(data, origin.count, origin.type, peer, offset, target.count, target.type,
                                      window.handle, &transfer.request);
        };
        if (event.op == Op::put) {
            transfer.out = rig_.send_buffers.take(origin.span, event.memory);
            rig_.pacer.ready(*transfer.out, origin.span);
            check_mpi(call(MPI_Put, MPI_Rput, transfer.out->data));
        } else {
            transfer.in = rig_.receive_buffers.take(origin.span, event.memory);
            rig_.pacer.ready();
            check_mpi(call(MPI_Get, MPI_Rget, transfer.in->data));
        }
    } else {
        check_mpi(accumulate(event, window, transfer));
    }
    if (event.request != none) {
        rig_.settle(event, std::move(transfer));
        return;
    }
    for (Buffer *buffer : {&transfer.out, &transfer.in}) {
        if (*buffer) {
            window.held[event.to].push_back(std::move(*buffer));
        }
    }
}

int OneSided::accumulate(const Event &event, Window &window, Transfer &transfer) {
    const auto [type, op, element_bytes, element_span] = rig_.datatypes.reduction(event, event.bytes);
    const int peer = window.comm.peer(event.to);
    const int64_t window_bytes = window.bytes_of_peer.at(peer);
    const auto pitch = static_cast<int64_t>(element_span);
    const int64_t elements = std::min((event.bytes + element_bytes - 1) / element_bytes, window_bytes / pitch + 1);
    if (elements > INT_MAX) {
        throw Error("an accumulate can have at most " + std::to_string(INT_MAX) + " elements; split it");
    }
    const auto count = static_cast<int>(elements);
    const MPI_Aint offset = place_in_window(event, window_bytes, count * pitch, pitch);
    transfer.out = rig_.send_buffers.take(count * pitch, event.memory);
    transfer.in = rig_.receive_buffers.take(event.op == Op::accumulate ? 0 : count * pitch, event.memory);
    char *out = transfer.out->data;
    char *in = transfer.in->data;
    MPI_Win handle = window.handle;
    MPI_Request *request = &transfer.request;
    rig_.pacer.ready(*transfer.out, count * pitch);
    if (event.op == Op::accumulate) {
        return event.request == none
                   ? MPI_Accumulate(out, count, type, peer, offset, count, type, op, handle)
                   : MPI_Raccumulate(out, count, type, peer, offset, count, type, op, handle, request);
    }
    if (event.request != none) {
        return MPI_Rget_accumulate(out, count, type, in, count, type, peer, offset, count, type, op, handle, request);
    }
    return count == 1 ? MPI_Fetch_and_op(out, in, type, peer, offset, op, handle)
                      : MPI_Get_accumulate(out, count, type, in, count, type, peer, offset, count, type, op, handle);
}

void OneSided::synchronise(const Event &event, Window &window) {
    const int peer = event.to == none ? static_cast<int>(none) : window.comm.peer(event.to);
    switch (event.op) {
    case Op::fence:
        check_mpi(MPI_Win_fence(0, window.handle));
        window.fenced = true;
        break;
    case Op::lock:
        check_mpi(lock_or_unlock(event.op, event.has(Flag::exclusive), peer, window.handle));
        window.locked.insert(peer);
        return;
    case Op::unlock:
        check_mpi(lock_or_unlock(event.op, false, peer, window.handle));
        window.locked.erase(peer);
        break;
    case Op::flush:
        check_mpi(flush_window(event.has(Flag::local), peer, window.handle));
        break;
    case Op::win_post:
    case Op::win_start: {
        MPI_Group group = rig_.comms[world].group(event.list);
        const int code = (event.op == Op::win_post ? MPI_Win_post : MPI_Win_start)(group, 0, window.handle);
        if (!event.list.empty()) {
            MPI_Group_free(&group);
        }
        check_mpi(code);
        (event.op == Op::win_post ? window.exposed : window.accessing) = true;
        return;
    }
    case Op::win_complete:
        check_mpi(MPI_Win_complete(window.handle));
        window.accessing = false;
        break;
    default:
        check_mpi(MPI_Win_wait(window.handle));
        window.exposed = false;
        return;
    }
    if (event.to == none) {
        window.held.clear();
    } else {
        window.held.erase(event.to);
    }
}

void OneSided::release(Window &window, bool with_fence) {
    // A deck from a run that was cut short may leave an epoch open.
    for (const int64_t peer : window.locked) {
        check_mpi(lock_or_unlock(Op::unlock, false, static_cast<int>(peer), window.handle));
    }
    if (window.accessing) {
        check_mpi(MPI_Win_complete(window.handle));
    }
    if (window.exposed) {
        check_mpi(MPI_Win_wait(window.handle));
    }
    if (with_fence) {
        check_mpi(MPI_Win_fence(MPI_MODE_NOSUCCEED, window.handle));
    }
    check_mpi(MPI_Win_free(&window.handle));
    window = {};
}

void OneSided::release_all(bool keep_lasting) {
    std::map<uint64_t, Window *> by_age;
    for (Window &window : windows_) {
        if (window.handle != MPI_WIN_NULL && !(keep_lasting && window.lasting)) {
            by_age[window.age] = &window;
        }
    }
    for (const auto &entry : by_age) {
        Window &window = *entry.second;
        // Fences are collective, so every rank knows whether the deck may have ended between two of them.
        release(window, window.fenced);
    }
}

} // namespace motifdeck
