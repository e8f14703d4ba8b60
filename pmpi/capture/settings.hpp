// What the environment tells the library.
#pragma once

#include <string>

namespace motifdeck::pmpi {

// Empty if it is not set.
std::string setting(const char *name);

// MOTIFDECK_OUT as an absolute path, or empty. The first call, made when the library loads, decides.
const std::string &trace_folder();

// The rank that the launcher gave this process or an ancestor; empty if there is none.
std::string launched_rank();
inline bool is_first_rank() { return launched_rank().empty() || launched_rank() == "0"; }

} // namespace motifdeck::pmpi
