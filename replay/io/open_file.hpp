// An open file of the replay, through one of the interfaces. Every call throws Error if it fails.
#pragma once

#include "io/transfer.hpp"

#include <memory>
#include <mpi.h>
#include <string>
#include <utility>

namespace motifdeck::io {

class OpenFile {
public:
    OpenFile() = default;
    OpenFile(const OpenFile &) = delete;
    OpenFile &operator=(const OpenFile &) = delete;
    // Never collective: after a fault the other ranks may not follow.
    virtual ~OpenFile() = default;

    // A read stops at the end of the file. The call has finished unless it sets `request`, which may be null.
    virtual void transfer(const Transfer &transfer, char *data, MPI_Request *request) = 0;
    // Empties the process's own buffer.
    virtual void flush() {}
    virtual void sync() = 0;
    virtual void resize(int64_t bytes) = 0;
    virtual void close() = 0;
    // Where in the file the deck's byte 0 lies.
    virtual int64_t data_start() const { return 0; }
};

// Linux moves less than 2 GiB in one call.
constexpr int64_t most_call_bytes = int64_t{1} << 30U;

class Descriptor {
public:
    // Makes the file if it is missing: the rank that would have made it may be behind this one.
    Descriptor(const std::string &path, int flags);
    ~Descriptor();
    Descriptor(const Descriptor &) = delete;
    Descriptor &operator=(const Descriptor &) = delete;

    int get() const { return fd_; }
    int release() { return std::exchange(fd_, -1); }
    // Moves all the bytes, unless a read meets the end of the file. An `offset` of none is the descriptor's own.
    int64_t move(bool writes, char *data, int64_t bytes, int64_t offset) const;

private:
    int fd_;
};

// Throws Error with errno's meaning, unless the call succeeded.
void check_system_call(bool succeeded, const char *doing);

std::unique_ptr<OpenFile> open_posix(const std::string &path, const Event &open);
std::unique_ptr<OpenFile> open_stdio(const std::string &path, const Event &open);
// Setting a view is collective, so `viewed` says whether any rank's collective accesses have gaps.
std::unique_ptr<OpenFile> open_mpiio(const std::string &path, const Event &open, MPI_Comm comm, bool viewed);
// The file holds one dataset of `extent_bytes` bytes.
std::unique_ptr<OpenFile> open_hdf5(const std::string &path, const Event &open, MPI_Comm comm, int64_t extent_bytes);

} // namespace motifdeck::io
