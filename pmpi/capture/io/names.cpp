#include "capture/io/names.hpp"

#include "capture/io/descriptors.hpp"
#include "capture/io/workload.hpp"

#include <fcntl.h>
#include <sys/stat.h>

namespace motifdeck::pmpi {
namespace {

struct FolderEntry {
    int folder_fd;
    const char *path;
};

bool is_watched(FolderEntry entry) { return entry.path != nullptr && watching_files(); }

// Runs `work(FileLog &, const FileName &)` if the entry is the workload's.
template <class Work>
void with_name(FileCall &call, FolderEntry entry, FileUse use, Work work) {
    if (is_kernel_file(entry.path) || in_vfork_child()) {
        return;
    }
    log_files(call, [&](FileLog &log) {
        const FileName name = name_of_entry(entry.folder_fd, entry.path);
        if (is_workload_file(name.path, use) && (!may_be_segment(name.path) || is_known_file(name))) {
            work(log, name);
        }
    });
}

void note_name(FileCall &call, FolderEntry entry, Op op, std::optional<Flag> flag = {}) {
    with_name(call, entry, op == Op::stat ? FileUse::look_up : FileUse::write, [&](FileLog &log, const FileName &name) {
        Event event = file_event(op);
        if (flag) {
            event.set(*flag);
        }
        log.add(event, name);
    });
}

mode_t type_of(FolderEntry entry) {
    const KeptErrno kept;
    struct stat status = {};
    return fstatat(entry.folder_fd, entry.path, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_mode : 0;
}

// A call that does `op` if it succeeds. One that fails for a missing or existing name was a look-up.
template <class Real>
int naming(Caller caller, Op op, FolderEntry entry, Real real) {
    if (!is_watched(entry)) {
        return real();
    }
    FileCall call(caller);
    const int result = real();
    if (result == 0) {
        note_name(call, entry, op);
    } else if (errno == ENOENT) {
        note_name(call, entry, Op::stat, Flag::missing);
    } else if (errno == EEXIST && op == Op::mkdir) {
        note_name(call, entry, Op::stat, Flag::directory);
    }
    return result;
}

template <class Real>
int removing(Caller caller, FolderEntry entry, Real real) {
    const bool is_folder = is_watched(entry) && [&] {
        const Inside inside;
        return S_ISDIR(type_of(entry));
    }();
    return naming(caller, is_folder ? Op::rmdir : Op::unlink, entry, real);
}

template <class Real>
int inspecting(Caller caller, int fd, Real real) {
    return on_descriptor(fd, Need::nothing, nullptr, caller, real,
                         [](FileLog &log, const OpenFile &file, int) { log.add(file.events.event(Op::fstat)); });
}

// `type_found()` is the mode of what a successful call has found, or 0 if the call does not say.
template <class Real, class TypeFound>
int looking_up(Caller caller, FolderEntry entry, int flags, Real real, TypeFound type_found) {
    if ((flags & AT_EMPTY_PATH) != 0 && entry.folder_fd >= 0 && (entry.path == nullptr || *entry.path == '\0')) {
        return inspecting(caller, entry.folder_fd, real);
    }
    if (!is_watched(entry)) {
        return real();
    }
    FileCall call(caller);
    const int result = real();
    if (result == 0) {
        note_name(call, entry, Op::stat, S_ISDIR(type_found()) ? std::optional(Flag::directory) : std::nullopt);
    } else if (errno == ENOENT) {
        note_name(call, entry, Op::stat, Flag::missing);
    }
    return result;
}

template <class Real>
int renaming(Caller caller, FolderEntry entry, FolderEntry target, Real real) {
    if (!is_watched(entry) || target.path == nullptr) {
        return real();
    }
    FileCall call(caller);
    const int result = real();
    const mode_t type = result == 0 ? type_of(target) : 0;
    if (result == 0) {
        with_name(call, entry, FileUse::write, [&](FileLog &log, const FileName &name) {
            Event event = file_event(Op::rename);
            if (S_ISDIR(type)) {
                event.set(Flag::directory);
            }
            if (const FileName to = name_of_entry(target.folder_fd, target.path); !to.path.empty()) {
                log.add(event, name, to);
            }
            if (!S_ISREG(type)) {
                forget_folders();
            }
        });
    }
    return result;
}

template <class Real>
int truncating(Caller caller, const char *path, int64_t bytes, Real real) {
    if (!is_watched({AT_FDCWD, path})) {
        return real();
    }
    FileCall call(caller);
    const int result = real();
    if (result == 0) {
        with_name(call, {AT_FDCWD, path}, FileUse::write, [&](FileLog &log, const FileName &name) {
            Event open;
            open.access = Access::write;
            if (FileEvents file; file.open(log, open, name)) {
                Event resize = file.event(Op::resize);
                resize.bytes = bytes;
                log.add(resize);
                file.close(log);
            }
        });
    }
    return result;
}

// A call that is only counted.
template <class Real>
int counting_on_name(Caller caller, FolderEntry entry, bool relinks, Real real) {
    if (!is_watched(entry)) {
        return real();
    }
    FileCall call(caller);
    const int result = real();
    if (result == 0) {
        with_name(call, entry, FileUse::write, [&](FileLog &log, const FileName &) {
            log.omit(trace::Omitted::other_file_calls);
            if (relinks) {
                forget_folders();
            }
        });
    }
    return result;
}

} // namespace

void note_missing(FileCall &call, int folder_fd, const char *path) {
    if (path != nullptr) {
        note_name(call, {folder_fd, path}, Op::stat, Flag::missing);
    }
}

#define MOTIFDECK_NAMES(name, op, folder, parameters, ...)                                                             \
    MOTIFDECK_LIBC(int, name, parameters, return naming(caller, op, {folder, path}, [&] { return next(__VA_ARGS__); }))
#define MOTIFDECK_LOOKS_UP(name, folder, flags, type, parameters, ...)                                                 \
    MOTIFDECK_LIBC(                                                                                                    \
        int, name, parameters,                                                                                         \
        return looking_up(                                                                                             \
            caller, {folder, path}, flags, [&] { return next(__VA_ARGS__); }, [&]() -> mode_t { return type; }))
#define MOTIFDECK_COUNTS(name, folder, relinks, parameters, ...)                                                       \
    MOTIFDECK_LIBC(int, name, parameters,                                                                              \
                   return counting_on_name(caller, {folder, path}, relinks, [&] { return next(__VA_ARGS__); }))

// clang-format off
MOTIFDECK_NAMES(unlink, Op::unlink, AT_FDCWD, (const char *path), path)
MOTIFDECK_NAMES(unlinkat, (flags & AT_REMOVEDIR) != 0 ? Op::rmdir : Op::unlink, folder,
    (int folder, const char *path, int flags), folder, path, flags)
MOTIFDECK_NAMES(mkdir, Op::mkdir, AT_FDCWD, (const char *path, mode_t mode), path, mode)
MOTIFDECK_NAMES(mkdirat, Op::mkdir, folder, (int folder, const char *path, mode_t mode), folder, path, mode)
MOTIFDECK_NAMES(rmdir, Op::rmdir, AT_FDCWD, (const char *path), path)
MOTIFDECK_LIBC(char *, mkdtemp, (char *path),
    return naming(caller, Op::mkdir, {AT_FDCWD, path}, [&] { return next(path) != nullptr ? 0 : -1; }) == 0 ? path : nullptr)
MOTIFDECK_LIBC(int, remove, (const char *path), return removing(caller, {AT_FDCWD, path}, [&] { return next(path); }))
MOTIFDECK_LIBC(int, rename, (const char *path, const char *target),
    return renaming(caller, {AT_FDCWD, path}, {AT_FDCWD, target}, [&] { return next(path, target); }))
MOTIFDECK_LIBC(int, renameat, (int from, const char *path, int to, const char *target),
    return renaming(caller, {from, path}, {to, target}, [&] { return next(from, path, to, target); }))
MOTIFDECK_LIBC(int, renameat2, (int from, const char *path, int to, const char *target, unsigned flags),
    return renaming(caller, {from, path}, {to, target}, [&] { return next(from, path, to, target, flags); }))

#define MOTIFDECK_STATS(large)                                                                                         \
    MOTIFDECK_LOOKS_UP(stat##large, AT_FDCWD, 0, to->st_mode, (const char *path, struct stat##large *to), path, to)    \
    MOTIFDECK_LOOKS_UP(lstat##large, AT_FDCWD, 0, to->st_mode, (const char *path, struct stat##large *to), path, to)   \
    MOTIFDECK_LOOKS_UP(fstatat##large, folder, flags, to->st_mode,                                                     \
        (int folder, const char *path, struct stat##large *to, int flags), folder, path, to, flags)                    \
    MOTIFDECK_LIBC(int, fstat##large, (int fd, struct stat##large *to),                                                \
        return inspecting(caller, fd, [&] { return next(fd, to); }))
// Programs built against a C library older than 2.33 call these instead.
#define MOTIFDECK_OLD_STATS(large)                                                                                     \
    MOTIFDECK_LOOKS_UP(__xstat##large, AT_FDCWD, 0, to->st_mode,                                                       \
        (int form, const char *path, struct stat##large *to), form, path, to)                                          \
    MOTIFDECK_LOOKS_UP(__lxstat##large, AT_FDCWD, 0, to->st_mode,                                                      \
        (int form, const char *path, struct stat##large *to), form, path, to)                                          \
    MOTIFDECK_LOOKS_UP(__fxstatat##large, folder, flags, to->st_mode,                                                  \
        (int form, int folder, const char *path, struct stat##large *to, int flags), form, folder, path, to, flags)    \
    MOTIFDECK_LIBC(int, __fxstat##large, (int form, int fd, struct stat##large *to),                                   \
        return inspecting(caller, fd, [&] { return next(form, fd, to); }))
#if __GLIBC_PREREQ(2, 33)
MOTIFDECK_STATS()
MOTIFDECK_STATS(64)
#endif
MOTIFDECK_OLD_STATS()
MOTIFDECK_OLD_STATS(64)
#if __GLIBC_PREREQ(2, 28)
MOTIFDECK_LOOKS_UP(statx, folder, flags, to->stx_mode,
    (int folder, const char *path, int flags, unsigned mask, struct statx *to), folder, path, flags, mask, to)
#endif
MOTIFDECK_LOOKS_UP(access, AT_FDCWD, 0, 0, (const char *path, int mode), path, mode)
MOTIFDECK_LOOKS_UP(faccessat, folder, 0, 0, (int folder, const char *path, int mode, int flags),
    folder, path, mode, flags)

MOTIFDECK_LIBC(int, truncate, (const char *path, off_t size),
    return truncating(caller, path, size, [&] { return next(path, size); }))
MOTIFDECK_LIBC(int, truncate64, (const char *path, off64_t size),
    return truncating(caller, path, size, [&] { return next(path, size); }))

MOTIFDECK_COUNTS(link, AT_FDCWD, false, (const char *old, const char *path), old, path)
MOTIFDECK_COUNTS(linkat, folder, false, (int from, const char *old, int folder, const char *path, int flags),
    from, old, folder, path, flags)
MOTIFDECK_COUNTS(symlink, AT_FDCWD, true, (const char *old, const char *path), old, path)
MOTIFDECK_COUNTS(symlinkat, folder, true, (const char *old, int folder, const char *path), old, folder, path)
MOTIFDECK_COUNTS(chmod, AT_FDCWD, false, (const char *path, mode_t mode), path, mode)
MOTIFDECK_COUNTS(fchmodat, folder, false, (int folder, const char *path, mode_t mode, int flags),
    folder, path, mode, flags)
MOTIFDECK_COUNTS(chown, AT_FDCWD, false, (const char *path, uid_t user, gid_t group), path, user, group)
MOTIFDECK_COUNTS(utime, AT_FDCWD, false, (const char *path, const void *times), path, times)
MOTIFDECK_COUNTS(utimes, AT_FDCWD, false, (const char *path, const void *times), path, times)
MOTIFDECK_COUNTS(utimensat, folder, false, (int folder, const char *path, const void *times, int flags),
    folder, path, times, flags)
MOTIFDECK_COUNTS(setxattr, AT_FDCWD, false, (const char *path, const char *key, const void *value, size_t size, int how),
    path, key, value, size, how)
// clang-format on

} // namespace motifdeck::pmpi
