#pragma once

#include <cstdint>
#include <sys/types.h>
#include <type_traits>
#include <utility>
#include <vector>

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

// A hash table by MPI handle that allocates only to grow. Inserting and erasing move the values.
template <class Value>
class HandleMap {
public:
    Value *find(uint64_t key) {
        Cell &cell = cells_[place(key)];
        return cell.key == key ? &cell.value : nullptr;
    }

    Value &operator[](uint64_t key) {
        size_t at = place(key);
        if (cells_[at].key != key) {
            if (++size_ * 4 > mask_) {
                grow();
                at = place(key);
            }
            cells_[at].key = key;
        }
        return cells_[at].value;
    }

    void erase(uint64_t key) {
        if (const Value *value = find(key)) {
            erase_found(value);
        }
    }

    // `value` is what find() has just given.
    void erase_found(const Value *value) {
        size_t hole =
            (reinterpret_cast<const char *>(value) - reinterpret_cast<const char *>(cells_.data())) / sizeof(Cell);
        for (size_t at = (hole + 1) & mask_; cells_[at].key != vacant; at = (at + 1) & mask_) {
            if (((at - home(cells_[at].key)) & mask_) >= ((at - hole) & mask_)) {
                cells_[hole] = std::move(cells_[at]);
                hole = at;
            }
        }
        cells_[hole] = Cell();
        --size_;
    }

private:
    static constexpr uint64_t vacant = ~uint64_t{0};
    struct Cell {
        uint64_t key = vacant;
        Value value{};
    };

    size_t home(uint64_t key) const { return ((key * 0x9e3779b97f4a7c15U) >> 36U) & mask_; }

    size_t place(uint64_t key) const {
        size_t at = home(key);
        while (cells_[at].key != key && cells_[at].key != vacant) {
            at = (at + 1) & mask_;
        }
        return at;
    }

    __attribute__((noinline)) void grow() {
        std::vector<Cell> old = std::exchange(cells_, std::vector<Cell>(cells_.size() * 2));
        mask_ = cells_.size() - 1;
        for (Cell &cell : old) {
            if (cell.key != vacant) {
                cells_[place(cell.key)] = std::move(cell);
            }
        }
    }

    std::vector<Cell> cells_ = std::vector<Cell>(64);
    size_t mask_ = 63;
    size_t size_ = 0;
};

} // namespace motifdeck::pmpi
