#include "deck/syntax/entries.hpp"

#include "deck/base/error.hpp"
#include "deck/base/text.hpp"

#include <algorithm>

namespace motifdeck {
namespace {

// On one line, and with no blanks but those that part two words or stand in quotes.
std::string squeezed(std::string_view text) {
    std::string result;
    bool in_quotes = false;
    bool after_blank = false;
    for (const char c : text) {
        if (is_blank(c) && !in_quotes) {
            after_blank = true;
            continue;
        }
        const auto in_word = [](char letter) { return is_name_char(letter) || letter == '.'; };
        if (after_blank && !result.empty() && in_word(result.back()) && in_word(c)) {
            result += ' ';
        }
        after_blank = false;
        in_quotes ^= c == '"';
        result += c;
    }
    return result;
}

// Where the key begins that ends just before the `=` at `equals`. It may be several names with commas.
size_t key_start(std::string_view text, size_t equals) {
    size_t at = equals;
    const auto skip = [&](bool (*kind)(char)) {
        while (at > 0 && kind(text[at - 1])) {
            --at;
        }
    };
    for (;;) {
        skip(is_blank);
        skip(is_name_char);
        const size_t start = at;
        skip(is_blank);
        if (at == 0 || text[at - 1] != ',') {
            return start;
        }
        --at;
    }
}

} // namespace

Entries::Entries(std::string_view text, std::string file) : text_(text), file_(std::move(file)) {
    if (text.substr(0, 3) == "\xef\xbb\xbf") {
        at_ = 3;
    }
    if (text.substr(0, 2) == "\xff\xfe" || text.substr(0, 2) == "\xfe\xff") {
        throw Error(file_ + " is saved as UTF-16; save it as UTF-8");
    }
    if (text.find('\0') != std::string_view::npos) {
        throw Error(file_ + " is not a deck: it holds binary data");
    }
}

std::string_view Entries::peek(size_t &line_end) const {
    size_t end = at_;
    size_t comment = std::string_view::npos;
    for (bool in_quotes = false; end < text_.size() && text_[end] != '\n' && text_[end] != '\r'; ++end) {
        in_quotes ^= text_[end] == '"';
        comment = text_[end] == '#' && !in_quotes ? std::min(comment, end) : comment;
    }
    line_end = std::min(text_.size(), end + (text_.substr(end, 2) == "\r\n" ? 2 : 1));
    return trim(text_.substr(at_, std::min(end, comment) - at_));
}

bool Entries::next(Entry &entry) {
    entry = {};
    for (size_t line_end = 0; at_ < text_.size(); at_ = line_end, ++line_) {
        const std::string_view line = peek(line_end);
        if (entry.line != 0) {
            if (line.substr(0, 1) == "[") {
                break;
            }
            entry.text += '\n';
            entry.text += line;
        } else if (!line.empty()) {
            const size_t close = line.find(']');
            if (line[0] != '[' || close == std::string_view::npos) {
                throw Error(file_, line_, "expected a tag in brackets, such as [MOTIF], not " + shown(line));
            }
            entry = {lower(trim(line.substr(1, close - 1))), std::string(line.substr(close + 1)), line_, at_, 0};
        }
    }
    entry.end = at_;
    return entry.line != 0;
}

Words split_keys(std::string_view text) {
    Words words;
    size_t value_start = 0;
    const auto end_value = [&](size_t end) {
        std::string value = squeezed(text.substr(value_start, end - value_start));
        if (!words.args.empty() && value.empty()) {
            throw Error(shown(words.args.back().key) + " has no value");
        }
        std::string &place = words.args.empty() ? words.head : words.args.back().value;
        place = std::move(value);
    };
    bool in_quotes = false;
    for (size_t at = 0; at < text.size(); ++at) {
        in_quotes ^= text[at] == '"';
        if (in_quotes && text[at] == '\n') {
            break;
        }
        if (in_quotes || text[at] != '=' || text.substr(at, 2) == "==" ||
            (at > 0 && std::string_view("=<>!").find(text[at - 1]) != std::string_view::npos)) {
            continue;
        }
        const size_t start = std::max(key_start(text, at), value_start);
        const std::string key = lower(squeezed(text.substr(start, at - start)));
        const std::vector<std::string_view> names = split(key, ',');
        if (!std::all_of(names.begin(), names.end(), is_name) || (start > value_start && !is_blank(text[start - 1]))) {
            throw Error("expected key=value, with a space before the key, in " + shown(trim(text.substr(value_start))) +
                        "; to compare, write ==");
        }
        end_value(start);
        words.args.push_back({key, ""});
        value_start = at + 1;
    }
    if (in_quotes) {
        throw Error("a quotation mark is not closed on its line");
    }
    end_value(text.size());
    return words;
}

} // namespace motifdeck
