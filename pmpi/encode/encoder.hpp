// Turns records into the columns of a chunk. Only surprises are stored: a call is expected to be of the pattern that
// followed the previous one last time, with the same sizes. For three rounds of Send and Recv, where the last Send
// has 24 bytes and not 8:
//
//   call     Send        Recv          Send      Recv   Send             Recv
//   shapes   send to=1   recv from=1
//   order    0 new 01    0 new 02      0 #1 00          1 predicted 01
//   values   8           8                              24
//
// An entry of `order` has the number of calls that were as expected, the pattern, and which values changed. The chunk
// ends with a run of 1, for the last Recv. `times` has one byte for each call; see TimeModel.
#pragma once

#include "trace/chunk.hpp"
#include "trace/pattern.hpp"

namespace motifdeck::trace {

class Encoder {
public:
    // The most records in one call of write(). It bounds how far a column can grow past a full chunk.
    static constexpr size_t max_batch = 256;

    explicit Encoder(Timing timing);

    // Times must not be negative.
    void write(const TimedRecord *first, const TimedRecord *end, TickRate rate);
    // At most max_list_piece numbers, from `first` on, of the next call's list.
    void write_list_piece(uint8_t which_mark, List list, size_t first);
    void note(Note kind, uint64_t first, uint64_t second, std::string_view text);

    // One of these must be put right before the next write.
    bool is_full() const;
    bool has_room_for_patterns() const { return entries_.size() + max_batch <= max_patterns; }
    // Only at the start of a chunk. What follows then depends on nothing before it.
    void forget();

    std::string pack(ChunkPacker &packer, bool last) const;
    void start_chunk();

private:
    static_assert(short_time_ns == 1 << 10 && short_time_ns == 1 << short_duration_bits);
    static constexpr int64_t half_gap_step = 1 << (short_gap_bits - 1);
    static constexpr int64_t half_duration_step = 1 << (short_duration_bits - 1);

    struct alignas(16) Entry : Pattern {
        TimeModel times;
        // The pattern that followed this one last time.
        Entry *next = nullptr;
        // What rounding has left over, plus half of the shortest step.
        int64_t gap_carry_ns = half_gap_step;
        int64_t duration_carry_ns = half_duration_step;
        // Tells patterns of the same shape apart; see tag_class().
        uint32_t tags = 0;
        // Whether both carries lie within that step.
        bool carries_are_short = true;
    };

    // A column with room for the rest of a batch after a full chunk.
    struct Bytes {
        Bytes();
        void put(uint64_t number) {
            uint8_t *at = end;
            put_varint(number, [&](uint8_t byte) { *at++ = byte; });
            end = at;
        }
        std::string_view view() const;

        std::unique_ptr<uint8_t[]> start;
        uint8_t *end;
    };

    template <Timing timing>
    void write_as(const TimedRecord *first, const TimedRecord *end, TickRate rate);
    void write_sizes(Entry &entry, const Record &record, uint64_t run);
    Entry *write_surprise(Entry &previous, const Record &record, uint64_t run);
    Entry *find(const Shape &shape, uint32_t tags);
    Entry &define(const Shape &shape, uint32_t tags);
    static Codes round_times(Entry &entry, int64_t gap_ns, int64_t duration_ns);
    void put_outlier(Entry &entry, Codes codes);

    Timing timing_;
    // It never moves. Entry 0 matches no call.
    std::vector<Entry> entries_;
    Entry *previous_ = nullptr;
    // Calls as predicted since the last entry in the order column.
    uint64_t run_ = 0;
    Bytes shapes_, order_, values_, times_, outliers_;
    std::string notes_;
    // For each entry, under Timing::summary.
    std::vector<TimeSums> sums_;
    // A hash table of entries by shape.
    std::vector<uint16_t> index_;
};

} // namespace motifdeck::trace
