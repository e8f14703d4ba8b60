#include "native/work.hpp"

#include "deck/base/error.hpp"

#include <algorithm>
#include <cmath>

namespace motifdeck {
namespace {

// Well beyond one core's share of any cache.
constexpr size_t memory_cells = (size_t{64} << 20U) / sizeof(double);
constexpr size_t cells_per_step = 8;
constexpr int64_t most_work_threads = 1024;

} // namespace

void Kernel::prepare(Work kind) {
    if (kind == Work::memory && cells_.empty()) {
        cells_.assign(memory_cells, 1);
    }
}

void Kernel::run(Work kind, int64_t steps) {
    if (kind == Work::memory) {
        for (int64_t step = 0; step < steps; ++step) {
            double *line = &cells_[next_cell_];
            for (size_t cell = 0; cell < cells_per_step; ++cell) {
                line[cell] = 3 - line[cell];
            }
            next_cell_ = (next_cell_ + cells_per_step) % memory_cells;
        }
        return;
    }
    // One chain of dependent operations takes the same time whatever the core's other hardware thread does, so its
    // calibration holds. The volatile keeps the compiler from dropping it.
    volatile double kept = 0.5;
    const double factor = kept;
    double value = 1;
    for (int64_t step = 0; step < steps; ++step) {
        value = value * factor + 1;
    }
    kept = value;
}

WorkCrew::~WorkCrew() {
    {
        const std::lock_guard lock(mutex_);
        closing_ = true;
    }
    wake_.notify_all();
    for (Helper &helper : helpers_) {
        if (helper.thread.joinable()) {
            helper.thread.join();
        }
    }
}

double WorkCrew::measure_step_ns(Work kind) {
    constexpr int64_t steps = memory_cells / cells_per_step / 4;
    own_kernel_.prepare(kind);
    std::array<int64_t, 15> trials_ns{};
    for (int64_t &ns : trials_ns) {
        const int64_t begin_ns = clock_.now_ns();
        own_kernel_.run(kind, steps);
        ns = clock_.now_ns() - begin_ns;
    }
    std::sort(trials_ns.begin(), trials_ns.end());
    return static_cast<double>(trials_ns[trials_ns.size() / 2]) / steps;
}

void WorkCrew::prepare(Work kind, int64_t threads) {
    const auto index = static_cast<size_t>(kind);
    if (threads <= prepared_threads_[index]) {
        return;
    }
    if (threads > most_work_threads) {
        throw Error("compute can use at most " + std::to_string(most_work_threads) + " threads");
    }
    if (kind != Work::clock && step_ns_[index] == 0) {
        step_ns_[index] = measure_step_ns(kind);
    }
    while (most_threads() < threads) {
        Helper &helper = helpers_.emplace_back();
        helper.thread = std::thread([this, &helper] { serve(helper); });
    }
    share_out(kind, 0, threads);
    prepared_threads_[index] = threads;
}

void WorkCrew::run(Work kind, int64_t ns, int64_t threads) {
    prepare(kind, threads);
    share_out(kind, ns, threads);
}

void WorkCrew::share_out(Work kind, int64_t ns, int64_t threads) {
    kind_ = kind;
    if (kind == Work::clock) {
        deadline_ns_ = clock_.now_ns() + ns;
    } else {
        steps_ = std::llround(static_cast<double>(ns) / step_ns_[static_cast<size_t>(kind)]);
    }
    const auto end = helpers_.begin() + (threads - 1);
    if (threads > 1) {
        const std::lock_guard lock(mutex_);
        std::for_each(helpers_.begin(), end, [](Helper &helper) { helper.has_task = true; });
        wake_.notify_all();
    }
    perform(own_kernel_);
    while (std::any_of(helpers_.begin(), end, [](const Helper &helper) { return helper.has_task.load(); })) {
        std::this_thread::yield();
    }
}

void WorkCrew::perform(Kernel &kernel) const {
    if (kind_ == Work::clock) {
        while (clock_.now_ns() < deadline_ns_) {
        }
        return;
    }
    kernel.prepare(kind_);
    kernel.run(kind_, steps_);
}

void WorkCrew::serve(Helper &helper) {
    Kernel kernel;
    for (;;) {
        // Like an OpenMP thread, it stays awake for a while in case more work follows.
        constexpr int64_t awake_ns = 1000000;
        for (const int64_t until_ns = clock_.now_ns() + awake_ns; !helper.has_task && clock_.now_ns() < until_ns;) {
            std::this_thread::yield();
        }
        if (!helper.has_task) {
            std::unique_lock lock(mutex_);
            wake_.wait(lock, [&] { return helper.has_task || closing_; });
            if (closing_) {
                return;
            }
        }
        perform(kernel);
        helper.has_task = false;
    }
}

} // namespace motifdeck
