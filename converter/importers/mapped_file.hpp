#pragma once

#include "deck/base/error.hpp"

#include <cstring>
#include <fcntl.h>
#include <string_view>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace motifdeck::importers {

// A whole file, to read. Throws Error.
class MappedFile {
public:
    explicit MappedFile(const std::string &path) {
        const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        struct stat status {};
        bool opened = descriptor >= 0 && fstat(descriptor, &status) == 0;
        if (opened && status.st_size > 0) {
            size_ = status.st_size;
            data_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor, 0);
            opened = data_ != MAP_FAILED;
        }
        const int cause = errno;
        close(descriptor);
        if (!opened) {
            throw Error(path + ": " + std::strerror(cause));
        }
    }
    MappedFile(const MappedFile &) = delete;
    MappedFile &operator=(const MappedFile &) = delete;
    ~MappedFile() {
        if (size_ > 0) {
            munmap(data_, size_);
        }
    }

    std::string_view bytes() const { return {static_cast<const char *>(data_), size_}; }

private:
    void *data_ = nullptr;
    size_t size_ = 0;
};

} // namespace motifdeck::importers
