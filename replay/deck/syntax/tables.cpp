#include "deck/syntax/tables.hpp"

#include "deck/base/error.hpp"
#include "deck/base/limits.hpp"
#include "deck/base/text.hpp"
#include "deck/events/event.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace motifdeck {
namespace {

int64_t pair_key(int64_t src, int64_t dst) { return src * (max_ranks + 1) + dst + 1; }

// Takes the next word off the text, and counts the lines passed. A word goes on after a comma.
std::string take_table_word(std::string_view &text, int &line) {
    std::string word;
    while (!text.empty() && (word.empty() || word.back() == ',')) {
        const auto *start =
            std::find_if_not(text.data(), text.data() + text.size(), [](char c) { return is_blank(c); });
        const auto *end = std::find_if(start, text.data() + text.size(), [](char c) { return is_blank(c); });
        line += static_cast<int>(std::count(text.data(), start, '\n'));
        word.append(start, end);
        text.remove_prefix(end - text.data());
    }
    return word;
}

Row parse_row_label(std::string_view label) {
    Row row;
    if (label.find('>') == std::string_view::npos) {
        row.ranks = label == "*" ? RankSet() : RankSet::parse(label);
        return row;
    }
    row.pairs.reserve(std::count(label.begin(), label.end(), '>'));
    for (const std::string_view pair : split(label, ',')) {
        const size_t arrow = pair.find('>');
        if (arrow == std::string_view::npos || arrow != pair.rfind('>')) {
            throw Error(shown(pair) + " is not a pair such as 0>1");
        }
        row.pairs.emplace_back(whole_number(pair.substr(0, arrow), max_ranks - 1),
                               whole_number(pair.substr(arrow + 1), max_ranks - 1));
    }
    return row;
}

Run parse_run(std::string_view word) {
    const size_t star = word.find('*');
    const int64_t times = star == std::string_view::npos ? 1 : whole_number(word.substr(star + 1), max_number);
    std::string_view text = word.substr(0, star);
    if (times > 0 && is_plain_number(text)) {
        return {whole_number(text, max_number), times};
    }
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

// Reads values, of which some may stand in a group that repeats: `(1 0*9)*40`.
class ValueWords {
public:
    bool is_in_group() const { return group_ != no_group; }

    void add(std::string_view word, Row &row) {
        if (word[0] == '(') {
            group_ = is_in_group() ? throw Error("a table's groups cannot stand in each other") : row.runs.size();
            word.remove_prefix(1);
        }
        const size_t close = std::min(word.find(')'), word.size());
        if (close > 0) {
            add_values(word.substr(0, close), row);
        }
        if (close < word.size()) {
            end_group(word.substr(close), row.runs);
        }
    }

private:
    static constexpr size_t no_group = SIZE_MAX;

    void end_group(std::string_view word, std::vector<Run> &runs) {
        if (!is_in_group() || group_ == runs.size() || word.substr(0, 2) != ")*") {
            throw Error(shown(word) + " ends no group of values; write one as in (1 0*9)*40");
        }
        const size_t first = std::exchange(group_, no_group);
        const int64_t times = whole_number(word.substr(2), max_number);
        const auto length = static_cast<int64_t>(runs.size() - first);
        if (times < 1 || times > max_group_runs / length) {
            throw Error("a group comes at least once, and stands for at most " + std::to_string(max_group_runs) +
                        " values, with a*n counted as one; write several groups");
        }
        for (size_t at = first; at < first + length * (times - 1); ++at) {
            runs.push_back(runs[at]);
        }
    }

    // The first run of the group that is open.
    size_t group_ = no_group;
};

} // namespace

Table parse_table(const Entry &entry, const std::string &file) {
    std::string_view text = entry.text;
    int line = entry.line;
    try {
        Table table{lower(take_table_word(text, line)), {}, entry.line};
        if (!is_name(table.name)) {
            throw Error("a table starts with its name, not " + shown(table.name));
        }
        ValueWords values;
        for (std::string word; !(word = take_table_word(text, line)).empty();) {
            if (word.back() != ':') {
                values.add(word, table.rows.empty() ? table.rows.emplace_back() : table.rows.back());
            } else if (!values.is_in_group() && (table.rows.empty() || !table.rows.back().runs.empty())) {
                word.pop_back();
                table.rows.push_back(parse_row_label(word));
            } else {
                break;
            }
        }
        if (values.is_in_group()) {
            throw Error("a group in table " + shown(table.name) + " is not closed; write one as in (1 0*9)*40");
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
    std::vector<const Row *> narrow;
    for (const Row &row : table.rows) {
        const bool is_wide = row.ranks.size() > most_listed_per_range * static_cast<int64_t>(row.ranks.ranges().size());
        (is_wide ? wide_ : narrow).push_back(&row);
        if (row.pairs.empty() && row.ranks.size() == 0 && std::exchange(rest_, &row) != nullptr) {
            throw twice("*");
        }
    }
    sort_into_buckets([&](const auto &visit) {
        for (const Row &row : table.rows) {
            for (const auto &[src, dst] : row.pairs) {
                visit(pair_key(src, dst), row);
            }
        }
        for (const Row *row : narrow) {
            for (const int64_t rank : row->ranks.ranks()) {
                visit(pair_key(rank, none), *row);
            }
        }
    });
    const auto same =
        std::adjacent_find(rows_.begin(), rows_.end(), [](const auto &a, const auto &b) { return a.first == b.first; });
    if (same != rows_.end()) {
        const std::string src = std::to_string(same->first / (max_ranks + 1));
        const int64_t dst = same->first % (max_ranks + 1) - 1;
        throw twice(dst == none ? "rank " + src : src + ">" + std::to_string(dst));
    }
}

template <typename EachKey>
void TableIndex::sort_into_buckets(const EachKey &each_key) {
    int64_t keys = 0;
    int64_t last_key = 0;
    each_key([&](int64_t key, const Row &) {
        ++keys;
        last_key = std::max(last_key, key);
    });
    while (last_key >> bucket_shift_ > keys / 8) {
        ++bucket_shift_;
    }
    starts_.resize((last_key >> bucket_shift_) + 2);
    each_key([&](int64_t key, const Row &) { ++starts_[key >> bucket_shift_]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    rows_.resize(keys);
    each_key([&](int64_t key, const Row &row) { rows_[--starts_[key >> bucket_shift_]] = {key, &row}; });
    for (size_t bucket = 0; bucket + 1 < starts_.size(); ++bucket) {
        std::sort(rows_.data() + starts_[bucket], rows_.data() + starts_[bucket + 1]);
    }
}

const Row *TableIndex::find(int64_t src, int64_t dst) const {
    for (const int64_t key : {pair_key(src, dst), pair_key(src, none)}) {
        const size_t bucket = std::min<size_t>(key >> bucket_shift_, starts_.size() - 2);
        const Listed *end = rows_.data() + starts_[bucket + 1];
        const Listed *found = std::partition_point(rows_.data() + starts_[bucket], end,
                                                   [&](const Listed &row) { return row.first < key; });
        if (found != end && found->first == key) {
            return found->second;
        }
    }
    const auto found =
        std::find_if(wide_.begin(), wide_.end(), [&](const Row *row) { return row->ranks.contains(src); });
    return found == wide_.end() ? rest_ : *found;
}

} // namespace motifdeck
