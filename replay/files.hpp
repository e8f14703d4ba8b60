// The file-system side of a replay, as the engine sees it. io/ implements it.
#pragma once

#include "deck/events/source.hpp"
#include "deck/syntax/deck.hpp"

#include <mpi.h>

#include <map>
#include <set>

namespace motifdeck {

struct FileOptions {
    std::string io_dir = ".";
    // Every file that was written is synced before it is closed, within the timed phase.
    bool sync_writes = false;
    // The scratch folder stays after the run.
    bool keep_files = false;
    // MPI-IO hints for every file, in place of the deck's hints of the same keys.
    std::map<std::string, std::string> hints;
    // The deck's own hints are left out.
    bool ignore_deck_hints = false;
};

// One rank's part in what the results say about files.
struct FileReport {
    // Whether all that the last pass wrote was synced, and whether a read in it could have come from a cache.
    bool writes_synced = true;
    bool reads_cached = false;
    // Bytes found right in a verifying pass.
    int64_t verified_bytes = 0;
    // Sentences for the user, such as a call replaced by the nearest one. Equal ones are shown once.
    std::set<std::string> notes;
};

// What a rank's workers did on one deck line. The time is that of the worker that spent longest in file calls.
struct WorkerTally {
    int64_t io_ns = 0;
    int64_t bytes_read = 0;
    int64_t bytes_written = 0;
};

// A collective call reports a fault through `together`. The others throw Error without a place: the engine
// adds the rank and the deck line, calls `abandon`, and ends the launch.
class Files {
public:
    // Not collective. Removes the scratch folder; on success it runs after a barrier of all ranks.
    virtual ~Files() = default;

    // Untimed, and collective over the job. A launch has any number of passes, and each starts from the same
    // files. A verifying pass checks the contents of what is read and of what was written.
    virtual void begin_pass(bool verify) = 0;
    virtual void end_pass() = 0;

    // One I/O event. `comm` is its communicator, for `open`. `request` is null for a blocking call; otherwise it
    // holds MPI_REQUEST_NULL and may be given a request, which the engine completes before it calls `completed`.
    // Returns the bytes that a read or write moves. A worker's event is only handed over, gap and all, and gives 0.
    virtual int64_t run(const Event &event, MPI_Comm comm, MPI_Request *request) = 0;
    // Waits for all workers, and returns what they did since the last call, by deck line.
    virtual std::map<uint32_t, WorkerTally> finish_workers() = 0;
    virtual void completed(int64_t request_slot) = 0;

    virtual FileReport report() const = 0;
    // Removes the scratch folder when the run fails. Any one rank may call it, from another thread, while `run` is
    // under way; it makes no MPI call.
    virtual void abandon() noexcept = 0;
};

// Refuses a motif's `path` that does not lie under --io-dir. Throws Error.
void check_file_paths(const Deck &deck, const FileOptions &options);

// Collective over `launch`, which holds every rank: makes the scratch folder and checks the free space for all jobs.
// On a rank with no job, `job` is MPI_COMM_NULL and `survey` is null. `survey` is the job expanded with `only_io`; a
// rank may read only its own events, and may keep the source. Returns null on ranks that need nothing; if no job
// has I/O, it touches nothing.
std::unique_ptr<Files> open_files(MPI_Comm launch, MPI_Comm job, size_t job_index, std::shared_ptr<const Source> survey,
                                  const FileOptions &options);

} // namespace motifdeck
