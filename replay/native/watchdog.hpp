// A thread beside the rank that shows progress, and ends a replay that has stalled or been told to stop.
//
// A rank that waits long is not stalled while another rank of its job computes or writes. The ranks of one host
// therefore show their progress in shared memory, where a thread that makes no MPI calls can watch them all.
#pragma once

#include "native/progress.hpp"
#include "native/stall_detector.hpp"

#include <thread>

namespace motifdeck {

class Watchdog {
public:
    // Collective over the launch. `host` holds its ranks on this host.
    Watchdog(const Seat &seat, MPI_Comm host);
    Watchdog(const Watchdog &) = delete;
    Watchdog &operator=(const Watchdog &) = delete;
    ~Watchdog();

    Vitals &own() { return all_[own_]; }
    // Starts to watch. `files` may be null; `catch_signals` says whether any rank has some.
    void watch(Files *files, bool catch_signals);
    void announce(const Stage &stage) {
        if (progress_) {
            progress_->announce(stage);
        }
    }
    // Of the host's ranks, only the first to call it speaks.
    void fail(const std::string &message);

    bool is_blind_to_other_hosts() const { return detector_ && detector_->is_blind(); }

private:
    void make_detector(const Seat &seat);
    void run();
    void stop_for_signal() const;

    Vitals *all_ = nullptr;
    size_t count_ = 1;
    size_t own_ = 0;
    // On the first of a job's ranks on the host.
    std::unique_ptr<StallDetector> detector_;
    std::unique_ptr<ProgressLines> progress_;
    Files *files_ = nullptr;
    bool catches_signals_ = false;
    std::atomic<bool> closing_{false};
    std::thread thread_;
};

} // namespace motifdeck
