// The limits that docs/decks.md states.
#pragma once

#include <cstdint>

namespace motifdeck {

constexpr int64_t max_deck_bytes = int64_t{2} << 30;
constexpr int max_block_depth = 64;
// With each procedure written out where it is called.
constexpr int64_t max_statements = 50'000'000;
constexpr int max_value_depth = 200;
constexpr int64_t max_value_terms = 100'000;
constexpr int64_t max_ranks = int64_t{1} << 24;
constexpr int64_t max_bytes = int64_t{1} << 40;
// Values are doubles, which hold whole numbers exactly up to here.
constexpr int64_t max_number = int64_t{1} << 53;
constexpr int64_t max_slots = int64_t{1} << 22;
constexpr int64_t max_tag = (int64_t{1} << 31) - 1;
// In one a..b of a table, and in one (a b)*n, so that a short file cannot fill the memory.
constexpr int64_t max_range_values = 64;
constexpr int64_t max_group_runs = 512;

} // namespace motifdeck
