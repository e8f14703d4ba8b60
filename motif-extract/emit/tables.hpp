// Builds a deck's tables, with as few rows as will do.
#pragma once

#include "deck/event.hpp"
#include "model/column.hpp"

#include <unordered_map>

namespace motifdeck::extract {

// The values of one rank, or of one pair.
struct TableEntry {
    int64_t src;
    // None for a rank.
    int64_t dst;
    Runs runs;
};

class Tables {
public:
    // Gives the table's name. Entries are in order of `src`, and hold their shortest cycles.
    std::string add(std::string_view key, const std::vector<TableEntry> &entries);
    // For a table whose rows are read whole. Equal ones share a name.
    std::string add_lists(std::string_view key, std::vector<Row> rows);
    std::vector<Table> take() { return std::move(tables_); }

private:
    std::vector<Table> tables_;
    // Tables with one value in each row keep no place, so lines can share them.
    std::unordered_map<uint64_t, std::string> placeless_;
};

} // namespace motifdeck::extract
