// Gives a formula its meaning for one rank: looks up names and functions, and works out what is fixed.
#include "deck/base/error.hpp"
#include "deck/base/limits.hpp"
#include "deck/base/random.hpp"
#include "deck/base/text.hpp"
#include "deck/expand/scope.hpp"
#include "deck/syntax/formula.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace motifdeck {
namespace {

struct Operator {
    std::string_view sign;
    Term term;
    bool swapped = false;
};

// A unary operator takes 0 as its left side.
constexpr Operator operators[] = {
    {"+", Term::add},         {"-", Term::subtract},
    {"*", Term::multiply},    {"//", Term::floor_divide},
    {"/", Term::divide},      {"%", Term::modulo},
    {"^", Term::power},       {"||", Term::either},
    {"&&", Term::both},       {"==", Term::equal},
    {"!", Term::equal},       {"!=", Term::unequal},
    {"<=", Term::less_equal}, {">=", Term::less_equal, true},
    {"<", Term::less},        {">", Term::less, true},
};

struct Function {
    std::string_view name;
    Term term;
    size_t least;
    size_t most;
};

constexpr size_t any_number = SIZE_MAX;
constexpr Function functions[] = {
    {"min", Term::min, 1, any_number},
    {"max", Term::max, 1, any_number},
    {"abs", Term::abs, 1, 1},
    {"floor", Term::floor, 1, 1},
    {"ceil", Term::ceil, 1, 1},
    {"round", Term::round, 1, 1},
    {"sqrt", Term::sqrt, 1, 1},
    {"log2", Term::log2, 1, 1},
    {"xor", Term::exclusive_or, 2, 2},
    {"if", Term::choose, 3, 3},
    {"pick", Term::pick, 2, any_number},
    {"permute", Term::permute, 3, 3},
    {"unpermute", Term::unpermute, 3, 3},
    {"normal", Term::normal, 2, 2},
    {"lognormal", Term::lognormal, 2, 2},
    {"uniform", Term::uniform, 2, 2},
    {"exponential", Term::exponential, 1, 1},
    {"empirical", Term::empirical, 1, any_number},
    {"grid", Term::list, 2, 2},
    {"shared", Term::constant, 1, 1},
};

} // namespace

class ValueReader {
public:
    using Items = std::vector<const ValueNode *>;

    ValueReader(Scope &scope, const Use &use) : scope_(scope), use_(use) {}

    Items whole(const Formula &formula) {
        Items items;
        add_items(formula, items);
        return items;
    }

    // A list of several items is one node.
    const ValueNode *read(const Formula &formula) {
        count_terms(1);
        if (++depth_ > max_value_depth) {
            throw Error("a value may nest at most " + std::to_string(max_value_depth) + " deep");
        }
        using Form = Formula::Form;
        const ValueNode *node = formula.form == Form::number ? scope_.constant(formula.number)
                                : formula.form == Form::name ? lookup(formula.text)
                                : formula.form == Form::call ? call(formula.text, formula.args)
                                : formula.form == Form::list ? joined(items_of(formula.args))
                                                             : operate(formula);
        --depth_;
        return node;
    }

    bool used_rank = false;

private:
    void count_terms(size_t terms) {
        terms_ += static_cast<int64_t>(terms);
        if (terms_ > max_value_terms) {
            throw Error("a value may have at most " + std::to_string(max_value_terms) + " terms");
        }
    }

    void add_items(const Formula &formula, Items &items) {
        const ValueNode *item = read(formula);
        if (item->term == Term::list) {
            items.insert(items.end(), item->args.begin(), item->args.end());
        } else {
            items.push_back(item);
        }
    }

    Items items_of(const std::vector<Formula> &formulas) {
        Items items;
        for (const Formula &formula : formulas) {
            add_items(formula, items);
        }
        return items;
    }

    const ValueNode *joined(Items items) {
        if (items.size() == 1) {
            return items[0];
        }
        ValueNode *node = scope_.make(Term::list);
        node->args = std::move(items);
        return node;
    }

