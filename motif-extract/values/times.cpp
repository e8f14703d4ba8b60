#include "values/times.hpp"

#include "values/rank_formulas.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>

namespace motifdeck::extract {
namespace {

// Shares of a rank's compute time.
constexpr double share_left_out = 0.003;
constexpr double notable_share = 0.01;
constexpr double total_tolerance = 0.008;
constexpr double most_chance_error = 0.015;

constexpr int64_t most_listed_ranks = 8;

using Sums = std::vector<GapStatistics::Sum>;

double three_digits(double value) {
    const double step = value < 1000 ? 1 : std::pow(10, std::floor(std::log10(value)) - 2);
    return std::round(value / step) * step;
}

std::string short_number(double value, int digits) {
    char text[32];
    std::snprintf(text, sizeof text, "%.*g", digits, value);
    return text;
}

std::string time_text(double ns) {
    ns = three_digits(ns);
    for (const auto &[unit, name] : {std::pair(1e9, "s"), std::pair(1e6, "ms"), std::pair(1e3, "us")}) {
        if (ns >= unit) {
            return short_number(ns / unit, 12) + name;
        }
    }
    return short_number(ns, 12) + (ns > 0 ? "ns" : "");
}

// The variance of the logarithm, in the log-normal distribution with this Gini coefficient, erf(sigma / 2).
double log_variance(double gini) {
    double low = 0;
    double high = 2;
    for (int round = 0; round < 20; ++round) {
        double &bound = std::erf((low + high) / 4) < gini ? low : high;
        bound = (low + high) / 2;
    }
    return low * low;
}

// Gaps that get one mean, or one for each rank.
struct Piece {
    Sums sums;
    const GapStatistics *noise = nullptr;
    double mean_ns = 0;
    // The most that it is of any rank's time, and the most and the mean that one mean for all would be off by.
    double share = 0;
    double worst_error = 0;
    double mean_error = 0;
    bool is_left_out = false;
    bool is_by_rank = false;
    bool is_paced = false;

    static double own_mean_ns(const GapStatistics::Sum &sum) {
        return three_digits(static_cast<double>(sum.total_ns) / static_cast<double>(sum.count));
    }
    double written_ns(const GapStatistics::Sum &sum) const {
        return is_left_out ? 0 : (is_by_rank ? own_mean_ns(sum) : mean_ns) * static_cast<double>(sum.count);
    }
};

std::pair<double, double> total_and_count(const Sums &sums) {
    std::pair<double, double> result;
    for (const GapStatistics::Sum &sum : sums) {
        result.first += static_cast<double>(sum.total_ns);
        result.second += static_cast<double>(sum.count);
    }
    return result;
}

Sums merged(const Sums &first, const Sums &second) {
    Sums all(first.size() + second.size());
    std::merge(first.begin(), first.end(), second.begin(), second.end(), all.begin(),
               [](const auto &a, const auto &b) { return a.rank < b.rank; });
    Sums result;
    for (const GapStatistics::Sum &sum : all) {
        if (result.empty() || result.back().rank != sum.rank) {
            result.push_back({sum.rank, 0, 0});
        }
        result.back().count += sum.count;
        result.back().total_ns += sum.total_ns;
    }
    return result;
}

class TimeWriter {
public:
    TimeWriter(const TimeGoal &goal, Tables &tables)
        : goal_(goal), ranks_(static_cast<int64_t>(goal.totals_ns.size())), tables_(tables) {}

