// Compact storage for numbers that come once for every event.
#pragma once

#include "deck/base/random.hpp"
#include "deck/syntax/deck.hpp"
#include "trace/bytes.hpp"

#include <algorithm>
#include <cstddef>
#include <string>
#include <tsl/robin_map.h>
#include <utility>

namespace motifdeck::extract {

// Appends a number in as few bytes as its magnitude needs.
template <typename Bytes>
void pack(Bytes &bytes, int64_t value) {
    trace::put_varint(trace::difference(value, 0), [&](uint8_t byte) { bytes.push_back(static_cast<char>(byte)); });
}

// A count, and then the numbers.
template <typename Numbers>
void pack_all(std::string &bytes, const Numbers &numbers) {
    pack(bytes, static_cast<int64_t>(numbers.size()));
    for (const auto number : numbers) {
        pack(bytes, static_cast<int64_t>(number));
    }
}

// The items' bytes as they lie in memory.
template <typename Item>
void pack_raw(std::string &bytes, const Item *items, size_t count) {
    static_assert(std::is_trivially_copyable_v<Item>);
    trace::append_text(bytes, {reinterpret_cast<const char *>(items), count * sizeof(Item)});
}

// Packs many numbers. Each use makes room for its own at once, as a check for each byte would cost more than the byte.
class Packer {
public:
    void make_room(size_t numbers) {
        if (trace::max_varint_bytes * numbers > static_cast<size_t>(end_ - at_)) {
            const size_t used = at_ - bytes_.data();
            bytes_.resize(2 * (used + trace::max_varint_bytes * numbers));
            at_ = bytes_.data() + used;
            end_ = bytes_.data() + bytes_.size();
        }
    }
    void add(int64_t number) {
        char *at = at_;
        trace::put_varint(trace::difference(number, 0), [&](uint8_t byte) { *at++ = static_cast<char>(byte); });
        at_ = at;
    }
    // Empties it.
    void move_to(std::string &bytes) { bytes.assign(bytes_.data(), std::exchange(at_, bytes_.data()) - bytes_.data()); }

private:
    std::vector<char> bytes_;
    char *at_ = nullptr;
    char *end_ = nullptr;
};

class Unpacker {
public:
    explicit Unpacker(std::string_view bytes) : from_(bytes) {}

    bool done() const { return from_.done(); }
    void prefetch() const { __builtin_prefetch(from_.place()); }
    int64_t next() { return trace::add_difference(0, from_.varint()); }

    // The reverse of pack_all and of pack_raw.
    std::vector<int64_t> all() {
        std::vector<int64_t> numbers(next());
        std::generate(numbers.begin(), numbers.end(), [&] { return next(); });
        return numbers;
    }
    template <typename Items>
    Items raw() {
        const std::string_view bytes = from_.text();
        Items items(bytes.size() / sizeof(typename Items::value_type), typename Items::value_type());
        std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char *>(items.data()));
        return items;
    }

private:
    trace::ByteReader from_;
};

// Odd numbers with no relation to each other, or to `mix` of small numbers, for hashes that are sums of products.
constexpr uint64_t hash_factor(uint64_t number) { return mix(mix(number, 0), 0) | 1U; }

// Adds a number to the hash of a sequence, in a third of the time that `mix` takes. Each step is one-to-one.
constexpr uint64_t chain(uint64_t hash, uint64_t value) {
    hash = (hash + value + 1) * hash_factor(99);
    return hash ^ (hash >> 32U);
}

// For keys that are hashes already. Two things with one hash count as the same.
template <typename Value>
using ByHash = tsl::robin_map<uint64_t, Value>;

using Id = uint32_t;
constexpr Id no_id = ~Id{0};

// Numbers hashes in order of first appearance.
class Numbering {
public:
    struct Found {
        Id number;
        bool is_new;
    };

    explicit Numbering(size_t expected = 0) : numbers_(2 * expected) {}

    Found operator()(uint64_t hash) {
        const auto [at, is_new] = numbers_.try_emplace(hash ^ (hash >> 32U), static_cast<Id>(numbers_.size()));
        return {at->second, is_new};
    }

private:
    ByHash<Id> numbers_;
};

template <typename Numbers>
uint64_t hash_of(const Numbers &numbers) {
    uint64_t hash = hash_factor(0);
    for (const auto number : numbers) {
        hash = chain(hash, static_cast<uint64_t>(number));
    }
    return hash;
}

} // namespace motifdeck::extract
