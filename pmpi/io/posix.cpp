// The wrappers of POSIX file calls, which C++ and Fortran streams also end in.
#include "io/descriptors.hpp"
#include "io/paths.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>

namespace motifdeck::pmpi {
namespace {

template <class Real>
int opening(Caller caller, int flags, Real real) {
    if (!watching()) {
        const int fd = real();
        note_unwatched_open(fd);
        return fd;
    }
    Call call(caller);
    const int fd = real();
    if (fd >= 0) {
        note_open(call, fd, flags, Api::posix);
    }
    return fd;
}

bool takes_mode(int flags) { return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE; }

// An `offset` of -1 means the file's position, as it does to preadv2.
template <class Real>
auto transferring(Caller caller, Op op, int fd, int64_t offset, Real real) {
    return on_descriptor(fd, nullptr, caller, real, [&](Recorder &recorder, OpenFile &file, Call &, int64_t bytes) {
        if (bytes >= 0) {
            file.access(recorder, op, bytes, offset);
        }
    });
}

template <class Real>
off64_t seeking(Caller caller, int fd, Real real) {
    return on_descriptor(fd, nullptr, caller, real, [](Recorder &, OpenFile &file, Call &, int64_t position) {
        file.position = position >= 0 ? position : file.position;
    });
}

template <class Real>
int changing(Caller caller, Op op, int fd, int64_t bytes, Real real) {
    return on_descriptor(fd, nullptr, caller, real, [&](Recorder &recorder, OpenFile &file, Call &, int result) {
        if (result == 0) {
            Event event = file.events.event(op);
            event.bytes = bytes;
            recorder.add_io(event);
        }
    });
}

template <class Real>
int duplicating(Caller caller, int old_fd, Real real) {
    const int new_fd = real();
    note_duplicate(old_fd, new_fd, caller);
    return new_fd;
}

struct FolderEntry {
    int folder_fd;
    const char *name;
};

// Removes `entry`, or renames it if there is a `target`.
template <class Real>
int relinking(Caller caller, FolderEntry entry, FolderEntry target, Real real) {
    if (!watching() || !records_io() || entry.name == nullptr) {
        return real();
    }
    Call call(caller);
    const bool is_file = [&] {
        const KeptErrno kept;
        struct stat status = {};
        return fstatat(entry.folder_fd, entry.name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode);
    }();
    const int result = real();
    if (result != 0 || !is_file) {
        return result;
    }
    const KeptErrno kept;
    record(call, [&](Recorder &recorder) {
        const std::string path = path_of_entry(entry.folder_fd, entry.name);
        if (!is_workload_file(path, true, recorder.folder())) {
            return;
        }
        if (target.name == nullptr) {
            add_unlink(recorder, recorder.file(path));
            return;
        }
        Event event;
        event.op = Op::rename;
        event.file = recorder.file(path);
        event.made = recorder.file(path_of_entry(target.folder_fd, target.name));
        recorder.add_io(event);
    });
    return result;
}

// The descriptor is the first member of every form of aiocb.
template <class Real>
int queueing(Caller caller, const int *fd, Real real) {
    return on_descriptor(*fd, nullptr, caller, real, [](Recorder &recorder, OpenFile &, Call &, int) {
        recorder.omit(trace::Omitted::asynchronous_io);
    });
}

} // namespace

#define MOTIFDECK_OPEN(name, parameters, ...)                                                                          \
    MOTIFDECK_LIBC(int, name, parameters, va_list rest; va_start(rest, flags);                                         \
                   const mode_t mode = takes_mode(flags) ? va_arg(rest, mode_t) : 0; va_end(rest);                     \
                   return opening(caller, flags, [&] { return next(__VA_ARGS__, flags, mode); }))
#define MOTIFDECK_OPENS(name, flags, parameters, ...)                                                                  \
    MOTIFDECK_LIBC(int, name, parameters, return opening(caller, flags, [&] { return next(__VA_ARGS__); }))
#define MOTIFDECK_TRANSFER(name, op, offset, parameters, ...)                                                          \
    MOTIFDECK_LIBC(ssize_t, name, parameters,                                                                          \
                   return transferring(caller, Op::op, fd, offset, [&] { return next(fd, __VA_ARGS__); }))

// clang-format off
MOTIFDECK_OPEN(open, (const char *path, int flags, ...), path)
MOTIFDECK_OPEN(open64, (const char *path, int flags, ...), path)
MOTIFDECK_OPEN(openat, (int folder, const char *path, int flags, ...), folder, path)
MOTIFDECK_OPEN(openat64, (int folder, const char *path, int flags, ...), folder, path)
MOTIFDECK_OPENS(__open_2, flags, (const char *path, int flags), path, flags)
MOTIFDECK_OPENS(__open64_2, flags, (const char *path, int flags), path, flags)
MOTIFDECK_OPENS(__openat_2, flags, (int folder, const char *path, int flags), folder, path, flags)
MOTIFDECK_OPENS(__openat64_2, flags, (int folder, const char *path, int flags), folder, path, flags)
MOTIFDECK_OPENS(creat, O_WRONLY | O_CREAT | O_TRUNC, (const char *path, mode_t mode), path, mode)
MOTIFDECK_OPENS(creat64, O_WRONLY | O_CREAT | O_TRUNC, (const char *path, mode_t mode), path, mode)
MOTIFDECK_OPENS(mkstemp, O_RDWR | O_CREAT, (char *pattern), pattern)
MOTIFDECK_OPENS(mkstemp64, O_RDWR | O_CREAT, (char *pattern), pattern)
MOTIFDECK_OPENS(mkostemp, O_RDWR | O_CREAT | flags, (char *pattern, int flags), pattern, flags)
MOTIFDECK_OPENS(mkostemp64, O_RDWR | O_CREAT | flags, (char *pattern, int flags), pattern, flags)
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

MOTIFDECK_LIBC(off_t, lseek, (int fd, off_t by, int from),
    return seeking(caller, fd, [&] { return next(fd, by, from); }))
MOTIFDECK_LIBC(off64_t, lseek64, (int fd, off64_t by, int from),
    return seeking(caller, fd, [&] { return next(fd, by, from); }))
MOTIFDECK_LIBC(int, fsync, (int fd), return changing(caller, Op::sync, fd, 0, [&] { return next(fd); }))
MOTIFDECK_LIBC(int, fdatasync, (int fd), return changing(caller, Op::sync, fd, 0, [&] { return next(fd); }))
MOTIFDECK_LIBC(int, ftruncate, (int fd, off_t size),
    return changing(caller, Op::resize, fd, size, [&] { return next(fd, size); }))
MOTIFDECK_LIBC(int, ftruncate64, (int fd, off64_t size),
    return changing(caller, Op::resize, fd, size, [&] { return next(fd, size); }))

MOTIFDECK_LIBC(int, dup, (int fd), return duplicating(caller, fd, [&] { return next(fd); }))
MOTIFDECK_LIBC(int, dup2, (int fd, int copy), return duplicating(caller, fd, [&] { return next(fd, copy); }))
MOTIFDECK_LIBC(int, dup3, (int fd, int copy, int flags),
    return duplicating(caller, fd, [&] { return next(fd, copy, flags); }))

MOTIFDECK_LIBC(int, unlink, (const char *path),
    return relinking(caller, {AT_FDCWD, path}, {}, [&] { return next(path); }))
MOTIFDECK_LIBC(int, remove, (const char *path),
    return relinking(caller, {AT_FDCWD, path}, {}, [&] { return next(path); }))
MOTIFDECK_LIBC(int, unlinkat, (int folder, const char *path, int flags),
    return relinking(caller, {folder, path}, {}, [&] { return next(folder, path, flags); }))
MOTIFDECK_LIBC(int, rename, (const char *path, const char *target),
    return relinking(caller, {AT_FDCWD, path}, {AT_FDCWD, target}, [&] { return next(path, target); }))
MOTIFDECK_LIBC(int, renameat, (int from, const char *path, int to, const char *target),
    return relinking(caller, {from, path}, {to, target}, [&] { return next(from, path, to, target); }))
MOTIFDECK_LIBC(int, renameat2, (int from, const char *path, int to, const char *target, unsigned flags),
    return relinking(caller, {from, path}, {to, target}, [&] { return next(from, path, to, target, flags); }))
// clang-format on

} // namespace motifdeck::pmpi