    std::vector<std::string> write(const std::vector<const LineGaps *> &lines) {
        std::vector<size_t> ends;
        for (const LineGaps *line : lines) {
            add_pieces(*line);
            ends.push_back(pieces_.size());
        }
        leave_out_the_least();
        choose_ranks_own_means();
        set_pace();
        std::vector<std::string> texts;
        size_t start = 0;
        for (const size_t end : ends) {
            const Piece &first = pieces_[start];
            const Piece &last = pieces_[end - 1];
            const auto paced = [&](const std::string &text, bool wanted) {
                return wanted && text != "0" ? text + pace_ : text;
            };
            std::string text = paced(text_of(first), first.is_paced && !last.is_paced);
            if (&last != &first) {
                text = call_text("if", "i==0", {text, paced(text_of(last), last.is_paced && !first.is_paced)});
            }
            text = text == "if(i==0,0,0)" ? "0" : paced(text, first.is_paced && last.is_paced);
            texts.push_back(text == "0" ? "" : text);
            start = end;
        }
        return texts;
    }

private:
    double share_of(int64_t rank, double ns) const { return ns / std::max(goal_.totals_ns[rank], 1.0); }

    Piece make_piece(Sums sums, const GapStatistics &noise) const {
        Piece piece{std::move(sums), &noise};
        const auto [total, count] = total_and_count(piece.sums);
        piece.mean_ns = three_digits(total / std::max(count, 1.0));
        for (const GapStatistics::Sum &sum : piece.sums) {
            const auto own = static_cast<double>(sum.total_ns);
            const double error = share_of(sum.rank, std::abs(own - piece.written_ns(sum)));
            piece.share = std::max(piece.share, share_of(sum.rank, own));
            piece.worst_error = std::max(piece.worst_error, error);
            piece.mean_error += error / static_cast<double>(ranks_);
        }
        return piece;
    }

    void add_pieces(const LineGaps &line) {
        Piece first = make_piece(line.first.sums(), line.first);
        Piece later = make_piece(line.later.sums(), line.later);
        const bool apart = (first.mean_ns > 3 * later.mean_ns && first.share > 2 * notable_share) ||
                           (later.mean_ns > 3 * first.mean_ns && later.share > 2 * notable_share &&
                            total_and_count(later.sums).second < 10 * total_and_count(first.sums).second);
        if (apart && !first.sums.empty() && !later.sums.empty()) {
            pieces_.push_back(std::move(first));
            pieces_.push_back(std::move(later));
        } else {
            pieces_.push_back(
                make_piece(merged(first.sums, later.sums), first.share > later.share ? line.first : line.later));
        }
    }

    template <typename Key>
    std::vector<Piece *> sorted_by(Key &&key) {
        std::vector<Piece *> order;
        std::for_each(pieces_.begin(), pieces_.end(), [&](Piece &piece) { order.push_back(&piece); });
        std::stable_sort(order.begin(), order.end(), [&](const Piece *a, const Piece *b) { return key(*a) < key(*b); });
        return order;
    }

    void leave_out_the_least() {
        double share = 0;
        for (Piece *piece : sorted_by([](const Piece &piece) { return piece.share; })) {
            piece->is_left_out = (share += piece->share) <= share_left_out;
        }
    }

    // A few ranks' means fit on the line. More need a table, which only a large imbalance earns.
    void choose_ranks_own_means() {
        constexpr size_t pieces_for_a_table = 25;
        size_t tables_left = 1 + pieces_.size() / pieces_for_a_table;
        for (Piece *piece : sorted_by([](const Piece &piece) { return -piece.mean_error; })) {
            if (piece->is_left_out || piece->sums.size() == 1) {
                continue;
            }
            if (ranks_ <= most_listed_ranks) {
                piece->is_by_rank = piece->worst_error > 2 * notable_share;
            } else if (tables_left > 0 && (piece->mean_error > 0.05 || piece->worst_error > 0.5)) {
                piece->is_by_rank = true;
                --tables_left;
            }
        }
    }

    // Each rank's factor on the paced pieces that brings its total right; 0 or less if there is none.
    std::vector<double> paces() const {
        std::vector<double> wanted = goal_.totals_ns;
        std::vector<double> paced(ranks_);
        for (const Piece &piece : pieces_) {
            for (const GapStatistics::Sum &sum : piece.sums) {
                paced[sum.rank] += piece.is_paced ? piece.written_ns(sum) : 0;
                wanted[sum.rank] -= piece.is_paced ? 0 : piece.written_ns(sum);
            }
        }
        for (int64_t rank = 0; rank < ranks_; ++rank) {
            const bool is_right = std::abs(share_of(rank, wanted[rank] - paced[rank])) <= total_tolerance;
            paced[rank] = is_right ? 1 : paced[rank] > 0 ? wanted[rank] / paced[rank] : 0;
        }
        return paced;
    }

