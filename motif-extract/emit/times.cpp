#include "emit/times.hpp"

#include "deck/syntax/keys.hpp"
#include "emit/later_times.hpp"
#include "emit/lognormal.hpp"
#include "emit/rank_formulas.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace motifdeck::extract {
namespace {

// Shares of the run's compute. The first is well below the 2% that a rank's total may be off; the pace makes it up.
constexpr double share_left_out = 0.006;
// A detail is written if leaving it out would move this much.
constexpr double notable_share = 0.01;
// Noise is drawn where one deviation of it, on every use, would move this much.
constexpr double least_noise_share = 0.001;
// A table of ranks takes lines, so it needs more, and only the worst few get one.
constexpr double imbalanced_share = 0.03;
constexpr size_t most_imbalanced = 3;

// A longer pick() no longer fits its line.
constexpr int64_t most_listed_ranks = 8;
constexpr uint32_t most_picked_times = 8;
// Of each rank, and of the ranks. The spread that they give is only the first guess of the search.
constexpr size_t most_gap_samples = 2048;
constexpr size_t most_compared_ranks = 64;
// A series with more levels than this is noise, or needs all its times.
constexpr size_t most_stretches = 64;

double with_digits(double value, int digits) {
    const double step = std::max(std::pow(10, std::floor(std::log10(std::max(value, 1.0))) + 1 - digits), 1.0);
    return std::round(value / step) * step;
}

std::string short_number(double value, int digits) {
    char text[32];
    std::snprintf(text, sizeof text, "%.*g", digits, value);
    return text;
}

double sum_of(const std::vector<double> &values) { return std::accumulate(values.begin(), values.end(), 1.0); }

// With each scaled to a sum of 1.
double half_difference(const std::vector<double> &first, const std::vector<double> &second, size_t lag) {
    const double sums[] = {sum_of(first), sum_of(second)};
    double sum = 0;
    for (size_t at = 0; at < first.size(); ++at) {
        sum += std::abs(first[at] / sums[0] - second[(at + lag) % second.size()] / sums[1]);
    }
    return sum / 2;
}

// The series as a few levels. A level ends where three values in a row are a quarter above it, or below.
Runs levels_of(const Runs &runs, double &left_ns) {
    const std::vector<double> values = values_of<double>(runs);
    Runs levels;
    for (size_t first = 0, end = 0; first < values.size() && levels.size() <= most_stretches; first = end) {
        double sum = 0;
        const auto departs = [&] {
            const auto [low, high] = std::minmax_element(values.begin() + end, values.begin() + end + 3);
            const double level = sum / static_cast<double>(end - first);
            return *low > 1.25 * level || *high < level / 1.25;
        };
        for (; end < values.size() && (end < first + 3 || end + 3 > values.size() || !departs()); ++end) {
            sum += values[end];
        }
        const double level = sum / static_cast<double>(end - first);
        left_ns += std::accumulate(values.begin() + first, values.begin() + end, 0.0,
                                   [&](double left, double value) { return left + std::abs(value - level); });
        append(levels, std::llround(with_digits(level, 2)), static_cast<int64_t>(end - first));
    }
    left_ns += levels.size() > most_stretches ? INFINITY : 0;
    return levels;
}

// Each rank's levels; or nothing, if the times lie further from those than this in all.
std::vector<TableEntry> stretches_of(const Column &column, double most_left_ns) {
    std::vector<TableEntry> stretches;
    double left_ns = 0;
    for (const Column::Series &series : column.series()) {
        stretches.push_back({series.rank, none, levels_of(series.runs(), left_ns)});
        if (left_ns > most_left_ns) {
            return {};
        }
    }
    return stretches;
}

// In the largest unit that loses nothing.
std::string table_of_times(std::vector<TableEntry> entries, Tables &tables) {
    int64_t unit_ns = 1'000'000;
    for (const TableEntry &entry : entries) {
        for (const Run &run : entry.runs) {
            for (; run.value % unit_ns != 0;) {
                unit_ns /= 10;
            }
        }
    }
    for (TableEntry &entry : entries) {
        std::for_each(entry.runs.begin(), entry.runs.end(), [&](Run &run) { run.value /= unit_ns; });
        entry.runs = shortest_cycle(std::move(entry.runs));
    }
    return tables.add("gap", entries) + (unit_ns > 1 ? "*" + time_text(static_cast<double>(unit_ns)) : "");
}

} // namespace

