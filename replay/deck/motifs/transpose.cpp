// All-to-all exchanges along the axes of a grid: transpose and fft3d.
#include "deck/base/text.hpp"
#include "deck/motifs/exchange.hpp"
#include "deck/motifs/grid.hpp"

#include <algorithm>

namespace motifdeck {
namespace library {
namespace {

// The ranks that differ from this one only along some axes, numbered in order.
class GridLine {
public:
    GridLine(const Grid &grid, std::vector<int64_t> along, int64_t rank)
        : grid_(grid), along_(std::move(along)), base_(rank) {
        for (const int64_t axis : along_) {
            own_ += grid.coordinate(rank, axis) * size_;
            base_ -= grid.coordinate(rank, axis) * grid.strides[axis];
            size_ *= grid.extents[axis];
        }
    }

    int64_t size() const { return size_; }
    int64_t own() const { return own_; }

    std::string rank_at(const std::string &index) const {
        std::string rank = std::to_string(base_);
        if (along_.size() == 1) {
            const int64_t stride = grid_.strides[along_[0]];
            return base_ == 0 && stride == 1 ? index : rank + "+(" + index + ")*" + std::to_string(stride);
        }
        int64_t below = 1;
        for (const int64_t axis : along_) {
            rank += "+(" + index + ")//" + std::to_string(below) + "%" + std::to_string(grid_.extents[axis]) + "*" +
                    std::to_string(grid_.strides[axis]);
            below *= grid_.extents[axis];
        }
        return rank;
    }

