// Ends a replay that has stalled or been told to stop.
//
// A rank that waits long is not stalled while another rank of its job computes or writes. The ranks of one host
// therefore show their progress in shared memory, where a thread that makes no MPI calls can watch them all.
#pragma once

#include "machine.hpp"

#include <optional>
#include <thread>

namespace motifdeck {

// One rank's progress, on cache lines of its own.
struct alignas(128) Vitals {
    Pulse pulse;
    // In a long stretch of compute or the like.
    std::atomic<bool> working;
    std::atomic<int64_t> buffer_bytes;
    // Set on the host's first rank by whichever rank reports a fault.
    std::atomic<bool> failed;
    int64_t job;
    int64_t job_rank;
};

class Watchdog {
public:
    // Collective over `host`, which holds the launch's ranks on this host.
    Watchdog(const Seat &seat, MPI_Comm host);
    Watchdog(const Watchdog &) = delete;
    Watchdog &operator=(const Watchdog &) = delete;
    ~Watchdog();

    Vitals &own() { return all_[own_]; }
    // Starts to watch. `files` may be null; `catch_signals` says whether any rank has some.
    void watch(Files *files, bool catch_signals);
    // Of the host's ranks, only the first to call it speaks.
    void fail(const std::string &message);

private:
    void run();
    bool sleep_a_tick() const;
    void stop_for_signal() const;
    double patience_seconds() const;
    std::string stall_message(double seconds) const;

    std::string deck_file_;
    std::string of_job_;
    std::optional<double> stall_seconds_;
    Vitals *all_ = nullptr;
    size_t count_ = 1;
    size_t own_ = 0;
    // The ranks that this rank watches: those of its job, if it is the first of them.
    std::vector<const Vitals *> watched_;
    bool sees_whole_job_ = false;
    Files *files_ = nullptr;
    bool catches_signals_ = false;
    std::atomic<bool> closing_{false};
    std::thread thread_;
};

} // namespace motifdeck
