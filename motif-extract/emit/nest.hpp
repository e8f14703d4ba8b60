// The loops and branches around a line, from which its loop indices at each use can be worked out.
#pragma once

#include "model/column.hpp"

#include <deque>
#include <memory>
#include <unordered_map>

namespace motifdeck::extract {

struct Indices {
    size_t uses = 1;
    // For the nearest few loops, innermost first: the index at each use.
    std::vector<std::vector<uint32_t>> levels;
};

class Nest {
public:
    // The columns must last until `leave`.
    void enter_loop(const Column &counts) { frames_.push_back({&counts, std::nullopt}); }
    void enter_branch(const Column &conditions, bool side) { frames_.push_back({&conditions, side}); }
    // Gives the name that the loop's index needs, or an empty one.
    std::string leave();

    size_t levels() const;
    // How a value here names the index of the loop that many levels out.
    std::string index_name(size_t level);
    // Ranks that go the same way get the same object, while it is remembered.
    std::shared_ptr<const Indices> indices(int64_t rank) { return indices(rank, frames_.size()); }

private:
    struct Frame {
        const Column *column;
        // Nothing for a loop.
        std::optional<bool> side;
        std::string index_name = {};
        std::unordered_map<uint64_t, std::shared_ptr<const Indices>> known = {};
        size_t known_uses = 0;
    };
    std::shared_ptr<const Indices> indices(int64_t rank, size_t depth);

    std::deque<Frame> frames_;
};

} // namespace motifdeck::extract
