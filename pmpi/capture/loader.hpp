// What the loader has loaded. Nothing here loads anything.
#pragma once

#include <string>
#include <vector>

namespace motifdeck::pmpi {

std::vector<std::string> loaded_libraries();
// It changes whenever a library is loaded.
uint64_t libraries_loaded_so_far();
// The path of the file that holds this code or data.
const char *library_of(const void *address);

} // namespace motifdeck::pmpi
