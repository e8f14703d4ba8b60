#include "importers/dumpi/datatypes.hpp"

#include "deck/base/error.hpp"

#include <algorithm>

namespace motifdeck::importers::dumpi {
namespace {

struct Builtin {
    // For a file that lists no size: that of 64-bit Linux.
    int64_t bytes;
    std::optional<Type> element;
};

// By code. Fortran's types have no fixed codes.
constexpr std::array<Builtin, 28> builtins = {{
    {none, {}},              // an error
    {0, {}},                 // MPI_DATATYPE_NULL
    {1, Type::int8},         // MPI_CHAR
    {1, Type::int8},         // MPI_SIGNED_CHAR
    {1, Type::int8},         // MPI_UNSIGNED_CHAR
    {1, Type::byte},         // MPI_BYTE
    {4, Type::int32},        // MPI_WCHAR
    {2, Type::int16},        // MPI_SHORT
    {2, Type::int16},        // MPI_UNSIGNED_SHORT
    {4, Type::int32},        // MPI_INT
    {4, Type::int32},        // MPI_UNSIGNED
    {8, Type::int64},        // MPI_LONG
    {8, Type::int64},        // MPI_UNSIGNED_LONG
    {4, Type::float32},      // MPI_FLOAT
    {8, Type::float64},      // MPI_DOUBLE
    {16, Type::long_double}, // MPI_LONG_DOUBLE
    {8, Type::int64},        // MPI_LONG_LONG_INT
    {8, Type::int64},        // MPI_UNSIGNED_LONG_LONG
    {8, Type::int64},        // MPI_LONG_LONG
    {1, Type::byte},         // MPI_PACKED
    {0, {}},                 // MPI_LB
    {0, {}},                 // MPI_UB
    {8, Type::float_int},    // MPI_FLOAT_INT
    {12, Type::double_int},  // MPI_DOUBLE_INT
    {12, Type::double_int},  // MPI_LONG_INT
    {6, {}},                 // MPI_SHORT_INT
    {8, Type::int_int},      // MPI_2INT
    {20, {}},                // MPI_LONG_DOUBLE_INT
}};

constexpr int64_t order_c = 1;
constexpr int64_t distribute_block = 1;
constexpr int64_t distribute_cyclic = 2;

// `count` pieces of `length` items each.
Datatype repeated(const Datatype &item, int64_t count, int64_t length, bool has_gaps) {
    Datatype made = item;
    if (item.bytes != none) {
        const int64_t piece_bytes = checked_product(length, item.bytes);
        made.bytes = checked_product(count, piece_bytes);
        if (item.layout == Layout::contiguous && has_gaps && count > 1 && piece_bytes > 0) {
            made.layout = Layout::strided;
            made.block = piece_bytes;
        }
    }
    return made;
}

// The part `sizes` of an array of `whole`.
Datatype subarray(const Datatype &item, const std::vector<int64_t> &whole, const std::vector<int64_t> &sizes,
                  int64_t order) {
    if (whole.size() != sizes.size()) {
        throw Error("a datatype's arrays differ in length");
    }
    int64_t length = 1;
    int64_t count = 1;
    bool unbroken = true;
    for (size_t step = 0; step < sizes.size(); ++step) {
        const size_t axis = order == order_c ? sizes.size() - 1 - step : step;
        int64_t &factor = unbroken ? length : count;
        factor = checked_product(factor, sizes[axis]);
        unbroken = unbroken && sizes[axis] == whole[axis];
    }
    return repeated(item, count, length, true);
}

// How much of each axis of a distributed array a rank has.
std::vector<int64_t> own_sizes(const DumpiRecord &record) {
    const std::vector<int64_t> &whole = record.arrays[0];
    const std::vector<int64_t> &distributions = record.arrays[1];
    const std::vector<int64_t> &arguments = record.arrays[2];
    const std::vector<int64_t> &grid = record.arrays[3];
    if (distributions.size() != whole.size() || arguments.size() != whole.size() || grid.size() != whole.size() ||
        std::any_of(grid.begin(), grid.end(), [](int64_t ranks) { return ranks < 1; })) {
        throw Error("a distributed array has an impossible grid");
    }
    std::vector<int64_t> sizes = whole;
    int64_t rank = std::max<int64_t>(record.numbers[1], 0);
    for (size_t axis = whole.size(); axis-- > 0; rank /= grid[axis]) {
        const bool cyclic = distributions[axis] == distribute_cyclic;
        if ((cyclic || distributions[axis] == distribute_block) && whole[axis] > 0) {
            // Every MPI has a negative number for its default block size.
            const int64_t usual = cyclic ? 1 : (whole[axis] + grid[axis] - 1) / grid[axis];
            const int64_t block = arguments[axis] > 0 ? arguments[axis] : usual;
            const int64_t round = block * grid[axis];
            sizes[axis] = whole[axis] / round * block +
                          std::clamp<int64_t>(whole[axis] % round - rank % grid[axis] * block, 0, block);
        }
    }
    return sizes;
}

} // namespace

int64_t checked_product(int64_t count, int64_t each) {
    int64_t product = 0;
    if (count < 0 || each < 0 || __builtin_mul_overflow(count, each, &product) || product > (int64_t{1} << 53)) {
        throw Error("a count or size is negative or impossibly large");
    }
    return product;
}

Datatypes::Datatypes(const std::vector<int64_t> &listed_bytes) : types_(builtins.size()) {
    for (size_t code = 0; code < builtins.size(); ++code) {
        types_[code].bytes = builtins[code].bytes;
        types_[code].element = builtins[code].element;
    }
    for (size_t code = 0; code < std::min<size_t>(listed_bytes.size(), 0x10000); ++code) {
        if (listed_bytes[code] > 0) {
            at(static_cast<int64_t>(code)).bytes = listed_bytes[code];
        }
    }
}

Datatype &Datatypes::at(int64_t code) {
    types_.resize(std::max<size_t>(types_.size(), code + 1));
    return types_[code];
}

// An indexed type or a structure.
Datatype Datatypes::pieces(const DumpiRecord &record, bool places_in_bytes) const {
    const bool is_struct = functions[record.function].layout == std::string_view("iIIHh");
    constexpr size_t indexed_block = id("MPI_Type_create_indexed_block");
    const bool same_lengths = record.function == indexed_block;
    const std::vector<int64_t> &places = record.arrays[same_lengths ? 0 : 1];
    if (record.arrays[0].size() != places.size() || (is_struct && record.arrays[2].size() != places.size())) {
        throw Error("a datatype's arrays differ in length");
    }
    Datatype made{0, Layout::contiguous, 0, {}};
    int64_t runs = 0;
    int64_t end = 0;
    for (size_t index = 0; index < places.size(); ++index) {
        const Datatype &item = (*this)[is_struct ? record.arrays[2][index] : record.numbers[same_lengths ? 2 : 1]];
        if (item.bytes == none) {
            return {};
        }
        const int64_t length = same_lengths ? record.numbers[1] : record.arrays[0][index];
        const int64_t bytes = checked_product(length, item.bytes);
        if (bytes == 0) {
            continue;
        }
        if (item.layout != Layout::contiguous) {
            runs += bytes / item.block;
        } else if (runs == 0 || places[index] != end) {
            ++runs;
        }
        end = places[index] + (places_in_bytes ? bytes : length);
        made.bytes = checked_product(made.bytes + bytes, 1);
    }
    if (runs > 1) {
        made.layout = Layout::irregular;
        made.block = std::max<int64_t>(made.bytes / runs, 1);
    }
    return made;
}

bool Datatypes::follow(const DumpiRecord &record) {
    const auto &n = record.numbers;
    const Datatypes &types = *this;
    const auto define = [&](int64_t code, Datatype type) {
        // The file's own list may know what the calls do not tell.
        if (type.bytes != none) {
            at(code) = type;
        }
        return true;
    };
    switch (record.function) {
    case id("MPI_Type_contiguous"):
        return define(n[2], repeated(types[n[1]], 1, n[0], false));
    case id("MPI_Type_vector"):
        return define(n[4], repeated(types[n[3]], n[0], n[1], n[2] != n[1]));
    case id("MPI_Type_hvector"):
    case id("MPI_Type_create_hvector"):
        return define(n[4], repeated(types[n[3]], n[0], n[1], n[2] != repeated(types[n[3]], 1, n[1], false).bytes));
    case id("MPI_Type_indexed"):
        return define(n[2], pieces(record, false));
    case id("MPI_Type_hindexed"):
    case id("MPI_Type_create_hindexed"):
        return define(n[2], pieces(record, true));
    case id("MPI_Type_create_indexed_block"):
        return define(n[3], pieces(record, false));
    case id("MPI_Type_struct"):
    case id("MPI_Type_create_struct"):
        return define(n[1], pieces(record, true));
    case id("MPI_Type_create_subarray"):
        return define(n[3], subarray(types[n[2]], record.arrays[0], record.arrays[1], n[1]));
    case id("MPI_Type_create_darray"):
        return define(n[5], subarray(types[n[4]], record.arrays[0], own_sizes(record), n[3]));
    case id("MPI_Type_dup"):
        return define(n[1], types[n[0]]);
    case id("MPI_Type_create_resized"): {
        Datatype resized = types[n[0]];
        if (resized.layout == Layout::contiguous && resized.bytes > 0 && n[2] > resized.bytes) {
            resized.layout = Layout::strided;
            resized.block = resized.bytes;
        }
        return define(n[3], resized);
    }
    case id("MPI_Type_size"):
        if (n[1] > 0) {
            at(n[0]).bytes = n[1];
        }
        return true;
    default:
        return false;
    }
}

} // namespace motifdeck::importers::dumpi
