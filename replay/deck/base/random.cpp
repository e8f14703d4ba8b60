#include "deck/base/random.hpp"

namespace motifdeck {

// A Feistel network on the next power of four, repeated until the result is below n.
int64_t permute(int64_t x, int64_t n, uint64_t key, bool inverse) {
    constexpr unsigned rounds = 6;
    unsigned half = 1;
    while ((int64_t{1} << (2 * half)) < n) {
        ++half;
    }
    const uint64_t mask = (uint64_t{1} << half) - 1;
    auto value = static_cast<uint64_t>(x);
    do {
        uint64_t halves[2] = {value >> half, value & mask};
        for (unsigned step = 0; step < rounds; ++step) {
            const unsigned round = inverse ? rounds - 1 - step : step;
            halves[round % 2] ^= mix(mix(key, round), halves[1 - round % 2]) & mask;
        }
        value = halves[0] << half | halves[1];
    } while (value >= static_cast<uint64_t>(n));
    return static_cast<int64_t>(value);
}

} // namespace motifdeck
