// One collective, as MPI takes it.
#pragma once

#include "deck/events/event.hpp"

#include <mpi.h>

namespace motifdeck {

// One side. `count` is for each block.
struct Operand {
    void *data = nullptr;
    int count = 0;
    MPI_Datatype type = MPI_BYTE;
    size_t span = 0;
    const int *counts = nullptr;
    const int *starts = nullptr;
};

struct CollectiveCall {
    Op op = Op::barrier;
    MPI_Comm comm = MPI_COMM_NULL;
    Operand out;
    Operand in;
    int root = 0;
    MPI_Op reduce = MPI_OP_NULL;
    // For alltoallw: each peer's send type, then each one's receive type.
    const std::vector<MPI_Datatype> *types = nullptr;
    // Null for a blocking call.
    MPI_Request *request = nullptr;
    bool persistent = false;
};

// Returns MPI's error code.
int call_collective(const CollectiveCall &call);

} // namespace motifdeck
