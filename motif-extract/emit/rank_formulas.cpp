#include "emit/rank_formulas.hpp"

#include "deck/events/event.hpp"

#include <algorithm>
#include <map>

namespace motifdeck::extract {
namespace {

// A longer pick() no longer fits its line, and a table is shorter.
constexpr int64_t most_picked_ranks = 8;

using Formula = std::optional<std::string>;

int64_t wrapped(int64_t value, int64_t size) { return (value % size + size) % size; }
// The step of least size that does the same on a ring.
int64_t shortest_step(int64_t step, int64_t size) {
    step = wrapped(step, size);
    return 2 * step > size ? step - size : step;
}
std::string value_text(int64_t value) { return value == none ? "none" : std::to_string(value); }

class RankFitter {
public:
    RankFitter(const std::vector<RankValue> &values, int64_t ranks, Number sort, const std::string &variable)
        : values_(values), first_(values.front()), ranks_(ranks), sort_(sort), rank_(variable) {}

    Formula smooth() const {
        if (fits([&](int64_t) { return first_.value; })) {
            return value_text(first_.value);
        }
        Formula found = sort_ == Number::rank ? peer() : std::nullopt;
        // Any two amounts lie on a line.
        return found || (values_.size() < 3 && sort_ == Number::amount) ? found : line();
    }

    // A smooth formula with one rank, or the ranks past the edge of a grid, left out of it.
    Formula with_exception() const {
        for (const RankValue &odd : {values_.front(), values_.back()}) {
            std::vector<RankValue> rest;
            std::copy_if(values_.begin(), values_.end(), std::back_inserter(rest),
                         [&](RankValue other) { return other.rank != odd.rank; });
            const bool enough = rest.size() > 2 || rest.front().value == rest.back().value;
            if (const Formula usual = enough ? RankFitter(rest, ranks_, sort_, rank_).smooth() : std::nullopt) {
                const bool is_last = odd.rank == ranks_ - 1 && ranks_ > 2;
                return call_text("if", rank_ + "==" + (is_last ? "ranks-1" : std::to_string(odd.rank)),
                                 {value_text(odd.value), *usual});
            }
        }
        return sort_ == Number::rank ? open_shift() : std::nullopt;
    }

    Formula listed() const {
        for (int64_t period = 2; period <= std::min(ranks_, most_picked_ranks); ++period) {
            std::map<int64_t, int64_t> items;
            if (fits_each([&](RankValue at) { return items.emplace(at.rank % period, at.value).first->second; })) {
                std::vector<std::string> texts(period, "0");
                for (const auto &[place, value] : items) {
                    texts[place] = value_text(value);
                }
                return call_text("pick", rank_, texts);
            }
        }
        return std::nullopt;
    }

private:
    template <typename Function>
    bool fits_each(Function &&function) const {
        return std::all_of(values_.begin(), values_.end(), [&](RankValue at) { return function(at) == at.value; });
    }
    template <typename Function>
    bool fits(Function &&function) const {
        return fits_each([&](RankValue at) { return function(at.rank); });
    }

    Formula line() const {
        const int64_t slope = (values_[1].value - first_.value) / (values_[1].rank - first_.rank);
        constexpr int64_t steepest = int64_t{1} << 52;
        if (std::abs(slope) > steepest / ranks_) {
            return std::nullopt;
        }
        const int64_t base = first_.value - slope * first_.rank;
        if (!fits([&](int64_t rank) { return base + slope * rank; })) {
            return std::nullopt;
        }
        return slope < 0 ? plus(std::to_string(base), slope, rank_) : plus(plus("", slope, rank_), base);
    }

    // Calls attempt(stride, extent) for each way that an axis can lie in a grid of all ranks.
    template <typename Attempt>
    Formula on_some_axis(Attempt &&attempt) const {
        std::vector<int64_t> divisors;
        for (int64_t divisor = 1; divisor <= ranks_; ++divisor) {
            if (ranks_ % divisor == 0) {
                divisors.push_back(divisor);
            }
        }
        for (const int64_t stride : divisors) {
            for (const int64_t extent : divisors) {
                if (Formula found = extent > 1 && ranks_ / stride % extent == 0 ? attempt(stride, extent) : Formula()) {
                    return found;
                }
            }
        }
        return std::nullopt;
    }

