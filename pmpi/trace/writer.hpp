// Writes one rank's part of a trace. It needs no MPI, and is for one thread at a time.
// Failures throw; whatever was committed before stays readable.
#pragma once

#include "trace/format.hpp"
#include "trace/time_scale.hpp"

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

    __attribute__((always_inline)) void time(int64_t gap_ns, int64_t duration_ns) {
        gap_ns = std::min(gap_ns, max_time_ns);
        duration_ns = std::min(duration_ns, max_time_ns);
        Entry &entry = *previous_;
        if (header_.timing == Timing::each) {
            put_time<gaps>(gap_scale.round(gap_ns, entry.gap_carry_ns), entry.gaps);
            put_time<durations>(duration_scale.round(duration_ns, entry.duration_carry_ns), entry.durations);
        } else {
            Journal::Sums &sums = journal_->sums[&entry - entries_.data()];
            ++sums.calls;
            sums.gap_ns += gap_ns;
            sums.duration_ns += duration_ns;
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
    struct Entry : Pattern {
        // Tells patterns of the same shape apart; see tag_class().
        uint32_t tags = 0;
        int64_t gap_carry_ns = 0;
        int64_t duration_carry_ns = 0;
    };
    struct Unmap {
        void operator()(Journal *journal) const;
    };

    // Compares word by word without branching, which for these few words is quicker than memcmp.
    template <class Part>
    __attribute__((always_inline)) static bool is_expected(const Part &a, const Part &b) {
        static_assert(std::has_unique_object_representations_v<Part> && sizeof(Part) % 8 == 0);
        uint64_t differences = 0;
#pragma GCC unroll 16
        for (size_t at = 0; at < sizeof(Part); at += 8) {
            uint64_t x = 0;
            uint64_t y = 0;
            std::memcpy(&x, reinterpret_cast<const char *>(&a) + at, 8);
            std::memcpy(&y, reinterpret_cast<const char *>(&b) + at, 8);
            differences |= x ^ y;
        }
        return differences == 0;
    }

    template <Column column>
    __attribute__((always_inline)) void put(uint64_t number) {
        constexpr uint32_t start = column_start(column);
        char *const bytes = journal_->bytes.data();
        uint64_t place = start + state_.used[column];
        uint64_t check = state_.check;
        put_varint(number, [&](uint8_t byte) {
            check += byte_check(place, byte);
            bytes[place++] = static_cast<char>(byte);
        });
        state_.check = check;
        state_.used[column] = static_cast<uint32_t>(place - start);
        if (__builtin_expect(place > start + column_bytes[column] - column_reserve_bytes, 0)) {
            full_ = true;
        }
    }

    template <Column column>
    __attribute__((always_inline)) void put_time(int32_t code, CodeHistory &history) {
        put<column>(difference(code, history.expected()));
        history.push(code);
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
