#include "native/progress.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace motifdeck {
namespace {

std::string duration_text(double seconds) {
    const auto in = [&](double unit) { return std::to_string(std::llround(seconds / unit)); };
    return seconds < 120 ? in(1) + " s" : seconds < 3 * 3600 ? in(60) + " min" : in(3600) + " h";
}

} // namespace

void ProgressLines::announce(const Stage &stage) {
    const std::lock_guard lock(mutex_);
    stage_ = stage;
    pass_seconds_ = now_seconds();
    first_pass_seconds_ = stage.pass == 0 ? pass_seconds_ : first_pass_seconds_;
}

// The first pass goes by its events, and the others by the time that the earlier ones took.
double ProgressLines::share_of_pass(double seconds) const {
    if (stage_.pass > 0) {
        return (seconds - pass_seconds_) * static_cast<double>(stage_.pass) / (pass_seconds_ - first_pass_seconds_);
    }
    const double by_events = stage_.events > 0 ? static_cast<double>(events_) / stage_.events : 0;
    return stage_.compute_seconds > 0 ? std::min(by_events, (seconds - pass_seconds_) / stage_.compute_seconds)
                                      : by_events;
}

void ProgressLines::tick(uint64_t pulse) {
    const std::lock_guard lock(mutex_);
    // Only the pulse of a deck's line counts events.
    if (pulse_line(pulse) != 0) {
        events_ += events_between(std::exchange(last_pulse_, pulse), pulse);
    }
    const double seconds = now_seconds();
    if (stage_.passes == 0 || seconds - shown_seconds_ < interval_seconds_) {
        return;
    }
    shown_seconds_ = seconds;
    const double spent = seconds - first_pass_seconds_;
    const double share = (static_cast<double>(stage_.pass) + std::min(share_of_pass(seconds), 0.99)) /
                         static_cast<double>(stage_.passes);
    std::string text = "Pass " + std::to_string(stage_.pass + 1) + " of " + std::to_string(stage_.passes) + ", after " +
                       duration_text(spent);
    if (share > 0) {
        const double left = spent / share - spent;
        const double allowed = std::max(stage_.seconds_to_limit - (seconds - pass_seconds_), 0.0);
        text += ": " + std::to_string(static_cast<int>(100 * share)) + "% done, about " + duration_text(left) +
                " left" + (allowed < left ? "; the time limit is in " + duration_text(allowed) : "");
    }
    std::fprintf(stderr, "%s\n", text.c_str());
}

} // namespace motifdeck
