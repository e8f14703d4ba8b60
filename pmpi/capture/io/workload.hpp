// Which files belong to the workload, and not to the system, installed software, the MPI library or the trace.
#pragma once

#include <string_view>

namespace motifdeck::pmpi {

// False if MOTIFDECK_IO=no asks for a trace of MPI calls alone.
bool records_io();

// Notes the command line and the settings, which the program may change later. Call once, before the rest.
void learn_surroundings(int argc, char **argv);

enum class FileUse : uint8_t { look_up, read, write };
bool is_workload_file(std::string_view path, FileUse use);
// For a path as the program gave it. It takes no memory, as an allocator may be the caller.
bool is_kernel_file(const char *path);
// Whether it lies where shared-memory segments do. It is then only a file once it is read or written like one.
bool may_be_segment(std::string_view path);

} // namespace motifdeck::pmpi