    const ValueNode *operate(const Formula &formula) {
        const auto *op = std::find_if(std::begin(operators), std::end(operators),
                                      [&](const Operator &known) { return known.sign == formula.text; });
        const ValueNode *left = formula.args.size() == 1 ? scope_.constant(0) : read(formula.args[0]);
        const ValueNode *right = read(formula.args.back());
        if (left->term == Term::list || right->term == Term::list) {
            throw Error("a list cannot be used in arithmetic");
        }
        return op->swapped ? scope_.apply(op->term, {right, left}) : scope_.apply(op->term, {left, right});
    }

    const ValueNode *call(const std::string &name, const std::vector<Formula> &given) {
        const auto *function =
            std::find_if(std::begin(functions), std::end(functions), [&](const Function &f) { return f.name == name; });
        if (function == std::end(functions)) {
            std::vector<std::string_view> names;
            for (const Function &known : functions) {
                names.push_back(known.name);
            }
            throw Error("there is no function " + shown(name) + suggestion(name, names));
        }
        const bool outer_shared = std::exchange(shared_, shared_ || name == "shared");
        Items args = items_of(given);
        shared_ = outer_shared;
        if (args.size() < function->least || args.size() > function->most) {
            throw Error(name + " takes " + (function->most == any_number ? "at least " : "") +
                        std::to_string(function->least) + (function->least == 1 ? " value" : " values"));
        }
        if (function->term == Term::constant) {
            return args[0];
        }
        if (function->term == Term::list) {
            return grid(*args[0], *args[1]);
        }
        if (function->term > Term::empirical) {
            return scope_.apply(function->term, std::move(args));
        }
        if (std::any_of(args.begin(), args.end(),
                        [](const ValueNode *arg) { return arg->constant() && arg->number < 0; })) {
            throw Error(name + " takes no negative values");
        }
        ValueNode *node = scope_.make(function->term);
        node->view = shared_ && use_.view == View::own ? View::everyone : use_.view;
        node->key = mix(use_.key, draws_++);
        node->args = std::move(args);
        return node;
    }

    const ValueNode *grid(const ValueNode &n, const ValueNode &axes) {
        constexpr int most_axes = 8;
        if (!axes.constant() || !(axes.number >= 1 && axes.number <= most_axes)) {
            throw Error("a grid has from 1 to " + std::to_string(most_axes) + " axes");
        }
        if (scope_.ranks_ == 0) {
            return joined(Items(std::llround(axes.number), unknown()));
        }
        if (!n.constant() || !(n.number >= 1 && n.number <= max_ranks) || n.number != std::floor(n.number)) {
            throw Error("a grid needs a fixed, whole number of ranks" +
                        (n.constant() ? ", not " + shown(n.number) : ""));
        }
        Items items;
        for (const int64_t extent : even_grid(std::llround(n.number), std::llround(axes.number))) {
            items.push_back(scope_.constant(static_cast<double>(extent)));
        }
        return joined(items);
    }

    // Stands for a number that is not known while a deck is only being checked.
    const ValueNode *unknown() { return scope_.make(Term::src); }

    const ValueNode *number(int64_t value) { return scope_.constant(static_cast<double>(value)); }
    bool of_message() const { return use_.view == View::sending || use_.view == View::receiving; }

    const ValueNode *lookup(const std::string &name) {
        // A parameter means the same wherever it is used, so it cannot see a loop.
        for (size_t at = scope_.bound_.size(); visible_params_ == SIZE_MAX && at-- > 0;) {
            const Scope::Binding &binding = scope_.bound_[at];
            if (binding.name == name && (binding.node != nullptr || at < visible_arguments_)) {
                return binding.node != nullptr ? binding.node : argument(binding);
            }
        }
        if (is_reserved_name(name)) {
            return built_in(name);
        }
        const JobNames &names = scope_.names_;
        if (const auto found = names.params.find(name); found != names.params.end()) {
            return param(name, found->second);
        }
        if (const auto found = names.tables.find(name); found != names.tables.end()) {
            return table(found->second);
        }
        std::vector<std::string_view> known = {"rank", "ranks"};
        for (const auto &[other, _] : names.params) {
            known.push_back(other);
        }
        for (const auto &[other, _] : names.tables) {
            known.push_back(other);
        }
        std::sort(known.begin(), known.end());
        throw Error("there is no parameter or table " + shown(name) + suggestion(name, known));
    }

