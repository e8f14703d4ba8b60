// The OTF2 library reads a cut file into a buffer of full size, and goes on into whatever lies beyond
// its end. Each file is therefore checked first. These throw Error.
#pragma once

#include <cstdint>
#include <string>

namespace motifdeck::importers::otf2 {

void check_anchor(const std::string &path);
// Checks that the last chunk of a file of events or definitions is whole records and an end mark.
// Returns whether the file holds any record.
bool check_chunks(const std::string &path, uint64_t chunk_bytes, bool events);

} // namespace motifdeck::importers::otf2