std::string time_text(double ns) {
    ns = with_digits(ns, 3);
    for (const auto &[unit, name] : {std::pair(1e9, "s"), std::pair(1e6, "ms"), std::pair(1e3, "us")}) {
        if (ns >= unit) {
            return short_number(ns / unit, 12) + name;
        }
    }
    return short_number(ns, 12) + (ns > 0 ? "ns" : "");
}

double Times::Piece::imbalance_ns() const {
    double moved = 0;
    for (const Sum &sum : sums) {
        const double expected = mean_ns() * static_cast<double>(sum.count);
        const double chance = sum.count > 2 ? 2 * between_ranks * expected / std::sqrt(sum.count) : 0;
        moved += std::max(std::abs(sum.ns - expected) - chance, 0.0);
    }
    return moved;
}

const Column &Times::without_pauses(const Column &column, std::vector<TableEntry> &pauses) {
    double total_ns = 0;
    double uses = 0;
    for (const Column::Series &series : column.series()) {
        for (const Run &run : series.runs()) {
            total_ns += static_cast<double>(run.value) * static_cast<double>(run.times);
            uses += static_cast<double>(run.times);
        }
    }
    const auto is_pause = [&](int64_t ns) { return static_cast<double>(ns) - total_ns / uses >= least_pause_ns_; };
    const int64_t mean_ns = std::llround(total_ns / uses);
    for (const Column::Series &series : column.series()) {
        Runs &added = pauses.emplace_back(TableEntry{series.rank, none, {}}).runs;
        for (const Run &run : series.runs()) {
            append(added, is_pause(run.value) ? std::llround(with_digits(run.value - mean_ns, 2)) : 0, run.times);
        }
    }
    if (std::all_of(pauses.begin(), pauses.end(),
                    [](const TableEntry &own) { return own.runs.size() == 1 && own.runs[0].value == 0; })) {
        pauses.clear();
        return column;
    }
    return unpaused_.emplace_back(column.map(pool_, [&](int64_t, int64_t ns) { return is_pause(ns) ? mean_ns : ns; }));
}

bool Times::Key::is_uneven(double total_ns) const {
    return later != nullptr && misplaced_ns(*later) >= notable_share * total_ns;
}

bool Times::has_uneven_gaps() const {
    const double total_ns = std::accumulate(by_rank_ns_.begin(), by_rank_ns_.end(), 0.0);
    return std::any_of(keys_.begin(), keys_.end(), [&](const Key &key) { return key.is_uneven(total_ns); });
}

double Times::pause_ns(size_t count) const {
    auto longest = excesses_ns_;
    for (; longest.size() > count;) {
        longest.pop();
    }
    return longest.empty() ? INFINITY : longest.top();
}

