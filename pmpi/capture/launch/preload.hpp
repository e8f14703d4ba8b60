#pragma once

#include <string>

namespace motifdeck::pmpi {

// A value of LD_PRELOAD that has this library as well as those in `others`.
std::string with_this_library(const std::string &others);

} // namespace motifdeck::pmpi
