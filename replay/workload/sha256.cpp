#include "workload/sha256.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>

namespace motifdeck {
namespace {

constexpr size_t block_bytes = 64;

// FIPS 180-4 takes its constants from the fractions of the first primes' square and cube roots.
template <size_t count>
std::array<uint32_t, count> root_fractions(double (*root)(double)) {
    std::array<uint32_t, count> fractions{};
    size_t found = 0;
    for (int number = 2; found < count; ++number) {
        int divisor = 2;
        while (number % divisor != 0) {
            ++divisor;
        }
        if (divisor == number) {
            fractions[found++] = static_cast<uint32_t>(std::fmod(root(number), 1) * 0x1p32);
        }
    }
    return fractions;
}

constexpr uint32_t rotated(uint32_t word, unsigned bits) { return (word >> bits) | (word << (32U - bits)); }

void compress_block(std::array<uint32_t, 8> &state, const std::array<uint32_t, 64> &constants, const char *block) {
    std::array<uint32_t, 64> words{};
    for (size_t at = 0; at < block_bytes; ++at) {
        words[at / 4] = (words[at / 4] << 8U) | static_cast<unsigned char>(block[at]);
    }
    for (size_t at = 16; at < words.size(); ++at) {
        const uint32_t far = words[at - 15];
        const uint32_t near = words[at - 2];
        words[at] = words[at - 16] + (rotated(far, 7) ^ rotated(far, 18) ^ (far >> 3U)) + words[at - 7] +
                    (rotated(near, 17) ^ rotated(near, 19) ^ (near >> 10U));
    }
    std::array<uint32_t, 8> next = state;
    for (size_t round = 0; round < words.size(); ++round) {
        const auto [a, b, c, d, e, f, g, h] = next;
        const uint32_t first = h + (rotated(e, 6) ^ rotated(e, 11) ^ rotated(e, 25)) + ((e & f) ^ (~e & g)) +
                               constants[round] + words[round];
        const uint32_t second = (rotated(a, 2) ^ rotated(a, 13) ^ rotated(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
        next = {first + second, a, b, c, d + first, e, f, g};
    }
    std::transform(state.begin(), state.end(), next.begin(), state.begin(), std::plus<>());
}

} // namespace

std::string sha256(std::string_view bytes) {
    auto state = root_fractions<8>(std::sqrt);
    const auto constants = root_fractions<64>(std::cbrt);
    const size_t whole = bytes.size() - bytes.size() % block_bytes;
    std::string tail(bytes.substr(whole));
    tail += '\x80';
    tail.resize((tail.size() + 8 + block_bytes - 1) / block_bytes * block_bytes - 8);
    for (int shift = 56; shift >= 0; shift -= 8) {
        tail += static_cast<char>((uint64_t{bytes.size()} * 8) >> shift);
    }
    for (const std::string_view part : {bytes.substr(0, whole), std::string_view(tail)}) {
        for (size_t at = 0; at < part.size(); at += block_bytes) {
            compress_block(state, constants, &part[at]);
        }
    }
    std::string text;
    for (const uint32_t word : state) {
        std::array<char, 9> digits{};
        std::snprintf(digits.data(), digits.size(), "%08x", word);
        text += digits.data();
    }
    return text;
}

} // namespace motifdeck