std::string Times::add(const Column &recorded, Nest &nest) {
    Key &key = keys_.emplace_back();
    const Column &column = std::isfinite(least_pause_ns_) ? without_pauses(recorded, key.pauses) : recorded;
    key.column = &column;
    // The whole, the first iteration, and the rest; then each iteration of a short loop.
    std::vector<Piece> pieces(3 + most_picked_times);
    std::vector<std::vector<double>> samples(pieces.size());
    std::vector<std::vector<double>> earlier(pieces.size());
    std::vector<double> paired_ns(pieces.size());
    std::vector<double> sampled_ns(pieces.size());
    std::vector<Sum> sums;
    bool has_iterations = nest.levels() > 0;
    uint32_t last_index = 0;
    const size_t stride = (column.series().size() + most_compared_ranks - 1) / most_compared_ranks;
    for (size_t place = 0; place < column.series().size(); ++place) {
        const Column::Series &series = column.series()[place];
        const Runs runs = series.runs();
        const auto uses = std::accumulate(runs.begin(), runs.end(), size_t{0},
                                          [](size_t sum, const Run &run) { return sum + run.times; });
        const auto indices = has_iterations ? nest.indices(series.rank) : nullptr;
        // A motif may use a key several times in an iteration.
        has_iterations = has_iterations && indices->uses == uses;
        // Even steps could all land on a grid's edge.
        const bool is_sampled = mix(place, 0) % stride < 2;
        sums.assign(pieces.size(), {series.rank, 0, 0});
        const auto note = [&](size_t piece, double ns, int64_t times) {
            sums[piece].count += times;
            sums[piece].ns += ns * static_cast<double>(times);
            if (is_sampled && samples[piece].size() < most_gap_samples) {
                samples[piece].insert(samples[piece].end(), std::min<size_t>(times, most_gap_samples), ns);
            }
        };
        size_t use = 0;
        for (const Run &run : runs) {
            note(0, static_cast<double>(run.value), run.times);
            for (int64_t time = 0; has_iterations && time < run.times; ++time) {
                const uint32_t index = indices->levels[0][use++];
                last_index = std::max(last_index, index);
                note(index == 0 ? 1 : 2, static_cast<double>(run.value), 1);
                if (last_index < most_picked_times) {
                    note(3 + index, static_cast<double>(run.value), 1);
                }
            }
        }
        by_rank_ns_[series.rank] += sums[0].ns;
        for (size_t at = 0; at < pieces.size(); ++at) {
            Piece &piece = pieces[at];
            piece.sums.insert(piece.sums.end(), sums[at].count > 0 ? 1 : 0, sums[at]);
            piece.total_ns += sums[at].ns;
            piece.count += static_cast<double>(sums[at].count);
            if (samples[at].size() > 1 && !earlier[at].empty()) {
                const double own_ns = sum_of(samples[at]);
                // The scatter of a rank that hardly computes says nothing of another's, so a pair weighs as its lesser.
                const double pair_ns = std::min(own_ns, sum_of(earlier[at]));
                piece.between_ranks += pair_ns * half_difference(samples[at], earlier[at], 0);
                piece.over_time += own_ns * half_difference(samples[at], samples[at], samples[at].size() / 2 | 1U);
                paired_ns[at] += pair_ns;
                sampled_ns[at] += own_ns;
            }
            if (!samples[at].empty()) {
                earlier[at] = std::exchange(samples[at], {});
            }
        }
    }
    for (size_t at = 0; at < pieces.size(); ++at) {
        pieces[at].between_ranks /= std::max(paired_ns[at], 1.0);
        pieces[at].over_time /= std::max(sampled_ns[at], 1.0);
    }
    key.whole = pieces[0];
    key.picks = last_index > 1 && last_index < most_picked_times;
    if (has_iterations && last_index > 0) {
        key.iterations.assign(pieces.begin() + (key.picks ? 3 : 1), pieces.begin() + (key.picks ? 4 + last_index : 3));
    }
    double around_ranks_ns = 0;
    auto sum = key.whole.sums.begin();
    // With fewer uses, a rank's own mean hides most of its noise.
    constexpr int64_t fewest_uses = 8;
    const auto has_other_uses = [&](const Sum &other) {
        return other.count != sum->count || other.count < fewest_uses;
    };
    const bool is_balanced = key.whole.imbalance_ns() < imbalanced_share * key.whole.total_ns;
    std::vector<double> slowest(std::any_of(sum, key.whole.sums.end(), has_other_uses) ? 0 : sum->count);
    for (const Column::Series &series : column.series()) {
        const Runs runs = series.runs();
        const double mean_ns = sum->ns / static_cast<double>(sum->count);
        const double usual_ns = std::max(is_balanced ? key.whole.mean_ns() : mean_ns, 1.0);
        auto use = slowest.begin();
        for (const Run &run : runs) {
            const double slowness = static_cast<double>(run.value) / usual_ns;
            for (const auto end = use + std::min<int64_t>(run.times, slowest.end() - use); use != end; ++use) {
                *use = std::max(*use, slowness);
            }
            const double excess_ns = static_cast<double>(run.value) - key.whole.mean_ns();
            if (excess_ns > (excesses_ns_.size() < most_pauses ? 0 : excesses_ns_.top())) {
                excesses_ns_.push(excess_ns);
                if (excesses_ns_.size() > most_pauses) {
                    excesses_ns_.pop();
                }
            }
            key.irregularity_ns += std::abs(excess_ns) * static_cast<double>(run.times);
            around_ranks_ns += std::abs(static_cast<double>(run.value) - mean_ns) * static_cast<double>(run.times);
        }
        ++sum;
    }
    key.slowest = std::accumulate(slowest.begin(), slowest.end(), 0.0) / std::max<double>(slowest.size(), 1);
    const auto is_long = [](const Sum &own) { return own.count >= 12; };
    if (around_ranks_ns >= 0.1 * key.whole.total_ns &&
        std::all_of(key.whole.sums.begin(), key.whole.sums.end(), is_long)) {
        // Noise has levels too, by chance, but they explain little of it.
        key.stretches = stretches_of(column, around_ranks_ns / 3);
    }
    return std::to_string(keys_.size() - 1);
}