    // What the shared means leave wrong is put right by one table of each rank's pace.
    void set_pace() {
        std::vector<double> factors = paces();
        if (std::all_of(factors.begin(), factors.end(), [](double factor) { return factor == 1; })) {
            return;
        }
        for (const bool everywhere : {false, true}) {
            for (Piece &piece : pieces_) {
                piece.is_paced = everywhere || piece.share >= notable_share;
            }
            factors = paces();
            if (std::all_of(factors.begin(), factors.end(), [](double factor) { return factor > 0.1; })) {
                break;
            }
        }
        const int64_t whole = *std::min_element(factors.begin(), factors.end()) > 0.5 ? 100 : 10'000;
        std::vector<TableEntry> entries;
        for (int64_t rank = 0; rank < ranks_; ++rank) {
            const double steps = std::max(factors[rank], 0.0) * static_cast<double>(whole);
            entries.push_back({rank, none, {{std::llround(three_digits(steps)), 1}}});
        }
        pace_ = "*" + tables_.add("pace", entries) + "/" + std::to_string(whole);
    }

    std::string means_of(const Piece &piece) {
        if (!piece.is_by_rank) {
            return time_text(piece.mean_ns);
        }
        std::vector<std::string> items(std::min(ranks_, most_listed_ranks), "0");
        std::vector<TableEntry> entries;
        for (const GapStatistics::Sum &sum : piece.sums) {
            items[sum.rank % most_listed_ranks] = time_text(Piece::own_mean_ns(sum));
            entries.push_back({sum.rank, none, {{std::llround(Piece::own_mean_ns(sum)), 1}}});
        }
        return ranks_ <= most_listed_ranks ? call_text("pick", "rank", items) : tables_.add("gap", entries);
    }

    // Standard deviations over the mean: each rank's own, and the one that all share. 0 where it would not show.
    std::pair<double, double> noise_of(const Piece &piece) const {
        const double count = total_and_count(piece.sums).second / static_cast<double>(piece.sums.size());
        if (!goal_.with_noise || count < 4 || piece.share < notable_share) {
            return {0, 0};
        }
        // Few draws of a wide distribution would miss the total.
        const double widest = most_chance_error * std::sqrt(count) / piece.share;
        const double own_variance = log_variance(piece.noise->spread_between_ranks());
        const double shared_variance = std::max(log_variance(piece.noise->spread_over_time()) - own_variance, 0.0);
        const double own = std::min(std::sqrt(std::expm1(own_variance)), widest);
        const double shared = std::min(std::sqrt(std::expm1(shared_variance)), std::sqrt(widest * widest - own * own));
        return {own * piece.share >= 0.003 ? own : 0, shared >= 0.15 && shared * piece.share >= 0.02 ? shared : 0};
    }

    std::string text_of(const Piece &piece) {
        if (piece.is_left_out || (piece.mean_ns == 0 && !piece.is_by_rank)) {
            return "0";
        }
        std::string text = means_of(piece);
        const auto [own, shared] = noise_of(piece);
        if (own > 0 && !piece.is_by_rank) {
            text = call_text("lognormal", text, {time_text(own * piece.mean_ns)});
        } else if (own > 0) {
            text += "*lognormal(1," + short_number(own, 2) + ")";
        }
        return text + (shared > 0 ? "*shared(lognormal(1," + short_number(shared, 2) + "))" : "");
    }

    const TimeGoal &goal_;
    int64_t ranks_;
    Tables &tables_;
    std::vector<Piece> pieces_;
    std::string pace_;
};

} // namespace

std::vector<std::string> write_times(const std::vector<const LineGaps *> &lines, const TimeGoal &goal, Tables &tables) {
    return TimeWriter(goal, tables).write(lines);
}

} // namespace motifdeck::extract
