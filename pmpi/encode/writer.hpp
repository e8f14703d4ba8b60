// Turns one rank's records into blocks, in memory. It needs no MPI, and is for one thread at a time.
#pragma once

#include "encode/encoder.hpp"
#include "trace/blocks.hpp"

#include <deque>

namespace motifdeck::trace {

class Writer {
public:
    Writer(uint32_t rank, Timing timing) : rank_(rank), timing_(timing), encoder_(timing) {}

    // A call is its lists, then its untimed parts, then its own record. Times must not be negative.
    void write_list(uint8_t which_mark, List list);
    void write(const TimedRecord *first, const TimedRecord *end, TickRate rate);
    void write(const Record &record, int64_t gap_ns = 0, int64_t duration_ns = 0) {
        const TimedRecord call = {record, gap_ns, duration_ns};
        write(&call, &call + 1, {});
    }

    void note(Note kind, uint64_t first = 0, uint64_t second = 0, std::string_view text = {});
    // The key that stands for a large group in a record. Its first and last members note who is in it, so the job
    // stores it twice however many members there are.
    int64_t group(List members);

    // Seals the open chunk, and marks the rank as having ended well. More may still follow.
    void finish();
    // Whether nothing has been written since then.
    bool is_finished() const { return finished_at_ == changes_; }
    // Grows with each write and note.
    uint64_t changes() const { return changes_; }

    // A block with all that is not yet sealed: the open chunk, and these records that will follow it. It changes
    // nothing, so a trace comes out the same however often it is drafted.
    std::string draft(const TimedRecord *first, const TimedRecord *end, TickRate rate);

    // The blocks that are ready for the file, and the bytes of all there have been.
    std::deque<std::string> sealed;
    int64_t sealed_bytes = 0;

private:
    void make_room();
    void seal(bool last);

    uint32_t rank_;
    Timing timing_;
    Encoder encoder_;
    ChunkPacker packer_;
    uint32_t sequence_ = 1;
    uint64_t drafts_ = 0;
    uint64_t changes_ = 1;
    uint64_t finished_at_ = 0;
    // Groups noted lately, so that most are written once.
    std::array<int64_t, 256> noted_groups_{};
};

} // namespace motifdeck::trace
