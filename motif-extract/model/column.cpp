#include "model/column.hpp"

#include "deck/base/random.hpp"

#include <algorithm>

namespace motifdeck::extract {
namespace {

Run next_run(Unpacker &packed, int64_t previous_value) {
    const int64_t code = packed.next();
    const int64_t is_long = code & 1;
    return {previous_value + (code - is_long) / 2, is_long != 0 ? packed.next() : 1};
}

bool same_run(const Run &a, const Run &b) { return a.value == b.value && a.times == b.times; }

} // namespace

Runs shortest_cycle(Runs runs) {
    if (runs.size() == 1) {
        runs[0].times = 1;
    }
    if (runs.size() < 3) {
        return runs;
    }
    // The first and last runs may be cut short, so the period is that of the others.
    const size_t period = shortest_period(runs.data() + 1, runs.size() - 2, same_run);
    const auto is_part = [](const Run &part, const Run &whole) {
        return part.value == whole.value && part.times <= whole.times;
    };
    if (is_part(runs[0], runs[period]) && is_part(runs.back(), runs[runs.size() - 1 - period])) {
        runs[period].times -= runs[0].times;
        runs.resize(runs[period].times > 0 ? period + 1 : period);
    }
    return runs;
}

uint64_t hash_runs(const Runs &runs) {
    uint64_t hash = mix(0, 0);
    for (const Run &run : runs) {
        hash = mix(mix(hash, run.value), run.times);
    }
    return hash;
}

Runs Column::Series::runs() const {
    Runs result;
    // A run takes a byte at least, and most take two or more.
    result.reserve((packed->size() + 1) / 2);
    int64_t value = 0;
    for (Unpacker from(*packed); !from.done();) {
        value = result.emplace_back(next_run(from, value)).value;
    }
    return result;
}

std::optional<int64_t> Column::Series::constant() const {
    Unpacker from(*packed);
    const Run run = next_run(from, 0);
    return from.done() ? std::optional(run.value) : std::nullopt;
}

void Column::end_series(int64_t rank, SeriesPool &pool) {
    close_run();
    closed_value_ = 0;
    const bool as_before = !series_.empty() && *series_.back().packed == open_;
    series_.push_back({rank, as_before ? series_.back().packed : pool.add(open_)});
    open_.clear();
}

void Column::end_all_ranks(int64_t ranks, SeriesPool &pool) {
    end_rank(0, pool);
    for (int64_t rank = 1; rank < ranks && !series_.empty(); ++rank) {
        series_.push_back({rank, series_[0].packed});
    }
}

const Column::Series *Column::find(int64_t rank) const {
    if (static_cast<size_t>(rank) < series_.size() && series_[rank].rank == rank) {
        return &series_[rank];
    }
    const auto at = std::partition_point(series_.begin(), series_.end(), [&](Series s) { return s.rank < rank; });
    return at != series_.end() && at->rank == rank ? &*at : nullptr;
}

std::optional<int64_t> Column::constant() const {
    const std::optional<int64_t> first = series_.empty() ? std::nullopt : series_[0].constant();
    const bool same = std::all_of(series_.begin(), series_.end(), [&](Series s) { return s.constant() == first; });
    return same ? first : std::nullopt;
}

} // namespace motifdeck::extract
