// What a rank gives to a collective, and what it gets.
#pragma once

#include "deck/events/comms.hpp"

#include <numeric>

namespace motifdeck {

// Either `blocks` blocks of `bytes` each, or those in `list`.
struct Side {
    int64_t blocks = 0;
    int64_t bytes = 0;
    List list;

    int64_t size(int64_t block) const { return list.empty() ? bytes : list[block]; }
    int64_t total() const {
        return list.empty() ? blocks * bytes : std::accumulate(list.begin(), list.end(), int64_t{0});
    }
};

struct Sides {
    Side out;
    Side in;
};

constexpr bool is_reduction(Op op) {
    return (op >= Op::reduce && op <= Op::exscan) || op == Op::reduce_scatter_block || op == Op::reduce_scatter;
}

// Throws Error if the event's lists do not fit the communicator.
Sides sides_of(const Event &event, const Comm &comm, int64_t rank);

} // namespace motifdeck
