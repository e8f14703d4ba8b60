// The calls that name a file or a folder without opening it.
#pragma once

#include "io/job_files.hpp"

namespace motifdeck::io {

// Runs a stat, unlink, rename, mkdir, rmdir or readdir. Throws Error.
void use_name(JobFiles &files, const Event &event);

} // namespace motifdeck::io
