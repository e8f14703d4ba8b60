// The calls that name a file or folder without opening it.
#pragma once

#include "capture/io/file_log.hpp"

namespace motifdeck::pmpi {

// Records an open that found no such file, which costs the file system what a stat does.
void note_missing(FileCall &call, int folder_fd, const char *path);

} // namespace motifdeck::pmpi
