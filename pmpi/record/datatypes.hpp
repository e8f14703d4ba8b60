// What a trace keeps of a datatype: its size, its element, and how it lies in memory.
#pragma once

#include "record/handle_map.hpp"
#include "trace/record.hpp"

#include <mpi.h>

namespace motifdeck::pmpi {

struct Datatype {
    int64_t bytes = 0;
    // Bytes in each contiguous piece, on average.
    int64_t block = 0;
    Type element = Type::byte;
    // Of one item, and of several in a row.
    Layout one = Layout::contiguous;
    Layout many = Layout::contiguous;

    // Gives the record the layout of `count` items, unless it already has one with gaps.
    void lay_out(trace::Record &record, int64_t count) const {
        const Layout layout = count == 1 ? one : many;
        if (layout != Layout::contiguous && count > 0 && record.layout == Layout::contiguous) {
            record.layout = layout;
            record.block = block;
        }
    }
};

class Datatypes {
public:
    // Valid until the next look-up.
    const Datatype &operator[](MPI_Datatype type) {
        const Datatype *known = known_.find(handle_key(type));
        return known != nullptr ? *known : learn(type);
    }
    // The size of `count` items. MPI ignores the datatype of an empty buffer, and so does this.
    int64_t bytes(int64_t count, MPI_Datatype type) { return count > 0 ? count * (*this)[type].bytes : 0; }
    // The same, also giving the record their layout.
    int64_t transfer(trace::Record &record, int64_t count, MPI_Datatype type) {
        if (count <= 0) {
            return 0;
        }
        const Datatype &known = (*this)[type];
        known.lay_out(record, count);
        return count * known.bytes;
    }
    // The same, also giving the record a reduction's element and operation.
    int64_t reduction(trace::Record &record, int64_t count, MPI_Datatype type, MPI_Op op);
    void forget(MPI_Datatype type) { known_.erase(handle_key(type)); }

private:
    const Datatype &learn(MPI_Datatype type);

    HandleMap<Datatype> known_;
};

} // namespace motifdeck::pmpi