    const ValueNode *argument(const Scope::Binding &binding) {
        const size_t outer = std::exchange(visible_arguments_, binding.callers_end);
        const ValueNode *node = read(*binding.argument);
        visible_arguments_ = outer;
        return node;
    }

    const ValueNode *built_in(const std::string &name) {
        if (name == "yes" || name == "no" || name == "none") {
            return number(name == "yes" ? 1 : name == "no" ? 0 : none);
        }
        if (name == "i") {
            throw Error("'i' is a loop's iteration, and has no meaning outside a loop or in a parameter");
        }
        if (scope_.ranks_ == 0 || name == "ranks") {
            return scope_.ranks_ == 0 ? unknown() : number(scope_.ranks_);
        }
        used_rank = true;
        if (of_message()) {
            const std::optional<int64_t> &end = name == "dst" ? use_.dst : use_.src;
            return end ? number(*end) : scope_.make(name == "dst" ? Term::dst : Term::src);
        }
        if (name != "rank") {
            throw Error(shown(name) + " has a meaning only in a message's size");
        }
        return number(scope_.rank_);
    }

    const ValueNode *table(const TableIndex &index) {
        used_rank = true;
        const Row *row = scope_.ranks_ == 0     ? nullptr
                         : !of_message()        ? index.find(scope_.rank_, none)
                         : use_.src && use_.dst ? index.find(*use_.src, *use_.dst)
                                                : nullptr;
        if (row != nullptr && row->runs.size() == 1) {
            return number(row->runs[0].value);
        }
        ValueNode *node = scope_.make(Term::table);
        node->table = &index;
        // A cancelled message may have no peer, and then goes by the rank.
        node->row = of_message() && use_.dst == none ? nullptr : row;
        // The rest of the rank is compiled while its values come from memory.
        __builtin_prefetch(row != nullptr ? row->runs.data() : nullptr);
        node->view = use_.view;
        return node;
    }

    const ValueNode *param(const std::string &name, const JobNames::Param &param) {
        if (param.order >= visible_params_) {
            throw Error(shown(name) + " is used before it is set");
        }
        Items items;
        if (param.known) {
            count_terms(param.known->size());
            for (const double item : *param.known) {
                items.push_back(scope_.constant(item));
            }
            return joined(items);
        }
        const size_t outer_visible = std::exchange(visible_params_, param.order);
        const bool outer_used_rank = std::exchange(used_rank, false);
        items = whole(*remembered_formula(param.text));
        if (param.items != 0 && items.size() != param.items) {
            throw Error(std::to_string(param.items) + " names need as many values, but " + shown(param.text) + " has " +
                        std::to_string(items.size()));
        }
        items = param.items == 0 ? items : Items{items[param.item]};
        if (!used_rank &&
            std::all_of(items.begin(), items.end(), [](const ValueNode *item) { return item->constant(); })) {
            param.known.emplace();
            for (const ValueNode *item : items) {
                param.known->push_back(item->number);
            }
        }
        used_rank = used_rank || outer_used_rank;
        visible_params_ = outer_visible;
        return joined(items);
    }

    Scope &scope_;
    const Use &use_;
    // Of the scope's bindings. A procedure's argument sees its caller's parameters, and not its own.
    size_t visible_arguments_ = SIZE_MAX;
    size_t visible_params_ = SIZE_MAX;
    int64_t terms_ = 0;
    uint64_t draws_ = 0;
    int depth_ = 0;
    bool shared_ = false;
};

const ValueNode *Scope::read(std::string_view text, const Use &use) {
    if (is_plain_number(text)) {
        used_rank_ = false;
        return constant(static_cast<double>(whole_number(text, max_number)));
    }
    ValueReader reader(*this, use);
    const ValueNode *node = reader.read(*remembered_formula(text));
    used_rank_ = reader.used_rank;
    return node;
}

std::vector<const ValueNode *> Scope::items(std::string_view text, const Use &use) {
    const ValueNode *node = read(text, use);
    return node->term == Term::list ? node->args : std::vector{node};
}

const ValueNode *Scope::value(std::string_view text, const Use &use) {
    const ValueNode *node = read(text, use);
    if (node->term == Term::list) {
        throw Error("expected one value, but " + shown(text) + " is a list");
    }
    return node;
}

} // namespace motifdeck
