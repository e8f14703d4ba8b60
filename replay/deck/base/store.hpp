#pragma once

#include <algorithm>
#include <vector>

namespace motifdeck {

// A view of items that lie side by side.
template <typename Item>
struct StoredItems {
    const Item *first = nullptr;
    const Item *last = nullptr;

    const Item *begin() const { return first; }
    const Item *end() const { return last; }
    bool empty() const { return first == last; }
};

// Holds items at fixed addresses. A std::deque would allocate for every 512 bytes, and scatter a rank's program over
// the heap.
template <typename Item>
class Store {
public:
    Item &add(Item item) { return piece_for(1).emplace_back(std::move(item)); }
    StoredItems<Item> add_all(const Item *items, size_t count) {
        if (count == 0) {
            return {};
        }
        std::vector<Item> &piece = piece_for(count);
        const Item *first = &*piece.insert(piece.end(), items, items + count);
        return {first, first + count};
    }
    size_t size() const { return size_; }

private:
    // A dry run holds all ranks' programs at once, so a piece adds only half to what there is, or a kilobyte.
    std::vector<Item> &piece_for(size_t count) {
        if (pieces_.empty() || pieces_.back().capacity() - pieces_.back().size() < count) {
            pieces_.emplace_back().reserve(std::max({count, size_ / 2, 1024 / sizeof(Item)}));
        }
        size_ += count;
        return pieces_.back();
    }

    std::vector<std::vector<Item>> pieces_;
    size_t size_ = 0;
};

} // namespace motifdeck
