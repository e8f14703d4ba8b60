// Compact storage for numbers that come once for every event.
#pragma once

#include "deck/deck.hpp"
#include "deck/random.hpp"

#include <cstddef>
#include <string>

namespace motifdeck::extract {

// Appends a number in as few bytes as its magnitude needs.
inline void pack(std::string &bytes, int64_t value) {
    uint64_t rest = (static_cast<uint64_t>(value) << 1U) ^ (value < 0 ? ~uint64_t{0} : 0);
    for (; rest >= 0x80; rest >>= 7U) {
        bytes.push_back(static_cast<char>(rest | 0x80U));
    }
    bytes.push_back(static_cast<char>(rest));
}

class Unpacker {
public:
    explicit Unpacker(const std::string &bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

    bool done() const { return at_ == end_; }
    int64_t next() {
        uint64_t bits = 0;
        for (unsigned shift = 0;; shift += 7) {
            const auto byte = static_cast<uint8_t>(*at_++);
            bits |= uint64_t{byte & 0x7fU} << shift;
            if (byte < 0x80) {
                return static_cast<int64_t>((bits >> 1U) ^ -(bits & 1U));
            }
        }
    }

private:
    const char *at_;
    const char *end_;
};

// Odd numbers with no relation to each other, or to `mix` of small numbers, for hashes that are sums of products.
constexpr uint64_t hash_factor(uint64_t number) { return mix(mix(number, 0), 0) | 1U; }

// Adds a number to the hash of a sequence, in a third of the time that `mix` takes. Each step is one-to-one.
constexpr uint64_t chain(uint64_t hash, uint64_t value) {
    hash = (hash + value + 1) * hash_factor(99);
    return hash ^ (hash >> 32U);
}

// Numbers hashes in order of first appearance. Two things with one hash count as the same.
class Numbering {
public:
    struct Found {
        uint32_t number;
        bool is_new;
    };

    bool has(uint64_t hash) { return find(hash | 1U).hash != 0; }

    Found operator()(uint64_t hash) {
        hash |= 1U;
        Cell *cell = &find(hash);
        if (cell->hash == hash) {
            return {cell->number, false};
        }
        if (size_ * size_t{2} >= cells_.size()) {
            grow();
            cell = &find(hash);
        }
        *cell = {hash, size_++};
        return {cell->number, true};
    }

private:
    struct Cell {
        uint64_t hash = 0;
        uint32_t number = 0;
    };

    Cell &find(uint64_t hash) {
        for (size_t at = hash >> 24U;; ++at) {
            Cell &cell = cells_[at & (cells_.size() - 1)];
            if (cell.hash == hash || cell.hash == 0) {
                return cell;
            }
        }
    }
    void grow() {
        std::vector<Cell> old(cells_.size() * 2);
        old.swap(cells_);
        for (const Cell &cell : old) {
            if (cell.hash != 0) {
                find(cell.hash) = cell;
            }
        }
    }

    std::vector<Cell> cells_ = std::vector<Cell>(16);
    uint32_t size_ = 0;
};

} // namespace motifdeck::extract
