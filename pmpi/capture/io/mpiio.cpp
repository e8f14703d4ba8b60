// The wrappers of MPI-IO. The library's own system calls are made inside them, and so are not recorded again.
#include "capture/io/file_events.hpp"
#include "capture/io/hints.hpp"
#include "capture/io/workload.hpp"
#include "capture/wrap.hpp"

#include <fcntl.h>
#include <optional>

namespace motifdeck::pmpi {
namespace {

struct MpiFile {
    FileEvents events;
    FileName name;
    Hints hints;
    int rank = 0;
    int ranks = 1;
    bool delete_on_close = false;
    // The view. Its pieces have `block_bytes` on average, or 0 if it has no gaps.
    int64_t displacement = 0;
    int64_t etype_bytes = 1;
    int64_t block_bytes = 0;
    // What this rank has moved through the shared file pointer.
    int64_t shared_bytes = 0;
};

HandleMap<MpiFile> &mpi_files() {
    static auto *const files = new HandleMap<MpiFile>;
    return *files;
}

FileName mpi_file_name(std::string_view name) {
    const KeptErrno kept;
    // A prefix such as "lustre:" chooses the driver.
    const size_t colon = name.find(':');
    if (colon != std::string_view::npos && name.find('/') > colon) {
        name.remove_prefix(colon + 1);
    }
    const std::string path = resolved(std::string(name));
    const FileName known = name_of_entry(AT_FDCWD, path.empty() ? name : path);
    return known.path.empty() ? FileName{std::string(name)} : known;
}

Hints hints_in(FileLog &log, MPI_Info info) {
    Hints hints(info);
    if (hints.unknown > 0) {
        log.omit(trace::Omitted::unknown_hints, hints.unknown);
    }
    return hints;
}

void file_opened(Recorder &recorder, MPI_Comm comm, const char *name, int mode, MPI_Info info, const MPI_File *handle) {
    const Communicator *members = records_io() ? recorder.comm(comm) : nullptr;
    if (members == nullptr) {
        return;
    }
    FileLog log(recorder);
    MpiFile &file = mpi_files()[handle_key(*handle)] = MpiFile();
    file.name = mpi_file_name(name);
    file.hints = hints_in(log, info);
    file.rank = members->rank;
    file.ranks = members->size;
    file.delete_on_close = (mode & MPI_MODE_DELETE_ON_CLOSE) != 0;
    Event event;
    event.api = Api::mpiio;
    event.comm = members->id;
    event.access = (mode & MPI_MODE_RDONLY) != 0   ? Access::read
                   : (mode & MPI_MODE_WRONLY) != 0 ? Access::write
                                                   : Access::readwrite;
    if ((mode & MPI_MODE_CREATE) != 0) {
        event.set(Flag::create);
    }
    file.hints.record(log);
    file.events.open(log, event, file.name);
}

// Programs often give the same hints again with each view.
void update_hints(Recorder &recorder, MpiFile &file, MPI_Info info, bool always) {
    FileLog log(recorder);
    const Hints given = hints_in(log, info);
    if (!recorder.paused() && (file.hints.update(given) || always)) {
        given.record(log);
        log.add(file.events.event(Op::set_hints));
    }
}

void hints_set(Recorder &recorder, MPI_File handle, MPI_Info info) {
    if (MpiFile *file = mpi_files().find(handle_key(handle))) {
        update_hints(recorder, *file, info, true);
    }
}

void atomicity_set(Recorder &recorder, MPI_File handle, int atomic) {
    if (atomic != 0 && mpi_files().find(handle_key(handle)) != nullptr) {
        recorder.omit(trace::Omitted::other_file_calls);
    }
}

template <class Next>
int close_mpi_file(Call &call, Next next, MPI_File *handle) {
    // Another thread may be given the same handle before this call returns.
    std::optional<MpiFile> closed;
    record(call, [&](Recorder &) {
        if (const MpiFile *file = handle != nullptr ? mpi_files().find(handle_key(*handle)) : nullptr) {
            closed = *file;
            mpi_files().erase(handle_key(*handle));
        }
    });
    may_block(call);
    const int result = next(handle);
    record(call, [&](Recorder &recorder) {
        if (closed) {
            FileLog log(recorder);
            closed->events.close(log);
            if (closed->delete_on_close && closed->rank == 0) {
                log.add(file_event(Op::unlink), closed->name);
            }
        }
    });
    return result;
}

void file_deleted(Recorder &recorder, const char *name, MPI_Info) {
    if (records_io()) {
        FileLog(recorder).add(file_event(Op::unlink), mpi_file_name(name));
    }
}

void view_set(Recorder &recorder, MPI_File handle, MPI_Offset displacement, MPI_Datatype etype, MPI_Datatype filetype,
              const char *, MPI_Info info) {
    if (MpiFile *file = mpi_files().find(handle_key(handle))) {
        update_hints(recorder, *file, info, false);
        file->displacement = std::max<int64_t>(0, displacement);
        file->etype_bytes = std::max<int64_t>(1, recorder.datatypes.bytes(1, etype));
        const Datatype &type = recorder.datatypes[filetype];
        file->block_bytes = type.many == Layout::contiguous ? 0 : type.block > 0 ? type.block : type.bytes;
        file->shared_bytes = 0;
    }
}

template <Op op, bool allocates = false>
void file_changed(Recorder &recorder, MPI_File handle, MPI_Offset bytes = 0) {
    if (const MpiFile *file = mpi_files().find(handle_key(handle))) {
        Event event = file->events.event(op);
        event.bytes = bytes;
        if (allocates) {
            event.set(Flag::allocate);
        }
        recorder.add_io(event);
    }
}

struct MpiAccess {
    MPI_File handle;
    Op op;
    bool collective;
    // In etypes from the start of the view; none for the shared file pointer.
    int64_t position;
    int64_t bytes;
    const MPI_Request *request;
};

void add_mpi_access(Recorder &recorder, const MpiAccess &access) {
    MpiFile *file = mpi_files().find(handle_key(access.handle));
    if (file == nullptr) {
        if (access.request != nullptr) {
            recorder.ignore(access.request);
        }
        return;
    }
    int64_t position = access.position;
    if (position == none) {
        // Asking for the shared pointer can take a lock or fail, so suppose that the ranks take even turns.
        position = (file->shared_bytes * file->ranks + access.bytes * file->rank) / file->etype_bytes;
        file->shared_bytes += access.bytes;
    }
    MPI_Offset start = file->displacement + position * file->etype_bytes;
    MPI_Offset end = start + access.bytes;
    if (file->block_bytes > 0 && access.bytes >= file->etype_bytes) {
        mpi.File_get_byte_offset(access.handle, position, &start);
        mpi.File_get_byte_offset(access.handle, position + access.bytes / file->etype_bytes - 1, &end);
        end += file->etype_bytes;
    }
    int64_t block = 0;
    int64_t stride = 0;
    if (end - start > access.bytes && access.bytes > 1) {
        // Evenly spaced pieces over the same stretch of the file.
        block = std::min(file->block_bytes, (access.bytes + 1) / 2);
        const int64_t before_last = std::max<int64_t>(1, (access.bytes - 1) / block);
        stride = block + (end - start - access.bytes) / before_last;
        end = start + access.bytes + (stride - block) * before_last;
    } else {
        end = start + access.bytes;
    }
    Event event = file->events.access(FileLog(recorder), access.op, access.bytes, start, end, true);
    event.block = block;
    event.stride = stride;
    if (access.collective) {
        event.set(Flag::collective);
    }
    recorder.add_io(event, access.request);
}

// `ending` is the status, the request, or nothing for the first half of a split collective.
template <Op op, bool collective, class Real, class... Ending>
int mpi_access(Call &call, Real real, MPI_File handle, int64_t position, int64_t count, MPI_Datatype type,
               Ending... ending) {
    MpiAccess access = {handle, op, collective, position, 0, nullptr};
    MPI_Count moved_bytes = none;
    int result = MPI_SUCCESS;
    if constexpr ((std::is_same_v<Ending, MPI_Request *> || ...)) {
        result = real(ending...);
        access.request = (ending, ...);
    } else if constexpr (sizeof...(ending) == 1 && op == Op::read && !collective) {
        // The file may end before the read does.
        MPI_Status own_status;
        MPI_Status *status = (ending, ...) != MPI_STATUS_IGNORE ? (ending, ...) : &own_status;
        result = real(status);
        if (result == MPI_SUCCESS && count > 0) {
            mpi.Get_elements_x(status, MPI_BYTE, &moved_bytes);
        }
    } else {
        may_block(call);
        result = real(ending...);
    }
    if (result != MPI_SUCCESS) {
        omit(call, trace::Omitted::failed_calls);
        return result;
    }
    record(call, [&](Recorder &recorder) {
        const int64_t asked_bytes = recorder.datatypes.bytes(count, type);
        access.bytes = moved_bytes >= 0 ? std::min<int64_t>(asked_bytes, moved_bytes) : asked_bytes;
        add_mpi_access(recorder, access);
    });
    return result;
}

template <Op op, bool collective, class Next, class Buffer, class Count, class... Ending>
int access_at_offset(Call &call, Next next, MPI_File handle, MPI_Offset offset, Buffer data, Count count,
                     MPI_Datatype type, Ending... ending) {
    const auto real = [&](auto... end) { return next(handle, offset, data, count, type, end...); };
    return mpi_access<op, collective>(call, real, handle, offset, count, type, ending...);
}

template <Op op, bool collective, bool shared, class Next, class Buffer, class Count, class... Ending>
int access_at_pointer(Call &call, Next next, MPI_File handle, Buffer data, Count count, MPI_Datatype type,
                      Ending... ending) {
    bool known = false;
    record(call, [&](Recorder &) { known = mpi_files().find(handle_key(handle)) != nullptr; });
    MPI_Offset position = none;
    if (known && !shared) {
        mpi.File_get_position(handle, &position);
    }
    const auto real = [&](auto... end) { return next(handle, data, count, type, end...); };
    return mpi_access<op, collective>(call, real, handle, position, count, type, ending...);
}

} // namespace

MOTIFDECK_BLOCKING(File_open, 5, file_opened)
MOTIFDECK_AROUND(File_close, 1, close_mpi_file)
MOTIFDECK_AFTER(File_delete, 2, file_deleted)
MOTIFDECK_BLOCKING(File_set_view, 6, view_set)
MOTIFDECK_BLOCKING(File_sync, 1, file_changed<Op::sync>)
MOTIFDECK_BLOCKING(File_set_size, 2, file_changed<Op::resize>)
MOTIFDECK_BLOCKING(File_preallocate, 2, file_changed<Op::resize, true>)
MOTIFDECK_BLOCKING(File_set_info, 2, hints_set)
MOTIFDECK_AFTER(File_set_atomicity, 2, atomicity_set)

#define MOTIFDECK_FILE_ACCESSES(op)                                                                                    \
    MOTIFDECK_LARGE(AROUND, File_##op, 5, access_at_pointer<Op::op, false, false>)                                     \
    MOTIFDECK_LARGE(AROUND, File_i##op, 5, access_at_pointer<Op::op, false, false>)                                    \
    MOTIFDECK_LARGE(AROUND, File_##op##_all, 5, access_at_pointer<Op::op, true, false>)                                \
    MOTIFDECK_LARGE(AROUND, File_i##op##_all, 5, access_at_pointer<Op::op, true, false>)                               \
    MOTIFDECK_LARGE(AROUND, File_##op##_all_begin, 4, access_at_pointer<Op::op, true, false>)                          \
    MOTIFDECK_LARGE(AROUND, File_##op##_shared, 5, access_at_pointer<Op::op, false, true>)                             \
    MOTIFDECK_LARGE(AROUND, File_i##op##_shared, 5, access_at_pointer<Op::op, false, true>)                            \
    MOTIFDECK_LARGE(AROUND, File_##op##_ordered, 5, access_at_pointer<Op::op, true, true>)                             \
    MOTIFDECK_LARGE(AROUND, File_##op##_ordered_begin, 4, access_at_pointer<Op::op, true, true>)                       \
    MOTIFDECK_LARGE(AROUND, File_##op##_at, 6, access_at_offset<Op::op, false>)                                        \
    MOTIFDECK_LARGE(AROUND, File_i##op##_at, 6, access_at_offset<Op::op, false>)                                       \
    MOTIFDECK_LARGE(AROUND, File_##op##_at_all, 6, access_at_offset<Op::op, true>)                                     \
    MOTIFDECK_LARGE(AROUND, File_i##op##_at_all, 6, access_at_offset<Op::op, true>)                                    \
    MOTIFDECK_LARGE(AROUND, File_##op##_at_all_begin, 5, access_at_offset<Op::op, true>)                               \
    MOTIFDECK_WAITING(File_##op##_all_end, 3)                                                                          \
    MOTIFDECK_WAITING(File_##op##_at_all_end, 3)                                                                       \
    MOTIFDECK_WAITING(File_##op##_ordered_end, 3)
MOTIFDECK_FILE_ACCESSES(read)
MOTIFDECK_FILE_ACCESSES(write)

MOTIFDECK_WAITING(File_get_size, 2)
MOTIFDECK_WAITING(File_seek_shared, 3)
MOTIFDECK_WAITING(File_get_position_shared, 2)

} // namespace motifdeck::pmpi
