// What the POSIX, stdio and MPI-IO wrappers all keep of an open file. Use it only under log_files() or record().
#pragma once

#include "capture/io/file_log.hpp"
#include "capture/io/spool_reader.hpp"

namespace motifdeck::pmpi {

inline Event file_event(Op op) {
    Event event;
    event.op = op;
    return event;
}

// The events of one open file, from its `open` to its `close`.
class FileEvents {
public:
    // Gives `event` a slot and records it. Returns whether there was room.
    bool open(FileLog &log, Event event, const FileName &name) {
        slots_ = slots_ != nullptr ? slots_ : new SlotPool;
        slot_ = slots_->take();
        event.op = Op::open;
        event.made = own_file_id(slot_);
        const bool kept = log.add(event, name);
        if (!kept) {
            slots_->release(slot_);
        }
        return kept;
    }

    void close(FileLog &log) const {
        if (log.add(event(Op::close))) {
            slots_->release(slot_);
        }
    }

    Event event(Op op) const {
        Event event = file_event(op);
        event.handle = own_file_id(slot_);
        return event;
    }

    // An access from byte `start` to byte `end`. One that goes on from the last has no offset, so that a loop of them
    // repeats. A first access that names its place keeps it even if that is 0, so that all ranks act alike.
    Event access(const FileLog &log, Op op, int64_t bytes, int64_t start, int64_t end, bool names_place) {
        Event access = event(op);
        access.bytes = bytes;
        if (last_end_ == none ? names_place || start != 0 : start != last_end_) {
            access.offset = start;
        }
        if (!log.paused()) {
            last_end_ = end;
        }
        return access;
    }

    // In a forked child, which has none of its parent's files open.
    static void abandon_slots() { slots_ = nullptr; }

private:
    // Never destroyed, as exit handlers may close files.
    static inline SlotPool *slots_ = nullptr;

    int64_t slot_ = none;
    int64_t last_end_ = none;
};

} // namespace motifdeck::pmpi
