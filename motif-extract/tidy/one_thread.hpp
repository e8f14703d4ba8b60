#pragma once

#include "deck/source.hpp"

namespace motifdeck::extract {

// Puts each rank's threads into one stream that cannot block where they did not: a call during which another thread
// called is posted when it began, and waited for when it returned.
std::shared_ptr<const Source> one_thread(std::shared_ptr<const Source> run);

} // namespace motifdeck::extract
