#pragma once

#include <cerrno>
#include <fcntl.h>
#include <string>
#include <sys/syscall.h>
#include <system_error>
#include <unistd.h>

namespace motifdeck::trace {

// An open file, which only its owner may read. It makes the system calls itself, so that no other preloaded tool
// takes them for the program's. Failures throw std::system_error, whose message starts with the path.
class File {
public:
    File(std::string path, int flags)
        : path_(std::move(path)), fd_(check(syscall(SYS_openat, AT_FDCWD, path_.c_str(), flags | O_CLOEXEC, 0600))) {}
    ~File() {
        if (fd_ >= 0) {
            syscall(SYS_close, fd_);
        }
    }
    File(const File &) = delete;
    File &operator=(const File &) = delete;

    const std::string &path() const { return path_; }
    int64_t size() const { return check(syscall(SYS_lseek, fd_, int64_t{0}, SEEK_END)); }

    // Returns how many bytes were there.
    size_t read(void *data, size_t bytes, int64_t offset) const {
        return transfer(SYS_pread64, static_cast<char *>(data), bytes, offset);
    }
    std::string read(size_t most_bytes, int64_t offset = 0) const {
        std::string bytes(most_bytes, 0);
        bytes.resize(read(bytes.data(), most_bytes, offset));
        return bytes;
    }

    void write(std::string_view bytes, int64_t offset) const {
        if (transfer(SYS_pwrite64, bytes.data(), bytes.size(), offset) != bytes.size()) {
            fail(ENOSPC);
        }
    }

    // For a file opened with O_APPEND. The bytes stay together, whatever other processes of the node append.
    // Returns where they begin.
    int64_t append(std::string_view bytes) const {
        // Only trying again tells why a write fell short. Readers pass over the pieces.
        for (int tries = 0; tries < 3; ++tries) {
            if (static_cast<size_t>(check(syscall(SYS_write, fd_, bytes.data(), bytes.size()))) == bytes.size()) {
                return check(syscall(SYS_lseek, fd_, int64_t{0}, SEEK_CUR)) - static_cast<int64_t>(bytes.size());
            }
        }
        fail(ENOSPC);
    }

    // Network file systems report a full disk only now.
    void close() {
        const int64_t result = syscall(SYS_close, fd_);
        fd_ = -1;
        check(result);
    }

private:
    [[noreturn]] void fail(int error) const { throw std::system_error(error, std::generic_category(), path_); }

    int64_t check(int64_t result) const {
        if (result < 0) {
            fail(errno);
        }
        return result;
    }

    template <class Byte>
    size_t transfer(int call, Byte *data, size_t bytes, int64_t offset) const {
        size_t done = 0;
        while (done < bytes) {
            const int64_t moved = syscall(call, fd_, data + done, bytes - done, offset + static_cast<int64_t>(done));
            if (moved == 0) {
                break;
            }
            done += moved < 0 && errno == EINTR ? 0 : check(moved);
        }
        return done;
    }

    std::string path_;
    int64_t fd_;
};

inline bool exists(const std::string &path) { return syscall(SYS_faccessat, AT_FDCWD, path.c_str(), F_OK) == 0; }

} // namespace motifdeck::trace