double Times::noise_for_slowest() const {
    const double total_ns = std::accumulate(by_rank_ns_.begin(), by_rank_ns_.end(), 0.0);
    const auto sum_over_keys = [&](const auto &slowest) {
        double sum_ns = 0;
        for (const Key &key : keys_) {
            const bool counts = key.slowest > 0 && key.whole.total_ns >= notable_share * total_ns;
            sum_ns += counts ? key.whole.total_ns * (slowest(key) - 1) : 0;
        }
        return sum_ns;
    };
    const auto excess_ns = [&](double noise) {
        return sum_over_keys([&](const Key &key) {
            return expected_largest(static_cast<double>(key.whole.sums.size()),
                                    sigma_of(key.whole.between_ranks, noise));
        });
    };
    const double wanted_ns = sum_over_keys([](const Key &key) { return key.slowest; });
    return wanted_ns > notable_share * total_ns ? solved(excess_ns, wanted_ns, 0.25, 4) : 1;
}

class Times::Writer {
public:
    Writer(const Times &times, const Detail &detail, Tables &tables)
        : times_(times), detail_(detail), tables_(tables),
          total_ns_(std::accumulate(times.by_rank_ns_.begin(), times.by_rank_ns_.end(), 0.0)),
          how_(times.keys_.size()) {
        const std::vector<Key> &keys = times.keys_;
        std::vector<size_t> order(keys.size());
        std::iota(order.begin(), order.end(), 0);
        std::stable_sort(order.begin(), order.end(),
                         [&](size_t a, size_t b) { return keys[a].whole.total_ns < keys[b].whole.total_ns; });
        std::vector<double> left_out_ns(times.by_rank_ns_.size());
        double all_left_out_ns = 0;
        for (const size_t at : detail.kept < keys.size() ? order : std::vector<size_t>()) {
            const std::vector<Sum> &sums = keys[at].whole.sums;
            const auto can_spare = [&](const Sum &sum) {
                return left_out_ns[sum.rank] + sum.ns <= notable_share * times.by_rank_ns_[sum.rank];
            };
            if (all_left_out_ns + keys[at].whole.total_ns <= share_left_out * total_ns_ &&
                std::all_of(sums.begin(), sums.end(), can_spare)) {
                std::for_each(sums.begin(), sums.end(), [&](const Sum &sum) { left_out_ns[sum.rank] += sum.ns; });
                all_left_out_ns += keys[at].whole.total_ns;
                how_[at] = How::left_out;
            }
        }
        std::stable_sort(order.begin(), order.end(),
                         [&](size_t a, size_t b) { return keys[a].worth() > keys[b].worth(); });
        std::vector<double> imbalances = {imbalanced_share * total_ns_};
        for (size_t place = 0; place < order.size(); ++place) {
            how_[order[place]] = place < detail.kept ? How::kept : how_[order[place]];
            for (const Piece *piece :
                 place < detail.kept ? std::vector<const Piece *>() : pieces_of(keys[order[place]])) {
                imbalances.push_back(piece->imbalance_ns());
            }
        }
        std::sort(imbalances.begin(), imbalances.end(), std::greater<>());
        least_imbalance_ns_ =
            std::max(imbalances[std::min(most_imbalanced, imbalances.size()) - 1], imbalanced_share * total_ns_);
    }

    void fill(std::vector<Statement> &body) {
        for (Statement &statement : body) {
            const std::vector<KeyInfo> keys = keys_of(statement);
            std::vector<Arg> args;
            // A call with no time of its own would take the next one of `gaps`, which matters if that is a table.
            bool keeps_zeros = statement.head == "compute";
            for (Arg &arg : statement.args) {
                const auto is_time = [&](const KeyInfo &key) {
                    return key.name == arg.key && key.meaning == Meaning::time;
                };
                if (std::any_of(keys.begin(), keys.end(), is_time)) {
                    arg.value = text_of(std::stoul(arg.value));
                    keeps_zeros = keeps_zeros || (arg.key == "gaps" && arg.value.find("gap") != std::string::npos);
                    if (arg.value == "0" && !keeps_zeros) {
                        continue;
                    }
                }
                args.push_back(std::move(arg));
            }
            statement.args = std::move(args);
            fill(statement.body);
            fill(statement.otherwise);
        }
    }

    bool has_draws = false;

private:
    enum class How : uint8_t { summarised, left_out, kept };

    std::vector<const Piece *> pieces_of(const Key &key) const {
        double moved_ns = 0;
        std::vector<const Piece *> pieces;
        for (const Piece &piece : key.iterations) {
            moved_ns += std::abs(piece.total_ns - piece.count * key.whole.mean_ns());
            pieces.push_back(&piece);
        }
        return moved_ns >= notable_share * total_ns_ ? pieces : std::vector{&key.whole};
    }

