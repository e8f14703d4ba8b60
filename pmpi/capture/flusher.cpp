#include "capture/flusher.hpp"

#include "capture/complaints.hpp"
#include "capture/recorder.hpp"
#include "capture/settings.hpp"
#include "encode/node_files.hpp"
#include "encode/undisturbed.hpp"

#include <csignal>
#include <linux/futex.h>

namespace motifdeck::pmpi {
namespace {

constexpr int64_t second_ns = 1'000'000'000;
// The pause between flushes doubles from this up to a second, so that a job that dies young leaves something too.
constexpr int64_t first_pause_ns = second_ns / 64;
// As `served_`: the thread has ended.
constexpr uint32_t all_served = UINT32_MAX;

void sleep_while(std::atomic<uint32_t> &word, uint32_t value, int64_t most_ns) {
    const timespec limit = {most_ns / second_ns, most_ns % second_ns};
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, &limit);
}

void wake_sleepers(std::atomic<uint32_t> &word) { syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT32_MAX); }

// Gives this thread descriptors of its own, with only standard error among them. The program then cannot close ours,
// count them, or find a number taken that it has just freed. False where the kernel is older than 5.9.
bool leave_programs_descriptors() {
    constexpr int close_range_call = 436;
    constexpr unsigned unshare_first = 2;
    return syscall(close_range_call, STDERR_FILENO + 1, ~0U, unshare_first) == 0 &&
           syscall(close_range_call, 0, STDERR_FILENO - 1, 0) == 0;
}

} // namespace

void Flusher::start() {
    // The program's signals are for its own threads. This also turns SIGXFSZ into an error.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const auto body = [](void *flusher) -> void * {
        static_cast<Flusher *>(flusher)->run();
        return nullptr;
    };
    const int error = pthread_create(&thread_, nullptr, body, this);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (error != 0) {
        throw std::system_error(error, std::generic_category(), "starting a thread");
    }
}

void Flusher::run() {
    const Inside inside;
    pthread_setname_np(pthread_self(), "motifdeck");
    std::string folder;
    try {
        try {
            const bool has_own_descriptors = leave_programs_descriptors();
            folder = rank_.choose_folder();
            write_until_closed(folder, has_own_descriptors);
        } catch (const std::exception &reason) {
            started = mpi_started = false;
            const bool by_default = has_files_ || rank_.rank == 0;
            if (folder.empty() ? by_default : first_to_fail(folder, by_default)) {
                explain(has_files_
                            ? "recording stopped on rank " + std::to_string(rank_.rank) + " (" + reason.what() +
                                  "); the program runs on, and the trace ends here"
                            : "cannot record to " + trace_folder() + " (" + reason.what() + "); the program runs on");
            }
        }
    } catch (const std::bad_alloc &) {
        // With no memory even for a message, the trace still shows that it is incomplete.
        started = mpi_started = false;
    }
    served_ = all_served;
    wake_sleepers(served_);
}

void Flusher::write_until_closed(const std::string &folder, bool keeps_files_open) {
    trace::NodeFiles files(folder, rank_.node, rank_.rank, rank_.header);
    has_files_ = true;
    for (int64_t pause_ns = first_pause_ns;; pause_ns = std::min(2 * pause_ns, second_ns)) {
        sleep_while(asked_, served_, pause_ns);
        const uint32_t asked = asked_;
        Flush flush = recorder_.take_flush(closing_);
        for (; !flush.sealed.empty(); flush.sealed.pop_front()) {
            files.append(flush.sealed.front());
            written_bytes_ += static_cast<int64_t>(flush.sealed.front().size());
        }
        if (!flush.draft.empty()) {
            files.write_draft(flush.draft);
        }
        if (!keeps_files_open || flush.last || asked != served_) {
            files.close();
        }
        if (!flush.failure.empty()) {
            throw std::runtime_error(flush.failure);
        }
        if (flush.last) {
            return flush.finished ? files.leave() : void();
        }
        if (served_.exchange(asked) != asked) {
            wake_sleepers(served_);
        }
    }
}

uint32_t Flusher::wake() {
    const trace::Undisturbed undisturbed;
    const uint32_t asked = ++asked_;
    wake_sleepers(asked_);
    return asked;
}

bool Flusher::flush(int patience_s) {
    const trace::Undisturbed undisturbed;
    const uint32_t asked = wake();
    int64_t written = -1;
    int64_t deadline_ns = 0;
    for (uint32_t served = served_; served < (closing_ ? all_served : asked); served = served_) {
        if (written != written_bytes()) {
            written = written_bytes();
            deadline_ns = Clock::monotonic_ns() + patience_s * second_ns;
        } else if (Clock::monotonic_ns() > deadline_ns) {
            return false;
        }
        sleep_while(served_, served, second_ns / 10);
    }
    return true;
}

bool Flusher::close(int patience_s) {
    const trace::Undisturbed undisturbed;
    closing_ = true;
    const bool ended = flush(patience_s);
    if (ended && !joined_.exchange(true)) {
        pthread_join(thread_, nullptr);
    }
    return ended;
}

} // namespace motifdeck::pmpi
