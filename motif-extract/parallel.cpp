#include "parallel.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <sched.h>

namespace motifdeck::extract {

size_t thread_count() {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void each_rank(int64_t ranks, bool in_parallel, const std::string &stage, const Progress &progress,
               const std::function<void(int64_t, size_t)> &work) {
    std::atomic<int64_t> next_rank = 0;
    const auto serve = [&](size_t thread) {
        try {
            for (;;) {
                // A report may throw, and a rank once taken must be worked on: others may wait for it.
                if (thread == 0 && progress) {
                    progress(stage, std::min<int64_t>(next_rank, ranks), ranks);
                }
                const int64_t rank = next_rank++;
                if (rank >= ranks) {
                    return;
                }
                work(rank, thread);
            }
        } catch (...) {
            next_rank = ranks;
            throw;
        }
    };
    const size_t threads = std::min(thread_count(), static_cast<size_t>(ranks));
    std::vector<std::future<void>> helpers;
    for (size_t thread = 1; in_parallel && thread < threads; ++thread) {
        helpers.push_back(std::async(std::launch::async | std::launch::deferred, serve, thread));
    }
    serve(0);
    std::for_each(helpers.begin(), helpers.end(), [](std::future<void> &helper) { helper.get(); });
}

} // namespace motifdeck::extract
