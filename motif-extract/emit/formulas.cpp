#include "emit/formulas.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace motifdeck::extract {
namespace {

// Beyond these, a value no longer shares a line of 120 with its statement, and a table is shorter.
constexpr uint32_t most_picked_iterations = 8;
constexpr size_t longest_formula = 72;

// Whether check(use, value) holds for each of a rank's values.
template <typename Check>
bool each_use(const Column::Series &series, const Indices &indices, Check &&check) {
    size_t use = 0;
    for (const Run &run : series.runs()) {
        for (int64_t time = 0; time < run.times; ++time, ++use) {
            // A motif may use a key more than once in an iteration.
            if (use == indices.uses || !check(use, run.value)) {
                return false;
            }
        }
    }
    return use == indices.uses;
}

// How much a value grows with each loop's index, learnt from one use to the next.
class Slopes {
public:
    Slopes(size_t levels, int64_t modulus) : slopes_(levels), modulus_(modulus) {}

    // The rest of the value once the indices' part is taken away.
    int64_t base(const Indices &indices, size_t use, int64_t value) const {
        for (size_t level = 0; level < slopes_.size(); ++level) {
            value -= at(level) * indices.levels[level][use];
        }
        return reduced(value);
    }

    // The outermost loop that has moved on takes whatever change the known slopes do not explain.
    bool learn(const Indices &indices, size_t use, int64_t unexplained) {
        for (size_t level = slopes_.size(); level-- > 0;) {
            const int64_t moved = int64_t{indices.levels[level][use]} - indices.levels[level][use - 1];
            if (moved != 0 && !slopes_[level]) {
                // A deck works in doubles, which hold whole numbers up to twice this.
                constexpr int64_t steepest = int64_t{1} << 52;
                const int64_t change = reduced(unexplained);
                const int64_t slope = (modulus_ != 0 && 2 * change > modulus_ ? change - modulus_ : change) / moved;
                if (std::abs(slope) > steepest / static_cast<int64_t>(indices.uses + indices.levels[level][use])) {
                    return false;
                }
                slopes_[level] = slope;
                unexplained -= slope * moved;
            }
        }
        return reduced(unexplained) == 0;
    }

    int64_t at(size_t level) const { return slopes_[level].value_or(0); }

private:
    int64_t reduced(int64_t value) const { return modulus_ == 0 ? value : (value % modulus_ + modulus_) % modulus_; }

    std::vector<std::optional<int64_t>> slopes_;
    int64_t modulus_;
};

bool has_three_values(const Column &column) {
    return std::any_of(column.series().begin(), column.series().end(),
                       [](const Column::Series &series) { return shortest_cycle(series.runs()).size() >= 3; });
}

} // namespace

std::string Formulas::text(const Column &column, Number sort, std::string_view key) {
    std::vector<RankValue> constants;
    for (const Column::Series &series : column.series()) {
        if (const std::optional<int64_t> value = series.constant()) {
            constants.push_back({series.rank, *value});
        }
    }
    if (constants.size() == column.series().size()) {
        return by_rank(constants, sort, key);
    }
    std::optional<std::string> found;
    if (nest_.levels() > 0) {
        // Any two values lie on a line.
        if (has_three_values(column)) {
            found = advancing(column, sort, 0, key);
            if (sort == Number::rank) {
                found = found ? found : pairing(column);
                found = found ? found : advancing(column, sort, ranks_, key);
            }
        }
        found = found ? found : by_iteration(column, sort);
    }
    return found ? *found : table(column, key);
}

std::string Formulas::table(const Column &column, std::string_view key) {
    std::vector<TableEntry> entries;
    const std::string *previous = nullptr;
    bool ends_at_start = true;
    const auto length = [](const Runs &runs) {
        return std::accumulate(runs.begin(), runs.end(), int64_t{0},
                               [](int64_t sum, const Run &run) { return sum + run.times; });
    };
    for (const Column::Series &series : column.series()) {
        Runs runs = series.packed == previous ? entries.back().runs : shortest_cycle(series.runs());
        ends_at_start = ends_at_start && (series.packed == previous || length(series.runs()) % length(runs) == 0);
        entries.push_back({series.rank, none, std::move(runs)});
        previous = series.packed;
    }
    return tables_.add(key, entries, ends_at_start);
}

