// What a trace keeps of a datatype: its size, its element, and how it lies in memory.
#pragma once

#include "capture/handle_map.hpp"
#include "capture/mpi_library.hpp"
#include "trace/record.hpp"

namespace motifdeck::pmpi {

struct Datatype {
    int64_t bytes = 0;
    // Bytes in each contiguous piece, on average.
    int64_t block = 0;
    Type element = Type::byte;
    // Of one item, and of several in a row.
    Layout one = Layout::contiguous;
    Layout many = Layout::contiguous;
};

// Some items of one datatype.
struct Payload {
    int64_t bytes = 0;
    int64_t block = 0;
    Layout layout = Layout::contiguous;

    // Gives the record this layout, unless it already has one with gaps, and returns the size.
    __attribute__((always_inline)) int64_t lay_out(trace::Record &record) const {
        if (__builtin_expect(layout != Layout::contiguous, 0) && record.layout == Layout::contiguous) {
            record.layout = layout;
            record.block = block;
        }
        return bytes;
    }
};

class Datatypes {
public:
    // Valid until the next look-up.
    __attribute__((always_inline)) const Datatype &operator[](MPI_Datatype type) {
        if (__builtin_expect(handle_key(type) != last_type_, 0)) {
            look_up(type);
        }
        return last_;
    }
    // The size of `count` items. MPI ignores the datatype of an empty buffer, and so does this.
    int64_t bytes(int64_t count, MPI_Datatype type) { return count > 0 ? count * (*this)[type].bytes : 0; }
    __attribute__((always_inline)) Payload payload(int64_t count, MPI_Datatype type) {
        if (count <= 0) {
            return {};
        }
        const Datatype &known = (*this)[type];
        return {count * known.bytes, known.block, count == 1 ? known.one : known.many};
    }
    // The size, also giving the record the layout.
    int64_t transfer(trace::Record &record, int64_t count, MPI_Datatype type) {
        return payload(count, type).lay_out(record);
    }
    // The size, also giving the record a reduction's element and operation.
    __attribute__((always_inline)) int64_t reduction(trace::Record &record, int64_t count, MPI_Datatype type,
                                                     MPI_Op op) {
        if (count <= 0) {
            return 0;
        }
        const Datatype &known = (*this)[type];
        const Reduce kind = op == MPI_SUM ? Reduce::sum : kind_of(op);
        record.type = static_cast<uint8_t>(known.element);
        // MPI does no arithmetic on bytes, which stand for the elements that have no name in a trace.
        record.reduce = known.element == Type::byte && kind < Reduce::bitwise ? Reduce::user : kind;
        return count * known.bytes;
    }
    void forget(MPI_Datatype type) {
        known_.erase(handle_key(type));
        last_type_ = no_type;
    }

private:
    static constexpr uint64_t no_type = ~uint64_t{0};

    static Reduce kind_of(MPI_Op op);
    const Datatype &learn(MPI_Datatype type);
    void look_up(MPI_Datatype type);

    // Most calls have the datatype of the one before.
    uint64_t last_type_ = no_type;
    Datatype last_;
    HandleMap<Datatype> known_;
};

} // namespace motifdeck::pmpi
