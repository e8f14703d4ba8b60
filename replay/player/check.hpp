#pragma once

#include "deck/base/error.hpp"

#include <mpi.h>

namespace motifdeck {

[[noreturn, gnu::noinline]] inline void throw_mpi_error(int code) {
    int kind = 0;
    MPI_Error_class(code, &kind);
    std::string text(MPI_MAX_ERROR_STRING, '\0');
    int length = 0;
    MPI_Error_string(kind, text.data(), &length);
    const bool sizes_differ = kind == MPI_ERR_TRUNCATE || kind == MPI_ERR_IN_STATUS;
    throw Error("MPI refused this call (" + text.substr(0, length) + ")" +
                (sizes_differ ? "; check that sender and receiver give the same size" : ""));
}

// For calls on a deck's communicators and windows, which return their errors.
inline void check_mpi(int code) {
    if (code != MPI_SUCCESS) {
        throw_mpi_error(code);
    }
}

} // namespace motifdeck
