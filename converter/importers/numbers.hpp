// Looking things up by the numbers that a log gives them.
#pragma once

#include "deck/base/slots.hpp"
#include "deck/events/event.hpp"

#include <tsl/robin_map.h>

namespace motifdeck::importers {

// A log's numbers are often addresses, or count up from rank * 2^30: their low bits alone would collide.
struct NumberHash {
    size_t operator()(uint64_t number) const { return number * 0x9e3779b97f4a7c15U >> 32U; }
};

// For the look-ups made on every record. A change moves its values.
template <typename Value>
using ByNumber = tsl::robin_map<uint64_t, Value, NumberHash>;

// The value under `key`, or null.
template <typename Map, typename Key>
auto *look_up(Map &map, const Key &key) {
    const auto found = map.find(key);
    return found == map.end() ? nullptr : &found.value();
}

// Gives a log's numbers for one kind of object their slots.
class SlotMap {
public:
    int64_t open(int64_t number) { return slots_[number] = pool_.take(); }
    int64_t operator[](int64_t number) const {
        const int64_t *slot = look_up(slots_, number);
        return slot == nullptr ? none : *slot;
    }
    int64_t close(int64_t number) {
        const int64_t slot = (*this)[number];
        if (slot != none) {
            pool_.release(slot);
            slots_.erase(number);
        }
        return slot;
    }

private:
    SlotPool pool_;
    ByNumber<int64_t> slots_;
};

} // namespace motifdeck::importers
