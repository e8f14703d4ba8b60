// Runs a job's I/O events in the scratch folder.
#include "io/scratch.hpp"
#include "io/workers.hpp"
#include "together.hpp"

#include <unistd.h>

namespace motifdeck {
namespace io {
namespace {

class ScratchFiles : public Files {
public:
    ScratchFiles(MPI_Comm launch, MPI_Comm job, size_t job_index, FileSurvey survey, FileOptions options)
        : job_(job), options_(std::move(options)), scratch_(launch, options_, survey.room_bytes),
          files_(scratch_.path(), job_index, std::move(survey)), rank_(files_, options_), workers_(files_, options_) {
        together(launch, [&] {
            try {
                rank_.expect_reads(files_.survey().largest_read_bytes);
                files_.make_noise();
            } catch (const std::bad_alloc &) {
                throw Error("a file access does not fit in memory; split it, with a motif's transfer key or a loop");
            }
        });
    }

    void begin_pass(bool verify) override {
        files_.reset(job_);
        rank_.begin_pass(verify);
        workers_.begin_pass(verify);
    }

    void end_pass() override {
        workers_.finish();
        workers_.end_pass();
        rank_.end_pass();
    }

    int64_t run(const Event &event, MPI_Comm comm, MPI_Request *request) override {
        try {
            if (event.worker != 0) {
                workers_.hand_over(event);
                return 0;
            }
            workers_.make_way(event);
            return rank_.run(event, comm, request);
        } catch (const Error &) {
            // Another rank has failed and taken the folder. It gives the reason, and ends the launch.
            if (::access(scratch_.path().c_str(), F_OK) != 0) {
                sleep(3);
            }
            throw;
        }
    }

    std::map<uint32_t, WorkerTally> finish_workers() override { return workers_.finish(); }
    void completed(int64_t request_slot) override { rank_.completed(request_slot); }
    void abandon() noexcept override { scratch_.abandon(); }

    FileReport report() const override {
        FileReport report = rank_.report();
        workers_.add_reports(report);
        if (options_.keep_files) {
            report.notes.insert("The files are kept in " + scratch_.path() + ".");
        }
        if (!files_.survey().whole) {
            report.notes.insert("The deck is so long that free space was checked only for its beginning.");
        }
        if (options_.ignore_deck_hints) {
            report.notes.insert("The deck's MPI-IO hints were left out.");
        }
        for (const auto &[key, value] : options_.hints) {
            report.notes.insert(std::string("The MPI-IO hint ")
                                    .append(key)
                                    .append("=")
                                    .append(value)
                                    .append(" came from the command line."));
        }
        return report;
    }

private:
    MPI_Comm job_;
    FileOptions options_;
    Scratch scratch_;
    JobFiles files_;
    FileUser rank_;
    Workers workers_;
};

} // namespace
} // namespace io

std::unique_ptr<Files> open_files(MPI_Comm launch, MPI_Comm job, size_t job_index, std::shared_ptr<const Source> survey,
                                  const FileOptions &options) {
    io::FileSurvey found;
    together(launch, [&] {
        if (const auto events = std::move(survey)) {
            found = io::survey_rank(*events, rank_in(job));
        }
    });
    int has_io = !found.files.empty() || !found.whole ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &has_io, 1, MPI_INT, MPI_MAX, launch);
    if (has_io == 0) {
        return nullptr;
    }
    if (job != MPI_COMM_NULL) {
        io::share_survey(found, job);
    }
    return std::make_unique<io::ScratchFiles>(launch, job, job_index, std::move(found), options);
}

} // namespace motifdeck
