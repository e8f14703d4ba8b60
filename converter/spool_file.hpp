// An unnamed file under TMPDIR, for what one pass over a run leaves to the next.
#pragma once

#include "deck/base/error.hpp"

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <unistd.h>

namespace motifdeck {

// A fault of this machine, and not of the input.
class SpoolError : public Error {
public:
    using Error::Error;
};

// Everything here throws SpoolError.
class SpoolFile {
public:
    SpoolFile() {
        std::error_code ignored;
        std::string name = std::filesystem::temp_directory_path(ignored) / "motifdeck-XXXXXX";
        descriptor_ = mkstemp(name.data());
        check(descriptor_ >= 0);
        unlink(name.c_str());
    }
    SpoolFile(const SpoolFile &) = delete;
    SpoolFile &operator=(const SpoolFile &) = delete;
    ~SpoolFile() { close(descriptor_); }

    // Returns where the bytes now lie.
    int64_t append(const void *data, size_t bytes) {
        const int64_t offset = size_;
        for (size_t done = 0; done < bytes;) {
            const ssize_t written = write(descriptor_, static_cast<const char *>(data) + done, bytes - done);
            check(written > 0);
            done += written;
            size_ += written;
        }
        return offset;
    }

    // Any number of threads may read at once.
    void read(int64_t offset, void *data, size_t bytes) const {
        check(pread(descriptor_, data, bytes, offset) == static_cast<ssize_t>(bytes));
    }

private:
    static void check(bool worked) {
        if (!worked) {
            throw SpoolError(std::string("cannot use a temporary file: ") + std::strerror(errno) +
                             "; set TMPDIR to a folder with room for a copy of the run");
        }
    }

    int descriptor_;
    int64_t size_ = 0;
};

} // namespace motifdeck
