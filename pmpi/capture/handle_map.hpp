#pragma once

#include <cstdint>
#include <sys/types.h>
#include <tsl/robin_map.h>
#include <type_traits>

namespace motifdeck::pmpi {

// MPI handles are pointers in some libraries and integers in others.
template <class Handle>
uint64_t handle_key(Handle handle) {
    if constexpr (std::is_pointer_v<Handle>) {
        return reinterpret_cast<uintptr_t>(handle);
    } else {
        return static_cast<uint32_t>(handle);
    }
}

// Inserting and erasing move the values.
template <class Value>
class HandleMap {
public:
    Value *find(uint64_t key) {
        const auto found = values_.find(key);
        return found != values_.end() ? &found.value() : nullptr;
    }
    Value &operator[](uint64_t key) { return values_[key]; }
    void erase(uint64_t key) { values_.erase(key); }

private:
    // A pointer's low bits are all alike, and the table goes by a hash's low bits.
    struct Hash {
        size_t operator()(uint64_t key) const { return (key * 0x9e3779b97f4a7c15U) >> 36U; }
    };
    tsl::robin_map<uint64_t, Value, Hash> values_;
};

} // namespace motifdeck::pmpi
