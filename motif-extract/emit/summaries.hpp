// Shortens a pair's sizes, within what a default deck promises.
#pragma once

#include "model/column.hpp"

#include <array>

namespace motifdeck::extract {

// The share by which a pair's bytes may be off, with a little to spare.
constexpr double size_tolerance = 0.009;

// Gives each size the mean of its power-of-two bucket, as a multiple of `unit`. The result depends on the size
// alone, so the two ends agree on it whatever their orders.
class BucketMeans {
public:
    BucketMeans(const Runs &sizes, int64_t unit);
    Runs operator()(const Runs &sizes) const;

private:
    // None where no multiple of the unit is near enough to the mean.
    std::array<int64_t, 65> means_{};
};

// Keeps the histogram and the total exactly, with two neighbouring sizes in each bucket.
Runs level_buckets(const Runs &sizes, int64_t unit);

// Brings equal sizes together, within stretches of the row, if it has more runs than this. Where small and large sizes
// take turns, each keeps its turn: 8 900 16 900 8 900 16 900 becomes 8 900 8 900 16 900 16 900.
Runs gather_equal_sizes(Runs sizes, int64_t most_runs = 16);

} // namespace motifdeck::extract
