// Short expressions for a number that depends on the rank alone.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace motifdeck::extract {

struct RankValue {
    int64_t rank;
    int64_t value;
};

// What kind of number it is decides which forms are tried first.
enum class Number : uint8_t { rank, amount };

// `values` is in order of rank, and `variable` is what the expression calls the rank.
std::optional<std::string> rank_formula(const std::vector<RankValue> &values, int64_t ranks, Number sort,
                                        const std::string &variable = "rank");

// The text `sum` with `factor*term` added, in its plainest form. An empty term stands for 1.
std::string plus(const std::string &sum, int64_t factor, const std::string &term = "");
// `name(first,items...)`
std::string call_text(const std::string &name, const std::string &first, const std::vector<std::string> &items);

} // namespace motifdeck::extract
