#include "deck/motifs/grid.hpp"

#include "deck/base/error.hpp"

#include <algorithm>
#include <numeric>

namespace motifdeck::library {
namespace {

int64_t range_length(const RankRange &range) {
    return range.first == range.last ? 1 : (range.last - range.first) / range.step + 1;
}

int64_t place_among(const RankSet &members, int64_t rank) {
    int64_t before = 0;
    for (const RankRange &range : members.ranges()) {
        const int64_t step = range.first == range.last ? 1 : range.step;
        const int64_t place = (rank - range.first) / step;
        if (place >= 0 && place < range_length(range) && range.first + place * step == rank) {
            return before + place;
        }
        before += range_length(range);
    }
    return none;
}

template <typename Extents, typename Strides>
void fill_strides(Extents extent, Extents end, Strides stride) {
    for (int64_t product = 1; extent != end; product *= *extent++) {
        *stride++ = product;
    }
}

RankSet read_members(const MotifCall &call) {
    if (call.has("among")) {
        return RankSet(call.ranks_where("among"));
    }
    RankSet members;
    try {
        members = RankSet::parse(call.word("members"));
    } catch (const Error &error) {
        call.fail(error.what());
    }
    if (members.highest() >= call.ranks()) {
        call.fail("members has rank " + std::to_string(members.highest()) + ", but the job has " +
                  std::to_string(call.ranks()) + " ranks");
    }
    return members;
}

} // namespace

Direction reversed(Direction direction) {
    for (int8_t &step : direction) {
        step = static_cast<int8_t>(-step);
    }
    return direction;
}

unsigned crossed_axes(const Direction &direction) {
    unsigned crossed = 0;
    for (size_t axis = 0; axis < max_axes; ++axis) {
        crossed |= direction[axis] != 0 ? 1U << axis : 0U;
    }
    return crossed;
}

size_t leading_axis(const Direction &direction) { return __builtin_ctz(crossed_axes(direction)); }

size_t size_class(const Direction &direction, size_t axes) {
    // By the number of axes, and by those that are crossed.
    static const auto classes = [] {
        std::array<std::array<uint8_t, 1U << max_axes>, max_axes + 1> all{};
        for (size_t count = 1; count <= max_axes; ++count) {
            for (unsigned own = 1; own < 1U << count; ++own) {
                for (unsigned other = 1; other < 1U << count; ++other) {
                    const int fewer = __builtin_popcount(own) - __builtin_popcount(other);
                    const unsigned differ = own ^ other;
                    all[count][own] += fewer > 0 || (fewer == 0 && (other & differ & -differ) != 0) ? 1 : 0;
                }
            }
        }
        return all;
    }();
    return classes[axes][crossed_axes(direction)];
}

std::vector<Direction> directions_in_order(const std::vector<size_t> &order, size_t most, int first) {
    std::vector<Direction> directions;
    if (most == 1) {
        for (const size_t axis : order) {
            Direction face{};
            face[axis] = static_cast<int8_t>(first);
            append(directions, {face, reversed(face)});
        }
        return directions;
    }
    const int count = std::accumulate(order.begin(), order.end(), 1, [](int product, size_t) { return product * 3; });
    for (int number = 0; number < count; ++number) {
        Direction direction{};
        int digits = number;
        for (const size_t axis : order) {
            direction[axis] = static_cast<int8_t>(first * (1 - digits % 3));
            digits /= 3;
        }
        const size_t crossed = __builtin_popcount(crossed_axes(direction));
        if (crossed > 0 && crossed <= most) {
            directions.push_back(direction);
        }
    }
    return directions;
}

std::string listed(const std::vector<int64_t> &numbers) {
    std::string text;
    for (const int64_t number : numbers) {
        text += (text.empty() ? "" : ",") + std::to_string(number);
    }
    return text;
}

std::string directions_text(const std::vector<Direction> &directions) {
    std::string text;
    for (const Direction &direction : directions) {
        text += text.empty() ? "" : ",";
        for (size_t axis = 0; axis < max_axes; ++axis) {
            if (direction[axis] != 0) {
                text += direction[axis] < 0 ? '-' : '+';
                text += std::abs(direction[axis]) > 1 ? std::to_string(std::abs(direction[axis])) : "";
                text += axis_letters[axis];
            }
        }
    }
    return text;
}

Grid::Grid(std::vector<int64_t> sizes) : extents(std::move(sizes)), strides(extents.size()) {
    fill_strides(extents.begin(), extents.end(), strides.begin());
}

int64_t Grid::neighbor(int64_t place, const Direction &direction) const {
    int64_t other = place;
    for (size_t axis = 0; axis < axes(); ++axis) {
        if (direction[axis] == 0) {
            continue;
        }
        const int64_t from = coordinate(place, axis);
        const int64_t next = from + direction[axis];
        if ((next < 0 || next >= extents[axis]) && (periodic >> axis & 1U) == 0) {
            return none;
        }
        const bool is_inside = next >= 0 && next < extents[axis];
        other += ((is_inside ? next : (next % extents[axis] + extents[axis]) % extents[axis]) - from) * strides[axis];
    }
    return other;
}

bool Grid::twin(const Direction &direction) const {
    bool moves = false;
    for (size_t axis = 0; axis < axes(); ++axis) {
        if (direction[axis] != 0 && (extents[axis] > 2 || (periodic >> axis & 1U) == 0)) {
            return false;
        }
        moves = moves || (direction[axis] != 0 && extents[axis] == 2);
    }
    return moves;
}

std::string PlacedGrid::rank_at(int64_t other) const {
    if (other == none) {
        return "";
    }
    for (const RankRange &range : members.ranges()) {
        if (other < range_length(range)) {
            return std::to_string(range.first + other * range.step);
        }
        other -= range_length(range);
    }
    return std::to_string(other);
}

int64_t PlacedGrid::share(int64_t cells, size_t axis) const {
    return cells / extents[axis] + (coordinate(place, axis) < cells % extents[axis] ? 1 : 0);
}

Grid read_extents(const MotifCall &call, int64_t ranks) {
    const std::vector<int64_t> extents = call.integers("grid");
    if (extents.size() > max_axes) {
        call.fail("a grid has at most " + std::to_string(max_axes) + " axes");
    }
    std::string text;
    int64_t left = ranks;
    for (const int64_t extent : extents) {
        text += (text.empty() ? "" : "x") + std::to_string(extent);
        left = extent > 0 && left % extent == 0 ? left / extent : 0;
    }
    if (left != 1) {
        call.fail("a grid of " + text + " does not fit " + std::to_string(ranks) +
                  " ranks; make the product equal, or write grid=grid(ranks," + std::to_string(extents.size()) + ")");
    }
    return Grid(extents);
}

std::vector<MotifKey> grid_keys(std::string_view fallback) {
    return {{"grid", Meaning::number, fallback},
            {"fastest", Meaning::word, "first", {"first", "last"}},
            {"members", Meaning::rank_set, "", {}},
            {"among", Meaning::number, ""},
            {"order", Meaning::phrase, "", {axis_letters}}};
}

PlacedGrid read_grid(const MotifCall &call) {
    const bool some = call.has("members") || call.has("among");
    if (some && !call.has("grid")) {
        call.fail("members and among need a grid that holds just those ranks");
    }
    const RankSet members = some ? read_members(call) : RankSet();
    // GCC 8 crashes if the base is initialised straight from a call.
    const Grid extents = read_extents(call, some ? members.size() : call.ranks());
    PlacedGrid grid{extents, members, some ? place_among(members, call.rank()) : call.rank()};
    if (call.word("fastest") == "last") {
        fill_strides(grid.extents.rbegin(), grid.extents.rend(), grid.strides.rbegin());
    }
    return grid;
}

std::vector<size_t> read_axis_order(const MotifCall &call, std::string_view key, size_t axes) {
    const std::string letters(axis_letters.substr(0, axes));
    std::string given = call.has(key) ? "" : letters;
    for (const std::string &part : split_words(call.has(key) ? call.word(key) : "", ',')) {
        given += part;
    }
    if (!std::is_permutation(given.begin(), given.end(), letters.begin(), letters.end())) {
        call.fail(std::string(key) + " must name each axis once, as in " + letters);
    }
    std::vector<size_t> order;
    for (const char letter : given) {
        order.push_back(letters.find(letter));
    }
    return order;
}

std::vector<Direction> read_directions(const MotifCall &call, std::string_view key, size_t axes) {
    std::vector<Direction> directions;
    for (const std::string &word : split_words(call.word(key), ',')) {
        Direction direction{};
        bool good = !word.empty();
        for (size_t at = 0; good && at < word.size();) {
            const size_t letter = std::min(word.find_first_not_of("0123456789", at + 1), word.size());
            const size_t axis = letter < word.size() ? axis_letters.find(word[letter]) : axes;
            const size_t digits = letter - at - 1;
            const int steps = digits == 0 ? 1 : digits <= 2 ? std::stoi(word.substr(at + 1, digits)) : 0;
            good = (word[at] == '-' || word[at] == '+') && axis < axes && direction[axis] == 0 && steps > 0;
            if (good) {
                direction[axis] = static_cast<int8_t>(word[at] == '-' ? -steps : steps);
            }
            at = letter + 1;
        }
        if (!good) {
            call.fail("'" + word + "' in " + std::string(key) + " is no direction; write a sign and an axis (" +
                      std::string(axis_letters.substr(0, axes)) + ") for each step, as in -x, +x-y or +2x");
        }
        directions.push_back(direction);
    }
    return directions;
}

std::vector<MotifKey> cell_keys(size_t axes) {
    std::vector<MotifKey> keys = {
        {"cells", Meaning::size, ""}, {"cell_bytes", Meaning::size, "8"}, {"fields", Meaning::count, "1"}};
    for (size_t axis = 0; axis < std::min<size_t>(axes, 3); ++axis) {
        keys.push_back({axis_letters.substr(axis, 1), Meaning::size, "", {}, axis_letters[axis]});
    }
    return keys;
}

std::vector<int64_t> read_cells(const MotifCall &call, size_t axes, const Grid &grid) {
    std::vector<int64_t> cells;
    std::string missing;
    for (size_t axis = 0; axis < axes; ++axis) {
        const std::string_view letter = axis_letters.substr(axis, 1);
        if (axis < 3 && call.has(letter)) {
            cells.push_back(call.integer(letter));
        } else if (call.has("cells")) {
            cells.push_back(item_of(call, "cells", call.integers("cells"), axis));
        } else {
            missing = letter;
            continue;
        }
        const int64_t ranks = axis < grid.axes() ? grid.extents[axis] : 1;
        if (cells.back() < ranks) {
            call.fail(std::to_string(cells.back()) + " cells along " + std::string(letter) +
                      " do not fit a grid with " + std::to_string(ranks) +
                      " ranks there; give more cells, or another grid");
        }
    }
    if (!cells.empty() && !missing.empty()) {
        call.fail("the cells along " + missing + " are missing; give every axis, or cells=N for all");
    }
    if (!cells.empty() && call.has("bytes")) {
        call.fail("give either bytes or cells, not both");
    }
    return cells;
}

} // namespace motifdeck::library
