// Numbers as bytes: variable-length integers, and the format's checksum.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

namespace motifdeck::trace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "traces are little-endian");

// What is wrong with a file's contents. The reader adds the file's name and the remedy.
class Damage : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

constexpr size_t max_varint_bytes = 10;

// Folds the sign into the lowest bit, so that small differences are small numbers.
constexpr uint64_t difference(int64_t value, int64_t base) {
    const uint64_t step = static_cast<uint64_t>(value) - static_cast<uint64_t>(base);
    return (step << 1U) ^ (0 - (step >> 63U));
}
constexpr int64_t add_difference(int64_t base, uint64_t folded) {
    return static_cast<int64_t>(static_cast<uint64_t>(base) + ((folded >> 1U) ^ (0 - (folded & 1U))));
}

template <class Put>
__attribute__((always_inline)) inline void put_varint(uint64_t value, Put put) {
    for (; value >= 0x80; value >>= 7U) {
        put(static_cast<uint8_t>(value | 0x80U));
    }
    put(static_cast<uint8_t>(value));
}

inline void append_varint(std::string &bytes, uint64_t value) {
    put_varint(value, [&](uint8_t byte) { bytes.push_back(static_cast<char>(byte)); });
}

// Bytes that follow their count.
inline void append_text(std::string &bytes, std::string_view text) {
    append_varint(bytes, text.size());
    bytes += text;
}

class ByteReader {
public:
    ByteReader() = default;
    explicit ByteReader(std::string_view bytes) : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

    bool done() const { return at_ == end_; }
    const char *place() const { return at_; }

    uint8_t byte() {
        if (done()) {
            run_out();
        }
        return static_cast<uint8_t>(*at_++);
    }

    uint64_t varint() {
        uint64_t value = byte();
        if (value < 0x80) {
            return value;
        }
        value &= 0x7fU;
        for (unsigned shift = 7; shift < 64; shift += 7) {
            const uint64_t next = byte();
            value |= (next & 0x7fU) << shift;
            if (next < 0x80) {
                return value;
            }
        }
        run_out();
    }

    std::string_view text() {
        const uint64_t size = varint();
        if (size > static_cast<uint64_t>(end_ - at_)) {
            run_out();
        }
        at_ += size;
        return {at_ - size, size};
    }

private:
    [[noreturn]] __attribute__((noinline)) static void run_out() { throw Damage("a column ends too soon"); }

    const char *at_ = nullptr;
    const char *end_ = nullptr;
};

// Each step is one-to-one, so a change within any one word always changes the result.
constexpr uint64_t stir(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 29U);
}

inline uint64_t checksum(std::string_view bytes, uint64_t seed = 0) {
    uint64_t hash = stir(seed + 1, bytes.size());
    uint64_t word = 0;
    for (; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
        std::memcpy(&word, bytes.data(), sizeof word);
        hash = stir(hash, word);
    }
    word = 0;
    bytes.copy(reinterpret_cast<char *>(&word), sizeof word);
    return stir(stir(hash, word), 0);
}

} // namespace motifdeck::trace
