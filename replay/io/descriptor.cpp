#include "io/open_file.hpp"
#include "io/scratch.hpp"

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace motifdeck::io {

void check_system_call(bool succeeded, const char *doing) {
    if (!succeeded) {
        const bool too_many = errno == EMFILE;
        throw Error(std::string("cannot ") + doing + " a file in the scratch folder: " + std::strerror(errno) +
                    (too_many ? "; raise the limit with ulimit -n" : "; try another --io-dir"));
    }
}

void make_parents(const std::string &path) {
    // The scratch folder itself stays away once a failing rank has taken it.
    size_t end = path.find('/', path.rfind(scratch_prefix));
    while ((end = path.find('/', end + 1)) != std::string::npos) {
        mkdir(path.substr(0, end).c_str(), S_IRWXU);
    }
}

Descriptor::Descriptor(const std::string &path, int flags) {
    const auto fails_with = [&](int fault) {
        fd_ = fd_ >= 0 ? fd_ : ::open(path.c_str(), flags, S_IRUSR | S_IWUSR);
        return fd_ < 0 && errno == fault;
    };
    if (fails_with(ENOENT)) {
        const bool is_folder = (flags & O_DIRECTORY) != 0;
        make_parents(is_folder ? path + "/" : path);
        flags |= is_folder ? 0 : O_CREAT;
    }
    if ((flags & O_EXCL) != 0 && fails_with(EEXIST)) {
        flags &= ~O_EXCL;
    }
    if ((flags & O_DIRECT) != 0 && fails_with(EINVAL)) {
        flags &= ~(O_DIRECT | O_EXCL);
        refused_direct_ = true;
    }
    fails_with(0);
    check_system_call(fd_ >= 0, "open");
}

Descriptor::~Descriptor() {
    if (fd_ >= 0) {
        ::close(fd_);
    }
}

int64_t Descriptor::move(bool writes, char *data, int64_t bytes, int64_t offset) const {
    int64_t done = 0;
    const auto call = [&] {
        char *at = data + done;
        const size_t left = bytes - done;
        return offset == none ? (writes ? ::write(fd_, at, left) : ::read(fd_, at, left))
               : writes       ? pwrite(fd_, at, left, offset + done)
                              : pread(fd_, at, left, offset + done);
    };
    for (;;) {
        ssize_t now = call();
        if (const int flags = now < 0 && errno == EINVAL ? fcntl(fd_, F_GETFL) : 0; (flags & O_DIRECT) != 0) {
            // This device wants larger units than the program's did.
            refused_direct_ = true;
            fcntl(fd_, F_SETFL, flags & ~O_DIRECT);
            now = call();
            fcntl(fd_, F_SETFL, flags);
        }
        if (now < 0 && errno == EINTR) {
            continue;
        }
        check_system_call(now >= 0, writes ? "write to" : "read from");
        done += now;
        // A read that stops within a sector has met the end of the file.
        constexpr int64_t sector_bytes = 512;
        if (done == bytes || now == 0 || (!writes && now % sector_bytes != 0)) {
            return done;
        }
    }
}

} // namespace motifdeck::io
