// What the POSIX, stdio and MPI-IO wrappers all keep of an open file. Use it only under the recorder's lock.
#pragma once

#include "record/recorder.hpp"

#include <cerrno>

namespace motifdeck::pmpi {

class KeptErrno {
public:
    KeptErrno() = default;
    ~KeptErrno() { errno = value_; }
    KeptErrno(const KeptErrno &) = delete;
    KeptErrno &operator=(const KeptErrno &) = delete;

private:
    int value_ = errno;
};

// The events of one open file, from its `open` to its `close`.
class FileEvents {
public:
    // Gives `event` a slot and records it.
    void open(Recorder &recorder, Event event) {
        event.op = Op::open;
        event.made = slot_ = slots().take();
        recorder.add_io(event);
    }

    void close(Recorder &recorder) const {
        recorder.add_io(event(Op::close));
        slots().release(slot_);
    }

    Event event(Op op) const {
        Event event;
        event.op = op;
        event.handle = slot_;
        return event;
    }

    // An access from byte `start` to byte `end`. One that goes on from the last has no offset, so that a loop of them
    // repeats. A first access that names its place keeps it even if that is 0, so that all ranks act alike.
    Event access(const Recorder &recorder, Op op, int64_t bytes, int64_t start, int64_t end, bool names_place) {
        Event access = event(op);
        access.bytes = bytes;
        if (last_end_ == none ? names_place || start != 0 : start != last_end_) {
            access.offset = start;
        }
        if (!recorder.paused()) {
            last_end_ = end;
        }
        return access;
    }

private:
    // Never destroyed, as exit handlers may close files.
    static SlotPool &slots() {
        static auto *const pool = new SlotPool;
        return *pool;
    }

    int64_t slot_ = none;
    int64_t last_end_ = none;
};

inline void add_unlink(Recorder &recorder, int64_t file) {
    Event event;
    event.op = Op::unlink;
    event.file = file;
    recorder.add_io(event);
}

} // namespace motifdeck::pmpi
