// An open file of the replay, through one of the interfaces. Every call throws Error if it fails.
#pragma once

#include "io/hints.hpp"
#include "io/transfer.hpp"

#include <memory>
#include <optional>
#include <set>
#include <utility>

namespace motifdeck::io {

class OpenFile {
public:
    OpenFile() = default;
    OpenFile(const OpenFile &) = delete;
    OpenFile &operator=(const OpenFile &) = delete;
    // Never collective: after a fault the other ranks may not follow.
    virtual ~OpenFile() = default;

    // Returns the bytes moved, as a read stops at the end of the file, or nothing if only size() can tell. The call
    // has finished unless it sets `request`, which may be null.
    virtual std::optional<int64_t> transfer(const Transfer &transfer, char *data, MPI_Request *request) = 0;
    // Makes the write within the kernel, from byte `offset` of `source`. Returns false if that cannot be done.
    virtual bool copy(const Transfer & /*write*/, OpenFile & /*source*/, int64_t /*offset*/) { return false; }
    // Empties the process's own buffer.
    virtual void flush() {}
    virtual void sync(bool data_only) = 0;
    virtual void resize(int64_t bytes) = 0;
    virtual void allocate(int64_t offset, int64_t bytes) = 0;
    virtual int64_t size() = 0;
    // Asks the file system about the file, as fstat does.
    virtual void inspect() { size(); }
    virtual void set_buffer(int64_t /*bytes*/) {}
    virtual void set_hints(const Hints & /*hints*/) {}
    virtual void close() = 0;
    // Where in the file the deck's byte 0 lies.
    virtual int64_t data_start() const { return 0; }
};

// Linux moves less than 2 GiB in one call.
constexpr int64_t most_call_bytes = int64_t{1} << 30U;
// Memory, offsets and sizes that are multiples of this suit direct I/O on any device.
constexpr int64_t direct_unit_bytes = 4096;

class Descriptor {
public:
    // Makes the file and its folders if they are missing: the rank that would have made them may be behind this one.
    Descriptor(const std::string &path, int flags);
    ~Descriptor();
    Descriptor(const Descriptor &) = delete;
    Descriptor &operator=(const Descriptor &) = delete;

    int get() const { return fd_; }
    int release() { return std::exchange(fd_, -1); }
    // Moves all the bytes, unless a read meets the end of the file. An `offset` of none is the descriptor's own.
    int64_t move(bool writes, char *data, int64_t bytes, int64_t offset) const;
    // Whether O_DIRECT was asked for, and the file system refused it for the file or for an access.
    bool refused_direct() const { return refused_direct_; }

private:
    int fd_ = -1;
    mutable bool refused_direct_ = false;
};

// Throws Error with errno's meaning, unless the call succeeded.
void check_system_call(bool succeeded, const char *doing);
// Makes the folders that `path` lies in, as far as they are missing below the scratch folder.
void make_parents(const std::string &path);

// For api=posix and api=stdio. A direct read needs room for its bytes rounded up to direct_unit_bytes.
std::unique_ptr<OpenFile> open_posix(const std::string &path, const Event &open, std::set<std::string> &notes);
// Setting a view is collective, so `viewed` says whether any rank's collective accesses have gaps.
std::unique_ptr<OpenFile> open_mpiio(const std::string &path, const Event &open, MPI_Comm comm, const Hints &hints,
                                     bool viewed);
// The file holds one dataset of `extent_bytes` bytes.
std::unique_ptr<OpenFile> open_hdf5(const std::string &path, const Event &open, MPI_Comm comm, const Hints &hints,
                                    int64_t extent_bytes);

} // namespace motifdeck::io
