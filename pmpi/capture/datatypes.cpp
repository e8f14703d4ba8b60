#include "capture/datatypes.hpp"

#include "encode/undisturbed.hpp"

#include <algorithm>
#include <numeric>

namespace motifdeck::pmpi {
namespace {

// A layout is only an estimate, so a huge tree of types is not followed to its end.
constexpr int max_types_visited = 256;

Type of_size(int64_t bytes, std::initializer_list<std::pair<int64_t, Type>> choices) {
    const auto *found =
        std::find_if(choices.begin(), choices.end(), [&](auto choice) { return choice.first == bytes; });
    return found == choices.end() ? Type::byte : found->second;
}

Type predefined_element(MPI_Datatype type, int64_t bytes) {
    const auto among = [&](std::initializer_list<MPI_Datatype> types) {
        return std::find(types.begin(), types.end(), type) != types.end();
    };
    if (among({MPI_DOUBLE, MPI_FLOAT, MPI_REAL, MPI_DOUBLE_PRECISION, MPI_REAL4, MPI_REAL8, MPI_LONG_DOUBLE})) {
        return of_size(bytes, {{4, Type::float32}, {8, Type::float64}, {16, Type::long_double}});
    }
    if (among({MPI_COMPLEX, MPI_DOUBLE_COMPLEX, MPI_COMPLEX8, MPI_COMPLEX16, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX,
               MPI_CXX_FLOAT_COMPLEX, MPI_CXX_DOUBLE_COMPLEX})) {
        return of_size(bytes, {{8, Type::complex64}, {16, Type::complex128}});
    }
    if (among({MPI_2INT, MPI_2INTEGER, MPI_SHORT_INT})) {
        return of_size(bytes, {{8, Type::int_int}, {16, Type::double_double}});
    }
    if (among({MPI_FLOAT_INT, MPI_DOUBLE_INT, MPI_LONG_INT, MPI_2REAL, MPI_2DOUBLE_PRECISION})) {
        return of_size(bytes, {{8, Type::float_int}, {12, Type::double_int}, {16, Type::double_double}});
    }
    if (among({MPI_BYTE, MPI_PACKED})) {
        return Type::byte;
    }
    return of_size(bytes, {{1, Type::int8}, {2, Type::int16}, {4, Type::int32}, {8, Type::int64}});
}

// How a datatype was made. It owns the derived types that MPI hands back.
class Recipe {
public:
    explicit Recipe(MPI_Datatype type) {
        const Envelope envelope(type);
        combiner = envelope.combiner;
        if (envelope.predefined()) {
            return;
        }
        std::vector<int> integers(envelope.integers + 1);
        std::vector<MPI_Aint> addresses(envelope.addresses + 1);
        parts.resize(envelope.types);
#if MPI_VERSION >= 4
        std::vector<MPI_Count> counts(envelope.counts + 1);
        mpi.Type_get_contents_c(type, envelope.integers, envelope.addresses, envelope.counts, envelope.types,
                                integers.data(), addresses.data(), counts.data(), parts.data());
        if (envelope.counts > 0) {
            numbers.assign(counts.begin(), counts.end() - 1);
            if (combiner == MPI_COMBINER_SUBARRAY) {
                numbers.insert(numbers.begin(), integers[0]);
                numbers.push_back(integers[1]);
            }
            return;
        }
#else
        mpi.Type_get_contents(type, envelope.integers, envelope.addresses, envelope.types, integers.data(),
                              addresses.data(), parts.data());
#endif
        numbers.assign(integers.begin(), integers.end());
    }

    ~Recipe() {
        for (MPI_Datatype &part : parts) {
            if (!Envelope(part).predefined()) {
                mpi.Type_free(&part);
            }
        }
    }
    Recipe(const Recipe &) = delete;
    Recipe &operator=(const Recipe &) = delete;

    int combiner = MPI_COMBINER_NAMED;
    // The constructor's counts and lengths, in the order of its int form.
    std::vector<int64_t> numbers;
    std::vector<MPI_Datatype> parts;

private:
    struct Envelope {
#if MPI_VERSION >= 4
        explicit Envelope(MPI_Datatype type) {
            mpi.Type_get_envelope_c(type, &integers, &addresses, &counts, &types, &combiner);
        }
        MPI_Count integers = 0, addresses = 0, counts = 0, types = 0;
#else
        explicit Envelope(MPI_Datatype type) { mpi.Type_get_envelope(type, &integers, &addresses, &types, &combiner); }
        int integers = 0, addresses = 0, types = 0;
#endif
        int combiner = MPI_COMBINER_NAMED;

        bool predefined() const {
            return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
                   combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER;
        }
    };
};

struct Pieces {
    int64_t bytes = 0;
    // Contiguous pieces in one item; a double, since a product of counts is only bounded by the size.
    double count = 1;
    bool regular = true;
    // Whether items in a row make one piece.
    bool dense = true;
    Type element = Type::byte;

