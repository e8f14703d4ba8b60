// A workload file that is open, which several descriptors and a stream may share. Use it only under log_files().
#pragma once

#include "capture/io/file_events.hpp"

#include <cstdio>
#include <memory>

namespace motifdeck::pmpi {

// A stream's buffer, just after a call.
struct StreamBuffer {
    explicit StreamBuffer(FILE *stream);

    int64_t bytes;
    int64_t unsent_bytes;
    bool by_line;
};

class OpenFile : public std::enable_shared_from_this<OpenFile> {
public:
    // `open` is its event, and `block_bytes` what the file system suggests for a buffer.
    OpenFile(const Event &open, int64_t block_bytes);

    // One system call. `offset` is none for one that uses, and moves, the file's position.
    void access(FileLog &log, Op op, int64_t bytes, int64_t offset, Via via = Via::api);
    // One stdio call. A run of small ones becomes one event, which is recorded before whatever comes next.
    void stream_access(FileLog &log, Op op, int64_t bytes, const StreamBuffer &buffer);
    // Counts the bytes up to `now`, the stream's true position, which calls with no wrapper or no count have moved.
    void catch_up(FileLog &log, int64_t now, Op op, const StreamBuffer &buffer);
    void unget();
    void flush_stream(FileLog &log);
    // The stream is about to seek or close, which empties its buffer.
    void send_rest(FileLog &log);
    // What a stream has most likely been doing.
    Op last_op() const { return held_op_; }
    // In a forked child.
    static void abandon_runs();

    FileEvents events;
    int64_t position = 0;
    int descriptors = 1;
    bool direct;
    // Whether a forked child may have moved the position.
    bool shares_offset = false;

private:
    static void release_runs(FileLog &log);
    Event access_at(const FileLog &log, Op op, int64_t bytes, int64_t start, bool names_place);
    void follow_buffer(FileLog &log, Op op, const StreamBuffer &buffer);
    // Adds bytes to the run. `calls` is how many system calls they are known to have taken.
    void hold(FileLog &log, Op op, int64_t start, int64_t bytes, int64_t calls);
    void release_run(FileLog &log);

    bool appends_;
    bool has_stream_;
    int64_t block_bytes_;
    // As the last `buffer` event gave it; none for stdio's own choice. With 0, system calls are counted one by one.
    int64_t buffer_bytes_ = none;
    // Of such a stream: the start of a line that is still in its buffer.
    int64_t unsent_bytes_ = 0;
    bool unflushed_ = false;

    Op held_op_;
    int64_t held_start_ = 0;
    int64_t held_bytes_ = 0;
    int64_t held_calls_ = 0;
    int64_t held_duration_ = 0;
};

} // namespace motifdeck::pmpi
