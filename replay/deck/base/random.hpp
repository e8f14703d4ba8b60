// Random numbers as pure functions of a key, so that any rank can work out any other's.
#pragma once

#include <cstdint>

namespace motifdeck {

// Stirs two numbers into one, with SplitMix64's constants.
constexpr uint64_t mix(uint64_t key, uint64_t value) {
    uint64_t x = (key ^ (key >> 29U)) * 0xd1342543de82ef95U + value + 0x9e3779b97f4a7c15U;
    x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31U);
}

// Strictly between 0 and 1.
constexpr double unit_draw(uint64_t key) { return (static_cast<double>(key >> 12U) + 0.5) * 0x1p-52; }

// Where a permutation of 0 to n - 1, chosen by `key`, takes x; or where x came from.
int64_t permute(int64_t x, int64_t n, uint64_t key, bool inverse);

} // namespace motifdeck
