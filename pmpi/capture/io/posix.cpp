// The wrappers of POSIX file calls, which C++ and Fortran streams also end in.
//
// A seek is not an event: it shows as the offset of the next access. Looking for a file that is not there is a stat.
#include "capture/io/descriptors.hpp"
#include "capture/io/names.hpp"
#include "capture/io/workload.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

namespace motifdeck::pmpi {
namespace {

// `path` is null for a name that the call makes up.
template <class Real>
int opening(Caller caller, int folder_fd, const char *path, int flags, Real real) {
    if (!watching_files()) {
        const int fd = real();
        note_unwatched_open(fd);
        return fd;
    }
    FileCall call(caller);
    const int fd = real();
    if (fd >= 0 && is_kernel_file(path)) {
        note_unwatched_open(in_vfork_child() ? -1 : fd);
    } else if (fd >= 0) {
        note_open(call, fd, flags, Api::posix);
    } else if (errno == ENOENT) {
        note_missing(call, folder_fd, path);
    }
    return fd;
}

bool takes_mode(int flags) { return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE; }

// An `offset` of -1 means the file's position, as it does to preadv2.
template <class Real>
auto transferring(Caller caller, Op op, int fd, int64_t offset, Real real) {
    return on_descriptor(fd, Need::transfer, nullptr, caller, real, [&](FileLog &log, OpenFile &file, int64_t bytes) {
        if (bytes >= 0) {
            file.access(log, op, bytes, offset, Via::descriptor);
        }
    });
}

// The kernel moves the bytes, and moves on whichever offsets are given. Between a file and anything else, that is a
// plain read or write.
template <class Offset, class Real>
ssize_t copying(Caller caller, Via via, int from_fd, const Offset *from_at, int to_fd, const Offset *to_at, Real real) {
    const bool reads = is_recorded(from_fd, Need::transfer, caller);
    if (!is_recorded(to_fd, Need::transfer, caller) && !reads) {
        return real();
    }
    FileCall call(caller);
    const ssize_t bytes = real();
    log_files(call, [&](FileLog &log) {
        OpenFile *from = bytes >= 0 ? file_at(from_fd) : nullptr;
        OpenFile *to = bytes > 0 ? file_at(to_fd) : nullptr;
        const Via way = from != nullptr && to != nullptr ? via : Via::descriptor;
        if (from != nullptr) {
            from->access(log, Op::read, bytes, from_at != nullptr ? *from_at - bytes : none, way);
        }
        if (to != nullptr) {
            to->access(log, Op::write, bytes, to_at != nullptr ? *to_at - bytes : none, way);
        }
    });
    return bytes;
}

template <class Real>
off64_t seeking(Caller caller, int fd, Real real) {
    return on_descriptor(fd, Need::nothing, nullptr, caller, real, [](FileLog &, OpenFile &file, int64_t position) {
        file.position = position >= 0 ? position : file.position;
    });
}

// `event` lacks only its handle.
template <class Real>
int changing(Caller caller, Event event, int fd, Real real) {
    const Need need = event.op == Op::sync ? Need::sync : Need::change;
    return on_descriptor(fd, need, nullptr, caller, real, [&](FileLog &log, const OpenFile &file, int result) {
        if (result == 0) {
            event.handle = file.events.event(event.op).handle;
            log.add(event);
        }
    });
}

Event sync_event(bool data_only) {
    Event event = file_event(Op::sync);
    if (data_only) {
        event.set(Flag::dsync);
    }
    return event;
}

// With an offset, it reserves the bytes.
Event resize_event(int64_t bytes, int64_t offset = none) {
    Event event = file_event(Op::resize);
    event.bytes = bytes;
    if (offset != none) {
        event.offset = offset > 0 ? offset : none;
        event.set(Flag::allocate);
    }
    return event;
}

// Other modes punch holes, or keep the size.
template <class Real>
int allocating(Caller caller, int fd, int mode, int64_t offset, int64_t bytes, Real real) {
    return mode == 0 ? changing(caller, resize_event(bytes, offset), fd, real)
                     : counting_on_descriptor(caller, fd, trace::Omitted::other_file_calls, real);
}

template <class Real>
int duplicating(Caller caller, int old_fd, Real real) {
    const int new_fd = real();
    note_duplicate(old_fd, new_fd, caller);
    return new_fd;
}

template <class Real>
int controlling(Caller caller, int fd, int command, intptr_t argument, Real real) {
    if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) {
        return duplicating(caller, fd, real);
    }
    if (command == F_SETLK || command == F_SETLKW || command == F_OFD_SETLK || command == F_OFD_SETLKW) {
        return counting_on_descriptor(caller, fd, trace::Omitted::other_file_calls, real);
    }
    const int result = real();
    if (command == F_SETFL && result == 0) {
        note_flags(fd, static_cast<int>(argument), caller);
    }
    return result;
}

// An allocator may map memory while dlsym, which looks for the next mmap, is calling the allocator.
void *mapping(Caller caller, void *place, size_t bytes, int access, int flags, int fd, off64_t offset) {
    static std::atomic<void *> cache{nullptr};
    static std::atomic<bool> looking{false};
    if (cache.load() == nullptr && looking.exchange(true)) {
        return reinterpret_cast<void *>(syscall(SYS_mmap, place, bytes, access, flags, fd, offset));
    }
    const auto next = reinterpret_cast<decltype(&mmap64)>(next_in_libc(cache, "mmap64"));
    const auto real = [&] { return next(place, bytes, access, flags, fd, offset); };
    return on_descriptor((flags & MAP_ANONYMOUS) != 0 ? -1 : fd, Need::change, nullptr, caller, real,
                         [&](FileLog &log, OpenFile &, void *result) {
                             if (result != MAP_FAILED) {
                                 log.omit(trace::Omitted::mapped_files);
                                 log.omit(trace::Omitted::mapped_bytes, static_cast<int64_t>(bytes));
                             }
                         });
}

// The descriptor is the first member of every form of aiocb.
template <class Real>
int queueing(Caller caller, const int *fd, Real real) {
    return counting_on_descriptor(caller, *fd, trace::Omitted::asynchronous_io, real);
}

} // namespace

