#include "capture/io/open_file.hpp"

#include <stdio_ext.h>

namespace motifdeck::pmpi {
namespace {

// stdio's usual buffer. Smaller calls only copy into it, until one fills it.
constexpr int64_t stream_buffer_bytes = 4096;
constexpr int64_t most_held_bytes = int64_t{1} << 20U;

// The files with a run of stdio calls that is not yet recorded. Never destroyed, as exit handlers may use files.
std::vector<std::shared_ptr<OpenFile>> *holding_runs = nullptr;

} // namespace

StreamBuffer::StreamBuffer(FILE *stream)
    : bytes(static_cast<int64_t>(__fbufsize(stream))), unsent_bytes(static_cast<int64_t>(__fpending(stream))),
      by_line(__flbf(stream) != 0) {}

OpenFile::OpenFile(const Event &open, int64_t block_bytes)
    : direct(open.has(Flag::direct)), appends_(open.has(Flag::append)), has_stream_(open.api == Api::stdio),
      block_bytes_(block_bytes), held_op_(open.access == Access::read ? Op::read : Op::write) {}

void OpenFile::abandon_runs() { holding_runs = nullptr; }

void OpenFile::release_runs(FileLog &log) {
    for (const std::shared_ptr<OpenFile> &file : *holding_runs) {
        file->release_run(log);
    }
    holding_runs->clear();
}

Event OpenFile::access_at(const FileLog &log, Op op, int64_t bytes, int64_t start, bool names_place) {
    Event event = events.access(log, op, bytes, start, start + bytes, names_place);
    if (appends_ && op == Op::write) {
        event.offset = none;
    }
    return event;
}

void OpenFile::access(FileLog &log, Op op, int64_t bytes, int64_t offset, Via via) {
    // Offsets follow from one another, so the held run must take its own first.
    log.catch_up();
    Event event = access_at(log, op, bytes, offset == none ? position : offset, offset != none);
    event.via = via == Via::descriptor && !has_stream_ ? Via::api : via;
    log.add(event);
    position += offset == none ? bytes : 0;
}

void OpenFile::follow_buffer(FileLog &log, Op op, const StreamBuffer &buffer) {
    const bool eager = buffer.bytes <= 1 || (buffer.by_line && op == Op::write);
    const bool usual = buffer.bytes == block_bytes_ || buffer.bytes == std::min<int64_t>(block_bytes_, BUFSIZ);
    const int64_t wanted = eager ? 0 : usual && buffer_bytes_ == none ? none : buffer.bytes;
    if (wanted != buffer_bytes_ && !log.paused()) {
        send_rest(log);
        Event event = events.event(Op::buffer);
        event.block = wanted;
        log.add_held(event, 0);
        // stdio asked about the file to size its buffer for lines. The replay's stream, which has none, will not.
        if (eager && usual) {
            log.add_held(events.event(Op::fstat), 0);
        }
        buffer_bytes_ = wanted;
        has_stream_ = true;
    }
}

void OpenFile::stream_access(FileLog &log, Op op, int64_t bytes, const StreamBuffer &buffer) {
    if (bytes <= 0) {
        return;
    }
    follow_buffer(log, op, buffer);
    if (buffer_bytes_ == 0) {
        // What has left the buffer took one system call.
        const int64_t waiting_bytes = unsent_bytes_ + bytes;
        const int64_t start = position - unsent_bytes_;
        unsent_bytes_ = op == Op::write ? std::min(buffer.unsent_bytes, waiting_bytes) : 0;
        if (const int64_t sent_bytes = waiting_bytes - unsent_bytes_; sent_bytes >= stream_buffer_bytes) {
            log.catch_up();
            log.add(access_at(log, op, sent_bytes, start, false));
        } else if (sent_bytes > 0) {
            hold(log, op, start, sent_bytes, 1);
            held_duration_ += log.elapsed();
        }
        position += bytes;
        return;
    }
    unflushed_ = unflushed_ || op == Op::write;
    if (bytes >= stream_buffer_bytes) {
        access(log, op, bytes, none);
        held_op_ = op;
        return;
    }
    hold(log, op, position, bytes, 0);
    // Formatting is compute. Only a call that crosses the end of a buffer waits for the file system.
    const int64_t size = std::max<int64_t>(1, buffer.bytes);
    const int64_t first = op == Op::read ? position + size - 1 : std::max<int64_t>(0, position - 1);
    if (first / size != (first + bytes) / size) {
        held_duration_ += log.elapsed();
    }
    position += bytes;
}

void OpenFile::hold(FileLog &log, Op op, int64_t start, int64_t bytes, int64_t calls) {
    if (held_bytes_ > 0 && (op != held_op_ || start != held_start_ + held_bytes_ || held_bytes_ >= most_held_bytes)) {
        log.catch_up();
    }
    if (held_bytes_ == 0) {
        held_op_ = op;
        held_start_ = start;
        holding_runs = holding_runs != nullptr ? holding_runs : new std::vector<std::shared_ptr<OpenFile>>;
        holding_runs->push_back(shared_from_this());
        log.hold(release_runs);
    }
    held_bytes_ += bytes;
    held_calls_ += calls;
}

void OpenFile::catch_up(FileLog &log, int64_t now, Op op, const StreamBuffer &buffer) {
    if (now >= 0 && !appends_) {
        stream_access(log, op, now - position, buffer);
        position = now;
    }
}

void OpenFile::unget() {
    if (held_bytes_ > std::max<int64_t>(1, held_calls_) && held_op_ == Op::read) {
        --held_bytes_;
    }
    position = std::max<int64_t>(0, position - 1);
}

void OpenFile::send_rest(FileLog &log) {
    if (const int64_t bytes = std::exchange(unsent_bytes_, 0)) {
        hold(log, Op::write, position - bytes, bytes, 1);
        held_duration_ += log.elapsed();
    }
}

void OpenFile::flush_stream(FileLog &log) {
    send_rest(log);
    if (std::exchange(unflushed_, false)) {
        Event event = events.event(Op::sync);
        event.set(Flag::local);
        log.add(event);
    }
}

void OpenFile::release_run(FileLog &log) {
    const auto add = [&](int64_t bytes, int64_t piece_bytes) {
        if (bytes > 0) {
            Event event = access_at(log, held_op_, bytes, held_start_, false);
            event.block = event.stride = piece_bytes;
            held_start_ += bytes;
            log.add_held(event, std::exchange(held_duration_, 0));
        }
    };
    const int64_t bytes = std::exchange(held_bytes_, 0);
    if (const int64_t calls = std::exchange(held_calls_, 0)) {
        // As many pieces as calls: 10 bytes in 4 calls are 2 pieces of 3, and 2 of 2.
        const int64_t longer = bytes % calls;
        add(longer * (bytes / calls + 1), bytes / calls + 1);
        add((calls - longer) * (bytes / calls), bytes / calls);
    } else {
        // The replay then goes through the buffer, as the calls did.
        add(bytes, buffer_bytes_ > 0 ? std::min(buffer_bytes_, stream_buffer_bytes) : stream_buffer_bytes);
    }
}

} // namespace motifdeck::pmpi
