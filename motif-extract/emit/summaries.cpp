#include "emit/summaries.hpp"

#include "transfers.hpp"

#include <cmath>
#include <map>

namespace motifdeck::extract {
namespace {

struct Bucket {
    int64_t bytes = 0;
    int64_t count = 0;
};

std::array<Bucket, 65> fill_buckets(const Runs &sizes) {
    std::array<Bucket, 65> buckets{};
    for (const Run &run : sizes) {
        buckets[size_bucket(run.value)].bytes += run.value * run.times;
        buckets[size_bucket(run.value)].count += run.times;
    }
    return buckets;
}

// The least distance at which sizes are four times as alike as neighbours are; 1 if there is none.
size_t period_of(const Runs &sizes) {
    // A line seldom stands for more exchanges in a step, and fewer turns than this may be alike by chance.
    constexpr size_t longest_period = 12;
    constexpr size_t fewest_turns = 8;
    const std::vector<int64_t> values = values_of(sizes, 64 * longest_period);
    const auto unlikeness = [&](size_t distance) {
        double sum = 0;
        for (size_t at = distance; at < values.size(); ++at) {
            sum += static_cast<double>(std::abs(values[at] - values[at - distance]));
        }
        return sum;
    };
    const double of_neighbors = unlikeness(1);
    for (size_t period = 2; period <= longest_period && fewest_turns * period <= values.size(); ++period) {
        if (4 * unlikeness(period) < of_neighbors) {
            return period;
        }
    }
    return 1;
}

Runs gather_in_stretches(const Runs &sizes, int64_t most_runs) {
    std::map<int64_t, int64_t> counts;
    int64_t total = 0;
    for (const Run &run : sizes) {
        counts[run.value] = 0;
        total += run.times;
    }
    const int64_t stretches = std::max<int64_t>(most_runs / static_cast<int64_t>(counts.size()), 1);
    Runs result;
    int64_t seen = 0;
    int64_t done = 0;
    for (const Run &run : sizes) {
        counts[run.value] += run.times;
        seen += run.times;
        if (seen * stretches >= (done + 1) * total) {
            done = seen * stretches / total;
            for (auto &[size, count] : counts) {
                append(result, size, count);
                count = 0;
            }
        }
    }
    return result;
}

} // namespace

BucketMeans::BucketMeans(const Runs &sizes, int64_t unit) {
    const auto buckets = fill_buckets(sizes);
    means_.fill(none);
    for (size_t index = 1; index < buckets.size(); ++index) {
        if (buckets[index].count > 0) {
            const double mean = static_cast<double>(buckets[index].bytes) / static_cast<double>(buckets[index].count);
            const int64_t near = std::llround(mean / static_cast<double>(unit)) * unit;
            means_[index] = std::abs(static_cast<double>(near) - mean) <= size_tolerance * mean ? near : none;
        }
    }
}

Runs BucketMeans::operator()(const Runs &sizes) const {
    Runs result;
    for (const Run &run : sizes) {
        const int64_t mean = means_[size_bucket(run.value)];
        append(result, mean == none ? run.value : mean, run.times);
    }
    return result;
}

Runs level_buckets(const Runs &sizes, int64_t unit) {
    auto left = fill_buckets(sizes);
    Runs result;
    for (const Run &run : sizes) {
        Bucket &bucket = left[size_bucket(run.value)];
        const int64_t units = bucket.bytes / unit;
        const int64_t smaller = units / bucket.count * unit;
        const int64_t larger_count = std::min(units % bucket.count, run.times);
        append(result, smaller + unit, larger_count);
        append(result, smaller, run.times - larger_count);
        bucket.bytes -= smaller * run.times + unit * larger_count;
        bucket.count -= run.times;
    }
    return result;
}

Runs gather_equal_sizes(Runs sizes, int64_t most_runs) {
    if (static_cast<int64_t>(shortest_cycle(sizes).size()) <= most_runs) {
        return sizes;
    }
    const size_t period = period_of(sizes);
    if (period == 1) {
        return gather_in_stretches(sizes, most_runs);
    }
    std::vector<int64_t> values = values_of(sizes);
    for (size_t phase = 0; phase < period; ++phase) {
        Runs own;
        for (size_t at = phase; at < values.size(); at += period) {
            append(own, values[at]);
        }
        size_t at = phase;
        for (const Run &run : gather_in_stretches(own, 1)) {
            for (int64_t time = 0; time < run.times; ++time, at += period) {
                values[at] = run.value;
            }
        }
    }
    Runs result;
    std::for_each(values.begin(), values.end(), [&](int64_t value) { append(result, value); });
    return result;
}

} // namespace motifdeck::extract
