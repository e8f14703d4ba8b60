#include "deck/expand/scope.hpp"

#include "deck/base/error.hpp"
#include "deck/base/text.hpp"

#include <algorithm>
#include <cmath>

namespace motifdeck {
namespace {

// Fills grid[axis...] with the factors of n, none above `highest`, whose largest are the smallest.
bool factor_evenly(int64_t n, size_t axis, int64_t highest, const std::vector<int64_t> &divisors,
                   std::vector<int64_t> &grid) {
    const auto left = static_cast<double>(grid.size() - axis);
    if (left == 0) {
        return n == 1;
    }
    for (const int64_t factor : divisors) {
        if (factor > highest) {
            break;
        }
        if (n % factor == 0 && std::pow(factor, left) + 0.5 >= static_cast<double>(n) &&
            factor_evenly(n / factor, axis + 1, factor, divisors, grid)) {
            grid[axis] = factor;
            return true;
        }
    }
    return false;
}

} // namespace

std::vector<int64_t> divisors_of(int64_t n) {
    std::vector<int64_t> divisors;
    for (int64_t low = 1; low * low <= n; ++low) {
        if (n % low == 0) {
            divisors.insert(divisors.end(), {low, n / low});
        }
    }
    std::sort(divisors.begin(), divisors.end());
    divisors.erase(std::unique(divisors.begin(), divisors.end()), divisors.end());
    return divisors;
}

std::vector<int64_t> even_grid(int64_t n, int64_t axes) {
    std::vector<int64_t> grid(axes);
    factor_evenly(n, 0, n, divisors_of(n), grid);
    return grid;
}

bool is_reserved_name(std::string_view name) {
    constexpr std::string_view reserved[] = {"i", "rank", "ranks", "src", "dst", "yes", "no", "none"};
    return std::find(std::begin(reserved), std::end(reserved), name) != std::end(reserved);
}

std::vector<std::string> set_names(const Arg &set, const Job &job) {
    const std::string key = lower(set.key);
    const size_t dot = key.rfind('.');
    if (dot != std::string::npos && key.substr(0, dot) != lower(job.name)) {
        return {};
    }
    const std::vector<std::string_view> names = split(std::string_view(key).substr(dot + 1), ',');
    return {names.begin(), names.end()};
}

JobNames::JobNames(const Job &job, const std::string &file, const std::vector<Arg> &set) {
    const auto refuse_taken = [&](const std::string &name, int line) {
        if (is_reserved_name(name) || params.count(name) != 0 || tables.count(name) != 0) {
            throw Error(file, line, "the name " + shown(name) + " is taken; choose another");
        }
    };
    for (const Arg &arg : job.params) {
        const std::vector<std::string_view> names = split(arg.key, ',');
        const size_t order = params.size();
        for (size_t item = 0; item < names.size(); ++item) {
            refuse_taken(std::string(names[item]), arg.line);
            params[std::string(names[item])] = {arg.value, item,     names.size() > 1 ? names.size() : 0,
                                                order,     arg.line, {}};
        }
    }
    for (const Table &table : job.tables) {
        refuse_taken(table.name, table.line);
        tables.try_emplace(table.name, table, file);
    }
    for (const Arg &arg : set) {
        const std::vector<std::string> names = set_names(arg, job);
        for (size_t item = 0; item < names.size(); ++item) {
            if (const auto found = params.find(names[item]); found != params.end()) {
                Param &param = found->second;
                param = {arg.value, item, names.size() > 1 ? names.size() : 0, param.order, param.line, {}};
            }
        }
    }
}

ValueNode *Scope::make(Term term) {
    ValueNode &node = nodes_.add({});
    node.term = term;
    return &node;
}

const ValueNode *Scope::constant(double number) {
    ValueNode *node = make(Term::constant);
    node->number = number;
    return node;
}

const ValueNode *Scope::apply(Term term, std::vector<const ValueNode *> args) {
    const ValueNode &first = *args[0];
    if (first.constant() && term == Term::choose) {
        return args[first.number != 0 ? 1 : 2];
    }
    if (first.constant() && term == Term::pick && std::abs(first.number) < 1e15) {
        const auto items = static_cast<int64_t>(args.size() - 1);
        return args[1 + (std::llround(first.number) % items + items) % items];
    }
    const bool decided = first.constant() && term == (first.number == 0 ? Term::both : Term::either);
    ValueNode node;
    node.term = term;
    node.args = std::move(args);
    if (decided ||
        std::all_of(node.args.begin(), node.args.end(), [](const ValueNode *arg) { return arg->constant(); })) {
        return constant(fold(node));
    }
    return &nodes_.add(std::move(node));
}

void Scope::bind(const std::string &name, size_t place) {
    ValueNode *node = make(Term::variable);
    node->key = place;
    bound_.push_back({name, node});
}

void Scope::bind(const std::vector<Arg> &arguments) {
    const size_t end = bound_.size();
    for (const Arg &arg : arguments) {
        bound_.push_back({arg.key, nullptr, remembered_formula(arg.value), end});
    }
}

} // namespace motifdeck
