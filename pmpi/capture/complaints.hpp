// The library's messages. A job of many ranks gives each once.
#pragma once

#include <string>

namespace motifdeck::pmpi {

// Writes one line to standard error.
void complain(const std::string &message);

// Leaves a line for `motifdeck record`, which works out from these why a trace lacks something. They go in a file that
// it keeps in the trace's folder while it runs.
void tell_record(const std::string &line);

// Does both, with the reason that a job is not recorded in full.
void explain(const std::string &reason);

// Whether this rank is the one to say that recording into a step's `folder` failed. The first to leave a mark
// there is; if no mark can be left, `by_default` decides.
bool first_to_fail(const std::string &folder, bool by_default);

} // namespace motifdeck::pmpi
