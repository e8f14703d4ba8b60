// Chooses the MPI type and operation for a reduction. Payloads are zeros, which every operation keeps finite.
#include "deck/events/vocabulary.hpp"
#include "player/datatypes.hpp"

namespace motifdeck {
namespace {

bool is_pair(Type type) { return type >= Type::int_int; }
bool is_integer(Type type) { return type <= Type::int64; }
bool is_complex(Type type) { return type == Type::complex64 || type == Type::complex128; }

MPI_Datatype mpi_type(Type type) {
    switch (type) {
    case Type::byte:
        return MPI_UNSIGNED_CHAR;
    case Type::int8:
        return MPI_INT8_T;
    case Type::int16:
        return MPI_INT16_T;
    case Type::int32:
        return MPI_INT32_T;
    case Type::int64:
        return MPI_INT64_T;
    case Type::float32:
        return MPI_FLOAT;
    case Type::float64:
        return MPI_DOUBLE;
    case Type::long_double:
        return MPI_LONG_DOUBLE;
    case Type::complex64:
        return MPI_C_FLOAT_COMPLEX;
    case Type::complex128:
        return MPI_C_DOUBLE_COMPLEX;
    case Type::int_int:
        return MPI_2INT;
    case Type::float_int:
        return MPI_FLOAT_INT;
    case Type::double_int:
        return MPI_DOUBLE_INT;
    case Type::double_double:
        return MPI_2DOUBLE_PRECISION;
    }
    return MPI_BYTE;
}

MPI_Op mpi_operation(Reduce reduce) {
    switch (reduce) {
    case Reduce::prod:
        return MPI_PROD;
    case Reduce::min:
        return MPI_MIN;
    case Reduce::max:
        return MPI_MAX;
    case Reduce::minloc:
        return MPI_MINLOC;
    case Reduce::maxloc:
        return MPI_MAXLOC;
    case Reduce::logical:
        return MPI_LOR;
    case Reduce::bitwise:
        return MPI_BOR;
    case Reduce::replace:
        return MPI_REPLACE;
    case Reduce::no_op:
        return MPI_NO_OP;
    default:
        return MPI_SUM;
    }
}

// Collectives lack replace and no_op, and one-sided calls lack user operations.
Reduce allowed_operation(const Event &event) {
    if (!is_one_sided(event.op)) {
        return event.reduce == Reduce::replace || event.reduce == Reduce::no_op ? Reduce::sum : event.reduce;
    }
    if (event.reduce == Reduce::no_op && event.op == Op::accumulate) {
        return Reduce::replace;
    }
    return event.reduce == Reduce::user ? Reduce::sum : event.reduce;
}

// The type, or the nearest on which MPI defines the operation.
Type allowed_type(Type type, Reduce reduce) {
    switch (reduce) {
    case Reduce::minloc:
    case Reduce::maxloc:
        if (type == Type::double_double && MPI_2DOUBLE_PRECISION == MPI_DATATYPE_NULL) {
            return Type::double_int;
        }
        return is_pair(type) ? type : type == Type::float64 ? Type::double_int : Type::int_int;
    case Reduce::logical:
    case Reduce::bitwise:
        return is_integer(type) ? type : Type::int32;
    case Reduce::min:
    case Reduce::max:
        return is_pair(type) || is_complex(type) ? Type::float64 : type;
    default:
        return is_pair(type) ? Type::float64 : type;
    }
}

// Stands for a program's own operation: one cheap step for each byte.
void add_bytes(void *in, void *in_out, int *count, MPI_Datatype *type) {
    MPI_Aint lower = 0;
    MPI_Aint extent = 0;
    MPI_Type_get_extent(*type, &lower, &extent);
    const auto *from = static_cast<const unsigned char *>(in);
    auto *to = static_cast<unsigned char *>(in_out);
    constexpr MPI_Aint vector_bytes = 32;
    const MPI_Aint bytes = extent * *count;
    MPI_Aint at = 0;
    for (; at + vector_bytes <= bytes; at += vector_bytes) {
        using Bytes [[gnu::vector_size(vector_bytes), gnu::aligned(1), gnu::may_alias]] = unsigned char;
        *reinterpret_cast<Bytes *>(to + at) += *reinterpret_cast<const Bytes *>(from + at);
    }
    for (; at < bytes; ++at) {
        to[at] += from[at];
    }
}

} // namespace

MPI_Op Datatypes::user_operation() {
    if (user_operation_ == MPI_OP_NULL) {
        MPI_Op_create(add_bytes, 1, &user_operation_);
    }
    return user_operation_;
}

Reduction Datatypes::reduction(const Event &event, int64_t total) {
    const Reduce reduce = allowed_operation(event);
    const Type type = allowed_type(event.type, reduce);
    const int64_t bytes = type_bytes(type);
    if (total / bytes >= INT_MAX / 2 && !is_one_sided(event.op)) {
        notes_.insert("Reductions of a billion elements or more ran as a user operation on larger elements.");
        constexpr int64_t large = 4096;
        return {cached(large, Layout::contiguous, large), user_operation(), large, large};
    }
    const size_t span = type == Type::double_int ? 2 * sizeof(double) : bytes;
    return {mpi_type(type), reduce == Reduce::user ? user_operation() : mpi_operation(reduce), bytes, span};
}

} // namespace motifdeck
