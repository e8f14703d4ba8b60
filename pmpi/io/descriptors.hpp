// Follows the program's file descriptors, for the POSIX and stdio wrappers. Nothing here changes errno.
#pragma once

#include "io/file_events.hpp"

#include <cstdarg>
#include <cstdio>
#include <optional>

// Defines the C library's function `name`. Its body can call `next`, the definition that follows ours. The symbol is
// given by name because the library's headers declare, redirect and inline these functions in many ways.
#define MOTIFDECK_LIBC(result, name, parameters, ...)                                                                  \
    MOTIFDECK_LIBC_VIA(result, name, parameters, name, parameters, __VA_ARGS__)
// The same for a variadic function, whose `next` is the form that takes a va_list.
#define MOTIFDECK_LIBC_VIA(result, name, parameters, next_name, next_parameters, ...)                                  \
    MOTIFDECK_EXPORT result exported_##name parameters __asm__(#name);                                                 \
    result exported_##name parameters {                                                                                \
        using Next = result(*) next_parameters; /* NOLINT(bugprone-macro-parentheses) */                               \
        static std::atomic<Next> cache{nullptr};                                                                       \
        const Next next = next_symbol(cache, #next_name);                                                              \
        [[maybe_unused]] const Caller caller = MOTIFDECK_CALLER;                                                       \
        __VA_ARGS__;                                                                                                   \
    }
// The body of such a function: returns `call`, in which `rest` holds the arguments after `format`.
#define MOTIFDECK_WITH_REST(call)                                                                                      \
    va_list rest;                                                                                                      \
    va_start(rest, format);                                                                                            \
    const int result = (call);                                                                                         \
    va_end(rest);                                                                                                      \
    return result

namespace motifdeck::pmpi {

// A workload file that is open, which several descriptors may share. Use it only under the recorder's lock.
class OpenFile : public std::enable_shared_from_this<OpenFile> {
public:
    // One system call. `offset` is none for one that uses, and moves, the file's position.
    void access(Recorder &recorder, Op op, int64_t bytes, int64_t offset);
    // One stdio call. A run of small ones becomes one event, which is recorded before whatever comes next.
    void stream_access(Recorder &recorder, const Call &call, Op op, int64_t bytes);
    // Counts the bytes up to `now`, the stream's true position, which calls with no wrapper or no count have moved.
    void catch_up(Recorder &recorder, const Call &call, int64_t now, Op op);
    void unget();
    void flush_stream(Recorder &recorder);
    void release_held(Recorder &recorder);
    // What a stream has most likely been doing.
    Op last_op() const { return held_op_; }

    FileEvents events;
    int64_t position = 0;
    bool appends = false;
    int descriptors = 1;

    explicit OpenFile(Access access) : held_op_(access == Access::read ? Op::read : Op::write) {}

private:
    Event access_at(const Recorder &recorder, Op op, int64_t bytes, int64_t start, bool names_place);

    Op held_op_;
    int64_t held_start_ = 0;
    int64_t held_bytes_ = 0;
    int64_t held_ticks_ = 0;
    bool unflushed_ = false;
};

// Whether a call on this descriptor, made now, is to be recorded. One that was opened out of our sight, such as
// before MPI_Init, is looked at here for the first time; `stream` is its stream, if the call has one.
bool is_recorded(int fd, Caller caller, FILE *stream = nullptr);
// Null unless the descriptor is a workload file's. Only under the recorder's lock.
OpenFile *file_at(int fd);

// Records a successful open, with the flags of open(2).
void note_open(Call &call, int fd, int flags, Api api);
// For a descriptor that was made while nothing is being recorded.
void note_unwatched_open(int fd);
void note_duplicate(int old_fd, int new_fd, Caller caller);

// Brackets the closing of a descriptor, which another thread may be given again before the call has returned.
class Closing {
public:
    Closing(int fd, Caller caller);
    ~Closing();
    Closing(const Closing &) = delete;
    Closing &operator=(const Closing &) = delete;

private:
    std::optional<Call> call_;
    std::shared_ptr<OpenFile> file_;
};

// Runs `work(Recorder &, OpenFile &)` under the lock.
template <class Work>
void with_file(Call &call, int fd, Work work) {
    const KeptErrno kept;
    record(call, [&](Recorder &recorder) {
        if (OpenFile *file = file_at(fd)) {
            work(recorder, *file);
        }
    });
}

// Makes the call `real()`, and if the descriptor is recorded, then `after(Recorder &, OpenFile &, Call &, result)`.
template <class Real, class After>
auto on_descriptor(int fd, FILE *stream, Caller caller, Real real, After after) {
    if (!is_recorded(fd, caller, stream)) {
        return real();
    }
    Call call(caller);
    const auto result = real();
    with_file(call, fd, [&](Recorder &recorder, OpenFile &file) { after(recorder, file, call, result); });
    return result;
}

} // namespace motifdeck::pmpi
