#include "team/team.hpp"

#include "deck/base/error.hpp"

#include <algorithm>
#include <atomic>
#include <dlfcn.h>
#include <future>
#include <sched.h>
#include <utility>

namespace motifdeck::extract {

size_t thread_count() {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

Team::Team(const std::string &library, const std::string &job) {
    // An MPI's own plug-ins look for its symbols in the global scope.
    void *handle = dlopen(library.c_str(), RTLD_NOW | RTLD_GLOBAL);
    if (handle == nullptr) {
        throw Error(std::string("cannot load the MPI that motifdeck was built with: ") + dlerror());
    }
    wire_.reset(reinterpret_cast<decltype(&motifdeck_connect)>(dlsym(handle, "motifdeck_connect"))());
    is_joined_ = true;
    bool is_one_job = true;
    collect([] {}, [&](const Send &send) { send(job); },
            [&](const std::string &other) { is_one_job = is_one_job && other == job; });
    is_joined_ = !announce(is_one_job ? "joined" : "").empty();
}

void Team::each_rank(int64_t ranks, bool in_parallel, const std::string &stage, const Progress &progress,
                     const std::function<void(int64_t, size_t)> &work) const {
    const int64_t first = ranks * place() / size();
    const int64_t last = ranks * (place() + 1) / size();
    std::atomic<int64_t> next_rank = first;
    const auto serve = [&](size_t thread) {
        try {
            for (;;) {
                // A report may throw, and a rank once taken must be worked on: others may wait for it.
                if (thread == 0 && progress) {
                    progress(stage, std::min<int64_t>(next_rank, last) - first, last - first);
                }
                const int64_t rank = next_rank++;
                if (rank >= last) {
                    return;
                }
                work(rank, thread);
            }
        } catch (...) {
            next_rank = last;
            throw;
        }
    };
    const size_t threads = in_parallel ? std::min(thread_count(), static_cast<size_t>(last - first)) : 1;
    std::vector<std::future<void>> helpers;
    for (size_t thread = 1; thread < threads; ++thread) {
        helpers.push_back(std::async(std::launch::async | std::launch::deferred, serve, thread));
    }
    serve(0);
    std::for_each(helpers.begin(), helpers.end(), [](std::future<void> &helper) { helper.get(); });
}

void Team::tell_all(Kind kind, const std::string &message) {
    // Answers that a failure left unread.
    for (std::string unread; unanswered_ != 0 && unanswered_ < size();) {
        unanswered_ += wire_->receive(unanswered_, unread) != piece ? 1 : 0;
    }
    unanswered_ = 0;
    for (int follower = 1; follower < size(); ++follower) {
        wire_->send(follower, kind, message);
    }
}

std::string Team::next_order() {
    std::string message;
    const int kind = wire_->receive(0, message);
    is_dismissed_ = kind == end;
    unanswered_ = kind == request ? 1 : 0;
    if (is_dismissed_) {
        throw Dismissed();
    }
    return message;
}

std::string Team::announce(std::string message) {
    if (!leads()) {
        return next_order();
    }
    tell_all(text, message);
    return message;
}

void Team::collect(const std::function<void()> &work, const std::function<void(const Send &)> &report,
                   const Send &take) {
    if (!leads()) {
        next_order();
        try {
            work();
            report([&](const std::string &message) { wire_->send(0, piece, message); });
            wire_->send(0, done, {});
        } catch (const Error &error) {
            wire_->send(0, failure, error.what());
        }
        unanswered_ = 0;
        return;
    }
    tell_all(request);
    unanswered_ = 1;
    work();
    for (std::string answer; unanswered_ < size();) {
        const int kind = wire_->receive(unanswered_, answer);
        unanswered_ += kind != piece ? 1 : 0;
        if (kind != done) {
            kind == failure ? throw Error(answer) : take(answer);
        }
    }
}

void Team::disband(const std::string &reason) {
    try {
        while (!leads() && !is_dismissed_) {
            if (unanswered_ != 0) {
                wire_->send(0, failure, reason);
            }
            next_order();
        }
    } catch (const Dismissed &) { // NOLINT(bugprone-empty-catch): that is what it waited for
    }
    if (leads()) {
        tell_all(end);
    }
    is_joined_ = false;
    wire_.reset();
}

} // namespace motifdeck::extract
