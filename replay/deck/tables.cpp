#include "deck/tables.hpp"

#include "deck/error.hpp"
#include "deck/event.hpp"
#include "deck/limits.hpp"
#include "deck/text.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace motifdeck {
namespace {

int64_t pair_key(int64_t src, int64_t dst) { return src * (max_ranks + 1) + dst + 1; }

// Takes the next word off the text, and counts the lines passed. A word goes on after a comma.
std::string take_table_word(std::string_view &text, int &line) {
    std::string word;
    for (; !text.empty(); text.remove_prefix(1)) {
        if (!is_blank(text[0])) {
            word += text[0];
        } else if (!word.empty() && word.back() != ',') {
            break;
        }
        line += text[0] == '\n' ? 1 : 0;
    }
    return word;
}

Row parse_row_label(std::string_view label) {
    Row row;
    if (label.find('>') == std::string_view::npos) {
        row.ranks = label == "*" ? RankSet() : RankSet::parse(label);
        return row;
    }
    for (const std::string_view pair : split(label, ',')) {
        const std::vector<std::string_view> ends = split(pair, '>');
        if (ends.size() != 2) {
            throw Error(shown(pair) + " is not a pair such as 0>1");
        }
        row.pairs.emplace_back(whole_number(ends[0], max_ranks - 1), whole_number(ends[1], max_ranks - 1));
    }
    return row;
}

Run parse_run(std::string_view word) {
    const size_t star = word.find('*');
    const int64_t times = star == std::string_view::npos ? 1 : whole_number(word.substr(star + 1), max_number);
    std::string_view text = word.substr(0, star);
    if (times > 0 && lower(text) == "none") {
        return {none, times};
    }
    const bool negative = text.substr(0, 1) == "-";
    text.remove_prefix(negative ? 1 : 0);
    if (times > 0 && !text.empty() && (is_digit(text[0]) || text[0] == '.')) {
        const double value = take_number(text);
        if (text.empty() && value <= max_number) {
            return {std::llround(negative ? -value : value), times};
        }
    }
    throw Error(shown(word) + " is not a table's value; write 2400, 15us or 2400*19, after a label such as 0: or 0>1:");
}

void add_values(std::string_view word, Row &row) {
    const size_t dots = word.find("..");
    if (dots == std::string_view::npos) {
        return row.runs.push_back(parse_run(word));
    }
    const int64_t first = whole_number(word.substr(0, dots), max_number);
    const int64_t last = whole_number(word.substr(dots + 2), max_number);
    if (last < first || last - first >= max_range_values) {
        throw Error(shown(word) + " must count upwards, through at most " + std::to_string(max_range_values) +
                    " values");
    }
    for (int64_t value = first; value <= last; ++value) {
        row.runs.push_back({value, 1});
    }
}

} // namespace

Table parse_table(const Entry &entry, const std::string &file) {
    std::string_view text = entry.text;
    int line = entry.line;
    try {
        Table table{lower(take_table_word(text, line)), {}, entry.line};
        if (!is_name(table.name)) {
            throw Error("a table starts with its name, not " + shown(table.name));
        }
        for (std::string word; !(word = take_table_word(text, line)).empty();) {
            if (word.back() != ':') {
                add_values(word, table.rows.empty() ? table.rows.emplace_back() : table.rows.back());
            } else if (table.rows.empty() || !table.rows.back().runs.empty()) {
                word.pop_back();
                table.rows.push_back(parse_row_label(word));
            } else {
                break;
            }
        }
        if (!table.rows.empty() && table.rows.back().runs.empty()) {
            throw Error("a row of table " + shown(table.name) + " has no values");
        }
        return table;
    } catch (const Error &error) {
        throw Error(file, line, error.what());
    }
}

TableIndex::TableIndex(const Table &table, const std::string &file) : table_(&table) {
    constexpr int64_t most_listed_per_range = 32;
    const auto twice = [&](const std::string &what) {
        return Error(file, table.line, "table " + shown(table.name) + " has two rows for " + what);
    };
    for (const Row &row : table.rows) {
        for (const auto &[src, dst] : row.pairs) {
            if (!rows_.emplace(pair_key(src, dst), &row).second) {
                throw twice(std::to_string(src) + ">" + std::to_string(dst));
            }
        }
        if (row.ranks.size() > most_listed_per_range * static_cast<int64_t>(row.ranks.ranges().size())) {
            wide_.push_back(&row);
            continue;
        }
        for (const int64_t rank : row.ranks.ranks()) {
            if (!rows_.emplace(pair_key(rank, none), &row).second) {
                throw twice("rank " + std::to_string(rank));
            }
        }
        if (row.pairs.empty() && row.ranks.size() == 0 && std::exchange(rest_, &row) != nullptr) {
            throw twice("*");
        }
    }
}

const Row *TableIndex::find(int64_t src, int64_t dst) const {
    for (const int64_t key : {pair_key(src, dst), pair_key(src, none)}) {
        if (const auto found = rows_.find(key); found != rows_.end()) {
            return found->second;
        }
    }
    const auto found =
        std::find_if(wide_.begin(), wide_.end(), [&](const Row *row) { return row->ranks.contains(src); });
    return found == wide_.end() ? rest_ : *found;
}

} // namespace motifdeck
