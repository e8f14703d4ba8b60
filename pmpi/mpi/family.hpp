#pragma once

namespace motifdeck::pmpi {

// Whether the program's MPI has the binary interface that this library was built for. If not, it says so.
// It ends the process if the program's calls would reach the wrong MPI, which they cannot survive.
bool built_for_this_mpi();

} // namespace motifdeck::pmpi