#define MOTIFDECK_MAPS(name)                                                                                           \
    MOTIFDECK_EXPORT void *exported_##name(void *, size_t, int, int, int, off64_t) __asm__(#name);                     \
    void *exported_##name(void *place, size_t bytes, int access, int flags, int fd, off64_t offset) {                  \
        return mapping(MOTIFDECK_CALLER, place, bytes, access, flags, fd, offset);                                     \
    }
#define MOTIFDECK_OPEN(name, folder, parameters, ...)                                                                  \
    MOTIFDECK_LIBC(int, name, parameters, va_list rest; va_start(rest, flags);                                         \
                   const mode_t mode = takes_mode(flags) ? va_arg(rest, mode_t) : 0; va_end(rest);                     \
                   return opening(caller, folder, path, flags, [&] { return next(__VA_ARGS__, flags, mode); }))
#define MOTIFDECK_OPENS(name, folder, flags, parameters, ...)                                                          \
    MOTIFDECK_LIBC(int, name, parameters,                                                                              \
                   return opening(caller, folder, path, flags, [&] { return next(__VA_ARGS__); }))
#define MOTIFDECK_OTHER(name, parameters, ...)                                                                         \
    MOTIFDECK_LIBC(int, name, parameters,                                                                              \
                   return counting_on_descriptor(caller, fd, trace::Omitted::other_file_calls,                         \
                                                 [&] { return next(__VA_ARGS__); }))
#define MOTIFDECK_TRANSFER(name, op, offset, parameters, ...)                                                          \
    MOTIFDECK_LIBC(ssize_t, name, parameters,                                                                          \
                   return transferring(caller, Op::op, fd, offset, [&] { return next(fd, __VA_ARGS__); }))

