#pragma once

#include <cerrno>
#include <fcntl.h>
#include <string>
#include <system_error>
#include <unistd.h>

namespace motifdeck::trace {

// An open file. The writer and the reader keep none open between chunks: a program may close or
// count descriptors, and a trace may have more ranks than a process has descriptors.
// Failures throw std::system_error, whose message starts with the path.
class File {
public:
    File(std::string path, int flags) : path_(std::move(path)), fd_(::open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
        check(fd_);
    }
    ~File() {
        if (fd_ >= 0) {
            ::close(fd_);
        }
    }
    File(const File &) = delete;
    File &operator=(const File &) = delete;

    int fd() const { return fd_; }
    int64_t size() const { return check(::lseek(fd_, 0, SEEK_END)); }

    // Whether all the bytes were there.
    bool read(void *data, size_t bytes, int64_t offset) const {
        return transfer(::pread, static_cast<char *>(data), bytes, offset);
    }

    void write(const void *data, size_t bytes, int64_t offset) const {
        if (!transfer(::pwrite, static_cast<const char *>(data), bytes, offset)) {
            fail(ENOSPC);
        }
    }

    // Network file systems report a full disk only now.
    void close() {
        const int result = ::close(fd_);
        fd_ = -1;
        check(result);
    }

    [[noreturn]] void fail(int error) const { throw std::system_error(error, std::generic_category(), path_); }

private:
    int64_t check(int64_t result) const {
        if (result < 0) {
            fail(errno);
        }
        return result;
    }

    template <class Call, class Byte>
    bool transfer(Call call, Byte *data, size_t bytes, int64_t offset) const {
        for (size_t done = 0; done < bytes;) {
            const ssize_t moved = call(fd_, data + done, bytes - done, offset + static_cast<int64_t>(done));
            if (moved == 0) {
                return false;
            }
            done += moved < 0 && errno == EINTR ? 0 : check(moved);
        }
        return true;
    }

    std::string path_;
    int fd_;
};

} // namespace motifdeck::trace
