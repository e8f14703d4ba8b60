// Makes the file calls of one process of the program: a rank, or one of its workers.
#pragma once

#include "files.hpp"
#include "io/job_files.hpp"

namespace motifdeck::io {

class FileUser {
public:
    FileUser(JobFiles &files, const FileOptions &options) : files_(files), options_(options) {}

    // Makes room for blocking reads before the clock runs.
    void expect_reads(int64_t bytes) { blocking_.room(bytes); }
    void begin_pass(bool verify);
    void end_pass();
    // As in Files.
    int64_t run(const Event &event, MPI_Comm comm, MPI_Request *request);
    void completed(int64_t request_slot);
    const FileReport &report() const { return report_; }

private:
    struct Handle {
        std::unique_ptr<OpenFile> file;
        int64_t key = 0;
        // Counts the opens of a pass.
        int64_t serial = 0;
        Api api = Api::posix;
        Access access = Access::read;
        bool direct = false;
        bool synchronous = false;
        int64_t position = 0;
        // Where the next write goes, in a file opened to append.
        int64_t append_at = none;
        // The file has been seen to be this long.
        int64_t seen_bytes = 0;
        bool unsynced = false;
        // In a verifying pass: what was written, and a way to it that outlives a rename.
        Stretches written;
        std::unique_ptr<Descriptor> reader;
    };

    struct Read {
        int64_t slot;
        Transfer transfer;
    };

    // The memory of one read, or of one write that cannot come straight from the job's noise.
    struct Staging {
        // Aligned and rounded up for direct I/O.
        char *room(int64_t bytes);

        std::vector<char> memory;
        // A non-blocking read, until it completes.
        std::optional<Read> read;
    };

    Handle &handle_at(int64_t slot);
    Hints take_hints();
    void open(const Event &event, MPI_Comm comm);
    void close(Handle &handle);
    void change(const Event &event, Handle &handle);
    int64_t transfer(const Event &event, MPI_Request *request);
    int64_t read(const Read &read, Staging &staging, MPI_Request *request);
    void write(Handle &handle, const Transfer &transfer, Staging &staging, MPI_Request *request);
    char *data_to_write(Handle &handle, const Transfer &transfer, Staging &staging);
    // How much of the read lies before the end of the file.
    int64_t bytes_there(Handle &handle, const Transfer &transfer);
    void check_found(const Handle &handle, const Transfer &transfer, int64_t moved);
    void verify_read(const Handle &handle, Transfer transfer, int64_t moved, Staging &staging);
    // Where ranks append to one file, none knows where its bytes land.
    bool verifies(int64_t key) const;

    JobFiles &files_;
    const FileOptions &options_;
    FileReport report_;
    std::vector<Handle> handles_;
    Staging blocking_;
    // By request slot.
    std::vector<Staging> in_flight_;
    // Noise for direct writes.
    Staging aligned_;
    // The read that the next write copies.
    std::optional<Read> copy_source_;
    Hints hints_;
    int64_t opens_ = 0;
    bool verifying_ = false;
};

} // namespace motifdeck::io
