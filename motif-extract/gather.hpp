// Leads each rank through the outline, and sorts the numbers on its tape by the line that they belong to.
#pragma once

#include "structure/outline.hpp"
#include "tape.hpp"
#include "values/column.hpp"
#include "values/gaps.hpp"
#include "values/sizes.hpp"

#include <set>

namespace motifdeck::extract {

// A field uses one of these.
struct FieldNumbers {
    Column column;
    bool is_time = false;
    // An index into Numbers::gaps.
    std::optional<uint32_t> gaps;
    // An index into Numbers::size_keys.
    std::optional<uint32_t> size_key;
};

struct NodeNumbers {
    // A loop's counts, or 1 each time that a branch is taken and 0 each time that it is not.
    Column column;
    std::vector<FieldNumbers> fields;
    // The lines that wait for this line's requests, or do something else with them.
    std::set<Id> request_users;
};

struct Numbers {
    SeriesPool pool;
    // By Node::number.
    std::vector<NodeNumbers> nodes;
    std::deque<LineGaps> gaps;
    std::vector<SizeKey> size_keys;
    std::vector<TransferLog> transfers;
};

// Uses up the ranks' tapes. With `exact_times` gaps go into columns, like other numbers.
Numbers gather_numbers(Tape &tape, const Outline &outline, bool exact_times, const Progress &progress);

} // namespace motifdeck::extract
