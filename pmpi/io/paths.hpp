// Which files belong to the workload, and the one name that all ranks know each by.
#pragma once

#include <string>
#include <string_view>

namespace motifdeck::pmpi {

// False if MOTIFDECK_IO=no asks for a trace of MPI calls alone.
bool records_io();

// These give an absolute path without symbolic links, or nothing if there is none.
std::string path_of_descriptor(int fd);
// The entry itself need not exist. `folder_fd` is as in openat.
std::string path_of_entry(int folder_fd, std::string_view name);

// False for the files of the system, of installed software, of the MPI library and of the trace itself.
bool is_workload_file(std::string_view path, bool written, std::string_view trace_folder);

} // namespace motifdeck::pmpi
