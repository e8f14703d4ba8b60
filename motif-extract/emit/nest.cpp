#include "emit/nest.hpp"

#include "deck/base/random.hpp"

#include <algorithm>

namespace motifdeck::extract {
namespace {

// Steps, fields and blocks. Each level costs four bytes for each use of a line.
constexpr size_t most_index_levels = 3;
constexpr size_t most_remembered_uses = size_t{1} << 21;

Indices inside(const Indices &outer, const Runs &runs, std::optional<bool> side) {
    Indices inner;
    inner.uses = 0;
    const size_t shift = side ? 0 : 1;
    inner.levels.resize(std::min(outer.levels.size() + shift, most_index_levels));
    size_t use = 0;
    for (const Run &run : runs) {
        const auto repeats = static_cast<uint32_t>(side ? (run.value != 0) == *side : run.value);
        for (int64_t time = 0; time < run.times; ++time, ++use) {
            inner.uses += repeats;
            for (uint32_t index = 0; !side && index < repeats; ++index) {
                inner.levels[0].push_back(index);
            }
            for (size_t level = shift; level < inner.levels.size() && repeats > 0; ++level) {
                inner.levels[level].resize(inner.uses, outer.levels[level - shift][use]);
            }
        }
    }
    return inner;
}

} // namespace

std::string Nest::leave() {
    std::string name = std::move(frames_.back().index_name);
    frames_.pop_back();
    return name;
}

size_t Nest::levels() const {
    const auto loops = std::count_if(frames_.begin(), frames_.end(), [](const Frame &frame) { return !frame.side; });
    return std::min(static_cast<size_t>(loops), most_index_levels);
}

std::string Nest::index_name(size_t level) {
    std::vector<Frame *> loops;
    for (Frame &frame : frames_) {
        if (!frame.side) {
            loops.push_back(&frame);
        }
    }
    const size_t depth = loops.size() - level;
    return level == 0 ? "i" : loops[depth - 1]->index_name = "k" + std::to_string(depth);
}

std::shared_ptr<const Indices> Nest::indices(int64_t rank, size_t depth) {
    if (depth == 0) {
        return std::make_shared<Indices>();
    }
    uint64_t way = 0;
    for (size_t at = 0; at < depth; ++at) {
        way = mix(way, reinterpret_cast<uintptr_t>(frames_[at].column->find(rank)->packed));
    }
    Frame &frame = frames_[depth - 1];
    if (const auto found = frame.known.find(way); found != frame.known.end()) {
        return found->second;
    }
    if (frame.known_uses > most_remembered_uses) {
        frame.known.clear();
        frame.known_uses = 0;
    }
    auto made =
        std::make_shared<Indices>(inside(*indices(rank, depth - 1), frame.column->find(rank)->runs(), frame.side));
    frame.known_uses += made->uses;
    return frame.known[way] = made;
}

} // namespace motifdeck::extract
