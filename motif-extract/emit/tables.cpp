#include "emit/tables.hpp"

#include "deck/base/random.hpp"
#include "deck/syntax/print.hpp"

#include <algorithm>

namespace motifdeck::extract {
namespace {

std::vector<Row> shared_rows(const std::vector<TableEntry> &entries) {
    std::vector<Row> rows;
    std::vector<uint32_t> row_of;
    Numbering numbers;
    for (const TableEntry &entry : entries) {
        const auto [number, is_new] = numbers(hash_runs(entry.runs));
        if (is_new) {
            rows.emplace_back().runs = entry.runs;
        }
        row_of.push_back(number);
    }
    std::vector<std::vector<int64_t>> senders(rows.size());
    for (size_t first = 0, last = 0; first < entries.size(); first = last) {
        bool alike = true;
        for (; last < entries.size() && entries[last].src == entries[first].src; ++last) {
            alike = alike && row_of[last] == row_of[first];
        }
        if (alike) {
            senders[row_of[first]].push_back(entries[first].src);
        }
        for (size_t at = first; at < last && !alike; ++at) {
            rows[row_of[at]].pairs.emplace_back(entries[at].src, entries[at].dst);
        }
    }
    const auto labels = [&](size_t row) { return senders[row].size() + rows[row].pairs.size(); };
    size_t rest = 0;
    for (size_t row = 0; row < rows.size(); ++row) {
        rest = labels(row) >= labels(rest) ? row : rest;
    }
    const bool has_rest = rows.size() == 1 || labels(rest) > 1;
    std::vector<Row> result;
    for (size_t row = 0; row < rows.size(); ++row) {
        if (!senders[row].empty() && !(has_rest && row == rest)) {
            result.push_back({RankSet(senders[row]), {}, rows[row].runs});
        }
        if (!rows[row].pairs.empty() && !(has_rest && row == rest)) {
            result.push_back(std::move(rows[row]));
        }
    }
    if (has_rest) {
        result.push_back({{}, {}, std::move(rows[rest].runs)});
    }
    return result;
}

} // namespace

std::string Tables::new_table(std::string_view key, std::vector<Row> rows) {
    const Table table{std::string(key) + std::to_string(++count_), std::move(rows)};
    text_ += print_table(table);
    return table.name;
}

std::string Tables::add_lists(std::string_view key, std::vector<Row> rows) {
    uint64_t hash = 0;
    for (const Row &row : rows) {
        hash = mix(mix(hash, row.ranks.highest()), mix(none, hash_runs(row.runs)));
    }
    const auto [known, is_new] = lists_.try_emplace(hash);
    if (is_new) {
        known->second = new_table(key, std::move(rows));
        free_.try_emplace(hash, Free{known->second, none});
    }
    return known->second;
}

std::string Tables::add(std::string_view key, const std::vector<TableEntry> &entries, bool ends_at_start) {
    uint64_t hash = 0;
    bool has_place = false;
    for (const TableEntry &entry : entries) {
        hash = mix(mix(hash, entry.src), mix(entry.dst, hash_runs(entry.runs)));
        has_place = has_place || entry.runs.size() > 1;
    }
    const bool may_share = !has_place || ends_at_start;
    const auto known = free_.find(hash);
    const bool is_shared = may_share && known != free_.end() && known->second.used_in != part_;
    std::string name = is_shared ? known->second.name : new_table(key, shared_rows(entries));
    if (may_share) {
        free_[hash] = {name, has_place ? part_ : none};
    }
    return name;
}

} // namespace motifdeck::extract
