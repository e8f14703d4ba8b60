// Builds a deck's tables, with as few rows as will do.
#pragma once

#include "deck/events/event.hpp"
#include "model/column.hpp"
#include "model/transfer_log.hpp"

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
    // `ends_at_start` says that its line reads each row a whole number of times.
    std::string add(std::string_view key, const std::vector<TableEntry> &entries, bool ends_at_start = false);
    // The same, where each label has the number of its values in `rows`.
    std::string add(std::string_view key, const std::vector<PairLabel> &labels, const std::vector<Runs> &rows,
                    bool ends_at_start = false);
    // For a table whose rows are read whole. Equal ones share a name.
    std::string add_lists(std::string_view key, std::vector<Row> rows);
    // The lines from here on run only after those before have ended.
    void next_part() { ++part_; }
    // The text of the tables that have been added since the last call.
    std::string take_text() { return std::exchange(text_, {}); }

private:
    std::string new_table(std::string_view key, std::vector<Row> rows);

    std::string text_;
    size_t count_ = 0;
    // Lines can share a table that keeps no place, or that the last of them has left at its start.
    struct Free {
        std::string name;
        int64_t used_in;
    };
    std::unordered_map<uint64_t, Free> free_;
    std::unordered_map<uint64_t, std::string> lists_;
    int64_t part_ = 0;
};

} // namespace motifdeck::extract
