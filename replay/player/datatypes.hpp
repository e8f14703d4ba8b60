// Describes payloads to MPI: any number of bytes in any layout, and the elements and operations of reductions.
#pragma once

#include "deck/events/event.hpp"

#include <mpi.h>

#include <climits>
#include <map>
#include <set>
#include <string>
#include <tuple>

namespace motifdeck {

struct Payload {
    int count;
    MPI_Datatype type;
    // The memory that it covers.
    size_t span;
};

// The blocks of a vector collective, in units of one type.
struct VectorShape {
    std::vector<int> counts;
    std::vector<int> starts;
    MPI_Datatype type = MPI_BYTE;
    int64_t unit_bytes = 1;
    size_t unit_span = 1;
    size_t span = 0;

    // Lays the blocks out one after another. With `starts_in_bytes`, as MPI_Alltoallw takes them.
    void place(bool starts_in_bytes);
};

// A reduction's element, and an operation that MPI defines on it.
struct Reduction {
    MPI_Datatype type;
    MPI_Op op;
    int64_t element_bytes;
    size_t element_span;

    int64_t elements(int64_t bytes) const { return (bytes + element_bytes - 1) / element_bytes; }
};

class Datatypes {
public:
    explicit Datatypes(std::set<std::string> &notes) : notes_(notes) {}
    Datatypes(const Datatypes &) = delete;
    Datatypes &operator=(const Datatypes &) = delete;
    ~Datatypes();

    // A type stays valid until hundreds of others have been asked for.
    Payload shape(int64_t bytes, const Event &event) {
        if (event.layout == Layout::contiguous && bytes <= INT_MAX) {
            return {static_cast<int>(bytes), MPI_BYTE, static_cast<size_t>(bytes)};
        }
        return derived_shape(bytes, event.layout, event.block);
    }
    void vector_shape(List bytes, const Event &event, VectorShape &shape);

    // For blocks that come to `total` bytes.
    Reduction reduction(const Event &event, int64_t total);

private:
    using Key = std::tuple<int64_t, Layout, int64_t>;

    Payload derived_shape(int64_t bytes, Layout layout, int64_t block);
    MPI_Datatype cached(int64_t bytes, Layout layout, int64_t block);
    MPI_Op user_operation();

    std::set<std::string> &notes_;
    // When `recent_` fills it replaces `older_`, so sizes that never repeat take bounded memory.
    std::map<Key, MPI_Datatype> recent_;
    std::map<Key, MPI_Datatype> older_;
    MPI_Op user_operation_ = MPI_OP_NULL;
};

} // namespace motifdeck
