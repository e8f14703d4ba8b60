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
    collect([] {}, [&] { return job; }, [&](const std::string &other) { is_one_job = is_one_job && other == job; });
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
    for (; unanswered_ != 0 && unanswered_ < size(); ++unanswered_) {
        wire_->receive(unanswered_);
    }
    unanswered_ = 0;
    const std::string whole = size() > 1 ? message + static_cast<char>(kind) : "";
    for (int follower = 1; follower < size(); ++follower) {
        wire_->send(follower, whole);
    }
}

std::string Team::next_order() {
    std::string message = wire_->receive(0);
    is_dismissed_ = message.back() == end;
    unanswered_ = message.back() == request ? 1 : 0;
    message.pop_back();
    return is_dismissed_ ? throw Dismissed() : message;
}

std::string Team::announce(std::string message) {
    if (!leads()) {
        return next_order();
    }
    tell_all(text, message);
    return message;
}

void Team::collect(const std::function<void()> &work, const std::function<std::string()> &report,
                   const std::function<void(const std::string &)> &take) {
    if (!leads()) {
        next_order();
        std::string answer;
        try {
            work();
            answer = report() + static_cast<char>(text);
        } catch (const Error &error) {
            answer = std::string(error.what()) + static_cast<char>(failure);
        }
        unanswered_ = 0;
        return wire_->send(0, answer);
    }
    tell_all(request);
    unanswered_ = 1;
    work();
    while (unanswered_ < size()) {
        std::string answer = wire_->receive(unanswered_++);
        const bool has_failed = answer.back() == failure;
        answer.pop_back();
        has_failed ? throw Error(answer) : take(answer);
    }
}

void Team::disband(const std::string &reason) {
    try {
        while (!leads() && !is_dismissed_) {
            if (unanswered_ != 0) {
                wire_->send(0, reason + static_cast<char>(failure));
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
