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

} // namespace motifdeck::extract
