// Runs a job's I/O events in the scratch folder.
#include "io/job_files.hpp"
#include "io/scratch.hpp"
#include "together.hpp"

#include <cerrno>
#include <cstdio>
#include <fcntl.h>
#include <optional>
#include <sys/stat.h>
#include <unistd.h>

namespace motifdeck {
namespace io {
namespace {

struct Handle {
    std::unique_ptr<OpenFile> file;
    int64_t key = 0;
    // Counts the opens of a pass.
    int64_t serial = 0;
    Api api = Api::posix;
    Access access = Access::read;
    int64_t position = 0;
    // Where the next write goes, in a file opened to append.
    int64_t append_at = none;
    bool unsynced = false;
    // In a verifying pass: what was written, and a way to it that outlives a rename.
    Stretches written;
    std::unique_ptr<Descriptor> reader;
};

// The memory of one read, or of one write that is put together for verifying.
struct Staging {
    std::vector<char> data;
    // A read that is to be verified once it completes.
    std::optional<Transfer> read;
    int64_t key = 0;
};

class ScratchFiles : public Files {
public:
    ScratchFiles(MPI_Comm launch, MPI_Comm job, size_t job_index, Survey survey, const FileOptions &options)
        : job_(job), sync_writes_(options.sync_writes), scratch_(launch, options, survey.room_bytes) {
        together(launch, [&] {
            try {
                blocking_.data.resize(survey.largest_read_bytes);
                files_ = std::make_unique<JobFiles>(scratch_.path(), job_index, std::move(survey));
            } catch (const std::bad_alloc &) {
                throw Error("a file access does not fit in memory; split it, with a motif's transfer key or a loop");
            }
        });
        if (options.keep_files) {
            report_.notes.insert("The files are kept in " + scratch_.path() + ".");
        }
        if (!files_->survey().whole) {
            report_.notes.insert("The deck is so long that free space was checked only for its beginning.");
        }
    }

    void begin_pass(bool verify) override {
        files_->reset(job_);
        verifying_ = verify;
        report_.writes_synced = true;
        report_.reads_cached = false;
        read_bytes_.clear();
    }

    void end_pass() override {
        // Closing can be collective, and only the order of opening is the same on all ranks.
        std::sort(handles_.begin(), handles_.end(), [](const auto &a, const auto &b) { return a.serial < b.serial; });
        for (Handle &handle : handles_) {
            if (handle.file) {
                close(handle);
            }
        }
    }

    std::map<uint32_t, WorkerTally> finish_workers() override { return {}; }

    int64_t run(const Event &event, MPI_Comm comm, MPI_Request *request) override {
        try {
            dispatch(event, comm, request);
            return event.op == Op::read || event.op == Op::write ? event.bytes : 0;
        } catch (const Error &) {
            // Another rank has failed and taken the folder. It gives the reason, and ends the launch.
            if (::access(scratch_.path().c_str(), F_OK) != 0) {
                sleep(3);
            }
            throw;
        }
    }

    void completed(int64_t request_slot) override {
        if (static_cast<size_t>(request_slot) < in_flight_.size()) {
            verify_read(in_flight_[request_slot]);
        }
    }

    FileReport report() const override { return report_; }
    void abandon() noexcept override { scratch_.abandon(); }

private:
    void dispatch(const Event &event, MPI_Comm comm, MPI_Request *request) {
        if (event.op == Op::open) {
            open(event, comm);
        } else if (event.op == Op::stat || event.op == Op::unlink || event.op == Op::rename) {
            use_name(event);
        } else if (Handle &handle = handles_.at(event.handle); event.op == Op::close) {
            close(handle);
        } else if (event.op == Op::sync && event.has(Flag::local)) {
            handle.file->flush();
        } else if (event.op == Op::sync) {
            handle.file->sync();
            handle.unsynced = false;
        } else if (handle.access == (event.op == Op::read ? Access::write : Access::read)) {
            throw Error("the file is not open for this; give its open access=readwrite");
        } else if (event.op == Op::resize) {
            handle.file->resize(event.bytes);
            handle.append_at = handle.append_at != none ? event.bytes : none;
        } else {
            transfer(event, handle, request);
        }
    }

    void open(const Event &event, MPI_Comm comm) {
        handles_.resize(std::max<size_t>(handles_.size(), event.made + 1));
        Handle &handle = handles_[event.made] = Handle();
        handle.api = event.api;
        if (event.api == Api::hdf5 && !has_hdf5) {
            report_.notes.insert("This replay program was built without parallel HDF5, so it used MPI-IO instead.");
            handle.api = Api::mpiio;
        }
        handle.key = file_key(event.file, handle.api == Api::hdf5);
        handle.serial = ++opens_;
        handle.access = event.access;
        files_->touch(handle.key);
        const std::string path = files_->path(handle.key);
        handle.file = handle.api == Api::posix   ? open_posix(path, event)
                      : handle.api == Api::stdio ? open_stdio(path, event)
                      : handle.api == Api::mpiio
                          ? open_mpiio(path, event, comm, files_->facts(handle.key).is(FileFacts::viewed))
                          : open_hdf5(path, event, comm, files_->dataset_bytes(handle.key));
        if (event.has(Flag::append) && handle.api != Api::hdf5) {
            struct stat status = {};
            handle.append_at = stat(path.c_str(), &status) == 0 ? status.st_size : 0;
        }
        if (verifying_ && event.access != Access::read && is_verifiable(handle.key)) {
            handle.reader = std::make_unique<Descriptor>(path, O_RDONLY);
        }
    }