// clang-format off
#define MOTIFDECK_FILE_CALLS(large)                                                                                    \
    MOTIFDECK_OPEN(open##large, AT_FDCWD, (const char *path, int flags, ...), path)                                    \
    MOTIFDECK_OPEN(openat##large, folder, (int folder, const char *path, int flags, ...), folder, path)                \
    MOTIFDECK_OPENS(__open##large##_2, AT_FDCWD, flags, (const char *path, int flags), path, flags)                    \
    MOTIFDECK_OPENS(__openat##large##_2, folder, flags, (int folder, const char *path, int flags), folder, path, flags)\
    MOTIFDECK_OPENS(creat##large, AT_FDCWD, O_WRONLY | O_CREAT | O_TRUNC, (const char *path, mode_t mode), path, mode) \
    MOTIFDECK_OPENS(mkstemp##large, AT_FDCWD, O_RDWR | O_CREAT | O_EXCL, (char *path), path)                           \
    MOTIFDECK_OPENS(mkostemp##large, AT_FDCWD, O_RDWR | O_CREAT | O_EXCL | flags, (char *path, int flags), path, flags)\
    MOTIFDECK_LIBC(off##large##_t, lseek##large, (int fd, off##large##_t by, int from),                                \
        return seeking(caller, fd, [&] { return next(fd, by, from); }))                                                \
    MOTIFDECK_LIBC(int, ftruncate##large, (int fd, off##large##_t size),                                               \
        return changing(caller, resize_event(size), fd, [&] { return next(fd, size); }))                               \
    MOTIFDECK_LIBC(int, posix_fallocate##large, (int fd, off##large##_t at, off##large##_t size),                      \
        return allocating(caller, fd, 0, at, size, [&] { return next(fd, at, size); }))                                \
    MOTIFDECK_LIBC(int, fallocate##large, (int fd, int mode, off##large##_t at, off##large##_t size),                  \
        return allocating(caller, fd, mode, at, size, [&] { return next(fd, mode, at, size); }))                       \
    MOTIFDECK_LIBC(ssize_t, sendfile##large, (int to, int from, off##large##_t *at, size_t size),                      \
        return copying<off##large##_t>(caller, Via::sendfile, from, at, to, nullptr,                                   \
            [&] { return next(to, from, at, size); }))                                                                 \
    MOTIFDECK_LIBC(int, fcntl##large, (int fd, int command, ...),                                                      \
        va_list rest; va_start(rest, command); const intptr_t argument = va_arg(rest, intptr_t); va_end(rest);         \
        return controlling(caller, fd, command, argument, [&] { return next(fd, command, argument); }))                \
    MOTIFDECK_OTHER(lockf##large, (int fd, int command, off##large##_t size), fd, command, size)                       \
    MOTIFDECK_OTHER(posix_fadvise##large, (int fd, off##large##_t at, off##large##_t size, int advice),                \
        fd, at, size, advice)                                                                                          \
    MOTIFDECK_MAPS(mmap##large)
MOTIFDECK_FILE_CALLS()
MOTIFDECK_FILE_CALLS(64)
MOTIFDECK_LIBC(int, shm_open, (const char *name, int flags, mode_t mode),
    const int fd = next(name, flags, mode); note_segment(fd); return fd)
MOTIFDECK_LIBC(int, close, (int fd), const Closing closing(fd, caller); return next(fd))

MOTIFDECK_TRANSFER(read, read, none, (int fd, void *data, size_t size), data, size)
MOTIFDECK_TRANSFER(__read_chk, read, none, (int fd, void *data, size_t size, size_t room), data, size, room)
MOTIFDECK_TRANSFER(pread, read, at, (int fd, void *data, size_t size, off_t at), data, size, at)
MOTIFDECK_TRANSFER(pread64, read, at, (int fd, void *data, size_t size, off64_t at), data, size, at)
MOTIFDECK_TRANSFER(__pread_chk, read, at, (int fd, void *data, size_t size, off_t at, size_t room),
                   data, size, at, room)
MOTIFDECK_TRANSFER(__pread64_chk, read, at, (int fd, void *data, size_t size, off64_t at, size_t room),
                   data, size, at, room)
MOTIFDECK_TRANSFER(write, write, none, (int fd, const void *data, size_t size), data, size)
MOTIFDECK_TRANSFER(pwrite, write, at, (int fd, const void *data, size_t size, off_t at), data, size, at)
MOTIFDECK_TRANSFER(pwrite64, write, at, (int fd, const void *data, size_t size, off64_t at), data, size, at)
#define MOTIFDECK_VECTORS(op)                                                                                          \
    MOTIFDECK_TRANSFER(op##v, op, none, (int fd, const iovec *parts, int count), parts, count)                         \
    MOTIFDECK_TRANSFER(p##op##v, op, at, (int fd, const iovec *parts, int count, off_t at), parts, count, at)          \
    MOTIFDECK_TRANSFER(p##op##v64, op, at, (int fd, const iovec *parts, int count, off64_t at), parts, count, at)      \
    MOTIFDECK_TRANSFER(p##op##v2, op, at, (int fd, const iovec *parts, int count, off_t at, int flags),                \
                       parts, count, at, flags)                                                                        \
    MOTIFDECK_TRANSFER(p##op##v64v2, op, at, (int fd, const iovec *parts, int count, off64_t at, int flags),           \
                       parts, count, at, flags)                                                                        \
    MOTIFDECK_LIBC(int, aio_##op, (int *block), return queueing(caller, block, [&] { return next(block); }))           \
    MOTIFDECK_LIBC(int, aio_##op##64, (int *block), return queueing(caller, block, [&] { return next(block); }))
MOTIFDECK_VECTORS(read)
MOTIFDECK_VECTORS(write)

MOTIFDECK_LIBC(int, vdprintf, (int fd, const char *format, va_list rest),
    return transferring(caller, Op::write, fd, none, [&] { return next(fd, format, rest); }))
MOTIFDECK_LIBC(int, __vdprintf_chk, (int fd, int level, const char *format, va_list rest),
    return transferring(caller, Op::write, fd, none, [&] { return next(fd, level, format, rest); }))
MOTIFDECK_LIBC_VIA(int, dprintf, (int fd, const char *format, ...), vdprintf, (int, const char *, va_list),
    MOTIFDECK_WITH_REST(transferring(caller, Op::write, fd, none, [&] { return next(fd, format, rest); })))
MOTIFDECK_LIBC_VIA(int, __dprintf_chk, (int fd, int level, const char *format, ...),
    __vdprintf_chk, (int, int, const char *, va_list),
    MOTIFDECK_WITH_REST(transferring(caller, Op::write, fd, none, [&] { return next(fd, level, format, rest); })))

#define MOTIFDECK_COPIES(name, via)                                                                                    \
    MOTIFDECK_LIBC(ssize_t, name, (int from, off64_t *from_at, int to, off64_t *to_at, size_t size, unsigned flags),   \
        return copying(caller, via, from, from_at, to, to_at,                                                          \
            [&] { return next(from, from_at, to, to_at, size, flags); }))
MOTIFDECK_COPIES(copy_file_range, Via::copy_file_range)
MOTIFDECK_COPIES(splice, Via::descriptor)

MOTIFDECK_LIBC(int, fsync, (int fd), return changing(caller, sync_event(false), fd, [&] { return next(fd); }))
MOTIFDECK_LIBC(int, fdatasync, (int fd), return changing(caller, sync_event(true), fd, [&] { return next(fd); }))
MOTIFDECK_OTHER(sync_file_range, (int fd, off64_t at, off64_t size, unsigned flags), fd, at, size, flags)
MOTIFDECK_OTHER(syncfs, (int fd), fd)
MOTIFDECK_OTHER(flock, (int fd, int command), fd, command)
MOTIFDECK_OTHER(fchmod, (int fd, mode_t mode), fd, mode)
MOTIFDECK_OTHER(futimens, (int fd, const void *times), fd, times)

MOTIFDECK_LIBC(int, dup, (int fd), return duplicating(caller, fd, [&] { return next(fd); }))
MOTIFDECK_LIBC(int, dup2, (int fd, int copy), return duplicating(caller, fd, [&] { return next(fd, copy); }))
MOTIFDECK_LIBC(int, dup3, (int fd, int copy, int flags),
    return duplicating(caller, fd, [&] { return next(fd, copy, flags); }))
// clang-format on

} // namespace motifdeck::pmpi
