// Reads OTF2 archives.
#pragma once

#include "deck/events/source.hpp"

namespace motifdeck::importers::otf2 {

// `anchor` is the path of the .otf2 file. Throws Error.
std::shared_ptr<Source> read(const std::string &anchor, const Progress &progress);

} // namespace motifdeck::importers::otf2
