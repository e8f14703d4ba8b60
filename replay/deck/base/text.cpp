#include "deck/base/text.hpp"

#include "deck/base/error.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <numeric>

namespace motifdeck {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b.size(); ++j) {
            const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)});
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row.back();
}

constexpr std::pair<std::string_view, double> units[] = {
    {"ns", 1},   {"us", 1e3},  {"ms", 1e6},     {"s", 1e9},      {"b", 1},        {"kb", 1e3},     {"mb", 1e6},
    {"gb", 1e9}, {"tb", 1e12}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40},
};

} // namespace

std::string lower(std::string_view text) {
    std::string result(text);
    for (char &c : result) {
        c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    }
    return result;
}

std::string_view trim(std::string_view text) {
    while (!text.empty() && is_blank(text.front())) {
        text.remove_prefix(1);
    }
    while (!text.empty() && is_blank(text.back())) {
        text.remove_suffix(1);
    }
    return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    size_t start = 0;
    int64_t depth = 0;
    for (size_t at = 0; at < text.size(); ++at) {
        depth += static_cast<int>(text[at] == '(') - static_cast<int>(text[at] == ')');
        if (text[at] == separator && depth == 0) {
            parts.push_back(trim(text.substr(start, at - start)));
            start = at + 1;
        }
    }
    parts.push_back(trim(text.substr(start)));
    return parts;
}

bool is_name(std::string_view text) {
    return !text.empty() && is_letter(text[0]) && std::all_of(text.begin(), text.end(), is_name_char);
}

bool is_plain_number(std::string_view text) {
    constexpr size_t most_digits = 15;
    return !text.empty() && text.size() <= most_digits &&
           std::all_of(text.begin(), text.end(), [](char c) { return is_digit(c); });
}

bool is_label(std::string_view text) {
    return !text.empty() && is_name_char(text[0]) &&
           std::all_of(text.begin(), text.end(), [](char c) { return is_name_char(c) || c == '-' || c == '.'; });
}

std::string_view unquoted(std::string_view text) {
    return text.size() >= 2 && text.front() == '"' && text.back() == '"' ? text.substr(1, text.size() - 2) : text;
}

std::string shown(std::string_view text) {
    constexpr size_t longest = 40;
    std::string result(text.substr(0, longest));
    std::replace_if(
        result.begin(), result.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
    return "'" + result + (text.size() > longest ? "...'" : "'");
}

std::string shown(double number) {
    char text[32];
    std::snprintf(text, sizeof text, "%.16g", number);
    return text;
}

std::string suggestion(std::string_view word, const std::vector<std::string_view> &choices) {
    constexpr size_t longest = 64;
    const std::string wanted = lower(word.substr(0, longest));
    std::string_view nearest;
    size_t least = std::max<size_t>(wanted.size() / 2, 1) + 1;
    for (const std::string_view choice : choices) {
        const size_t distance = edit_distance(wanted, lower(choice.substr(0, longest)));
        if (distance < least) {
            least = distance;
            nearest = choice;
        }
    }
    if (!nearest.empty()) {
        return "; did you mean " + shown(nearest) + "?";
    }
    std::string all;
    if (choices.size() <= 32) {
        for (const std::string_view choice : choices) {
            all += (all.empty() ? "; choose from " : ", ") + std::string(choice);
        }
    }
    return all;
}

double take_number(std::string_view &text) {
    // std::from_chars reads no doubles before GCC 11. strtod needs an end to the text, and must not see "0x".
    static const locale_t c_locale = newlocale(LC_NUMERIC_MASK, "C", nullptr);
    size_t length = std::min(text.find_first_not_of("0123456789."), text.size());
    if (length + 1 < text.size() && (text[length] == 'e' || text[length] == 'E')) {
        length = std::min(text.find_first_not_of("0123456789", length + 2), text.size());
    }
    const std::string digits(text.substr(0, length));
    char *end = nullptr;
    errno = 0;
    const double value = strtod_l(digits.c_str(), &end, c_locale);
    if (end == digits.c_str() || errno == ERANGE) {
        throw Error(shown(text) + " is not a number that fits");
    }
    text.remove_prefix(end - digits.c_str());
    // No name can follow a number, so a unit may stand apart from it.
    const auto unit = std::find_if_not(text.begin(), text.end(), is_blank);
    if (unit == text.end() || !is_letter(*unit)) {
        return value;
    }
    const auto unit_end = std::find_if_not(unit, text.end(), is_name_char);
    const std::string name = lower(text.substr(unit - text.begin(), unit_end - unit));
    text.remove_prefix(unit_end - text.begin());
    for (const auto &[known, factor] : units) {
        if (name == known) {
            return value * factor;
        }
    }
    throw Error(shown(name) + " after a number is not a unit; the units are ns, us, ms, s, B, kB, MB, GB, TB, KiB, " +
                "MiB, GiB and TiB");
}

int64_t whole_number(std::string_view text, int64_t highest) {
    int64_t value = 0;
    const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (fault != std::errc() || end != text.data() + text.size() || value < 0 || value > highest) {
        throw Error("expected a whole number from 0 to " + std::to_string(highest) + ", not " + shown(text));
    }
    return value;
}

} // namespace motifdeck
