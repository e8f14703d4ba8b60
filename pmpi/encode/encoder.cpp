#include "encode/encoder.hpp"

namespace motifdeck::trace {
namespace {

// A reader holds one chunk for each open rank, and the open chunk is packed again every second. Against that, each
// chunk has about 300 bytes of tables.
constexpr size_t full_chunk_bytes = 96 << 10;
constexpr size_t max_record_bytes = (std::tuple_size_v<ShapeNumbers> + 2) * max_varint_bytes;
static_assert(max_list_piece <= Encoder::max_batch);

// Small tags usually name a message's role and so get patterns of their own; large ones usually count.
uint32_t tag_class(int64_t tag) { return static_cast<uint32_t>(std::min(static_cast<uint64_t>(tag), uint64_t{32})); }

// Where in a Record its sizes lie.
constexpr size_t sizes_start = sizeof(Shape);
constexpr size_t sizes_end = sizes_start + 2 * sizeof(int64_t);

} // namespace

Encoder::Bytes::Bytes() : start(new uint8_t[full_chunk_bytes + max_batch * max_record_bytes]), end(start.get()) {}

std::string_view Encoder::Bytes::view() const {
    return {reinterpret_cast<const char *>(start.get()), static_cast<size_t>(end - start.get())};
}

Encoder::Encoder(Timing timing) : timing_(timing), index_(2 * max_patterns) {
    entries_.reserve(max_patterns);
    previous_ = &entries_.emplace_back();
    previous_->next = previous_;
    previous_->expected.marks = 0xff;
}

void Encoder::forget() {
    order_.put(0);
    order_.put(forget_patterns);
    entries_.resize(1);
    previous_ = entries_[0].next = entries_.data();
    std::fill(index_.begin(), index_.end(), 0);
}

// Null if there is none; the index then already names the entry that define() will make.
Encoder::Entry *Encoder::find(const Shape &shape, uint32_t tags) {
    std::array<uint64_t, sizeof(Shape) / 8> words{};
    std::memcpy(words.data(), &shape, sizeof shape);
    uint64_t hash = tags;
    for (const uint64_t word : words) {
        hash = stir(hash, word);
    }
    for (;; ++hash) {
        uint16_t &number = index_[hash % (2 * max_patterns)];
        if (number == 0) {
            number = static_cast<uint16_t>(entries_.size());
            return nullptr;
        }
        if (entries_[number].tags == tags && same_shape(entries_[number].expected, shape)) {
            return &entries_[number];
        }
    }
}

Encoder::Entry &Encoder::define(const Shape &shape, uint32_t tags) {
    Entry &entry = entries_.emplace_back();
    static_cast<Shape &>(entry.expected) = shape;
    entry.next = entries_.data();
    entry.tags = tags;

    const ShapeNumbers numbers = to_numbers(shape);
    const ShapeNumbers defaults = to_numbers(Shape());
    uint64_t given = 0;
    for (size_t field = 0; field < numbers.size(); ++field) {
        given |= numbers[field] != defaults[field] ? 1U << field : 0;
    }
    *shapes_.end++ = static_cast<uint8_t>(shape.op);
    shapes_.put(given);
    for (size_t field = 0; field < numbers.size(); ++field) {
        if (numbers[field] != defaults[field]) {
            shapes_.put(difference(numbers[field], 0));
        }
    }
    return entry;
}

__attribute__((noinline)) Encoder::Entry *Encoder::write_surprise(Entry &previous, const Record &record, uint64_t run) {
    const uint32_t tags = tag_class(record.tag) << 8U | tag_class(record.recv_tag);
    Entry *entry = previous.next;
    uint64_t code = as_predicted;
    if (entry->tags != tags || !same_shape(entry->expected, record)) {
        entry = find(record, tags);
        code = entry == nullptr ? uint64_t{new_pattern} : order_code(entry - entries_.data());
        previous.next = entry = entry == nullptr ? &define(record, tags) : entry;
    }
    uint8_t changed = 0;
#pragma GCC unroll 8
    for (size_t field = 0; field < value_fields.size(); ++field) {
        const int64_t value = record.*value_fields[field];
        if (value != entry->expected.*value_fields[field]) {
            changed |= 1U << field;
            values_.put(field < first_stepping_field ? value : difference(value, entry->last(field)));
            entry->correct(field, value, code == new_pattern);
        }
    }
    order_.put(run);
    order_.put(code);
    *order_.end++ = changed;
    return entry;
}

// The commonest surprise: the call is the expected one but for its sizes.
__attribute__((always_inline)) inline void Encoder::write_sizes(Entry &entry, const Record &record, uint64_t run) {
    uint8_t changed = 0;
    if (record.bytes != entry.expected.bytes) {
        changed |= 1U;
        values_.put(entry.expected.bytes = record.bytes);
    }
    if (record.recv_bytes != entry.expected.recv_bytes) {
        changed |= 2U;
        values_.put(entry.expected.recv_bytes = record.recv_bytes);
    }
    order_.put(run);
    uint8_t *at = order_.end;
    order_.end = at + 2;
    at[0] = as_predicted;
    at[1] = changed;
}

__attribute__((noinline)) Codes Encoder::round_times(Entry &entry, int64_t gap_ns, int64_t duration_ns) {
    entry.gap_carry_ns -= half_gap_step;
    entry.duration_carry_ns -= half_duration_step;
    const Codes codes = pair_codes(gap_scale.round(std::min(gap_ns, max_time_ns), entry.gap_carry_ns),
                                   duration_scale.round(std::min(duration_ns, max_time_ns), entry.duration_carry_ns));
    entry.gap_carry_ns += half_gap_step;
    entry.duration_carry_ns += half_duration_step;
    entry.carries_are_short =
        entry.gap_carry_ns >> short_gap_bits == 0 && entry.duration_carry_ns >> short_duration_bits == 0;
    return codes;
}

__attribute__((noinline)) void Encoder::put_outlier(Entry &entry, Codes codes) {
    outliers_.put(difference(codes >> 16U, entry.times.median() >> 16U));
    outliers_.put(difference(codes & 0xffffU, entry.times.median() & 0xffffU));
    entry.times.follow_outlier(codes);
}

template <Timing timing>
void Encoder::write_as(const TimedRecord *first, const TimedRecord *end, TickRate rate) {
    // Stores of bytes could change any member, so these would otherwise be loaded again for each call.
    Entry *entry = previous_;
    uint64_t run = run_;
    uint8_t *time_byte = times_.end;
    const uint64_t ns_per_2_32_ticks = rate.ns_per_2_56_ticks >> 24U;
    const int64_t short_ticks = rate.to_ticks(short_time_ns);
    for (const TimedRecord *call = first; call != end; ++call) {
        const auto &record = *static_cast<const Record *>(__builtin_assume_aligned(call, alignof(TimedRecord)));
        auto *predicted = static_cast<Entry *>(__builtin_assume_aligned(entry->next, alignof(Entry)));
        const Record &expected = predicted->expected;
        if (__builtin_expect(!same_bytes<sizes_start, sizes_end, sizeof(Record)>(&expected, &record), 0)) {
            predicted = write_surprise(*entry, record, std::exchange(run, 0));
        } else if (expected.bytes != record.bytes || expected.recv_bytes != record.recv_bytes) {
            write_sizes(*predicted, record, std::exchange(run, 0));
        } else {
            ++run;
        }
        entry = predicted;
        entry->advance();
        if ((record.marks & mark::untimed) != 0) {
            continue;
        }

        if constexpr (timing == Timing::summary) {
            TimeSums &sums = sums_[entry - entries_.data()];
            ++sums.calls;
            sums.gap_ns += std::min(rate.to_ns(call->gap_ticks), max_time_ns);
            sums.duration_ns += std::min(rate.to_ns(call->duration_ticks), max_time_ns);
            continue;
        }
        Codes codes = 0;
        // Short calls are the ones that feel the recorder's cost, and on an even grid rounding is a shift.
        if (__builtin_expect((call->gap_ticks | call->duration_ticks) < short_ticks && entry->carries_are_short, 1)) {
            const uint64_t gap = (call->gap_ticks * ns_per_2_32_ticks >> 32U) + entry->gap_carry_ns;
            const uint64_t duration = (call->duration_ticks * ns_per_2_32_ticks >> 32U) + entry->duration_carry_ns;
            entry->gap_carry_ns = gap % (1 << short_gap_bits);
            entry->duration_carry_ns = duration % (1 << short_duration_bits);
            codes = pair_codes(gap >> short_gap_bits, duration >> short_duration_bits);
        } else {
            codes = round_times(*entry, rate.to_ns(call->gap_ticks), rate.to_ns(call->duration_ticks));
        }
        const uint8_t byte = entry->times.byte_for(codes);
        if (__builtin_expect(byte != TimeModel::outlier, 1)) {
            entry->times.follow(byte);
        } else {
            put_outlier(*entry, codes);
        }
        *time_byte++ = byte;
    }
    previous_ = entry;
    run_ = run;
    times_.end = time_byte;
}

void Encoder::write(const TimedRecord *first, const TimedRecord *end, TickRate rate) {
    if (timing_ == Timing::summary) {
        sums_.resize(std::max(sums_.size(), entries_.size() + (end - first)));
        write_as<Timing::summary>(first, end, rate);
    } else {
        write_as<Timing::each>(first, end, rate);
    }
}

void Encoder::write_list_piece(uint8_t which_mark, List list, size_t first) {
    const size_t end = std::min(list.size(), first + max_list_piece);
    TimedRecord piece{};
    piece.record.marks = which_mark;
    piece.record.count = static_cast<int64_t>(end - first);
    write(&piece, &piece + 1, {});
    for (size_t index = first; index < end; ++index) {
        values_.put(difference(list[index], index == 0 ? 0 : list[index - 1]));
    }
}

void Encoder::note(Note kind, uint64_t first, uint64_t second, std::string_view text) {
    for (const uint64_t number : {static_cast<uint64_t>(kind), first, second}) {
        append_varint(notes_, number);
    }
    append_text(notes_, text);
}

bool Encoder::is_full() const {
    size_t bytes = notes_.size();
    for (const Bytes *column : {&shapes_, &order_, &values_, &times_, &outliers_}) {
        bytes += column->view().size();
    }
    return bytes >= full_chunk_bytes;
}

std::string Encoder::pack(ChunkPacker &packer, bool last) const {
    Columns columns = {notes_, shapes_.view(), order_.view(), values_.view(), times_.view(), outliers_.view()};
    std::string gaps;
    std::string durations;
    if (timing_ == Timing::summary) {
        for (size_t pattern = 0; pattern < std::min(sums_.size(), entries_.size()); ++pattern) {
            sums_[pattern].append_means(gaps, durations);
        }
        columns[times] = gaps;
        columns[outliers] = durations;
    }
    return packer.pack(columns, run_, timing_, last);
}

void Encoder::start_chunk() {
    for (Bytes *column : {&shapes_, &order_, &values_, &times_, &outliers_}) {
        column->end = column->start.get();
    }
    notes_ = std::string();
    sums_.clear();
    run_ = 0;
}

} // namespace motifdeck::trace