    std::string coordinate(int64_t stride, int64_t extent) const {
        return rank_ + (stride > 1 ? "//" + std::to_string(stride) : "") +
               (stride * extent < ranks_ ? "%" + std::to_string(extent) : "");
    }

    Formula peer() const {
        const int64_t step = first_.value - first_.rank;
        if (fits([&](int64_t rank) { return rank + step; })) {
            return plus(rank_, step);
        }
        if (fits([&](int64_t rank) { return wrapped(rank + step, ranks_); })) {
            return "(" + plus(rank_, shortest_step(step, ranks_)) + ")%ranks";
        }
        if (fits([&](int64_t rank) { return rank ^ first_.rank ^ first_.value; }) && first_.value >= 0) {
            return call_text("xor", rank_, {std::to_string(first_.rank ^ first_.value)});
        }
        if (fits([&](int64_t rank) { return ranks_ - 1 - rank; })) {
            return "ranks-1-" + rank_;
        }
        return on_some_axis([&](int64_t stride, int64_t extent) { return along_axis(stride, extent); });
    }

    // A fixed place on the rank's own line of a grid, or a shift along that line.
    Formula along_axis(int64_t stride, int64_t extent) const {
        const auto place = [&](int64_t rank) { return rank / stride % extent; };
        const std::string start = plus(rank_, -stride, "(" + coordinate(stride, extent) + ")");
        if (fits([&](int64_t rank) { return rank + (place(first_.value) - place(rank)) * stride; })) {
            return plus(start, place(first_.value) * stride);
        }
        const int64_t step = shortest_step(place(first_.value) - place(first_.rank), extent);
        if (fits([&](int64_t rank) { return rank + (wrapped(place(rank) + step, extent) - place(rank)) * stride; })) {
            const std::string moved = plus(stride > 1 ? rank_ + "//" + std::to_string(stride) : rank_, step);
            return plus(start, stride, "((" + moved + ")%" + std::to_string(extent) + ")");
        }
        return std::nullopt;
    }

    Formula open_shift() const {
        return on_some_axis([&](int64_t stride, int64_t extent) -> Formula {
            for (const int64_t step : {stride, -stride}) {
                const int64_t edge = step > 0 ? extent - 1 : 0;
                if (fits([&](int64_t rank) { return rank / stride % extent == edge ? none : rank + step; })) {
                    return call_text("if", coordinate(stride, extent) + "==" + std::to_string(edge),
                                     {"none", plus(rank_, step)});
                }
            }
            return std::nullopt;
        });
    }

    const std::vector<RankValue> &values_;
    RankValue first_;
    int64_t ranks_;
    Number sort_;
    const std::string &rank_;
};

} // namespace

std::optional<std::string> rank_formula(const std::vector<RankValue> &values, int64_t ranks, Number sort,
                                        const std::string &variable) {
    const RankFitter fitter(values, ranks, sort, variable);
    Formula found = fitter.smooth();
    found = found ? found : fitter.with_exception();
    return found ? found : fitter.listed();
}

std::string plus(const std::string &sum, int64_t factor, const std::string &term) {
    if (factor == 0) {
        return sum.empty() ? "0" : sum;
    }
    const std::string start = sum == "0" ? "" : sum == "none" ? "-1" : sum;
    const std::string size = std::to_string(std::abs(factor));
    const std::string product = term.empty() ? size : std::abs(factor) == 1 ? term : size + "*" + term;
    return start + (factor < 0 ? "-" : start.empty() ? "" : "+") + product;
}

std::string call_text(const std::string &name, const std::string &first, const std::vector<std::string> &items) {
    std::string text = name + "(" + first;
    for (const std::string &item : items) {
        text += "," + item;
    }
    return text + ")";
}

} // namespace motifdeck::extract
