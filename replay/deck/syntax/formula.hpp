// A value as written, as a tree. This is the one reader and the one printer of a value's text.
//
//   if(i==0,2ms,8*n)   is   call "if" [ binary "==" [name "i", number "0"], number "2ms", binary "*" [...] ]
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace motifdeck {

struct Formula {
    enum class Form : uint8_t { number, name, call, unary, binary, list };
    Form form = Form::number;
    // A number's spelling with its unit, a name or a function in lower case, or an operator's sign.
    std::string text;
    // A number's value, in bytes or nanoseconds.
    double number = 0;
    std::vector<Formula> args;

    bool operator==(const Formula &other) const {
        return form == other.form && text == other.text && args == other.args;
    }
};

// Knows the grammar only: whether names and functions exist is for Scope. Throws Error, without a place.
Formula parse_formula(std::string_view text);
// The same, without reading again a short text that this thread has read lately. Each rank reads the same texts.
std::shared_ptr<const Formula> remembered_formula(std::string_view text);
// With only the parentheses that it needs.
std::string print_formula(const Formula &formula);
// Appends each name that the formula uses.
void add_names(const Formula &formula, std::vector<std::string> &names);

} // namespace motifdeck
