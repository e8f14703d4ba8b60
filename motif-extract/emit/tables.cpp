#include "emit/tables.hpp"

#include "deck/random.hpp"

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

std::string Tables::add_lists(std::string_view key, std::vector<Row> rows) {
    uint64_t hash = hash_factor(1);
    for (const Row &row : rows) {
        hash = mix(mix(hash, row.ranks.highest()), hash_runs(row.runs));
    }
    const auto [known, is_new] = placeless_.try_emplace(hash, std::string(key) + std::to_string(tables_.size() + 1));
    if (is_new) {
        tables_.push_back({known->second, std::move(rows)});
    }
    return known->second;
}

std::string Tables::add(std::string_view key, const std::vector<TableEntry> &entries) {
    std::string name = std::string(key) + std::to_string(tables_.size() + 1);
    if (std::all_of(entries.begin(), entries.end(), [](const TableEntry &entry) { return entry.runs.size() == 1; })) {
        uint64_t hash = 0;
        for (const TableEntry &entry : entries) {
            hash = mix(mix(hash, entry.src), mix(entry.dst, entry.runs[0].value));
        }
        if (const auto [known, is_new] = placeless_.try_emplace(hash, name); !is_new) {
            return known->second;
        }
    }
    tables_.push_back({name, shared_rows(entries)});
    return name;
}

} // namespace motifdeck::extract
