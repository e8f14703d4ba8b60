// What the writer and the reader both predict of the next call, so that only surprises are stored.
#pragma once

#include "trace/bytes.hpp"
#include "trace/record.hpp"
#include "trace/time_scale.hpp"

#include <utility>

namespace motifdeck::trace {

// When there are this many patterns, all are forgotten.
constexpr size_t max_patterns = 16384;
// What the order column has in place of a pattern's number, n. Version 1 has no `as_predicted`, and stores n + 1.
enum OrderCode : uint8_t { forget_patterns, new_pattern, as_predicted };
constexpr uint64_t order_code(uint64_t pattern) { return pattern + as_predicted; }
constexpr size_t max_list_piece = 256;

// Sizes are expected to stay as they were. The last three are expected to change as they last did.
constexpr std::array<int64_t Record::*, 8> value_fields = {
    &Record::bytes,  &Record::recv_bytes, &Record::count,    &Record::block,
    &Record::stride, &Record::tag,        &Record::recv_tag, &Record::offset,
};
constexpr size_t first_stepping_field = 5;

constexpr int64_t wrapping_add(int64_t a, int64_t b) {
    return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
constexpr int64_t wrapping_subtract(int64_t a, int64_t b) {
    return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}

// One shape of call, and what its next occurrence is expected to hold.
struct Pattern {
    Record expected;
    std::array<int64_t, value_fields.size() - first_stepping_field> steps{};

    // Of a stepping field, whose surprises are stored as differences from this.
    int64_t last(size_t field) const {
        return wrapping_subtract(expected.*value_fields[field], steps[field - first_stepping_field]);
    }

    void correct(size_t field, int64_t value, bool first_time) {
        if (field >= first_stepping_field && !first_time) {
            steps[field - first_stepping_field] = wrapping_subtract(value, last(field));
        }
        expected.*value_fields[field] = value;
    }

    void advance() {
        expected.tag = wrapping_add(expected.tag, steps[0]);
        expected.recv_tag = wrapping_add(expected.recv_tag, steps[1]);
        expected.offset = wrapping_add(expected.offset, steps[2]);
    }
};

// Compares the bytes up to `end`, but for those from `skip` to `resume`. For these few, doing so without branches is
// quicker than memcmp.
template <size_t skip, size_t resume, size_t end>
__attribute__((always_inline)) inline bool same_bytes(const void *a, const void *b) {
    using Piece = uint64_t __attribute__((vector_size(16)));
    static_assert(std::has_unique_object_representations_v<Record> && (skip | resume | end) % sizeof(Piece) == 0);
    Piece differences = {};
#pragma GCC unroll 8
    for (size_t at = 0; at < end; at += sizeof(Piece)) {
        if (at >= skip && at < resume) {
            continue;
        }
        Piece x;
        Piece y;
        std::memcpy(&x, static_cast<const char *>(a) + at, sizeof x);
        std::memcpy(&y, static_cast<const char *>(b) + at, sizeof y);
        differences |= x ^ y;
    }
    return (differences[0] | differences[1]) == 0;
}
inline bool same_shape(const Shape &a, const Shape &b) { return same_bytes<0, 0, sizeof(Shape)>(&a, &b); }

// A shape is stored as those of these numbers that differ from a default shape's, the likeliest first.
using ShapeNumbers = std::array<int64_t, 17>;

inline ShapeNumbers to_numbers(const Shape &shape) {
    return {shape.site,
            shape.to,
            shape.from,
            shape.request,
            shape.comm,
            shape.type,
            static_cast<int64_t>(shape.reduce),
            shape.marks,
            shape.flags,
            shape.handle,
            shape.made,
            shape.mode,
            static_cast<int64_t>(shape.layout),
            shape.thread,
            shape.further,
            static_cast<int64_t>(shape.memory),
            static_cast<int64_t>(shape.recv_memory)};
}

inline Shape from_numbers(Op op, const ShapeNumbers &numbers) {
    Shape shape;
    shape.op = op;
    shape.site = static_cast<uint32_t>(numbers[0]);
    shape.to = static_cast<int32_t>(numbers[1]);
    shape.from = static_cast<int32_t>(numbers[2]);
    shape.request = static_cast<int32_t>(numbers[3]);
    shape.comm = static_cast<int32_t>(numbers[4]);
    shape.type = static_cast<uint8_t>(numbers[5]);
    shape.reduce = static_cast<Reduce>(numbers[6]);
    shape.marks = static_cast<uint8_t>(numbers[7]);
    shape.flags = static_cast<uint32_t>(numbers[8]);
    shape.handle = static_cast<int32_t>(numbers[9]);
    shape.made = static_cast<int32_t>(numbers[10]);
    shape.mode = static_cast<uint8_t>(numbers[11]);
    shape.layout = static_cast<Layout>(numbers[12]);
    shape.thread = static_cast<uint32_t>(numbers[13]);
    shape.further = static_cast<int32_t>(numbers[14]);
    shape.memory = static_cast<Memory>(numbers[15]);
    shape.recv_memory = static_cast<Memory>(numbers[16]);
    return shape;
}

} // namespace motifdeck::trace
