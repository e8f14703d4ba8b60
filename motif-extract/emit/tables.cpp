#include "emit/tables.hpp"

#include "deck/base/random.hpp"
#include "deck/base/slots.hpp"
#include "deck/syntax/print.hpp"

#include <algorithm>

namespace motifdeck::extract {
namespace {

std::vector<Row> shared_rows(const std::vector<PairLabel> &entries, const std::vector<Runs> &values) {
    std::vector<Row> rows;
    rows.reserve(values.size());
    std::vector<Id> row_of;
    row_of.reserve(entries.size());
    std::vector<Id> by_values(values.size(), no_id);
    std::vector<Id> uses;
    Numbering numbers;
    for (const PairLabel &entry : entries) {
        Id &row = by_values[entry.number];
        row = row != no_id ? row : numbers(hash_runs(values[entry.number])).number;
        if (row == rows.size()) {
            rows.emplace_back().runs = values[entry.number];
        }
        ++grown_to(uses, row_of.emplace_back(row));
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
            rows[row_of[at]].pairs.reserve(uses[row_of[at]]);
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
    result.reserve(rows.size());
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
    text_ = text_.empty() ? print_table(table) : std::move(text_) + print_table(table);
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
    std::vector<PairLabel> labels;
    std::vector<Runs> rows;
    Numbering numbers;
    for (const TableEntry &entry : entries) {
        const auto [number, is_new] = numbers(hash_runs(entry.runs));
        rows.insert(rows.end(), is_new ? 1 : 0, entry.runs);
        labels.push_back({static_cast<int32_t>(entry.src), static_cast<int32_t>(entry.dst), number});
    }
    return add(key, labels, rows, ends_at_start);
}

std::string Tables::add(std::string_view key, const std::vector<PairLabel> &labels, const std::vector<Runs> &rows,
                        bool ends_at_start) {
    std::vector<uint64_t> hashes(rows.size());
    std::transform(rows.begin(), rows.end(), hashes.begin(), hash_runs);
    uint64_t hash = 0;
    for (const PairLabel &label : labels) {
        hash = mix(mix(hash, label.src), mix(label.dst, hashes[label.number]));
    }
    const bool has_place = std::any_of(rows.begin(), rows.end(), [](const Runs &runs) { return runs.size() > 1; });
    const bool may_share = !has_place || ends_at_start;
    const auto known = free_.find(hash);
    const bool is_shared = may_share && known != free_.end() && known->second.used_in != part_;
    std::string name = is_shared ? known->second.name : new_table(key, shared_rows(labels, rows));
    if (may_share) {
        free_[hash] = {name, has_place ? part_ : none};
    }
    return name;
}

} // namespace motifdeck::extract
