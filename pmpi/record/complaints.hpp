// The library's messages. A job of many ranks gives each once.
#pragma once

#include <cstdint>
#include <string>

namespace motifdeck::pmpi {

// Writes one line to standard error.
void complain(const std::string &message);

// Whether this rank is the one to say that recording into `folder` failed. The first to leave a mark
// there is; if no mark can be left, `by_default` decides.
bool first_to_fail(const std::string &folder, bool by_default);
// Removes the mark of an earlier run that recorded nothing, which would keep this run silent.
void forget_failure(const std::string &folder);

} // namespace motifdeck::pmpi
