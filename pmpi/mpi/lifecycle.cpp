// Where recording begins, pauses and ends.
#include "mpi/family.hpp"
#include "mpi/issue.hpp"
#include "record/complaints.hpp"
#include "trace/file.hpp"
#include "trace/format.hpp"
#include "trace/undisturbed.hpp"

#include <filesystem>
#include <strings.h>

namespace motifdeck::pmpi {
namespace {

std::string setting(const char *name) {
    const char *value = std::getenv(name);
    return value == nullptr ? "" : value;
}

// Found when the library loads, since the program may change its folder before MPI_Init.
const std::string trace_folder = [] {
    const trace::Undisturbed undisturbed;
    std::error_code ignored;
    return std::filesystem::absolute(setting("MOTIFDECK_OUT"), ignored).string();
}();

trace::Header describe_rank() {
    int rank = 0;
    int ranks = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);

    trace::Header header;
    header.rank = rank;
    header.ranks = ranks;
    header.node = static_cast<uint32_t>(trace::checksum(host.data()));
    header.threads = std::clamp(std::strtol(setting("OMP_NUM_THREADS").c_str(), nullptr, 10), 1L, 65535L);
    const std::string timing = setting("MOTIFDECK_TIMING");
    if (strcasecmp(timing.c_str(), "summary") == 0) {
        header.timing = trace::Timing::summary;
    } else if (!timing.empty() && strcasecmp(timing.c_str(), "each") != 0 && rank == 0) {
        complain("MOTIFDECK_TIMING is '" + timing + "', not 'each' or 'summary'; each call's time is kept");
    }
    return header;
}

std::string first_file() { return trace::rank_path(trace_folder, 0, trace::file_suffix); }

// A rank's own file guards an older trace of as many ranks. This keeps a larger job's further ranks out of it.
bool holds_other_run(uint32_t ranks) {
    const std::string first = first_file();
    trace::Header header;
    return access(first.c_str(), R_OK) == 0 && trace::File(first, O_RDONLY).read(&header, sizeof header, 0) &&
           header.ranks != ranks;
}

void begin_recording() {
    MPI_Comm parent = MPI_COMM_NULL;
    PMPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        return;
    }
    const trace::Header header = describe_rank();
    if (trace_folder.empty()) {
        if (header.rank == 0) {
            complain("MOTIFDECK_OUT is not set, so nothing is recorded; set it to a folder for the trace");
        }
        return;
    }
    int level = MPI_THREAD_SINGLE;
    PMPI_Query_thread(&level);
    Recorder::concurrent = level == MPI_THREAD_MULTIPLE;
    Clock::end_calibration();

    // Ranks race to make the folder; if there is none afterwards, making the file says why.
    std::error_code folder_error;
    std::filesystem::create_directories(trace_folder, folder_error);
    try {
        if (holds_other_run(header.ranks)) {
            throw std::system_error(EEXIST, std::generic_category());
        }
        Recorder::begin_run(trace_folder, header);
    } catch (const std::system_error &error) {
        if (error.code() == std::errc::file_exists) {
            if (header.rank == 0) {
                complain(trace_folder + " already holds a trace, so this run is not recorded; choose another folder");
            }
        } else if (first_to_fail(trace_folder, header.rank == 0)) {
            complain("cannot record to " + trace_folder + " (" +
                     (folder_error ? folder_error : error.code()).message() + "); the program runs on");
        }
    }
}

// The program's MPI may not be the one in mpi.h, so this calls nothing of MPI's until it knows.
template <class... Words>
int initialise(void *next, Words... words) {
    const Inside inside;
    bool suitable = false;
    try {
        const trace::Undisturbed undisturbed;
        suitable = Recorder::instance == nullptr && built_for_this_mpi();
        if (suitable) {
            Clock::begin_calibration();
            if (!trace_folder.empty() && access(first_file().c_str(), F_OK) != 0) {
                forget_failure(trace_folder);
            }
        }
    } catch (const std::bad_alloc &) {
        suitable = false;
    }
    const int result = reinterpret_cast<int (*)(Words...)>(next)(words...);
    if (result == MPI_SUCCESS && suitable) {
        const trace::Undisturbed undisturbed;
        try {
            begin_recording();
        } catch (const std::exception &reason) {
            complain(std::string("cannot record (") + reason.what() + "); the program runs on");
        }
    }
    return result;
}

int on_init(Word argc, Word argv, Caller, void *next) { return initialise(next, argc, argv); }

int on_init_thread(Word argc, Word argv, Word wanted, Word provided, Caller, void *next) {
    return initialise(next, argc, argv, wanted, provided);
}

// The trace stays open through the call, for callbacks on MPI_COMM_SELF.
int finalize(Caller caller, void *found) {
    const auto next = reinterpret_cast<int (*)()>(found);
    if (!watching()) {
        return next();
    }
    Call call(caller);
    settle_receives(call);
    const int result = next();
    record(call, [](Recorder &recorder) { recorder.finish(); });
    return result;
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

} // namespace

MOTIFDECK_SYMBOL(MPI_Init, 2, this_thread.depth == 0, on_init)
MOTIFDECK_SYMBOL(PMPI_Init, 2, this_thread.depth == 0, on_init)
MOTIFDECK_SYMBOL(MPI_Init_thread, 4, this_thread.depth == 0, on_init_thread)
MOTIFDECK_SYMBOL(PMPI_Init_thread, 4, this_thread.depth == 0, on_init_thread)
MOTIFDECK_SYMBOL(MPI_Pcontrol, 6, watching(), on_pcontrol)
MOTIFDECK_SYMBOL(PMPI_Pcontrol, 6, watching(), on_pcontrol)
MOTIFDECK_AROUND(Type_free, 1, on_type_free)

} // namespace motifdeck::pmpi

MOTIFDECK_EXPORT int MPI_Finalize() {
    static std::atomic<void *> cache{nullptr};
    return motifdeck::pmpi::finalize(MOTIFDECK_CALLER, motifdeck::pmpi::next_symbol(cache, "MPI_Finalize"));
}

MOTIFDECK_EXPORT int PMPI_Finalize() {
    static std::atomic<void *> cache{nullptr};
    return motifdeck::pmpi::finalize(MOTIFDECK_CALLER, motifdeck::pmpi::next_symbol(cache, "PMPI_Finalize"));
}
