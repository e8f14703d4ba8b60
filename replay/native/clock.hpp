// Nanoseconds from the cycle counter where that is usable, and else from the system.
#pragma once

#include "cycle_counter.hpp"

#include <fstream>

namespace motifdeck {

class Clock {
public:
    Clock() {
        std::string sources;
        std::getline(std::ifstream(cycles::clock_sources_path), sources);
        if (cycles::is_usable(sources)) {
            const cycles::Instant first = cycles::read_both();
            const cycles::Instant last = cycles::read_both_after(first);
            origin_ = first.ticks;
            ns_per_tick_ = static_cast<double>(last.ns - first.ns) / static_cast<double>(last.ticks - first.ticks);
        }
    }

    int64_t now_ns() const {
        return ns_per_tick_ > 0 ? static_cast<int64_t>(static_cast<double>(cycles::ticks() - origin_) * ns_per_tick_)
                                : cycles::monotonic_ns();
    }

private:
    int64_t origin_ = 0;
    double ns_per_tick_ = 0;
};

} // namespace motifdeck