    double in_row_of(int64_t items) const {
        return dense ? static_cast<double>(std::min<int64_t>(items, 1)) : static_cast<double>(items) * count;
    }
};

double subarray_pieces(const std::vector<int64_t> &numbers, const Pieces &part) {
    const int64_t axes = numbers[0];
    int64_t row = 1;
    double rows = 1;
    bool whole_so_far = true;
    for (int64_t step = 0; step < axes; ++step) {
        const int64_t axis = numbers[1 + 3 * axes] == MPI_ORDER_FORTRAN ? step : axes - 1 - step;
        const int64_t length = numbers[1 + axes + axis];
        if (whole_so_far) {
            row *= length;
        } else {
            rows *= static_cast<double>(length);
        }
        whole_so_far = whole_so_far && length == numbers[1 + axis];
    }
    return rows * part.in_row_of(row);
}

Pieces pieces_of(MPI_Datatype type, int &visits) {
    MPI_Count bytes = 0;
    mpi.Type_size_x(type, &bytes);
    Pieces whole;
    whole.bytes = std::max<int64_t>(bytes, 0);
    if (++visits > max_types_visited || whole.bytes == 0) {
        return whole;
    }
    const Recipe recipe(type);
    if (recipe.parts.empty()) {
        const bool real = recipe.combiner == MPI_COMBINER_F90_REAL;
        const bool complex = recipe.combiner == MPI_COMBINER_F90_COMPLEX;
        whole.element = predefined_element(real ? MPI_DOUBLE : complex ? MPI_C_DOUBLE_COMPLEX : type, bytes);
        return whole;
    }

    const std::vector<int64_t> &numbers = recipe.numbers;
    Pieces part = pieces_of(recipe.parts[0], visits);
    whole.element = part.element;
    whole.regular = part.regular;
    switch (recipe.combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
        whole.count = part.count;
        break;
    case MPI_COMBINER_CONTIGUOUS:
        whole.count = part.in_row_of(numbers[0]);
        break;
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK:
        whole.regular = false;
        [[fallthrough]];
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR:
        whole.count = static_cast<double>(numbers[0]) * part.in_row_of(numbers[1]);
        break;
    case MPI_COMBINER_SUBARRAY:
        whole.count = subarray_pieces(numbers, part);
        break;
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_STRUCT:
        whole.regular = false;
        whole.count = 0;
        for (size_t index = 0; index < static_cast<size_t>(numbers[0]); ++index) {
            if (index > 0 && index < recipe.parts.size() && recipe.parts[index] != recipe.parts[index - 1]) {
                part = pieces_of(recipe.parts[index], visits);
                whole.element = part.element == whole.element ? whole.element : Type::byte;
            }
            whole.count += part.in_row_of(numbers[1 + index]);
        }
        break;
    default:
        whole.regular = false;
        whole.count = static_cast<double>(bytes) / static_cast<double>(std::max<int64_t>(part.bytes, 1));
    }

    MPI_Count lower = 0;
    MPI_Count extent = 0;
    mpi.Type_get_true_extent_x(type, &lower, &extent);
    if (extent == bytes) {
        whole.count = 1;
        whole.regular = true;
    }
    mpi.Type_get_extent_x(type, &lower, &extent);
    whole.dense = whole.count <= 1 && extent == bytes;
    return whole;
}

} // namespace

Reduce Datatypes::kind_of(MPI_Op op) {
    const std::pair<MPI_Op, Reduce> kinds[] = {
        {MPI_MAX, Reduce::max},         {MPI_MIN, Reduce::min},       {MPI_PROD, Reduce::prod},
        {MPI_MINLOC, Reduce::minloc},   {MPI_MAXLOC, Reduce::maxloc}, {MPI_LAND, Reduce::logical},
        {MPI_LOR, Reduce::logical},     {MPI_LXOR, Reduce::logical},  {MPI_BAND, Reduce::bitwise},
        {MPI_BOR, Reduce::bitwise},     {MPI_BXOR, Reduce::bitwise},  {MPI_NO_OP, Reduce::no_op},
        {MPI_REPLACE, Reduce::replace},
    };
    for (const auto &[handle, kind] : kinds) {
        if (op == handle) {
            return kind;
        }
    }
    return Reduce::user;
}

const Datatype &Datatypes::learn(MPI_Datatype type) {
    const trace::Undisturbed undisturbed;
    int visits = 0;
    const Pieces pieces = pieces_of(type, visits);
    Datatype &known = known_[handle_key(type)];
    known.bytes = pieces.bytes;
    known.block =
        std::max<int64_t>(1, static_cast<int64_t>(static_cast<double>(pieces.bytes) / std::max(pieces.count, 1.0)));
    known.element = pieces.element;
    const Layout with_gaps = pieces.regular ? Layout::strided : Layout::irregular;
    known.one = pieces.count <= 1 ? Layout::contiguous : with_gaps;
    known.many = pieces.dense ? Layout::contiguous : with_gaps;
    return known;
}

__attribute__((noinline)) void Datatypes::look_up(MPI_Datatype type) {
    const Datatype *known = known_.find(handle_key(type));
    last_ = known != nullptr ? *known : learn(type);
    last_type_ = handle_key(type);
}

} // namespace motifdeck::pmpi
