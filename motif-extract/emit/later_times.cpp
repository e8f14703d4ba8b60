#include "emit/later_times.hpp"

#include <cmath>
#include <numeric>

namespace motifdeck::extract {

double misplaced_ns(const LaterTimes &later) {
    double moved_ns = 0;
    for (const auto &[order, sums_ns] : later.sums_ns) {
        const double mean_ns =
            std::accumulate(sums_ns.begin(), sums_ns.end(), 0.0) / static_cast<double>(sums_ns.size());
        for (const int64_t ns : sums_ns) {
            moved_ns += std::max(static_cast<double>(ns) - mean_ns, 0.0);
        }
    }
    return moved_ns;
}

std::vector<TableEntry> tenths_of(const LaterTimes &later) {
    std::vector<TableEntry> entries;
    for (const auto &[rank, order] : later.orders) {
        const std::vector<int64_t> &sums_ns = later.sums_ns.at(order);
        const double mean_ns =
            std::accumulate(sums_ns.begin(), sums_ns.end(), 1.0) / static_cast<double>(sums_ns.size());
        Runs tenths;
        // Rounding the running sum keeps the total.
        int64_t so_far_ns = 0;
        int64_t given = 0;
        for (const int64_t ns : sums_ns) {
            const int64_t due = std::llround(10 * static_cast<double>(so_far_ns += ns) / mean_ns);
            append(tenths, due - std::exchange(given, due), 1);
        }
        // The row starts again at each use of the line, so its cycle must hold from one use into the next.
        for (const Run &run : Runs(tenths)) {
            append(tenths, run.value, run.times);
        }
        entries.push_back({rank, none, given > 0 ? shortest_cycle(std::move(tenths)) : Runs{{10, 1}}});
    }
    return entries;
}

} // namespace motifdeck::extract
