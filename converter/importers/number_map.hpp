#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace motifdeck::importers {

// A hash map for the look-ups made on every record, where std::unordered_map's divisions and
// allocations would be a fifth of the work. A change moves its values.
template <typename Value>
class NumberMap {
public:
    const Value *find(uint64_t key) const {
        const Entry &entry = entries_[place(key)];
        return entry.used ? &entry.value : nullptr;
    }
    Value *find(uint64_t key) { return const_cast<Value *>(std::as_const(*this).find(key)); }

    Value &operator[](uint64_t key) {
        if (4 * size_ >= entries_.size()) {
            --shift_;
            for (Entry &entry : std::exchange(entries_, std::vector<Entry>(2 * entries_.size()))) {
                if (entry.used) {
                    entries_[place(entry.key)] = std::move(entry);
                }
            }
        }
        Entry &entry = entries_[place(key)];
        if (!entry.used) {
            entry = {key, Value(), true};
            ++size_;
        }
        return entry.value;
    }

    // The key must be there.
    void erase(uint64_t key) {
        const size_t mask = entries_.size() - 1;
        size_t hole = place(key);
        // Later entries close the gap, unless that would put them before their own place.
        for (size_t at = (hole + 1) & mask; entries_[at].used; at = (at + 1) & mask) {
            if (((at - home(entries_[at].key)) & mask) >= ((at - hole) & mask)) {
                entries_[hole] = std::move(entries_[at]);
                hole = at;
            }
        }
        entries_[hole].used = false;
        --size_;
    }

private:
    struct Entry {
        uint64_t key = 0;
        Value value{};
        bool used = false;
    };

    size_t home(uint64_t key) const { return key * 0x9e3779b97f4a7c15U >> shift_; }
    size_t place(uint64_t key) const {
        size_t at = home(key);
        while (entries_[at].used && entries_[at].key != key) {
            at = (at + 1) & (entries_.size() - 1);
        }
        return at;
    }

    std::vector<Entry> entries_ = std::vector<Entry>(8);
    unsigned shift_ = 61;
    size_t size_ = 0;
};

} // namespace motifdeck::importers