std::string Formulas::by_rank(const std::vector<RankValue> &values, Number sort, std::string_view key) {
    if (const std::optional<std::string> formula = rank_formula(values, ranks_, sort)) {
        return *formula;
    }
    std::vector<TableEntry> entries;
    entries.reserve(values.size());
    for (const RankValue &at : values) {
        entries.push_back({at.rank, none, {{at.value, 1}}});
    }
    return tables_.add(key, entries);
}

// base(rank) + a*i + b*k..., perhaps wrapping.
std::optional<std::string> Formulas::advancing(const Column &column, Number sort, int64_t modulus,
                                               std::string_view key) {
    Slopes slopes(nest_.levels(), modulus);
    std::vector<RankValue> bases;
    // Learning a slope moves the bases of the ranks before, so they are worked out in a second round.
    for (const bool learning : {true, false}) {
        bases.clear();
        for (const Column::Series &series : column.series()) {
            const auto indices = nest_.indices(series.rank);
            int64_t base = 0;
            if (!each_use(series, *indices, [&](size_t use, int64_t value) {
                    const int64_t change = slopes.base(*indices, use, value) - base;
                    const bool fits = use == 0 || (learning ? slopes.learn(*indices, use, change) : change == 0);
                    base = slopes.base(*indices, use, value);
                    return fits && (modulus == 0 || value >= 0);
                })) {
                return std::nullopt;
            }
            bases.push_back({series.rank, base});
        }
    }
    std::string sum = by_rank(bases, sort, key);
    // One wrapping at the end does for both.
    if (const std::string wrap = ")%ranks"; modulus != 0 && sum[0] == '(' && sum.find(wrap) == sum.find(')')) {
        sum = sum.substr(1, sum.size() - wrap.size() - 1);
    }
    for (size_t level = nest_.levels(); level-- > 0;) {
        if (slopes.at(level) != 0) {
            sum = plus(sum, slopes.at(level), nest_.index_name(level));
        }
    }
    return modulus == 0 ? sum : "(" + sum + ")%ranks";
}

// The partners of a pairwise exchange, or of recursive doubling.
std::optional<std::string> Formulas::pairing(const Column &column) {
    const std::pair<const char *, int64_t (*)(int64_t)> forms[] = {
        {"xor(rank,i)", [](int64_t i) { return i; }},
        {"xor(rank,i+1)", [](int64_t i) { return i + 1; }},
        {"xor(rank,2^i)", [](int64_t i) { return int64_t{1} << std::min<int64_t>(i, 62); }},
    };
    for (const auto &form : forms) {
        if (std::all_of(column.series().begin(), column.series().end(), [&](const Column::Series &series) {
                const auto indices = nest_.indices(series.rank);
                return each_use(series, *indices, [&](size_t use, int64_t value) {
                    return value == (series.rank ^ form.second(indices->levels[0][use]));
                });
            })) {
            return form.first;
        }
    }
    return std::nullopt;
}

// A formula of the rank for each iteration of a short loop.
std::optional<std::string> Formulas::by_iteration(const Column &column, Number sort) {
    std::vector<std::vector<RankValue>> values;
    for (const Column::Series &series : column.series()) {
        const auto indices = nest_.indices(series.rank);
        if (!each_use(series, *indices, [&](size_t use, int64_t value) {
                const uint32_t index = std::min(indices->levels[0][use], most_picked_iterations);
                values.resize(std::max<size_t>(values.size(), index + 1));
                if (values[index].empty() || values[index].back().rank != series.rank) {
                    values[index].push_back({series.rank, value});
                }
                return values[index].back().value == value;
            })) {
            return std::nullopt;
        }
    }
    std::vector<std::string> items;
    for (const std::vector<RankValue> &at_index : values) {
        const std::optional<std::string> item = at_index.empty() ? "0" : rank_formula(at_index, ranks_, sort);
        if (!item) {
            return std::nullopt;
        }
        items.push_back(*item);
    }
    // In a longer loop, only the first iteration may differ.
    const bool is_long = items.size() > most_picked_iterations;
    if (is_long && std::adjacent_find(items.begin() + 1, items.end(), std::not_equal_to<>()) != items.end()) {
        return std::nullopt;
    }
    const std::string text = is_long ? call_text("if", "i==0", {items[0], items[1]}) : call_text("pick", "i", items);
    return text.size() <= longest_formula ? std::optional(text) : std::nullopt;
}

} // namespace motifdeck::extract
