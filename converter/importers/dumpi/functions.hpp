// The functions that a DUMPI file can record, in the order of their ids, with the layout of their arguments.
#pragma once

#include <array>
#include <stdexcept>
#include <string_view>

namespace motifdeck::importers::dumpi {

// In a layout, each letter is one argument. Numbers are big-endian, and an array starts with its 32-bit length.
//   b h i l  a number of 8, 16, 32 or 64 bits      B H I  an array of them      J  an array of arrays of 32 bits
//   t        text                                  T U    an array of texts, and an array of those
//   S        an array of statuses, there only if the record's mask says so
//   r o      as i: the caller's rank, and the root  ?      the next argument is there only if those two are equal
struct Function {
    const char *name;
    const char *layout;
};

// clang-format off
constexpr std::array<Function, 293> functions = {{
    {"MPI_Send", "ihiih"}, {"MPI_Recv", "ihiihS"}, {"MPI_Get_count", "Shi"}, {"MPI_Bsend", "ihiih"},
    {"MPI_Ssend", "ihiih"}, {"MPI_Rsend", "ihiih"}, {"MPI_Buffer_attach", "i"}, {"MPI_Buffer_detach", "i"},
    {"MPI_Isend", "ihiihi"}, {"MPI_Ibsend", "ihiihi"}, {"MPI_Issend", "ihiihi"}, {"MPI_Irsend", "ihiihi"},
    {"MPI_Irecv", "ihiihi"}, {"MPI_Wait", "iS"}, {"MPI_Test", "iiS"}, {"MPI_Request_free", "i"},
    {"MPI_Waitany", "iIiS"}, {"MPI_Testany", "iIiiS"}, {"MPI_Waitall", "iIS"}, {"MPI_Testall", "iIiS"},
    {"MPI_Waitsome", "iIiIS"}, {"MPI_Testsome", "iIiIS"}, {"MPI_Iprobe", "iihiS"}, {"MPI_Probe", "iihS"},
    {"MPI_Cancel", "i"}, {"MPI_Test_cancelled", "Si"}, {"MPI_Send_init", "ihiihi"}, {"MPI_Bsend_init", "ihiihi"},
    {"MPI_Ssend_init", "ihiihi"}, {"MPI_Rsend_init", "ihiihi"}, {"MPI_Recv_init", "ihiihi"}, {"MPI_Start", "i"},
    {"MPI_Startall", "iI"}, {"MPI_Sendrecv", "ihiiihiihS"}, {"MPI_Sendrecv_replace", "ihiiiihS"},
    {"MPI_Type_contiguous", "ihh"}, {"MPI_Type_vector", "iiihh"}, {"MPI_Type_hvector", "iiihh"},
    {"MPI_Type_indexed", "iIIhh"}, {"MPI_Type_hindexed", "iIIhh"}, {"MPI_Type_struct", "iIIHh"}, {"MPI_Address", "i"},
    {"MPI_Type_extent", "hi"}, {"MPI_Type_size", "hi"}, {"MPI_Type_lb", "hi"}, {"MPI_Type_ub", "hi"},
    {"MPI_Type_commit", "h"}, {"MPI_Type_free", "h"}, {"MPI_Get_elements", "Shi"}, {"MPI_Pack", "ihiiih"},
    {"MPI_Unpack", "iiiihh"}, {"MPI_Pack_size", "ihhi"}, {"MPI_Barrier", "h"}, {"MPI_Bcast", "ihih"},
    {"MPI_Gather", "rihoh?i?h"}, {"MPI_Gatherv", "riihoh?I?Ih"}, {"MPI_Scatter", "rihoh?i?h"},
    {"MPI_Scatterv", "rihihoh?I?I"}, {"MPI_Allgather", "ihihh"}, {"MPI_Allgatherv", "iihIIhh"},
    {"MPI_Alltoall", "ihihh"}, {"MPI_Alltoallv", "iIIhIIhh"}, {"MPI_Reduce", "ihbih"}, {"MPI_Op_create", "ib"},
    {"MPI_Op_free", "b"}, {"MPI_Allreduce", "ihbh"}, {"MPI_Reduce_scatter", "iIhbh"}, {"MPI_Scan", "ihbh"},
    {"MPI_Group_size", "hi"}, {"MPI_Group_rank", "hi"}, {"MPI_Group_translate_ranks", "hiIhI"},
    {"MPI_Group_compare", "hhb"}, {"MPI_Comm_group", "hh"}, {"MPI_Group_union", "hhh"},
    {"MPI_Group_intersection", "hhh"}, {"MPI_Group_difference", "hhh"}, {"MPI_Group_incl", "hiIh"},
    {"MPI_Group_excl", "hiIh"}, {"MPI_Group_range_incl", "hiJh"}, {"MPI_Group_range_excl", "hiJh"},
    {"MPI_Group_free", "h"}, {"MPI_Comm_size", "hi"}, {"MPI_Comm_rank", "hi"}, {"MPI_Comm_compare", "hhb"},
    {"MPI_Comm_dup", "hh"}, {"MPI_Comm_create", "hhh"}, {"MPI_Comm_split", "hiih"}, {"MPI_Comm_free", "h"},
    {"MPI_Comm_test_inter", "hi"}, {"MPI_Comm_remote_size", "hi"}, {"MPI_Comm_remote_group", "hh"},
    {"MPI_Intercomm_create", "hihiih"}, {"MPI_Intercomm_merge", "hih"}, {"MPI_Keyval_create", "h"},
    {"MPI_Keyval_free", "h"}, {"MPI_Attr_put", "hi"}, {"MPI_Attr_get", "hii"}, {"MPI_Attr_delete", "hi"},
    {"MPI_Topo_test", "hb"}, {"MPI_Cart_create", "hiIIih"}, {"MPI_Dims_create", "iiII"},
    {"MPI_Graph_create", "ihiIIih"}, {"MPI_Graphdims_get", "hii"}, {"MPI_Graph_get", "iihiiII"},
    {"MPI_Cartdim_get", "hi"}, {"MPI_Cart_get", "ihiIII"}, {"MPI_Cart_rank", "ihIi"}, {"MPI_Cart_coords", "ihiiI"},
    {"MPI_Graph_neighbors_count", "hii"}, {"MPI_Graph_neighbors", "ihiiI"}, {"MPI_Cart_shift", "hiiii"},
    {"MPI_Cart_sub", "ihIh"}, {"MPI_Cart_map", "hiIIi"}, {"MPI_Graph_map", "ihiIIi"}, {"MPI_Get_processor_name", "ti"},
    {"MPI_Get_version", "ii"}, {"MPI_Errhandler_create", "h"}, {"MPI_Errhandler_set", "hh"},
    {"MPI_Errhandler_get", "hh"}, {"MPI_Errhandler_free", "h"}, {"MPI_Error_string", "iti"}, {"MPI_Error_class", "ii"},
    {"MPI_Wtime", ""}, {"MPI_Wtick", ""}, {"MPI_Init", "T"}, {"MPI_Finalize", ""}, {"MPI_Initialized", "i"},
    {"MPI_Abort", "hi"}, {"MPI_Pcontrol", ""}, {"MPI_Close_port", "t"}, {"MPI_Comm_accept", "thihh"},
    {"MPI_Comm_connect", "thihh"}, {"MPI_Comm_disconnect", "h"}, {"MPI_Comm_get_parent", "h"}, {"MPI_Comm_join", "ih"},
    {"MPI_Comm_spawn", "rohh?t?T?i?h?I"}, {"MPI_Comm_spawn_multiple", "irohh?i?T?U?I?H?I"}, {"MPI_Lookup_name", "tht"},
    {"MPI_Open_port", "ht"}, {"MPI_Publish_name", "tht"}, {"MPI_Unpublish_name", "tht"}, {"MPI_Accumulate", "ihiiihbh"},
    {"MPI_Get", "ihiiihh"}, {"MPI_Put", "ihiiihh"}, {"MPI_Win_complete", "h"}, {"MPI_Win_create", "iihhh"},
    {"MPI_Win_fence", "bh"}, {"MPI_Win_free", "h"}, {"MPI_Win_get_group", "hh"}, {"MPI_Win_lock", "bibh"},
    {"MPI_Win_post", "hbh"}, {"MPI_Win_start", "hbh"}, {"MPI_Win_test", "hi"}, {"MPI_Win_unlock", "ih"},
    {"MPI_Win_wait", "h"}, {"MPI_Alltoallw", "iIIHIIHh"}, {"MPI_Exscan", "ihbh"}, {"MPI_Add_error_class", "i"},
    {"MPI_Add_error_code", "ii"}, {"MPI_Add_error_string", "it"}, {"MPI_Comm_call_errhandler", "hi"},
    {"MPI_Comm_create_keyval", "h"}, {"MPI_Comm_delete_attr", "hh"}, {"MPI_Comm_free_keyval", "h"},
    {"MPI_Comm_get_attr", "hhi"}, {"MPI_Comm_get_name", "hti"}, {"MPI_Comm_set_attr", "hh"},
    {"MPI_Comm_set_name", "ht"}, {"MPI_File_call_errhandler", "hi"}, {"MPI_Grequest_complete", "i"},
    {"MPI_Grequest_start", "i"}, {"MPI_Init_thread", "Tbb"}, {"MPI_Is_thread_main", "i"}, {"MPI_Query_thread", "b"},
    {"MPI_Status_set_cancelled", "Si"}, {"MPI_Status_set_elements", "Shi"}, {"MPI_Type_create_keyval", "h"},
    {"MPI_Type_delete_attr", "hh"}, {"MPI_Type_dup", "hh"}, {"MPI_Type_free_keyval", "h"}, {"MPI_Type_get_attr", "hhi"},
    {"MPI_Type_get_contents", "iiihiiiIIH"}, {"MPI_Type_get_envelope", "hiiib"}, {"MPI_Type_get_name", "hti"},
    {"MPI_Type_set_attr", "hh"}, {"MPI_Type_set_name", "ht"}, {"MPI_Type_match_size", "bih"},
    {"MPI_Win_call_errhandler", "hi"}, {"MPI_Win_create_keyval", "h"}, {"MPI_Win_delete_attr", "hh"},
    {"MPI_Win_free_keyval", "h"}, {"MPI_Win_get_attr", "hhi"}, {"MPI_Win_get_name", "hti"}, {"MPI_Win_set_attr", "hh"},
    {"MPI_Win_set_name", "ht"}, {"MPI_Alloc_mem", "ih"}, {"MPI_Comm_create_errhandler", "h"},
    {"MPI_Comm_get_errhandler", "hh"}, {"MPI_Comm_set_errhandler", "hh"}, {"MPI_File_create_errhandler", "h"},
    {"MPI_File_get_errhandler", "hh"}, {"MPI_File_set_errhandler", "hh"}, {"MPI_Finalized", "i"}, {"MPI_Free_mem", ""},
    {"MPI_Get_address", "i"}, {"MPI_Info_create", "h"}, {"MPI_Info_delete", "ht"}, {"MPI_Info_dup", "hh"},
    {"MPI_Info_free", "h"}, {"MPI_Info_get", "htiti"}, {"MPI_Info_get_nkeys", "hi"}, {"MPI_Info_get_nthkey", "hit"},
    {"MPI_Info_get_valuelen", "htii"}, {"MPI_Info_set", "htt"}, {"MPI_Pack_external", "tihiii"},
    {"MPI_Pack_external_size", "tihi"}, {"MPI_Request_get_status", "iiS"}, {"MPI_Type_create_darray", "iiiIBIIbhh"},
    {"MPI_Type_create_hindexed", "iIIhh"}, {"MPI_Type_create_hvector", "iiihh"},
    {"MPI_Type_create_indexed_block", "iiIhh"}, {"MPI_Type_create_resized", "hiih"},
    {"MPI_Type_create_struct", "iIIHh"}, {"MPI_Type_create_subarray", "iIIIbhh"}, {"MPI_Type_get_extent", "hii"},
    {"MPI_Type_get_true_extent", "hii"}, {"MPI_Unpack_external", "tiiiih"}, {"MPI_Win_create_errhandler", "h"},
    {"MPI_Win_get_errhandler", "hh"}, {"MPI_Win_set_errhandler", "hh"}, {"MPI_File_open", "htbhh"},
    {"MPI_File_close", "h"}, {"MPI_File_delete", "th"}, {"MPI_File_set_size", "hl"}, {"MPI_File_preallocate", "hl"},
    {"MPI_File_get_size", "hl"}, {"MPI_File_get_group", "hh"}, {"MPI_File_get_amode", "hb"},
    {"MPI_File_set_info", "hh"}, {"MPI_File_get_info", "hh"}, {"MPI_File_set_view", "hlhhth"},
    {"MPI_File_get_view", "hlhht"}, {"MPI_File_read_at", "hlihS"}, {"MPI_File_read_at_all", "hlihS"},
    {"MPI_File_write_at", "hlihS"}, {"MPI_File_write_at_all", "hlihS"}, {"MPI_File_iread_at", "hlihi"},
    {"MPI_File_iwrite_at", "hlihi"}, {"MPI_File_read", "hihS"}, {"MPI_File_read_all", "hihS"},
    {"MPI_File_write", "hihS"}, {"MPI_File_write_all", "hihS"}, {"MPI_File_iread", "hihi"}, {"MPI_File_iwrite", "hihi"},
    {"MPI_File_seek", "hlb"}, {"MPI_File_get_position", "hl"}, {"MPI_File_get_byte_offset", "hll"},
    {"MPI_File_read_shared", "hihS"}, {"MPI_File_write_shared", "hihS"}, {"MPI_File_iread_shared", "hihi"},
    {"MPI_File_iwrite_shared", "hihi"}, {"MPI_File_read_ordered", "hihS"}, {"MPI_File_write_ordered", "hihS"},
    {"MPI_File_seek_shared", "hlb"}, {"MPI_File_get_position_shared", "hl"}, {"MPI_File_read_at_all_begin", "hlih"},
    {"MPI_File_read_at_all_end", "hS"}, {"MPI_File_write_at_all_begin", "hlih"}, {"MPI_File_write_at_all_end", "hS"},
    {"MPI_File_read_all_begin", "hih"}, {"MPI_File_read_all_end", "hS"}, {"MPI_File_write_all_begin", "hih"},
    {"MPI_File_write_all_end", "hS"}, {"MPI_File_read_ordered_begin", "hih"}, {"MPI_File_read_ordered_end", "hS"},
    {"MPI_File_write_ordered_begin", "hih"}, {"MPI_File_write_ordered_end", "hS"}, {"MPI_File_get_type_extent", "hhi"},
    {"MPI_Register_datarep", "t"}, {"MPI_File_set_atomicity", "hi"}, {"MPI_File_get_atomicity", "hi"},
    {"MPI_File_sync", "h"}, {"MPIO_Test", "iiS"}, {"MPIO_Wait", "iS"}, {"MPIO_Testall", "iIiS"},
    {"MPIO_Waitall", "iIS"}, {"MPIO_Testany", "iIiiS"}, {"MPIO_Waitany", "iIiS"}, {"MPIO_Waitsome", "iIiIS"},
    {"MPIO_Testsome", "iIiIS"}, {"total", ""}, {"enter", "l"}, {"exit", "l"},
}};
// clang-format on

constexpr size_t end_of_calls = functions.size();

// For use at compile time, where an unknown name is an error.
constexpr size_t id(std::string_view name) {
    for (size_t index = 0; index < functions.size(); ++index) {
        if (name == functions[index].name) {
            return index;
        }
    }
    throw std::invalid_argument("no such function");
}

// The footer counts the functions before this entry.
constexpr size_t counted_functions = id("total");

} // namespace motifdeck::importers::dumpi
