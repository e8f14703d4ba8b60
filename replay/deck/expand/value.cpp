#include "deck/expand/value.hpp"

#include "deck/base/error.hpp"
#include "deck/base/limits.hpp"
#include "deck/base/random.hpp"
#include "deck/base/text.hpp"

#include <algorithm>
#include <cmath>

namespace motifdeck {
namespace {

bool fits(double value) { return std::abs(value) <= max_number; }

double modulo(double a, double b) { return a - b * std::floor(a / b); }

// An argument out of range gives NaN, which is refused where the value is used.
double permuted(double x, double n, double key, bool inverse) {
    if (!(x >= 0 && std::round(x) < std::round(n) && fits(n) && fits(key))) {
        return NAN;
    }
    return static_cast<double>(permute(std::llround(x), std::llround(n), std::llround(key), inverse));
}

double pair_result(Term term, double a, double b) {
    switch (term) {
    case Term::add:
        return a + b;
    case Term::subtract:
        return a - b;
    case Term::multiply:
        return a * b;
    case Term::divide:
        return a / b;
    case Term::floor_divide:
        return std::floor(a / b);
    case Term::modulo:
        return modulo(a, b);
    case Term::power:
        return std::pow(a, b);
    case Term::equal:
        return a == b ? 1 : 0;
    case Term::unequal:
        return a != b ? 1 : 0;
    case Term::less:
        return a < b ? 1 : 0;
    case Term::less_equal:
        return a <= b ? 1 : 0;
    case Term::min:
        return std::min(a, b);
    case Term::max:
        return std::max(a, b);
    default:
        return fits(a) && fits(b) ? static_cast<double>(std::llround(a) ^ std::llround(b)) : NAN;
    }
}

double standard_normal(uint64_t key) {
    return std::sqrt(-2 * std::log(unit_draw(key))) * std::cos(2 * M_PI * unit_draw(mix(key, 1)));
}

bool of_message(View view) { return view == View::sending || view == View::receiving; }

uint64_t pair_and_side(int64_t src, int64_t dst, View view) {
    const uint64_t side = of_message(view) ? static_cast<uint64_t>(view) : 0;
    return ((src + 1) * (max_ranks + 1) + dst + 1) * 4 + side;
}

[[noreturn]] __attribute__((noinline)) void refuse_missing_row(const TableIndex &table, int64_t src, int64_t dst) {
    throw Error("table " + shown(table.name()) + " has no row for " +
                (dst == none ? "rank " + std::to_string(src) : std::to_string(src) + ">" + std::to_string(dst)));
}

} // namespace

double fold(const ValueNode &node) { return Evaluator(0, 0)(node); }

size_t Evaluator::CursorHash::operator()(const CursorKey &key) const { return mix(key[0], key[1]); }

double Evaluator::compute(const ValueNode &node) {
    // Arguments go strictly from left to right, as each use of a table takes its next value.
    const auto arg = [&](size_t index) { return (*this)(*node.args[index]); };
    switch (node.term) {
    case Term::variable:
        return variables[node.key];
    case Term::src:
        return static_cast<double>(src_);
    case Term::dst:
        return static_cast<double>(dst_);
    case Term::normal:
    case Term::lognormal:
    case Term::uniform:
    case Term::exponential:
    case Term::empirical:
        return std::max(draw(node), 0.0);
    case Term::both:
        return arg(0) != 0 && arg(1) != 0 ? 1 : 0;
    case Term::either:
        return arg(0) != 0 || arg(1) != 0 ? 1 : 0;
    case Term::choose:
        return arg(arg(0) != 0 ? 1 : 2);
    case Term::pick: {
        const double index = std::round(arg(0));
        const auto items = static_cast<int64_t>(node.args.size() - 1);
        return fits(index) ? arg(1 + (static_cast<int64_t>(index) % items + items) % items) : NAN;
    }
    case Term::abs:
        return std::abs(arg(0));
    case Term::floor:
        return std::floor(arg(0));
    case Term::ceil:
        return std::ceil(arg(0));
    case Term::round:
        return std::round(arg(0));
    case Term::sqrt:
        return std::sqrt(arg(0));
    case Term::log2:
        return std::log2(arg(0));
    case Term::permute:
    case Term::unpermute: {
        const double x = arg(0);
        const double n = arg(1);
        return permuted(x, n, arg(2), node.term == Term::unpermute);
    }
    default: {
        double result = arg(0);
        for (size_t index = 1; index < node.args.size(); ++index) {
            result = pair_result(node.term, result, arg(index));
        }
        return result;
    }
    }
}

double Evaluator::next_in_table(const ValueNode &node) {
    const int64_t src = of_message(node.view) ? src_ : rank_;
    const int64_t dst = of_message(node.view) ? dst_ : none;
    const uint64_t pair = pair_and_side(src, dst, node.view);
    if (node.cursor_pair != static_cast<int64_t>(pair)) {
        node.cursor = &cursors_[{reinterpret_cast<uintptr_t>(node.table), pair}];
        node.cursor_pair = static_cast<int64_t>(pair);
    }
    Cursor &cursor = *node.cursor;
    if (cursor.current.times == 0) {
        // A block that goes to all has no one receiver, but each may have a row of its own for it.
        const int64_t viewer = of_message(node.view) && dst == none ? rank_ : dst;
        cursor.row = cursor.row != nullptr ? cursor.row
                     : node.row != nullptr ? node.row
                                           : node.table->find(src, viewer);
        if (cursor.row == nullptr) {
            refuse_missing_row(*node.table, src, dst);
        }
        cursor.current = cursor.row->runs[cursor.run];
    }
    if (++cursor.taken == cursor.current.times) {
        cursor.taken = cursor.current.times = 0;
        cursor.run = cursor.run + 1 == cursor.row->runs.size() ? 0 : cursor.run + 1;
    }
    return static_cast<double>(cursor.current.value);
}

double Evaluator::draw(const ValueNode &node) {
    uint64_t key = mix(seed_, node.key);
    if (of_message(node.view)) {
        // The two ends may have different loops, but they agree on which message this is.
        key = mix(key, channel_);
        const int64_t message = cursors_[{key, pair_and_side(src_, dst_, node.view)}].taken++;
        key = mix(mix(key, pair_and_side(src_, dst_, View::everyone)), message);
    } else {
        for (size_t loop = 0; loop < open_loops; ++loop) {
            key = mix(key, fits(variables[loop]) ? static_cast<int64_t>(variables[loop]) : 0);
        }
        key = mix(key, node.view == View::own ? rank_ : none);
    }
    if (node.term == Term::empirical) {
        return (*this)(*node.args[key % node.args.size()]);
    }
    const double a = (*this)(*node.args[0]);
    if (node.term == Term::exponential) {
        return -a * std::log(unit_draw(key));
    }
    const double b = (*this)(*node.args[1]);
    if (node.term == Term::uniform) {
        return a + (b - a) * unit_draw(key);
    }
    if (node.term == Term::normal || a <= 0) {
        return node.term == Term::normal ? a + b * standard_normal(key) : 0;
    }
    const double variance = std::log1p(b * b / (a * a));
    return a * std::exp(std::sqrt(variance) * standard_normal(key) - variance / 2);
}

} // namespace motifdeck
