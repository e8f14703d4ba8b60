// Reading a table's text, and finding its rows.
#pragma once

#include "deck/syntax/deck.hpp"
#include "deck/syntax/entries.hpp"

namespace motifdeck {

// Throws Error.
Table parse_table(const Entry &entry, const std::string &file);

class TableIndex {
public:
    // Throws Error if a rank or pair has two rows.
    TableIndex(const Table &table, const std::string &file);

    const std::string &name() const { return table_->name; }
    // The pair's row, or else the row of `src`. `dst` may be none. Null if there is no row.
    const Row *find(int64_t src, int64_t dst) const;

private:
    using Listed = std::pair<int64_t, const Row *>;
    // `each_key(visit)` calls visit(key, row) for every pair and rank that is to be listed.
    template <typename EachKey>
    void sort_into_buckets(const EachKey &each_key);

    const Table *table_;
    // In order of pair; a rank is paired with none.
    std::vector<Listed> rows_;
    // Where the keys with the same high bits begin. With millions of rows, one sort or search of all is mostly cache
    // misses.
    std::vector<size_t> starts_;
    int bucket_shift_ = 0;
    // Rows with long ranges of ranks, which are not listed one by one.
    std::vector<const Row *> wide_;
    const Row *rest_ = nullptr;
};

} // namespace motifdeck
