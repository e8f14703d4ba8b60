// Runs with some calls taken out or put in. Each still needs tidying.
#pragma once

#include "deck/check/dry_run.hpp"

namespace motifdeck::extract {

// File calls go, and so does the time that they took.
std::shared_ptr<const Source> without_io(std::shared_ptr<const Source> run);

// Each rank's calls from the first of its pair up to the second, with the communicators, windows and files that
// earlier calls left open.
std::shared_ptr<const Source> stretch_of(const std::shared_ptr<const Source> &run,
                                         std::vector<std::pair<int64_t, int64_t>> calls);

// A program may end without receiving a small message. The sends that a dry run dropped for that get a receive at their
// receiver's end.
std::shared_ptr<const Source> with_strays_received(std::shared_ptr<const Source> run, const Findings &findings);

} // namespace motifdeck::extract
