// Writes one rank's part of a trace. It needs no MPI, and is for one thread at a time.
// Failures throw; whatever was committed before stays readable.
#pragma once

#include "trace/format.hpp"

#include <atomic>

namespace motifdeck::trace {

class Writer {
public:
    // Never replaces a file. The header needs no signature or check.
    Writer(const std::string &folder, const Header &header);

    // A call is its lists and untimed parts, then append() and time().
    void append_list(uint8_t which_mark, List list);
    __attribute__((always_inline)) void append(const Record &record) {
        if (__builtin_expect(full_, 0)) {
            seal(false);
        }
        Entry &predicted = entries_[previous_->next];
        if (is_expected(predicted.expected, record)) {
            ++state_.run;
            predicted.advance();
            previous_ = &predicted;
        } else {
            append_surprise(record);
        }
    }

    // Times must not be negative.
    __attribute__((always_inline)) void time(int64_t gap_ns, int64_t duration_ns) {
        Entry &entry = *previous_;
        // Short calls are the ones that feel the recorder's cost, and on an even grid rounding is a shift.
        const uint64_t gap = gap_ns + entry.gap_carry_ns;
        const uint64_t duration = duration_ns + entry.duration_carry_ns;
        if (__builtin_expect(header_.timing == Timing::each &&
                                 (gap_ns | duration_ns | entry.gap_carry_ns | entry.duration_carry_ns) >> 10 == 0 &&
                                 entry.gap_carry_ns >> short_gap_bits == 0,
                             1)) {
            entry.gap_carry_ns = gap % (1 << short_gap_bits);
            entry.duration_carry_ns = duration % (1 << short_duration_bits);
            put_codes(entry, pair_codes(gap >> short_gap_bits, duration >> short_duration_bits));
        } else {
            any_time(entry, gap_ns, duration_ns);
        }
        commit();
    }

    void write(const Record &record, int64_t gap_ns, int64_t duration_ns) {
        append(record);
        time(gap_ns, duration_ns);
    }

    // Only between calls.
    void note(Note kind, uint64_t first, uint64_t second = 0, std::string_view text = {});
    // Marks the rank as having ended well. Nothing may be written afterwards.
    void finish();

private:
    static_assert(short_time_ns == 1 << 10 && short_time_ns == 1 << short_duration_bits);
    static constexpr int64_t half_gap_step = 1 << (short_gap_bits - 1);
    static constexpr int64_t half_duration_step = 1 << (short_duration_bits - 1);

    struct Entry : Pattern {
        // Tells patterns of the same shape apart; see tag_class().
        uint32_t tags = 0;
        // What rounding has left over, plus half of the shortest step.
        int64_t gap_carry_ns = half_gap_step;
        int64_t duration_carry_ns = half_duration_step;
    };
    struct Unmap {
        void operator()(Journal *journal) const;
    };

    // Compares without branching, which for these few bytes is quicker than memcmp. The last piece may overlap.
    template <class Part>
    __attribute__((always_inline)) static bool is_expected(const Part &a, const Part &b) {
        static_assert(std::has_unique_object_representations_v<Part>);
        using Piece = uint64_t __attribute__((vector_size(16)));
        Piece differences = {};
#pragma GCC unroll 8
        for (size_t at = 0; at < sizeof(Part); at += sizeof(Piece)) {
            const size_t start = std::min(at, sizeof(Part) - sizeof(Piece));
            Piece x;
            Piece y;
            std::memcpy(&x, reinterpret_cast<const char *>(&a) + start, sizeof x);
            std::memcpy(&y, reinterpret_cast<const char *>(&b) + start, sizeof y);
            differences |= x ^ y;
        }
        return (differences[0] | differences[1]) == 0;
    }

    template <Column column>
    __attribute__((always_inline)) void put_byte(uint8_t byte) {
        constexpr uint64_t start = column_start(column);
        const uint64_t used = state_.used[column]++;
        state_.check += byte_check(start + used, byte);
        if (__builtin_expect(used > column_bytes[column] - column_reserve_bytes, 0)) {
            full_ = true;
        }
        journal_->bytes[start + used] = Journal::Byte{byte};
    }

    template <Column column>
    __attribute__((always_inline)) void put(uint64_t number) {
        put_varint(number, [&](uint8_t byte) { put_byte<column>(byte); });
    }

    __attribute__((always_inline)) void put_codes(Entry &entry, Codes codes) {
        const uint8_t byte = entry.times.byte_for(codes);
        put_byte<times>(byte);
        if (__builtin_expect(byte != TimeModel::outlier, 1)) {
            entry.times.follow(byte);
        } else {
            put_outlier(entry, codes);
        }
    }

    // A process stops between two instructions, so ordering the stores is all that it takes.
    __attribute__((always_inline)) void commit() {
        Journal &journal = *journal_;
        const uint64_t other = journal.current ^ 1U;
        journal.commits[other] = state_;
        journal.commits[other].check = state_.check + state_.state_check();
        std::atomic_signal_fence(std::memory_order_seq_cst);
        journal.current = other;
        std::atomic_signal_fence(std::memory_order_seq_cst);
    }

    void any_time(Entry &entry, int64_t gap_ns, int64_t duration_ns);
    void put_outlier(Entry &entry, Codes codes);
    void append_surprise(const Record &record);
    uint32_t find(const Shape &shape, uint32_t tags);
    void define(const Shape &shape, uint32_t tags);
    void forget();
    void seal(bool last);

    std::unique_ptr<Journal, Unmap> journal_;
    Commit state_;
    // Entry 0 matches no call.
    std::vector<Entry> entries_;
    Entry *previous_ = nullptr;
    bool full_ = false;
    Header header_;

    // A hash table of entries by shape.
    std::vector<uint16_t> index_;
    std::string path_;
    std::string journal_path_;
    int64_t file_bytes_ = sizeof(Header);
    ChunkPacker packer_;
};

} // namespace motifdeck::trace
