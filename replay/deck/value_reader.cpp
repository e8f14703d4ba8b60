// The grammar of values.
#include "deck/error.hpp"
#include "deck/limits.hpp"
#include "deck/random.hpp"
#include "deck/scope.hpp"
#include "deck/text.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace motifdeck {
namespace {

struct Operator {
    std::string_view sign;
    int strength;
    Term term;
    bool swapped = false;
};

// Longer signs come before their prefixes.
constexpr Operator operators[] = {
    {"||", 1, Term::either},  {"&&", 2, Term::both},       {"==", 3, Term::equal},
    {"!=", 3, Term::unequal}, {"<=", 3, Term::less_equal}, {">=", 3, Term::less_equal, true},
    {"<", 3, Term::less},     {">", 3, Term::less, true},  {"+", 4, Term::add},
    {"-", 4, Term::subtract}, {"*", 5, Term::multiply},    {"//", 5, Term::floor_divide},
    {"/", 5, Term::divide},   {"%", 5, Term::modulo},      {"^", 7, Term::power},
};
constexpr int sign_strength = 6;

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
    using Items = std::vector<const Node *>;

    ValueReader(Scope &scope, const Use &use) : scope_(scope), use_(use) {}

    Items whole(std::string_view text) {
        const std::string_view outer = std::exchange(rest_, text);
        Items items = list();
        if (!trim(rest_).empty()) {
            throw Error("cannot make sense of " + shown(trim(rest_)) + " in " + shown(text));
        }
        rest_ = outer;
        return items;
    }

    bool used_rank = false;

private:
    bool take(std::string_view sign) {
        rest_ = trim(rest_);
        const bool there = rest_.substr(0, sign.size()) == sign;
        rest_.remove_prefix(there ? sign.size() : 0);
        return there;
    }

    void count_terms(size_t terms) {
        terms_ += static_cast<int64_t>(terms);
        if (terms_ > max_value_terms) {
            throw Error("a value may have at most " + std::to_string(max_value_terms) + " terms");
        }
    }

    void go_deeper() {
        if (++depth_ > max_value_depth) {
            throw Error("a value may nest at most " + std::to_string(max_value_depth) + " deep");
        }
    }

    Items list() {
        Items items;
        do {
            const Node *item = expression(0);
            if (item->term == Term::list) {
                items.insert(items.end(), item->args.begin(), item->args.end());
            } else {
                items.push_back(item);
            }
        } while (take(","));
        return items;
    }

    Items enclosed_list() {
        Items items = list();
        if (!take(")")) {
            throw Error(rest_.empty() ? "a ')' is missing" : "expected ')' before " + shown(rest_));
        }
        return items;
    }

    const Node *joined(Items items) {
        if (items.size() == 1) {
            return items[0];
        }
        Node *node = scope_.make(Term::list);
        node->args = std::move(items);
        return node;
    }

    const Node *apply(Term term, const Node *a, const Node *b) {
        if (a->term == Term::list || b->term == Term::list) {
            throw Error("a list cannot be used in arithmetic");
        }
        return scope_.apply(term, {a, b});
    }

    const Node *expression(int weakest) {
        const int outer_depth = depth_;
        go_deeper();
        const Node *left = operand();
        while (!(rest_ = trim(rest_)).empty()) {
            const auto *op = std::find_if(std::begin(operators), std::end(operators),
                                          [&](const Operator &o) { return rest_.substr(0, o.sign.size()) == o.sign; });
            if (op == std::end(operators) || op->strength < weakest) {
                break;
            }
            take(op->sign);
            const Node *right = expression(op->term == Term::power ? sign_strength : op->strength + 1);
            left = op->swapped ? apply(op->term, right, left) : apply(op->term, left, right);
            // A chain of operators is as deep a tree as nested parentheses.
            if (!left->constant()) {
                go_deeper();
            }
        }
        depth_ = outer_depth;
        return left;
    }

