#include "player/datatypes.hpp"

#include "deck/base/error.hpp"
#include "deck/base/random.hpp"

#include <algorithm>
#include <numeric>

namespace motifdeck {
namespace {

constexpr size_t types_kept = 256;
constexpr int64_t largest_piece = int64_t{1} << 30U;
constexpr int64_t default_piece = 8;

// A type that lives only while a larger one is built from it.
class TypePart {
public:
    TypePart() = default;
    TypePart(const TypePart &) = delete;
    TypePart &operator=(const TypePart &) = delete;
    ~TypePart() {
        if (type != MPI_DATATYPE_NULL) {
            MPI_Type_free(&type);
        }
    }

    MPI_Datatype type = MPI_DATATYPE_NULL;
};

// Pieces that are not contiguous have as much room between them as they take.
int64_t spread(Layout layout) { return layout == Layout::contiguous ? 1 : 2; }

void make_pieces(int64_t pieces, Layout layout, int64_t block, MPI_Datatype *made) {
    const int64_t pitch = block * spread(layout);
    TypePart part;
    if (layout == Layout::irregular) {
        std::vector<MPI_Aint> starts(pieces);
        for (int64_t piece = 0; piece < pieces; ++piece) {
            starts[piece] = piece * pitch + static_cast<int64_t>(mix(0, piece) % 2) * (block / 2);
        }
        const std::vector<int> lengths(pieces, static_cast<int>(block));
        MPI_Type_create_hindexed(static_cast<int>(pieces), lengths.data(), starts.data(), MPI_BYTE, &part.type);
    } else {
        MPI_Type_create_hvector(static_cast<int>(pieces), static_cast<int>(block), pitch, MPI_BYTE, &part.type);
    }
    MPI_Type_create_resized(part.type, 0, pieces * pitch, made);
}

// Whole tiles of pieces, then the other whole pieces, then the last bytes: no count overflows, and an irregular
// type's description stays small.
MPI_Datatype make_type(int64_t bytes, Layout layout, int64_t block) {
    const int64_t tile_pieces = std::min(layout == Layout::irregular ? 4096 : largest_piece, largest_piece / block);
    const int64_t pieces = bytes / block;
    const int64_t pitch = block * spread(layout);
    std::vector<int> counts;
    std::vector<MPI_Aint> starts;
    std::vector<MPI_Datatype> types;
    const auto add = [&](int64_t count, int64_t first_piece, MPI_Datatype type) {
        counts.push_back(static_cast<int>(count));
        starts.push_back(first_piece * pitch);
        types.push_back(type);
    };
    TypePart tile;
    TypePart rest;
    if (pieces >= tile_pieces) {
        make_pieces(tile_pieces, layout, block, &tile.type);
        add(pieces / tile_pieces, 0, tile.type);
    }
    if (pieces % tile_pieces != 0) {
        make_pieces(pieces % tile_pieces, layout, block, &rest.type);
        add(1, pieces - pieces % tile_pieces, rest.type);
    }
    if (bytes % block != 0) {
        add(bytes % block, pieces, MPI_BYTE);
    }
    TypePart whole;
    MPI_Type_create_struct(static_cast<int>(types.size()), counts.data(), starts.data(), types.data(), &whole.type);
    MPI_Datatype made = MPI_DATATYPE_NULL;
    MPI_Type_create_resized(whole.type, 0, bytes * spread(layout), &made);
    MPI_Type_commit(&made);
    return made;
}

template <class Types>
void free_types(Types &types) {
    for (auto &entry : types) {
        MPI_Type_free(&entry.second);
    }
    types.clear();
}

} // namespace

Datatypes::~Datatypes() {
    free_types(recent_);
    free_types(older_);
    if (user_operation_ != MPI_OP_NULL) {
        MPI_Op_free(&user_operation_);
    }
}

MPI_Datatype Datatypes::cached(int64_t bytes, Layout layout, int64_t block) {
    const Key key(bytes, layout, block);
    if (const auto found = recent_.find(key); found != recent_.end()) {
        return found->second;
    }
    auto aged = older_.extract(key);
    if (recent_.size() >= types_kept) {
        free_types(older_);
        older_.swap(recent_);
    }
    return recent_[key] = aged ? aged.mapped() : make_type(bytes, layout, block);
}

Payload Datatypes::derived_shape(int64_t bytes, Layout layout, int64_t block) {
    block = block > 0 ? block : default_piece;
    if (layout != Layout::contiguous && block < std::min(bytes, largest_piece)) {
        return {1, cached(bytes, layout, block), static_cast<size_t>(bytes * spread(layout))};
    }
    if (bytes <= INT_MAX) {
        return {static_cast<int>(bytes), MPI_BYTE, static_cast<size_t>(bytes)};
    }
    return {1, cached(bytes, Layout::contiguous, largest_piece), static_cast<size_t>(bytes)};
}

void Datatypes::vector_shape(List bytes, const Event &event, VectorShape &shape) {
    int64_t &unit = shape.unit_bytes;
    unit = 1;
    shape.type = MPI_BYTE;
    shape.unit_span = 1;
    const int64_t total = std::accumulate(bytes.begin(), bytes.end(), int64_t{0});
    if (total > INT_MAX || (total > 0 && event.layout != Layout::contiguous)) {
        // The unit divides every block, so peers that choose another still agree on the bytes.
        unit = std::accumulate(bytes.begin(), bytes.end(), int64_t{0}, std::gcd<int64_t, int64_t>);
        const int64_t block = event.block > 0 ? event.block : default_piece;
        const bool in_pieces = event.layout != Layout::contiguous && block < largest_piece && block <= unit;
        const Layout layout = in_pieces ? event.layout : Layout::contiguous;
        shape.type = cached(unit, layout, in_pieces ? block : largest_piece);
        shape.unit_span = unit * spread(layout);
    }
    shape.counts.clear();
    for (const int64_t size : bytes) {
        if (size / unit > INT_MAX) {
            throw Error("a block of " + std::to_string(size) +
                        " bytes is too large for a vector collective; make all its blocks multiples of 1 KiB");
        }
        shape.counts.push_back(static_cast<int>(size / unit));
    }
    shape.place(event.op == Op::alltoallw);
}

void VectorShape::place(bool starts_in_bytes) {
    starts.clear();
    span = 0;
    const int64_t scale = starts_in_bytes ? static_cast<int64_t>(unit_span) : 1;
    int64_t at = 0;
    for (const int count : counts) {
        // Blocks that would start beyond what an int can say share the memory of earlier ones.
        at = at * scale > INT_MAX ? 0 : at;
        starts.push_back(static_cast<int>(at * scale));
        at += count;
        span = std::max(span, at * unit_span);
    }
}

} // namespace motifdeck
