// Where the watching of files begins and ends: in the process, in the rank, and in forked workers.
#include "capture/io/lifecycle.hpp"

#include "capture/io/descriptors.hpp"
#include "capture/io/spool.hpp"
#include "capture/io/workload.hpp"
#include "capture/settings.hpp"

#include <bitset>
#include <pthread.h>
#include <sys/wait.h>

namespace motifdeck::pmpi {
namespace {

// A bit for each child that fork has made and no wait has reaped, by the low bits of its id.
constexpr size_t child_bits = 1U << 16U;
std::bitset<child_bits> forked_children;

void begin_forked_child() {
    const bool watched = spooling || recording_files;
    recording_files = false;
    spooling = watched;
    forked_children.reset();
    FileLog::begin_process();
    inherit_descriptors();
    abandon_folders();
}

// Any process may turn out to be a rank, as programs can load MPI late.
__attribute__((constructor)) void begin_watching_files(int argc, char **argv) {
    const KeptErrno kept;
    const Inside inside;
    try {
        FileLog::begin_process();
        if (!trace_folder().empty() && pthread_atfork(nullptr, nullptr, begin_forked_child) == 0 && records_io()) {
            learn_surroundings(argc, argv);
            spooling = true;
        }
    } catch (const std::exception &) {
        spooling = false;
    }
}

// Adds the runs of small stdio calls that are still held back.
void before_exit() {
    if (watching_files() && !in_vfork_child()) {
        FileCall call({nullptr, nullptr});
        log_files(call, [](FileLog &log) { log.catch_up(); });
    }
}

// No exit handler will run, so the trace must be ended here.
void before_sudden_exit() {
    before_exit();
    if (watching() && !in_vfork_child()) {
        const Inside inside;
        Recorder::instance->close(brief_patience_s);
    }
}

__attribute__((destructor)) void end_watching_files() {
    if (spooling) {
        before_exit();
    }
}

template <class Real>
pid_t forking(Real real) {
    if (!watching_files()) {
        return real();
    }
    {
        const KeptErrno kept;
        const Inside inside;
        Spool::prepare();
    }
    const pid_t child = real();
    if (child > 0) {
        FileCall call({nullptr, nullptr});
        log_files(call, [&](FileLog &log) {
            forked_children.set(child % child_bits);
            share_offsets();
            log.forked();
        });
    }
    return child;
}

// `real` returns the child that has ended, if one has. It may be called in a signal handler, and may never return.
template <class Real>
void reaping(Real real) {
    if (!watching_files()) {
        real();
        return;
    }
    const int64_t entry_ticks = Clock::ticks();
    const int64_t entry_ns = Clock::monotonic_ns();
    const pid_t child = real();
    if (child > 0 && forked_children.test(child % child_bits)) {
        FileCall call({nullptr, nullptr});
        call.entry_ticks = entry_ticks;
        log_files(call, [&](FileLog &log) {
            forked_children.reset(child % child_bits);
            log.reaped(child, entry_ns);
        });
    }
}

template <class Real>
pid_t waiting(int *status, Real real) {
    int own_status = 0;
    status = status != nullptr ? status : &own_status;
    pid_t child = 0;
    reaping([&] {
        child = real(status);
        return child > 0 && (WIFEXITED(*status) || WIFSIGNALED(*status)) ? child : 0;
    });
    return child;
}

} // namespace

void starting_program() {
    if (watching_files()) {
        const KeptErrno kept;
        const Inside inside;
        count_helper_program();
    }
}

void files_begin(Recorder &recorder) {
    const std::lock_guard lock(FileLog::spool_mutex());
    if (spooling) {
        FileLog(Clock::monotonic_ns()).catch_up();
        FileLog log(recorder);
        log.catch_up();
        log.hold(nullptr);
        recording_files = true;
        spooling = false;
    }
}

void files_end(Recorder &recorder) {
    if (recording_files) {
        FileLog(recorder).catch_up();
    }
}

#define MOTIFDECK_STARTS(result, name, parameters, ...)                                                                \
    MOTIFDECK_LIBC(result, name, parameters, starting_program(); return next(__VA_ARGS__))
#define MOTIFDECK_SPAWNS(name)                                                                                         \
    MOTIFDECK_STARTS(int, name, (pid_t * child, void *path, void *actions, void *how, void *words, void *settings),    \
                     child, path, actions, how, words, settings)

// clang-format off
MOTIFDECK_LIBC(pid_t, fork, (), return forking(next))
MOTIFDECK_LIBC(void, _exit, (int status), before_sudden_exit(); next(status))
MOTIFDECK_LIBC(pid_t, wait, (int *status), return waiting(status, next))
MOTIFDECK_LIBC(pid_t, waitpid, (pid_t which, int *status, int options),
    return waiting(status, [&](int *into) { return next(which, into, options); }))
MOTIFDECK_LIBC(pid_t, wait3, (int *status, int options, void *usage),
    return waiting(status, [&](int *into) { return next(into, options, usage); }))
MOTIFDECK_LIBC(pid_t, wait4, (pid_t which, int *status, int options, void *usage),
    return waiting(status, [&](int *into) { return next(which, into, options, usage); }))

MOTIFDECK_STARTS(int, system, (const char *command), command)
MOTIFDECK_STARTS(FILE *, popen, (const char *command, const char *mode), command, mode)
MOTIFDECK_SPAWNS(posix_spawn)
MOTIFDECK_SPAWNS(posix_spawnp)
// clang-format on

} // namespace motifdeck::pmpi
