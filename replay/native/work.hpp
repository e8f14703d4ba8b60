// Compute that does real work, and so slows down when neighbours compete for the core or for memory.
#pragma once

#include "deck/events/event.hpp"
#include "native/clock.hpp"

#include <array>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace motifdeck {

// One thread's work.
class Kernel {
public:
    void prepare(Work kind);
    void run(Work kind, int64_t steps);

private:
    std::vector<double> cells_;
    size_t next_cell_ = 0;
};

class WorkCrew {
public:
    explicit WorkCrew(const Clock &clock) : clock_(clock) {}
    WorkCrew(const WorkCrew &) = delete;
    WorkCrew &operator=(const WorkCrew &) = delete;
    ~WorkCrew();

    // How long a step of the work takes one thread, measured now.
    double measure_step_ns(Work kind);
    void set_step_ns(Work kind, double ns) { step_ns_[static_cast<size_t>(kind)] = ns; }

    // Starts the threads and fills their memory, unless that has been done. Throws Error.
    void prepare(Work kind, int64_t threads);
    // Each thread does `ns` worth. The caller is one of them.
    void run(Work kind, int64_t ns, int64_t threads);

    int64_t most_threads() const { return static_cast<int64_t>(helpers_.size()) + 1; }

private:
    struct Helper {
        std::atomic<bool> has_task{false};
        std::thread thread;
    };

    void share_out(Work kind, int64_t ns, int64_t threads);
    void perform(Kernel &kernel) const;
    void serve(Helper &helper);

    const Clock &clock_;
    std::array<double, 3> step_ns_{};
    std::array<int64_t, 3> prepared_threads_{};
    Kernel own_kernel_;
    std::deque<Helper> helpers_;

    std::mutex mutex_;
    std::condition_variable wake_;
    bool closing_ = false;
    // The task.
    Work kind_ = Work::clock;
    int64_t steps_ = 0;
    int64_t deadline_ns_ = 0;
};

} // namespace motifdeck