    const Node *operand() {
        count_terms(1);
        if (take("(")) {
            return joined(enclosed_list());
        }
        for (const auto &[sign, term] : {std::pair("-", Term::subtract), {"+", Term::add}, {"!", Term::equal}}) {
            if (take(sign)) {
                return apply(term, scope_.constant(0), expression(sign_strength));
            }
        }
        if (rest_.empty() || !(is_name_char(rest_[0]) || rest_[0] == '.')) {
            throw Error(rest_.empty() ? "the value ends too soon" : "expected a number or a name, not " + shown(rest_));
        }
        if (is_digit(rest_[0]) || rest_[0] == '.') {
            return scope_.constant(take_number(rest_));
        }
        const std::string name =
            lower(rest_.substr(0, std::find_if_not(rest_.begin(), rest_.end(), is_name_char) - rest_.begin()));
        rest_.remove_prefix(name.size());
        return take("(") ? call(name) : lookup(name);
    }

    const Node *call(const std::string &name) {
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
        Items args = enclosed_list();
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
        if (std::any_of(args.begin(), args.end(), [](const Node *arg) { return arg->constant() && arg->number < 0; })) {
            throw Error(name + " takes no negative values");
        }
        Node *node = scope_.make(function->term);
        node->view = shared_ && use_.view == View::own ? View::everyone : use_.view;
        node->key = mix(use_.key, draws_++);
        node->args = std::move(args);
        return node;
    }

    const Node *grid(const Node &n, const Node &axes) {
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
    const Node *unknown() { return scope_.make(Term::src); }

    const Node *number(int64_t value) { return scope_.constant(static_cast<double>(value)); }
    bool of_message() const { return use_.view == View::sending || use_.view == View::receiving; }

    const Node *lookup(const std::string &name) {
        // A parameter means the same wherever it is used, so it cannot see a loop.
        if (visible_params_ == SIZE_MAX) {
            const auto &bound = scope_.bound_;
            const auto found =
                std::find_if(bound.rbegin(), bound.rend(), [&](const auto &b) { return b.first == name; });
            if (found != bound.rend()) {
                return found->second;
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

    const Node *built_in(const std::string &name) {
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

    const Node *table(const TableIndex &index) {
        used_rank = true;
        if (scope_.ranks_ != 0 && (!of_message() || (use_.src && use_.dst))) {
            const Row *row = of_message() ? index.find(*use_.src, *use_.dst) : index.find(scope_.rank_, none);
            if (row != nullptr && row->runs.size() == 1) {
                return number(row->runs[0].value);
            }
        }
        Node *node = scope_.make(Term::table);
        node->table = &index;
        node->view = use_.view;
        return node;
    }

    const Node *param(const std::string &name, const JobNames::Param &param) {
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
        items = whole(param.text);
        if (param.items != 0 && items.size() != param.items) {
            throw Error(std::to_string(param.items) + " names need as many values, but " + shown(param.text) + " has " +
                        std::to_string(items.size()));
        }
        items = param.items == 0 ? items : Items{items[param.item]};
        if (!used_rank && std::all_of(items.begin(), items.end(), [](const Node *item) { return item->constant(); })) {
            param.known.emplace();
            for (const Node *item : items) {
                param.known->push_back(item->number);
            }
        }
        used_rank = used_rank || outer_used_rank;
        visible_params_ = outer_visible;
        return joined(items);
    }

    Scope &scope_;
    const Use &use_;
    std::string_view rest_;
    size_t visible_params_ = SIZE_MAX;
    int64_t terms_ = 0;
    uint64_t draws_ = 0;
    int depth_ = 0;
    bool shared_ = false;
};

std::vector<const Node *> Scope::items(std::string_view text, const Use &use) {
    ValueReader reader(*this, use);
    std::vector<const Node *> items = reader.whole(text);
    used_rank_ = reader.used_rank;
    return items;
}

} // namespace motifdeck