    std::string text_of(size_t number) {
        const Key &key = times_.keys_[number];
        std::string text = usual_text(number);
        if (!key.pauses.empty()) {
            const std::string pauses = table_of_times(key.pauses, tables_);
            text = text == "0" ? pauses : text + "+" + pauses;
        }
        if (detail_.places_gaps && key.is_uneven(total_ns_)) {
            text = (key.pauses.empty() ? text : "(" + text + ")") + "*" +
                   tables_.add("gap", tenths_of(*key.later), true) + "/10";
        }
        return text;
    }

    std::string usual_text(size_t number) {
        const Key &key = times_.keys_[number];
        if (how_[number] == How::left_out) {
            return "0";
        }
        if (how_[number] == How::kept) {
            // Within 1.5% of the mean, or of the time itself.
            const double step_ns = std::pow(10, std::floor(std::log10(std::max(0.03 * key.whole.mean_ns(), 1.0))));
            std::vector<TableEntry> entries;
            for (const Column::Series &series : key.column->series()) {
                entries.push_back({series.rank, none, {}});
                for (const Run &run : series.runs()) {
                    append(entries.back().runs,
                           std::llround(with_digits(std::round(static_cast<double>(run.value) / step_ns) * step_ns, 3)),
                           run.times);
                }
            }
            return table_of_times(std::move(entries), tables_);
        }
        if (!key.stretches.empty() && key.irregularity_ns >= imbalanced_share * total_ns_) {
            return table_of_times(key.stretches, tables_);
        }
        std::vector<std::string> items;
        for (const Piece *piece : pieces_of(key)) {
            items.push_back(text_of(*piece));
        }
        return items.size() == 1 ? items[0]
               : key.picks       ? call_text("pick", "i", items)
                                 : call_text("if", "i==0", items);
    }

    std::string text_of(const Piece &piece) {
        const bool is_by_rank = piece.total_ns > 0 && piece.imbalance_ns() >= least_imbalance_ns_;
        const bool is_notable = piece.total_ns >= notable_share * total_ns_;
        const double own = is_notable ? relative_deviation(piece.between_ranks, detail_.noise) : 0;
        std::string text = is_by_rank ? by_rank(piece) : time_text(piece.mean_ns());
        if (own * piece.total_ns > least_noise_share * total_ns_) {
            text = is_by_rank ? text + "*lognormal(1," + short_number(own, 2) + ")"
                              : "lognormal(" + text + "," + time_text(with_digits(own * piece.mean_ns(), 2)) + ")";
            has_draws = true;
        }
        // Few draws with a wide spread would be far from their mean, and all ranks' paces with them.
        const double together =
            std::sqrt(std::max(std::pow(piece.over_time, 2) - std::pow(piece.between_ranks, 2), 0.0));
        const double shared = relative_deviation(together, 1);
        if (piece.total_ns >= 10 * notable_share * total_ns_ && shared >= 0.1 &&
            shared <= 0.03 * std::sqrt(piece.sums[0].count)) {
            text += "*shared(lognormal(1," + short_number(shared, 2) + "))";
            has_draws = true;
        }
        return text;
    }

    std::string by_rank(const Piece &piece) {
        const auto ranks = static_cast<int64_t>(times_.by_rank_ns_.size());
        const double step_ns = std::pow(10, std::floor(std::log10(std::max(0.1 * piece.mean_ns(), 1.0))));
        std::vector<std::string> items(ranks <= most_listed_ranks ? ranks : 0, "0");
        std::vector<TableEntry> entries;
        for (const Sum &sum : piece.sums) {
            const double mean_ns = sum.ns / static_cast<double>(sum.count);
            entries.push_back(
                {sum.rank, none, {{std::llround(with_digits(std::round(mean_ns / step_ns) * step_ns, 2)), 1}}});
            if (!items.empty()) {
                items[sum.rank] = time_text(mean_ns);
            }
        }
        return items.empty() ? table_of_times(std::move(entries), tables_) : call_text("pick", "rank", items);
    }

    const Times &times_;
    const Detail &detail_;
    Tables &tables_;
    double total_ns_;
    std::vector<How> how_;
    double least_imbalance_ns_ = 0;
};

bool Times::fill(std::vector<Statement> &body, const Detail &detail, Tables &tables) const {
    Writer writer(*this, detail, tables);
    writer.fill(body);
    return writer.has_draws;
}

} // namespace motifdeck::extract
