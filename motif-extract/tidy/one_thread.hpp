// Puts each rank's threads into one stream that cannot block where they did not. A call during which another thread
// called is posted when it began, and waited for when it returned:
//
//   thread 0   recv ---------------------------|        one stream   irecv  send  wait
//   thread 1            send --|
#pragma once

#include "deck/events/source.hpp"

namespace motifdeck::extract {

bool has_threads(const Source &run);

// When a call counts as having returned. Recorded times are rounded, so only the second is certain.
enum class Returned : uint8_t { by_the_clock, when_its_thread_calls_again };

std::shared_ptr<const Source> one_thread(std::shared_ptr<const Source> run, Returned rule);

} // namespace motifdeck::extract