    void name_in(Statement &collective) const {
        if (along_.size() < grid_.axes()) {
            collective.with("grid", listed(grid_.extents)).with("along", listed(along_));
        }
    }

private:
    const Grid &grid_;
    std::vector<int64_t> along_;
    int64_t base_;
    int64_t own_ = 0;
    int64_t size_ = 1;
};

// A round robin. An odd number of ranks pair off round the one whose turn it is, which stays alone; with an even
// number, that one meets the last, and all stay alone in a first round.
std::string tournament_partner(const GridLine &line) {
    const std::string own = std::to_string(line.own());
    if (line.size() % 2 == 1) {
        return "(2*_k-" + own + ")%" + std::to_string(line.size());
    }
    const std::string last = std::to_string(line.size() - 1);
    const std::string later =
        own == last ? "_k-1" : "if(_k-1==" + own + "," + last + ",(2*_k-2-" + own + ")%" + last + ")";
    return "if(_k==0," + own + "," + later + ")";
}

// The partner's index in round `_k`.
std::string round_partner(const std::string &pairing, const GridLine &line) {
    const std::string own = std::to_string(line.own());
    const std::string size = std::to_string(line.size());
    if (pairing == "xor") {
        return "xor(" + own + ",_k)";
    }
    if (pairing == "tournament") {
        return tournament_partner(line);
    }
    if (pairing == "ascending") {
        return "_k";
    }
    return "(" + (pairing == "shift" ? own + "+_k" : pairing == "back" ? own + "-_k" : "_k-" + own) + ")%" + size;
}

std::vector<Statement> transpose_along(const MotifCall &call, const GridLine &line, const std::string &bytes) {
    const std::string calls = lower(call.word("calls"));
    if (calls == "alltoall" || calls == "alltoallv") {
        Statement collective = op(calls).with("bytes", bytes);
        if (call.has("comm")) {
            collective.with("comm", call.value("comm"));
        } else {
            line.name_in(collective);
        }
        if (call.has("in_place")) {
            collective.with("in_place", call.word("in_place"));
        }
        return {collective};
    }
    const std::string pairing = call.word("pairing");
    const std::string mirror = pairing == "shift" ? "back" : pairing == "back" ? "shift" : pairing;
    const std::string recv_pairing = call.has("recv_pairing") ? call.word("recv_pairing") : mirror;
    int64_t rounds = line.size();
    while ((pairing == "xor" || recv_pairing == "xor") && (rounds & (rounds - 1)) != 0) {
        rounds += rounds & -rounds;
    }
    if (rounds != line.size() && pairing != recv_pairing) {
        call.fail("xor goes with another pairing only on a power of two of ranks");
    }
    const auto message = [&](const std::string &index) {
        std::string peer = line.rank_at(index);
        if (call.word("self") == "no") {
            peer = "if(" + index + "==" + std::to_string(line.own()) + ",none," + peer + ")";
        }
        return Message{
            rounds == line.size() ? peer : "if(" + index + ">=" + std::to_string(line.size()) + ",none," + peer + ")",
            bytes};
    };
    const std::string partner = round_partner(pairing, line);
    const Leg leg{message(partner), message(round_partner(recv_pairing, line)),
                  std::to_string(line.own()) + "<" + partner};
    Exchange exchange(call);
    std::vector<Statement> body = exchange.rounds(rounds, {leg});
    append(body, exchange.finish());
    return body;
}

std::vector<Statement> expand_transpose(const MotifCall &call) {
    const Grid grid = read_extents(call, call.ranks());
    const std::vector<int64_t> given = call.has("along") ? call.integers("along") : std::vector<int64_t>();
    std::vector<int64_t> along;
    for (int64_t axis = 0; axis < static_cast<int64_t>(grid.axes()); ++axis) {
        if (given.empty() || std::count(given.begin(), given.end(), axis) != 0) {
            along.push_back(axis);
        }
    }
    if (!given.empty() && along.size() != given.size()) {
        call.fail("along must list different axes of the grid, from 0 to " + std::to_string(grid.axes() - 1));
    }
    return transpose_along(call, GridLine(grid, along, call.rank()), call.value("bytes"));
}

// Pencils along x become pencils along y among the ranks of grid axis 0, and those along z among axis 1.
std::vector<Statement> expand_fft3d(const MotifCall &call) {
    const Grid grid = read_extents(call, call.ranks());
    const std::vector<int64_t> given = read_cells(call, 3, Grid());
    const std::vector<int64_t> cells = given.empty() ? std::vector<int64_t>(3, call.integer("cells")) : given;
    if (grid.axes() != 2) {
        call.fail("fft3d needs a grid of 2 axes; for slabs, write grid=ranks,1");
    }
    const auto share = [&](size_t domain_axis, size_t axis, const std::string &end) {
        const int64_t extent = grid.extents[axis];
        const std::string place = end + "//" + std::to_string(grid.strides[axis]) + "%" + std::to_string(extent);
        return "*(" + std::to_string(cells[domain_axis] / extent) + "+(" + place + "<" +
               std::to_string(cells[domain_axis] % extent) + "))";
    };
    std::vector<Statement> body;
    const auto transform = [&] {
        if (call.has("time")) {
            body.push_back(op("compute").with("time", call.value("time")));
        }
    };
    const auto transpose = [&](int64_t axis, const std::string &before, const std::string &after) {
        const std::string block = axis == 0 ? share(0, 0, after) + share(1, 0, before) + share(2, 1, before)
                                            : share(0, 0, before) + share(1, 1, after) + share(2, 1, before);
        if (grid.extents[axis] > 1) {
            append(body, transpose_along(call, GridLine(grid, {axis}, call.rank()),
                                         call.value("cell_bytes") + "*" + call.value("fields") + block));
        }
        transform();
    };
    if (call.word("direction") != "backward") {
        transform();
        transpose(0, "src", "dst");
        transpose(1, "src", "dst");
    }
    if (call.word("direction") != "forward") {
        transform();
        transpose(1, "dst", "src");
        transpose(0, "dst", "src");
    }
    return body;
}

std::vector<MotifKey> transpose_keys(std::vector<MotifKey> keys, std::string_view calls) {
    const std::vector<std::string_view> pairings = {"shift", "back", "xor", "ascending", "sum", "tournament"};
    append(keys, {{"pairing", Meaning::word, "shift", pairings},
                  {"recv_pairing", Meaning::word, "", pairings},
                  {"self", Meaning::word, "no", {"no", "yes"}}});
    append(keys, exchange_keys(calls));
    return keys;
}

} // namespace
} // namespace library

std::vector<Motif> transpose_motifs() {
    using namespace library;
    const std::vector<MotifKey> fft = {
        {"grid", Meaning::number, "grid(ranks,2)"},
        {"cells", Meaning::size, "128"},
        {"x", Meaning::size, "", {}, 'x'},
        {"y", Meaning::size, "", {}, 'y'},
        {"z", Meaning::size, "", {}, 'z'},
        {"cell_bytes", Meaning::size, "16"},
        {"fields", Meaning::count, "1"},
        {"direction", Meaning::word, "forward", {"forward", "backward", "both"}},
        {"time", Meaning::time, ""},
    };
    return {
        {"transpose",
         transpose_keys(
             {{"grid", Meaning::number, "ranks"}, {"along", Meaning::number, ""}, {"bytes", Meaning::size, "1KiB"}},
             "alltoall"),
         expand_transpose},
        {"fft3d", transpose_keys(fft, "alltoallv"), expand_fft3d},
    };
}

} // namespace motifdeck
