// The wrappers of stdio. The C library's own reads and writes never reach a preloaded library, so these count the
// bytes.
//
// A run of small calls replays in pieces of 4 KiB (block=4096 stride=4096) through the same buffer. A line-buffered or
// unbuffered stream keeps its number of system calls. The standard streams count once they are reopened on a file.
#include "capture/io/descriptors.hpp"
#include "capture/io/names.hpp"
#include "capture/io/workload.hpp"

#include <cstring>
#include <fcntl.h>

namespace motifdeck::pmpi {
namespace {

// -1 for a stream in memory, and whenever nothing is being recorded.
int watched_descriptor(FILE *stream) {
    if (stream == nullptr || !watching_files()) {
        return -1;
    }
    const KeptErrno kept;
    return fileno_unlocked(stream);
}

int open_flags(std::string_view mode) {
    const auto says = [&](char letter) {
        return mode.substr(0, mode.find(',')).find(letter) != std::string_view::npos;
    };
    if (mode[0] == 'r') {
        return says('+') ? O_RDWR : O_RDONLY;
    }
    return (says('+') ? O_RDWR : O_WRONLY) | O_CREAT | (mode[0] == 'a' ? O_APPEND : O_TRUNC) | (says('x') ? O_EXCL : 0);
}

// GNU's C++ streams open a file with fopen, and then use only its descriptor.
Api api_of_opener(Caller caller) {
    const KeptErrno kept;
    Dl_info place = {};
    const bool found = dladdr(caller.address, &place) != 0 && place.dli_fname != nullptr;
    return found && std::strstr(place.dli_fname, "libstdc++") != nullptr ? Api::posix : Api::stdio;
}

template <class Real>
FILE *opening_stream(Caller caller, const char *path, const char *mode, Real real) {
    if (!watching_files()) {
        FILE *stream = real();
        note_unwatched_open(stream != nullptr ? fileno_unlocked(stream) : -1);
        return stream;
    }
    FileCall call(caller);
    FILE *stream = real();
    if (stream != nullptr && is_kernel_file(path)) {
        note_unwatched_open(fileno_unlocked(stream));
    } else if (stream != nullptr) {
        note_open(call, fileno_unlocked(stream), open_flags(mode), api_of_opener(caller));
    } else if (errno == ENOENT) {
        note_missing(call, AT_FDCWD, path);
    }
    return stream;
}

// Asked outside the recorder's lock, as it takes the stream's.
int64_t stream_position(FILE *stream) {
    const KeptErrno kept;
    return ftello(stream);
}

// Counts what inline forms such as putc_unlocked have moved, before the position is lost.
void settle_stream(FILE *stream, int fd, Caller caller) {
    if (is_recorded(fd, Need::nothing, caller, stream)) {
        FileCall call(caller);
        const int64_t now = stream_position(stream);
        with_file(call, fd, [&](FileLog &log, OpenFile &file) {
            if (!file.shares_offset) {
                file.catch_up(log, now, file.last_op(), StreamBuffer(stream));
            }
            file.send_rest(log);
        });
    }
}

// `bytes_of(result)` is what the call moved.
template <class Real, class BytesOf>
auto streaming(Caller caller, Op op, FILE *stream, Real real, BytesOf bytes_of) {
    return on_descriptor(watched_descriptor(stream), Need::transfer, stream, caller, real,
                         [&](FileLog &log, OpenFile &file, auto result) {
                             file.stream_access(log, op, static_cast<int64_t>(bytes_of(result)), StreamBuffer(stream));
                         });
}

// For a call whose result does not say how far it went: `after` is given the stream's new position.
template <class Real, class After>
int moving_stream(Caller caller, Need need, FILE *stream, Real real, After after) {
    const int fd = watched_descriptor(stream);
    if (!is_recorded(fd, need, caller, stream)) {
        return real();
    }
    FileCall call(caller);
    const int result = real();
    const int64_t now = stream_position(stream);
    with_file(call, fd, [&](FileLog &log, OpenFile &file) { after(log, file, now); });
    return result;
}

template <class Real>
int scanning(Caller caller, FILE *stream, Real real) {
    return moving_stream(caller, Need::transfer, stream, real, [&](FileLog &log, OpenFile &file, int64_t now) {
        file.catch_up(log, now, Op::read, StreamBuffer(stream));
    });
}

template <class Real>
int seeking_stream(Caller caller, FILE *stream, Real real) {
    settle_stream(stream, watched_descriptor(stream), caller);
    return moving_stream(caller, Need::nothing, stream, real,
                         [](FileLog &, OpenFile &file, int64_t now) { file.position = std::max<int64_t>(0, now); });
}

template <class Real>
int flushing(Caller caller, FILE *stream, Real real) {
    return on_descriptor(watched_descriptor(stream), Need::nothing, stream, caller, real,
                         [](FileLog &log, OpenFile &file, int) { file.flush_stream(log); });
}

template <class Real>
auto closing_stream(Caller caller, FILE *stream, Real real) {
    const int fd = [&] {
        const KeptErrno kept;
        return stream != nullptr ? fileno_unlocked(stream) : -1;
    }();
    settle_stream(stream, fd, caller);
    const Closing closing(fd, caller);
    return real();
}

template <class Real>
FILE *reopening_stream(Caller caller, const char *path, const char *mode, FILE *stream, Real real) {
    closing_stream(caller, stream, [] { return 0; });
    return opening_stream(caller, path, mode, real);
}

} // namespace

// `bytes` is what the call moved, in terms of its `result`.
#define MOTIFDECK_STREAM(type, name, op, bytes, parameters, ...)                                                       \
    MOTIFDECK_LIBC(type, name, parameters,                                                                             \
                   return streaming(                                                                                   \
                       caller, Op::op, stream, [&] { return next(__VA_ARGS__); }, [&](auto result) { return bytes; }))
#define MOTIFDECK_SEEK(name, parameters, ...)                                                                          \
    MOTIFDECK_LIBC(int, name, parameters, return seeking_stream(caller, stream, [&] { return next(__VA_ARGS__); }))

// clang-format off
#define MOTIFDECK_OPENS_STREAM(large)                                                                                  \
    MOTIFDECK_LIBC(FILE *, fopen##large, (const char *path, const char *mode),                                         \
        return opening_stream(caller, path, mode, [&] { return next(path, mode); }))                                   \
    MOTIFDECK_LIBC(FILE *, freopen##large, (const char *path, const char *mode, FILE *stream),                         \
        return reopening_stream(caller, path, mode, stream, [&] { return next(path, mode, stream); }))                 \
    MOTIFDECK_LIBC(FILE *, tmpfile##large, (), return opening_stream(caller, nullptr, "w+", next))                     \
    MOTIFDECK_SEEK(fseeko##large, (FILE *stream, off##large##_t by, int from), stream, by, from)                       \
    MOTIFDECK_SEEK(fsetpos##large, (FILE *stream, const void *position), stream, position)
MOTIFDECK_OPENS_STREAM()
MOTIFDECK_OPENS_STREAM(64)
MOTIFDECK_LIBC(int, fclose, (FILE *stream), return closing_stream(caller, stream, [&] { return next(stream); }))
MOTIFDECK_SEEK(fseek, (FILE *stream, long by, int from), stream, by, from)
MOTIFDECK_LIBC(void, rewind, (FILE *stream), seeking_stream(caller, stream, [&] { return next(stream), 0; }))

#define MOTIFDECK_STREAM_CALLS(locking)                                                                                \
    MOTIFDECK_STREAM(size_t, fwrite##locking, write, result * size,                                                    \
        (const void *data, size_t size, size_t count, FILE *stream), data, size, count, stream)                        \
    MOTIFDECK_STREAM(size_t, fread##locking, read, result * size,                                                      \
        (void *data, size_t size, size_t count, FILE *stream), data, size, count, stream)                              \
    MOTIFDECK_STREAM(size_t, __fread##locking##_chk, read, result * size,                                              \
        (void *data, size_t room, size_t size, size_t count, FILE *stream), data, room, size, count, stream)           \
    MOTIFDECK_STREAM(int, fputs##locking, write, result != EOF ? std::strlen(text) : 0,                                \
        (const char *text, FILE *stream), text, stream)                                                                \
    MOTIFDECK_STREAM(char *, fgets##locking, read, result != nullptr ? std::strlen(text) : 0,                          \
        (char *text, int size, FILE *stream), text, size, stream)                                                      \
    MOTIFDECK_STREAM(char *, __fgets##locking##_chk, read, result != nullptr ? std::strlen(text) : 0,                  \
        (char *text, size_t room, int size, FILE *stream), text, room, size, stream)                                   \
    MOTIFDECK_STREAM(int, fputc##locking, write, result != EOF, (int letter, FILE *stream), letter, stream)            \
    MOTIFDECK_STREAM(int, putc##locking, write, result != EOF, (int letter, FILE *stream), letter, stream)             \
    MOTIFDECK_STREAM(int, fgetc##locking, read, result != EOF, (FILE *stream), stream)                                 \
    MOTIFDECK_STREAM(int, getc##locking, read, result != EOF, (FILE *stream), stream)                                  \
    MOTIFDECK_LIBC(int, fflush##locking, (FILE *stream), return flushing(caller, stream, [&] { return next(stream); }))
MOTIFDECK_STREAM_CALLS()
MOTIFDECK_STREAM_CALLS(_unlocked)
MOTIFDECK_STREAM(int, _IO_putc, write, result != EOF, (int letter, FILE *stream), letter, stream)
MOTIFDECK_STREAM(int, _IO_getc, read, result != EOF, (FILE *stream), stream)
MOTIFDECK_STREAM(ssize_t, getline, read, result, (char **text, size_t *room, FILE *stream), text, room, stream)
MOTIFDECK_STREAM(ssize_t, getdelim, read, result, (char **text, size_t *room, int end, FILE *stream),
    text, room, end, stream)
MOTIFDECK_STREAM(ssize_t, __getdelim, read, result, (char **text, size_t *room, int end, FILE *stream),
    text, room, end, stream)
MOTIFDECK_LIBC(int, ungetc, (int letter, FILE *stream),
    return on_descriptor(letter != EOF ? watched_descriptor(stream) : -1, Need::nothing, stream, caller,
        [&] { return next(letter, stream); }, [](FileLog &, OpenFile &file, int) { file.unget(); }))

#define MOTIFDECK_PRINTS(...)                                                                                          \
    streaming(caller, Op::write, stream, [&] { return next(__VA_ARGS__, format, rest); }, [](int n) { return n; })
MOTIFDECK_LIBC(int, vfprintf, (FILE *stream, const char *format, va_list rest), return MOTIFDECK_PRINTS(stream))
MOTIFDECK_LIBC(int, __vfprintf_chk, (FILE *stream, int level, const char *format, va_list rest),
    return MOTIFDECK_PRINTS(stream, level))
MOTIFDECK_LIBC_VIA(int, fprintf, (FILE *stream, const char *format, ...), vfprintf, (FILE *, const char *, va_list),
    MOTIFDECK_WITH_REST(MOTIFDECK_PRINTS(stream)))
MOTIFDECK_LIBC_VIA(int, __fprintf_chk, (FILE *stream, int level, const char *format, ...),
    __vfprintf_chk, (FILE *, int, const char *, va_list), MOTIFDECK_WITH_REST(MOTIFDECK_PRINTS(stream, level)))

// The standard streams may have been reopened on files.
#define MOTIFDECK_ON_STANDARD(name, standard, op, bytes, parameters, ...)                                              \
    MOTIFDECK_LIBC(int, name, parameters, return streaming(caller, Op::op, standard,                                   \
        [&] { return next(__VA_ARGS__); }, [&](int result) { return bytes; }))
MOTIFDECK_ON_STANDARD(vprintf, stdout, write, result, (const char *format, va_list rest), format, rest)
MOTIFDECK_ON_STANDARD(__vprintf_chk, stdout, write, result, (int level, const char *format, va_list rest),
    level, format, rest)
MOTIFDECK_ON_STANDARD(puts, stdout, write, result != EOF ? std::strlen(text) + 1 : 0, (const char *text), text)
MOTIFDECK_ON_STANDARD(putchar, stdout, write, result != EOF, (int letter), letter)
MOTIFDECK_ON_STANDARD(getchar, stdin, read, result != EOF, (), )
MOTIFDECK_LIBC_VIA(int, printf, (const char *format, ...), vfprintf, (FILE *, const char *, va_list),
    FILE *stream = stdout; MOTIFDECK_WITH_REST(MOTIFDECK_PRINTS(stream)))
MOTIFDECK_LIBC_VIA(int, __printf_chk, (int level, const char *format, ...),
    __vfprintf_chk, (FILE *, int, const char *, va_list),
    FILE *stream = stdout; MOTIFDECK_WITH_REST(MOTIFDECK_PRINTS(stream, level)))

#define MOTIFDECK_SCANS(standard)                                                                                      \
    MOTIFDECK_LIBC(int, standard##vfscanf, (FILE *stream, const char *format, va_list rest),                           \
        return scanning(caller, stream, [&] { return next(stream, format, rest); }))                                   \
    MOTIFDECK_LIBC_VIA(int, standard##fscanf, (FILE *stream, const char *format, ...),                                 \
        standard##vfscanf, (FILE *, const char *, va_list),                                                            \
        MOTIFDECK_WITH_REST(scanning(caller, stream, [&] { return next(stream, format, rest); })))                     \
    MOTIFDECK_LIBC_VIA(int, standard##scanf, (const char *format, ...),                                                \
        standard##vfscanf, (FILE *, const char *, va_list),                                                            \
        MOTIFDECK_WITH_REST(scanning(caller, stdin, [&] { return next(stdin, format, rest); })))
MOTIFDECK_SCANS()
MOTIFDECK_SCANS(__isoc99_)
MOTIFDECK_SCANS(__isoc23_)
// clang-format on

} // namespace motifdeck::pmpi
