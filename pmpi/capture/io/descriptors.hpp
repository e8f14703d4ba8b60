// Follows the program's file descriptors, for the POSIX and stdio wrappers. Nothing here changes errno.
#pragma once

#include "capture/io/open_file.hpp"

#include <optional>

namespace motifdeck::pmpi {

// What a call does with a descriptor, from least to most. One that was opened out of our sight is only taken up by a
// call that does something to it, a folder only by a sync, and what may be shared memory only by a transfer.
enum class Need : uint8_t { nothing, change, sync, transfer };

// Whether a call on this descriptor, made now, is to be recorded. `stream` is its stream, if the call has one.
bool is_recorded(int fd, Need need, Caller caller, FILE *stream = nullptr);
// Null unless the descriptor is a workload file's. Only under log_files().
OpenFile *file_at(int fd);
// Whether a file in the folder of shared-memory segments has been recorded. Only under log_files().
bool is_known_file(const FileName &name);

// Records a successful open, with the flags of open(2).
void note_open(FileCall &call, int fd, int flags, Api api);
// For a descriptor that was made while nothing is being recorded.
void note_unwatched_open(int fd);
// For one that is no file, whatever it looks like.
void note_segment(int fd);
void note_duplicate(int old_fd, int new_fd, Caller caller);
// The descriptor's flags have changed. Going in or out of direct I/O is recorded as opening it again.
void note_flags(int fd, int flags, Caller caller);

// In the parent, under log_files(), and in the child of a fork.
void share_offsets();
void inherit_descriptors();

// Brackets the closing of a descriptor, which another thread may be given again before the call has returned.
class Closing {
public:
    Closing(int fd, Caller caller);
    ~Closing();
    Closing(const Closing &) = delete;
    Closing &operator=(const Closing &) = delete;

private:
    std::optional<FileCall> call_;
    std::shared_ptr<OpenFile> file_;
};

// Runs `work(FileLog &, OpenFile &)` under the lock.
template <class Work>
void with_file(FileCall &call, int fd, Work work) {
    log_files(call, [&](FileLog &log) {
        if (OpenFile *file = file_at(fd)) {
            work(log, *file);
        }
    });
}

// Makes the call `real()`, and if the descriptor is recorded, then `after(FileLog &, OpenFile &, result)`.
template <class Real, class After>
auto on_descriptor(int fd, Need need, FILE *stream, Caller caller, Real real, After after) {
    if (!is_recorded(fd, need, caller, stream)) {
        return real();
    }
    FileCall call(caller);
    const auto result = real();
    with_file(call, fd, [&](FileLog &log, OpenFile &file) { after(log, file, result); });
    return result;
}

// A call on a workload file that is only counted.
template <class Real>
auto counting_on_descriptor(Caller caller, int fd, trace::Omitted what, Real real) {
    return on_descriptor(fd, Need::change, nullptr, caller, real,
                         [&](FileLog &log, OpenFile &, auto) { log.omit(what); });
}

} // namespace motifdeck::pmpi
