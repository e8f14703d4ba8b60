// Where recording begins, pauses and ends.
#include "capture/io/lifecycle.hpp"

#include "capture/complaints.hpp"
#include "capture/mpi/issue.hpp"
#include "capture/settings.hpp"
#include "encode/undisturbed.hpp"

namespace motifdeck::pmpi {
namespace {

pid_t loading_process = 0;
pid_t recording_process_id = 0;
std::atomic<bool> saw_init{false};
std::atomic<bool> saw_session{false};

void begin_recording(const std::string &launch, MpiFit fit) {
    MPI_Comm parent = MPI_COMM_NULL;
    mpi.Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        return;
    }
    int rank = 0;
    int ranks = 0;
    mpi.Comm_rank(MPI_COMM_WORLD, &rank);
    mpi.Comm_size(MPI_COMM_WORLD, &ranks);
    if (trace_folder().empty()) {
        if (rank == 0) {
            complain("MOTIFDECK_OUT is not set, so nothing is recorded; set it to a folder for the trace");
        }
        return;
    }
    int level = MPI_THREAD_SINGLE;
    mpi.Query_thread(&level);
    Recorder::concurrent = level == MPI_THREAD_MULTIPLE;
    Clock::end_calibration();
    Recorder::begin_run(RankInStep(launch, rank, ranks));
    recording_process_id = getpid();

    Call call({nullptr, nullptr});
    record(call, [&](Recorder &recorder) {
        files_begin(recorder);
        recorder.add_implied_barrier(false);
        if (fit == MpiFit::has_further_calls) {
            recorder.omit(trace::Omitted::calls_of_a_newer_mpi);
        }
        this_thread.last_exit_ticks = Clock::ticks();
    });
}

// Runs a part of the start-up, and returns whether it went well.
template <class Work>
bool try_to(Work work) {
    const trace::Undisturbed undisturbed;
    try {
        work();
        return true;
    } catch (const std::exception &reason) {
        complain(std::string("cannot record (") + reason.what() + "); the program runs on");
        return false;
    }
}

// The program's MPI may not be the one in mpi.h, so this calls nothing of MPI's until it knows.
template <class... Words>
int initialise(void *next, Words... words) {
    const Inside inside;
    MpiFit fit = MpiFit::foreign;
    std::string launch;
    const bool prepared = !saw_init.exchange(true) && try_to([&] {
        // MPI_Init may add to the environment.
        launch = launch_name();
        fit = find_mpi();
        Clock::begin_calibration();
        Lock::prepare();
    });
    const int result = reinterpret_cast<int (*)(Words...)>(next)(words...);
    if (result == MPI_SUCCESS && prepared && fit != MpiFit::foreign) {
        try_to([&] { begin_recording(launch, fit); });
    }
    return result;
}

int on_init(Word argc, Word argv, Caller, void *next) { return initialise(next, argc, argv); }

int on_init_thread(Word argc, Word argv, Word wanted, Word provided, Caller, void *next) {
    return initialise(next, argc, argv, wanted, provided);
}

// The trace stays open through the call, for callbacks on MPI_COMM_SELF. It has no arguments, and ignores the word.
int on_finalize(Word, Caller caller, void *next) {
    Call call(caller);
    look_for_nccl(call);
    settle_receives(call);
    const int result = reinterpret_cast<int (*)()>(next)();
    record(call, [](Recorder &recorder) { recorder.finish(); });
    Recorder::instance->flusher.flush(brief_patience_s);
    return result;
}

// It runs no exit handlers.
template <class Next>
int on_abort(Call &, Next next, MPI_Comm comm, int status) {
    Recorder::instance->flusher.flush(brief_patience_s);
    return next(comm, status);
}

// Levels other than 0 and 1 are for other tools.
int on_pcontrol(MOTIFDECK_PARAMETERS(6), Caller caller, void *next) {
    Call call(caller);
    const int level = from_word<int>(a1);
    const int result = reinterpret_cast<int (*)(int, ...)>(next)(level, a2, a3, a4, a5, a6);
    if (level == 0 || level == 1) {
        record(call, [&](Recorder &recorder) { recorder.pause(level == 0); });
    }
    return result;
}

// The handle may be another type's as soon as the call has run.
template <class Next>
int on_type_free(Call &call, Next next, MPI_Datatype *type) {
    if (type != nullptr) {
        record(without_site(call), [&](Recorder &recorder) { recorder.datatypes.forget(*type); });
    }
    return next(type);
}

[[maybe_unused]] int on_session_init(Word info, Word handler, Word session, Caller, void *next) {
    saw_session = true;
    return reinterpret_cast<int (*)(Word, Word, Word)>(next)(info, handler, session);
}

// A process that ends without our having seen MPI_Init may still have been a rank.
void explain_no_init() {
    int initialised = 0;
    if (void *ask = find_next("PMPI_Initialized")) {
        reinterpret_cast<int (*)(int *)>(ask)(&initialised);
    }
    if (saw_session) {
        explain("the program uses only MPI sessions, and recording needs MPI_Init");
    } else if (initialised != 0) {
        explain("the program calls MPI where no preload can see it: through a handle from dlopen, as ctypes does, or "
                "from a library loaded with RTLD_DEEPBIND");
    } else if (!launched_rank().empty()) {
        tell_record("rank");
    }
}

void at_exit(int /*status*/, void * /*unused*/) {
    // A fatal error in MPI, or a signal handler, may exit from inside a wrapper that holds the lock.
    const bool interrupted = this_thread.depth > 0;
    const Inside inside;
    if (getpid() == recording_process_id) {
        if (!interrupted) {
            Call call({nullptr, nullptr});
            record(call, files_end);
        }
        Recorder::instance->close(interrupted ? brief_patience_s : exit_patience_s);
    } else if (getpid() == loading_process && !saw_init && !interrupted) {
        try_to([] {
            if (is_first_rank() && !trace_folder().empty()) {
                explain_no_init();
            }
        });
    }
}

__attribute__((constructor)) void at_load() {
    const Inside inside;
    loading_process = getpid();
    // The program may change its folder before MPI_Init.
    try_to(trace_folder);
    // Unlike atexit, this runs after the destructors of every library, which may still use MPI and files.
    on_exit(at_exit, nullptr);
}

} // namespace

MOTIFDECK_SYMBOL(MPI_Init, 2, this_thread.depth == 0, on_init)
MOTIFDECK_SYMBOL(PMPI_Init, 2, this_thread.depth == 0, on_init)
MOTIFDECK_SYMBOL(MPI_Init_thread, 4, this_thread.depth == 0, on_init_thread)
MOTIFDECK_SYMBOL(PMPI_Init_thread, 4, this_thread.depth == 0, on_init_thread)
MOTIFDECK_SYMBOL(MPI_Finalize, 1, watching_mpi(), on_finalize)
MOTIFDECK_SYMBOL(PMPI_Finalize, 1, watching_mpi(), on_finalize)
MOTIFDECK_SYMBOL(MPI_Pcontrol, 6, watching_mpi(), on_pcontrol)
MOTIFDECK_SYMBOL(PMPI_Pcontrol, 6, watching_mpi(), on_pcontrol)
MOTIFDECK_AROUND(Abort, 2, on_abort)
MOTIFDECK_AROUND(Type_free, 1, on_type_free)
#ifdef MOTIFDECK_HAS_MPI_4
MOTIFDECK_SYMBOL(MPI_Session_init, 3, this_thread.depth == 0, on_session_init)
MOTIFDECK_SYMBOL(PMPI_Session_init, 3, this_thread.depth == 0, on_session_init)
#endif

} // namespace motifdeck::pmpi
