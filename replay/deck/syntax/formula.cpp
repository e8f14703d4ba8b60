#include "deck/syntax/formula.hpp"

#include "deck/base/error.hpp"
#include "deck/base/limits.hpp"
#include "deck/base/text.hpp"

#include <algorithm>
#include <unordered_map>

namespace motifdeck {
namespace {

using Form = Formula::Form;

struct Sign {
    std::string_view text;
    int strength;
};

// Longer signs come before their prefixes.
constexpr Sign signs[] = {{"||", 1}, {"&&", 2}, {"==", 3}, {"!=", 3}, {"<=", 3}, {">=", 3}, {"<", 3}, {">", 3},
                          {"+", 4},  {"-", 4},  {"*", 5},  {"//", 5}, {"/", 5},  {"%", 5},  {"^", 7}};
constexpr int unary_strength = 6;
constexpr int power_strength = 7;

const Sign *sign_at(std::string_view text) {
    const auto *found = std::find_if(std::begin(signs), std::end(signs),
                                     [&](const Sign &sign) { return text.substr(0, sign.text.size()) == sign.text; });
    return found == std::end(signs) ? nullptr : found;
}

class FormulaParser {
public:
    explicit FormulaParser(std::string_view text) : all_(text), rest_(text) {}

    Formula whole() {
        Formula formula = joined(list());
        if (!trim(rest_).empty()) {
            throw Error("cannot make sense of " + shown(trim(rest_)) + " in " + shown(all_));
        }
        return formula;
    }

private:
    bool take(std::string_view sign) {
        rest_ = trim(rest_);
        const bool there = rest_.substr(0, sign.size()) == sign;
        rest_.remove_prefix(there ? sign.size() : 0);
        return there;
    }

    void go_deeper() {
        if (++depth_ > max_value_depth) {
            throw Error("a value may nest at most " + std::to_string(max_value_depth) + " deep");
        }
    }

    std::vector<Formula> list() {
        std::vector<Formula> items;
        do {
            items.push_back(expression(0));
        } while (take(","));
        return items;
    }

    std::vector<Formula> enclosed_list() {
        std::vector<Formula> items = list();
        if (!take(")")) {
            throw Error(rest_.empty() ? "a ')' is missing" : "expected ')' before " + shown(rest_));
        }
        return items;
    }

    static Formula joined(std::vector<Formula> items) {
        return items.size() == 1 ? std::move(items[0]) : Formula{Form::list, "", 0, std::move(items)};
    }

    Formula expression(int weakest) {
        const int outer_depth = depth_;
        go_deeper();
        Formula left = operand();
        for (const Sign *sign = nullptr;
             (sign = sign_at(rest_ = trim(rest_))) != nullptr && sign->strength >= weakest;) {
            take(sign->text);
            Formula both{Form::binary, std::string(sign->text), 0, {}};
            both.args.reserve(2);
            both.args.push_back(std::move(left));
            both.args.push_back(expression(sign->strength == power_strength ? unary_strength : sign->strength + 1));
            left = std::move(both);
            // A chain of operators is as deep a tree as nested parentheses.
            go_deeper();
        }
        depth_ = outer_depth;
        return left;
    }

    Formula operand() {
        if (++terms_ > max_value_terms) {
            throw Error("a value may have at most " + std::to_string(max_value_terms) + " terms");
        }
        if (take("(")) {
            return joined(enclosed_list());
        }
        for (const char *sign : {"-", "+", "!"}) {
            if (take(sign)) {
                Formula unary{Form::unary, sign, 0, {}};
                unary.args.push_back(expression(unary_strength));
                return unary;
            }
        }
        if (rest_.empty() || !(is_name_char(rest_[0]) || rest_[0] == '.')) {
            throw Error(rest_.empty() ? "the value ends too soon" : "expected a number or a name, not " + shown(rest_));
        }
        if (is_digit(rest_[0]) || rest_[0] == '.') {
            const std::string_view start = rest_;
            const double number = take_number(rest_);
            return {Form::number, std::string(start.substr(0, start.size() - rest_.size())), number, {}};
        }
        std::string name =
            lower(rest_.substr(0, std::find_if_not(rest_.begin(), rest_.end(), is_name_char) - rest_.begin()));
        rest_.remove_prefix(name.size());
        return take("(") ? Formula{Form::call, std::move(name), 0, enclosed_list()}
                         : Formula{Form::name, std::move(name), 0, {}};
    }

    std::string_view all_;
    std::string_view rest_;
    int64_t terms_ = 0;
    int depth_ = 0;
};

int strength_of(const Formula &formula) {
    switch (formula.form) {
    case Form::list:
        return 0;
    case Form::binary: {
        const Sign *sign = sign_at(formula.text);
        return sign != nullptr ? sign->strength : throw Error("there is no operator " + shown(formula.text));
    }
    case Form::unary:
        return unary_strength;
    default:
        return power_strength + 1;
    }
}

void print_within(const Formula &formula, int weakest, std::string &text) {
    const int strength = strength_of(formula);
    const bool enclosed = strength < weakest || formula.form == Form::call;
    text += formula.form == Form::call ? formula.text + "(" : enclosed ? "(" : "";
    if (formula.form == Form::binary) {
        const bool power = strength == power_strength;
        print_within(formula.args.at(0), strength + (power ? 1 : 0), text);
        text += formula.text;
        print_within(formula.args.at(1), power ? unary_strength : strength + 1, text);
    } else {
        text += formula.form == Form::call ? "" : formula.text;
        for (const Formula &arg : formula.args) {
            text += &arg == formula.args.data() ? "" : ",";
            print_within(arg, formula.form == Form::unary ? unary_strength : 1, text);
        }
    }
    text += enclosed ? ")" : "";
}

} // namespace

Formula parse_formula(std::string_view text) { return FormulaParser(text).whole(); }

std::shared_ptr<const Formula> remembered_formula(std::string_view text) {
    constexpr size_t longest_text = 256;
    constexpr size_t most_texts = 16384;
    struct Known {
        std::string text;
        Formula formula;
    };
    // The keys point into the values.
    thread_local std::unordered_map<std::string_view, std::shared_ptr<const Formula>> formulas;
    if (const auto found = formulas.find(text); found != formulas.end()) {
        return found->second;
    }
    const auto known = std::make_shared<const Known>(Known{std::string(text), parse_formula(text)});
    std::shared_ptr<const Formula> formula(known, &known->formula);
    if (formulas.size() == most_texts) {
        formulas.clear();
    }
    if (text.size() <= longest_text) {
        formulas.emplace(known->text, formula);
    }
    return formula;
}

std::string print_formula(const Formula &formula) {
    std::string text;
    print_within(formula, 0, text);
    return text;
}

void add_names(const Formula &formula, std::vector<std::string> &names) {
    if (formula.form == Form::name) {
        names.push_back(formula.text);
    }
    for (const Formula &arg : formula.args) {
        add_names(arg, names);
    }
}

} // namespace motifdeck
