// The program's own MPI. Linking to one would load it in place of the program's, so the library finds what it needs
// of MPI by name, at MPI_Init. Write mpi.Comm_rank(...) for PMPI_Comm_rank(...); constants are as in mpi.h.
#pragma once

#include <mpi.h>

// Open MPI 5 has MPI 4's calls but for the large-count ones, and so calls itself 3.1.
#if MPI_VERSION >= 4 || (defined(OPEN_MPI) && OMPI_MAJOR_VERSION >= 5)
#define MOTIFDECK_HAS_MPI_4
#endif
#if MPI_VERSION >= 4
#define MOTIFDECK_HAS_LARGE_COUNT
#endif
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
#define MOTIFDECK_HAS_MPI_4_1
#endif

// clang-format off
#define MOTIFDECK_COMMON_CALLS(X)                                                                                      \
    X(Cart_shift) X(Cartdim_get) X(Comm_get_parent) X(Comm_group) X(Comm_rank) X(Comm_remote_group) X(Comm_size)       \
    X(Comm_test_inter) X(Dist_graph_neighbors) X(Dist_graph_neighbors_count) X(File_get_amode) X(File_get_byte_offset) \
    X(File_get_info) X(File_get_position) X(Get_elements_x) X(Graph_neighbors) X(Graph_neighbors_count) X(Group_free)  \
    X(Group_incl) X(Group_rank) X(Group_size) X(Group_translate_ranks) X(Info_free) X(Info_get) X(Info_get_nkeys)      \
    X(Info_get_nthkey) X(Query_thread) X(Request_get_status) X(Test_cancelled) X(Topo_test) X(Type_free)               \
    X(Type_get_extent_x) X(Type_get_true_extent_x) X(Type_size_x)

#ifdef MOTIFDECK_HAS_LARGE_COUNT
#define MOTIFDECK_MPI_CALLS(X) MOTIFDECK_COMMON_CALLS(X) X(Type_get_contents_c) X(Type_get_envelope_c)
#else
#define MOTIFDECK_MPI_CALLS(X) MOTIFDECK_COMMON_CALLS(X) X(Type_get_contents) X(Type_get_envelope)
#endif

// Open MPI's constants are the addresses of its objects, here without their prefix.
#if defined(OPEN_MPI) && !defined(MPI_ABI_VERSION)
#define MOTIFDECK_OPEN_MPI
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) (static_cast<type>(::motifdeck::pmpi::mpi.global))
#define MOTIFDECK_MPI_OBJECTS(X)                                                                                       \
    X(request_null) X(mpi_comm_world) X(mpi_comm_self) X(mpi_comm_null) X(mpi_group_null) X(mpi_win_null)              \
    X(mpi_info_null) X(mpi_file_null) X(mpi_datatype_null) X(mpi_byte) X(mpi_packed) X(mpi_double) X(mpi_float)        \
    X(mpi_real) X(mpi_dblprec) X(mpi_real4) X(mpi_real8) X(mpi_long_double) X(mpi_cplex) X(mpi_dblcplex)               \
    X(mpi_complex8) X(mpi_complex16) X(mpi_c_float_complex) X(mpi_c_double_complex) X(mpi_cxx_cplex)                   \
    X(mpi_cxx_dblcplex) X(mpi_2int) X(mpi_2integer) X(mpi_short_int) X(mpi_float_int) X(mpi_double_int)                \
    X(mpi_long_int) X(mpi_2real) X(mpi_2dblprec) X(mpi_op_sum) X(mpi_op_max) X(mpi_op_min) X(mpi_op_prod)              \
    X(mpi_op_minloc) X(mpi_op_maxloc) X(mpi_op_land) X(mpi_op_lor) X(mpi_op_lxor) X(mpi_op_band) X(mpi_op_bor)         \
    X(mpi_op_bxor) X(mpi_op_no_op) X(mpi_op_replace)
#else
#define MOTIFDECK_MPI_OBJECTS(X)
#endif
// clang-format on

namespace motifdeck::pmpi {

struct MpiLibrary {
#define MOTIFDECK_OBJECT(name) void *ompi_##name;
    MOTIFDECK_MPI_OBJECTS(MOTIFDECK_OBJECT)
#undef MOTIFDECK_OBJECT
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define MOTIFDECK_CALL(name) decltype(&PMPI_##name) name; // NOLINT(bugprone-macro-parentheses)
    MOTIFDECK_MPI_CALLS(MOTIFDECK_CALL)
#undef MOTIFDECK_CALL
#pragma GCC diagnostic pop
};
inline MpiLibrary mpi;

enum class MpiFit { exact, has_further_calls, foreign };

// Fills in `mpi`, unless the program's MPI is foreign: its binary interface is not the one in mpi.h.
// Anything but an exact fit gets the advice to rebuild. It makes no call that needs MPI_Init.
MpiFit find_mpi();

} // namespace motifdeck::pmpi
