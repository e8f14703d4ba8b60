// The words and numbers of a deck's text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace motifdeck {

constexpr bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_name_char(char c) { return is_letter(c) || is_digit(c) || c == '_'; }

std::string lower(std::string_view text);
std::string_view trim(std::string_view text);
// Splits at the separators that stand outside parentheses, and trims the parts.
std::vector<std::string_view> split(std::string_view text, char separator);
// Whether the text can name a parameter, a table or a loop index.
bool is_name(std::string_view text);
// Whether the text can name a job, a phase or a line.
bool is_label(std::string_view text);
// A value without its double quotes, if it has them.
std::string_view unquoted(std::string_view text);

// The user's text for a message: in quotes, short, and printable.
std::string shown(std::string_view text);
std::string shown(double number);
// The end of a message about an unknown word: the nearest choice, or all of them if they are few.
std::string suggestion(std::string_view word, const std::vector<std::string_view> &choices);

// Takes a number and its unit off the front of the text, which starts with a digit or a point. Throws Error.
double take_number(std::string_view &text);
// Throws Error unless the text is digits alone, with a value of at most `highest`.
int64_t whole_number(std::string_view text, int64_t highest);
// Digits alone, and so few that a double holds the number exactly.
bool is_plain_number(std::string_view text);

} // namespace motifdeck
