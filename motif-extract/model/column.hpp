// The values that one key, loop count or condition takes on each rank.
#pragma once

#include "packing.hpp"

#include <deque>
#include <optional>

namespace motifdeck::extract {

using Runs = std::vector<Run>;

inline void append(Runs &runs, int64_t value, int64_t times = 1) {
    if (!runs.empty() && runs.back().value == value) {
        runs.back().times += times;
    } else if (times > 0) {
        runs.push_back({value, times});
    }
}

// The first values, one by one.
template <typename Value = int64_t>
std::vector<Value> values_of(const Runs &runs, size_t most = SIZE_MAX) {
    std::vector<Value> values;
    for (auto run = runs.begin(); run != runs.end() && values.size() < most; ++run) {
        values.insert(values.end(), std::min<size_t>(run->times, most - values.size()), static_cast<Value>(run->value));
    }
    return values;
}

// The length of the shortest start that gives all these items when it is repeated (Knuth, Morris and Pratt).
template <typename Item, typename Equal = std::equal_to<>>
size_t shortest_period(const Item *items, size_t count, Equal equal = {}) {
    // For each start of the items: the length of its longest proper end that is also a start.
    std::vector<size_t> border(count);
    for (size_t at = 1, length = 0; at < count; border[at++] = length) {
        while (length > 0 && !equal(items[at], items[length])) {
            length = border[length - 1];
        }
        length += equal(items[at], items[length]) ? 1 : 0;
    }
    return count > 0 ? count - border.back() : 0;
}

// The shortest start of the values that gives them all when it is repeated, as a table's row is.
Runs shortest_cycle(Runs runs);
uint64_t hash_runs(const Runs &runs);

// Holds each distinct series of values once, so that equal series have the same address.
class SeriesPool {
public:
    const std::string *add(const std::string &packed) {
        const std::string *&known = by_hash_[trace::checksum(packed)];
        return known = known != nullptr ? known : &all_.emplace_back(packed);
    }

private:
    std::deque<std::string> all_;
    ByHash<const std::string *> by_hash_;
};

class Column {
public:
    struct Series {
        int64_t rank;
        const std::string *packed;

        Runs runs() const;
        std::optional<int64_t> constant() const;
    };

    void push(int64_t value, int64_t times = 1) {
        if (value != value_) {
            close_run();
            value_ = value;
        }
        times_ += times;
    }
    // What has been pushed since the last call is this rank's. Ranks come in order.
    void end_rank(int64_t rank, SeriesPool &pool) {
        if (times_ > 0 || !open_.empty()) {
            end_series(rank, pool);
        }
    }

    // The same, for each of this many ranks, in a column that has no others.
    void end_all_ranks(int64_t ranks, SeriesPool &pool);

    // Only for ranks that have values.
    const std::vector<Series> &series() const { return series_; }
    const Series *find(int64_t rank) const;
    // The value, if it is the only one on any rank.
    std::optional<int64_t> constant() const;

    // The column with each value changed.
    template <typename Change>
    Column map(SeriesPool &pool, Change &&change) const {
        Column changed;
        for (const Series &series : series_) {
            for (const Run &run : series.runs()) {
                changed.push(change(series.rank, run.value), run.times);
            }
            changed.end_rank(series.rank, pool);
        }
        return changed;
    }

private:
    void end_series(int64_t rank, SeriesPool &pool);
    void close_run() {
        if (times_ > 0) {
            pack(open_, (value_ - closed_value_) * 2 + (times_ > 1 ? 1 : 0));
            if (times_ > 1) {
                pack(open_, times_);
            }
            closed_value_ = value_;
            times_ = 0;
        }
    }

    int64_t value_ = 0;
    int64_t times_ = 0;
    int64_t closed_value_ = 0;
    std::string open_;
    std::vector<Series> series_;
};

} // namespace motifdeck::extract
