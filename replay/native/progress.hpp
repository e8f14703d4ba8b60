// Says now and then how far a long replay has come, as seen from one rank.
#pragma once

#include "machine.hpp"

#include <chrono>
#include <mutex>

namespace motifdeck {

class ProgressLines {
public:
    explicit ProgressLines(double interval_seconds) : interval_seconds_(interval_seconds) {}

    // From the rank's own thread.
    void announce(const Stage &stage);
    // From the watchdog's, at each tick.
    void tick(uint64_t pulse);

private:
    double now_seconds() const {
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - made_).count();
    }
    double share_of_pass(double seconds) const;

    const double interval_seconds_;
    const std::chrono::steady_clock::time_point made_ = std::chrono::steady_clock::now();
    std::mutex mutex_;
    // Its `passes` is 0 until the first begins.
    Stage stage_;
    double first_pass_seconds_ = 0;
    double pass_seconds_ = 0;
    double shown_seconds_ = 0;
    uint64_t last_pulse_ = 0;
    uint64_t events_ = 0;
};

} // namespace motifdeck
