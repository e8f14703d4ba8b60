// Results files appear whole or not at all, and replace nothing without --force.
#pragma once

#include "workload/options.hpp"

namespace motifdeck {

// Finds out before a long run that its results could not be written. Both throw Error.
void check_output_file(const std::string &path, const Options &options);
void write_output_file(const std::string &path, const std::string &text, const Options &options);

} // namespace motifdeck