    void close(Handle &handle) {
        // Where a sync is collective, a rank that wrote nothing must make it too.
        const bool parallel = handle.api == Api::mpiio || handle.api == Api::hdf5;
        if (sync_writes_ && (parallel ? handle.access != Access::read : handle.unsynced)) {
            handle.file->sync();
        } else if (handle.unsynced) {
            report_.writes_synced = false;
        }
        const int64_t data_start = handle.reader ? handle.file->data_start() : 0;
        handle.file->close();
        if (handle.reader) {
            report_.verified_bytes += files_->verify_written(handle.key, *handle.reader, data_start, handle.written);
        }
        handle = Handle();
    }

    // The file may be missing, as the rank that makes or removes it may be behind or ahead of this one.
    void use_name(const Event &event) {
        const int64_t key = files_->key_of(event.file);
        const std::string path = files_->path(key);
        if (event.op == Op::stat) {
            struct stat status = {};
            check_system_call(stat(path.c_str(), &status) == 0 || errno == ENOENT, "stat");
        } else if (event.op == Op::unlink) {
            check_system_call(unlink(path.c_str()) == 0 || errno == ENOENT, "remove");
        } else {
            const int64_t target = file_key(event.made, is_hdf5(key));
            files_->touch(target);
            check_system_call(std::rename(path.c_str(), files_->path(target).c_str()) == 0 || errno == ENOENT,
                              "rename");
        }
    }

    void transfer(const Event &event, Handle &handle, MPI_Request *request) {
        Transfer transfer(event, handle.position);
        if (transfer.writes && handle.append_at != none) {
            transfer.offset = handle.append_at;
            handle.append_at = transfer.end();
        }
        handle.position = transfer.end();
        if (request != nullptr) {
            in_flight_.resize(std::max<size_t>(in_flight_.size(), event.request + 1));
        }
        Staging &staging = request != nullptr ? in_flight_[event.request] : blocking_;
        char *data =
            transfer.writes ? data_to_write(handle, transfer, staging) : room_to_read(handle, transfer, staging);
        handle.file->transfer(transfer, data, request);
        if (request == nullptr) {
            verify_read(staging);
        } else if (*request == MPI_REQUEST_NULL) {
            report_.notes.insert(
                "Non-blocking file accesses ran as blocking ones, except through MPI-IO with no view.");
        }
    }

    static char *room_in(Staging &staging, int64_t bytes) {
        staging.data.resize(std::max<size_t>({staging.data.size(), static_cast<size_t>(bytes), 1}));
        return staging.data.data();
    }

    char *data_to_write(Handle &handle, const Transfer &transfer, Staging &staging) {
        handle.unsynced = handle.unsynced || transfer.bytes > 0;
        if (!verifying_) {
            // Interleaved pieces would repeat their neighbours' bytes if each began at its own offset.
            const auto start =
                transfer.has_gaps() ? static_cast<int64_t>(mix(0, transfer.offset) >> 1U) : transfer.offset;
            return const_cast<char *>(files_->bytes_of(handle.key, start, transfer.bytes));
        }
        char *data = room_in(staging, transfer.bytes);
        transfer.for_pieces(most_call_bytes, [&](int64_t offset, int64_t done, int64_t bytes) {
            std::memcpy(data + done, files_->bytes_of(handle.key, offset, bytes), bytes);
            handle.written.add(offset, offset + bytes);
        });
        return data;
    }

    char *room_to_read(const Handle &handle, const Transfer &transfer, Staging &staging) {
        if (!files_->survey().whole && files_->supply_late_input(handle.key, transfer.end())) {
            report_.notes.insert("The deck is so long that some input files were made within the timed phase.");
        }
        if (!report_.reads_cached && transfer.bytes > 0) {
            const FileFacts &file = files_->facts(handle.key);
            const int64_t read_bytes = read_bytes_[handle.key] += transfer.bytes;
            report_.reads_cached = file.is_written() || read_bytes > (file.read_end - file.read_start) / file.users;
        }
        char *data = room_in(staging, transfer.bytes);
        if (verifying_ && is_verifiable(handle.key)) {
            std::memset(data, 0, transfer.bytes);
            staging.read = transfer;
            staging.key = handle.key;
        }
        return data;
    }

    // Where ranks append to one file, none knows where its bytes land.
    bool is_verifiable(int64_t key) const {
        return !files_->facts(key).is(FileFacts::appended) || files_->facts(key).users == 1;
    }

    void verify_read(Staging &staging) {
        if (const std::optional<Transfer> read = std::exchange(staging.read, std::nullopt)) {
            // Only a file that is complete, or that no other rank can be behind with, is sure to have no holes.
            const FileFacts &file = files_->facts(staging.key);
            const bool whole =
                !file.changes() || (file.users == 1 && file.written_bytes >= file.read_end &&
                                    file.written_bytes == file.write_end && !file.is(FileFacts::resized));
            read->for_pieces(most_call_bytes, [&](int64_t offset, int64_t done, int64_t bytes) {
                report_.verified_bytes += files_->verify(staging.key, offset, &staging.data[done], bytes, !whole);
            });
        }
    }

    MPI_Comm job_;
    bool sync_writes_;
    Scratch scratch_;
    std::unique_ptr<JobFiles> files_;
    std::vector<Handle> handles_;
    Staging blocking_;
    // By request slot.
    std::vector<Staging> in_flight_;
    std::unordered_map<int64_t, int64_t> read_bytes_;
    int64_t opens_ = 0;
    bool verifying_ = false;
    FileReport report_;
};

} // namespace
} // namespace io

std::unique_ptr<Files> open_files(MPI_Comm launch, MPI_Comm job, size_t job_index, std::shared_ptr<const Source> survey,
                                  const FileOptions &options) {
    io::Survey found;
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
