// Where file events go. Between MPI_Init and the end of the process, that is the rank's recorder. Before MPI_Init and
// in a forked worker there is none, so they wait in the spool, which the rank empties before each record of its own.
#pragma once

#include "capture/io/libc.hpp"
#include "capture/io/paths.hpp"
#include "capture/recorder.hpp"

#include <mutex>

namespace motifdeck::pmpi {

// Whether this process puts its file events in the spool.
inline std::atomic<bool> spooling{false};
// Whether the rank's recorder takes them.
inline std::atomic<bool> recording_files{false};

// Whether a file call made now is the program's own, and wanted.
inline bool watching_files() {
    return this_thread.depth == 0 &&
           (recording_files.load(std::memory_order_relaxed) ? watching() : spooling.load(std::memory_order_relaxed));
}

// One file call of the program. Make it just before forwarding, and only if watching_files().
struct FileCall : Call {
    explicit FileCall(Caller from)
        : Call(from), entry_ns(spooling.load(std::memory_order_relaxed) ? Clock::monotonic_ns() : 0) {}

    // 0 unless spooling.
    int64_t entry_ns;
};

class FileLog {
public:
    // The `call` is that of a POSIX or stdio wrapper.
    explicit FileLog(Recorder &recorder, Call *call = nullptr) : recorder_(&recorder), call_(call) {}
    explicit FileLog(int64_t entry_ns) : entry_ns_(entry_ns) {}

    // Adds an event of the current call, and returns whether there was room. `target` is a rename's.
    bool add(Event event, const FileName &name = {}, const FileName &target = {}, const MPI_Request *request = nullptr);
    // Adds an event that was held back. It ended as the current call began, and took `duration`.
    void add_held(Event event, int64_t duration, const FileName &name = {});
    // The time since the current call began, in the unit of that duration.
    int64_t elapsed() const;
    // Has `release` run once, before whatever is added next.
    void hold(void (*release)(FileLog &));
    void omit(trace::Omitted what, int64_t amount = 1);
    // Whether reads and writes are being dropped.
    bool paused() const;

    // Adds what is held back, and what the spool has.
    void catch_up();
    // The process has forked, or its wait for a forked child has ended. The wait began at `entry_ns`.
    void forked();
    void reaped(pid_t child, int64_t entry_ns);
    // At the start, and in a forked child, which must not use what other threads may have been changing.
    static void begin_process();
    // Changes with each fork, in the child.
    static int64_t generation();
    static std::mutex &spool_mutex();

private:
    bool spool(const Event &event, const FileName &name, const FileName &target, int64_t start_ns, int64_t end_ns);
    void watch_for_news();

    Recorder *recorder_ = nullptr;
    Call *call_ = nullptr;
    int64_t entry_ns_ = 0;
};

// Runs `work(FileLog &)` under a lock, after the real call has returned. Keeps errno, and lets no exception out.
template <class Work>
void log_files(FileCall &call, Work work) {
    const KeptErrno kept;
    if (spooling.load(std::memory_order_acquire)) {
        const std::lock_guard lock(FileLog::spool_mutex());
        try {
            if (spooling.load(std::memory_order_relaxed)) {
                FileLog log(call.entry_ns);
                return work(log);
            }
        } catch (const std::exception &) {
            return FileLog(call.entry_ns).omit(trace::Omitted::unrecorded_file_calls);
        }
    }
    if (recording_files.load(std::memory_order_acquire)) {
        record(call, [&](Recorder &recorder) {
            FileLog log(recorder, &call);
            work(log);
        });
    }
}

// True in a child of vfork, which shares our memory but not our descriptors, and so must change nothing.
bool in_vfork_child();
// Counts a program that is started, whose files are not seen. Safe in a child of vfork.
void count_helper_program();

} // namespace motifdeck::pmpi
