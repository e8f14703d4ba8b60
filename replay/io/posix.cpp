// Files through POSIX calls, and through stdio.
#include "io/open_file.hpp"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <optional>
#include <sys/stat.h>
#include <unistd.h>

namespace motifdeck::io {
namespace {

int flags_of(const Event &open) {
    const int mode = open.access == Access::read ? O_RDONLY : open.access == Access::write ? O_WRONLY : O_RDWR;
    return mode | (open.has(Flag::create) ? O_CREAT : 0) | (open.has(Flag::truncate) ? O_TRUNC : 0) |
           (open.has(Flag::append) ? O_APPEND : 0);
}

class PosixFile : public OpenFile {
public:
    PosixFile(const std::string &path, const Event &open)
        : fd_(path, flags_of(open)), appends_(open.has(Flag::append)) {}

    void transfer(const Transfer &transfer, char *data, MPI_Request *) override {
        const auto move = [&](int64_t offset, int64_t done, int64_t bytes) {
            const bool appended = appends_ && transfer.writes;
            const bool in_turn = appended || (!transfer.positioned && offset == position_);
            const int64_t now = fd_.move(transfer.writes, data + done, bytes, in_turn ? none : offset);
            position_ = appended ? none : in_turn ? position_ + now : position_;
        };
        if (transfer.bytes == 0) {
            move(transfer.offset, 0, 0);
        }
        transfer.for_pieces(most_call_bytes, move);
    }
    void sync() override { check_system_call(fsync(fd_.get()) == 0, "sync"); }
    void resize(int64_t bytes) override { check_system_call(ftruncate(fd_.get(), bytes) == 0, "resize"); }
    void close() override { check_system_call(::close(fd_.release()) == 0, "close"); }

private:
    Descriptor fd_;
    bool appends_;
    // The descriptor's own.
    int64_t position_ = 0;
};

class StdioFile : public OpenFile {
public:
    StdioFile(const std::string &path, const Event &open) : appends_(open.has(Flag::append)) {
        Descriptor fd(path, flags_of(open));
        stream_.reset(fdopen(fd.get(), open.access == Access::read ? "r" : open.access == Access::write ? "w" : "r+"));
        check_system_call(stream_ != nullptr, "open");
        fd.release();
    }

    void transfer(const Transfer &transfer, char *data, MPI_Request *) override {
        FILE *stream = stream_.get();
        transfer.for_pieces(most_call_bytes, [&](int64_t offset, int64_t done, int64_t bytes) {
            // C asks for a seek between a read and a write.
            const bool turns = last_wrote_.value_or(transfer.writes) != transfer.writes;
            if (turns || (offset != position_ && !(appends_ && transfer.writes))) {
                check_system_call(fseeko(stream, offset, SEEK_SET) == 0, "seek in");
            }
            const auto now = static_cast<int64_t>(transfer.writes ? fwrite(data + done, 1, bytes, stream)
                                                                  : fread(data + done, 1, bytes, stream));
            check_system_call(now == bytes || ferror(stream) == 0, transfer.writes ? "write to" : "read from");
            last_wrote_ = transfer.writes;
            position_ = now == bytes ? offset + now : none;
        });
    }
    void flush() override { check_system_call(fflush(stream_.get()) == 0, "write to"); }
    void sync() override {
        flush();
        check_system_call(fsync(fileno(stream_.get())) == 0, "sync");
    }
    void resize(int64_t bytes) override {
        flush();
        check_system_call(ftruncate(fileno(stream_.get()), bytes) == 0, "resize");
    }
    void close() override { check_system_call(fclose(stream_.release()) == 0, "close"); }

private:
    std::unique_ptr<FILE, int (*)(FILE *)> stream_{nullptr, fclose};
    bool appends_;
    std::optional<bool> last_wrote_;
    int64_t position_ = 0;
};

} // namespace

void check_system_call(bool succeeded, const char *doing) {
    if (!succeeded) {
        const bool too_many = errno == EMFILE;
        throw Error(std::string("cannot ") + doing + " a file in the scratch folder: " + std::strerror(errno) +
                    (too_many ? "; raise the limit with ulimit -n" : "; try another --io-dir"));
    }
}

Descriptor::Descriptor(const std::string &path, int flags) : fd_(::open(path.c_str(), flags, S_IRUSR | S_IWUSR)) {
    if (fd_ < 0 && errno == ENOENT) {
        fd_ = ::open(path.c_str(), flags | O_CREAT, S_IRUSR | S_IWUSR);
    }
    check_system_call(fd_ >= 0, "open");
}

Descriptor::~Descriptor() {
    if (fd_ >= 0) {
        ::close(fd_);
    }
}

int64_t Descriptor::move(bool writes, char *data, int64_t bytes, int64_t offset) const {
    int64_t done = 0;
    for (;;) {
        char *at = data + done;
        const size_t left = bytes - done;
        const ssize_t now = offset == none ? (writes ? ::write(fd_, at, left) : ::read(fd_, at, left))
                            : writes       ? pwrite(fd_, at, left, offset + done)
                                           : pread(fd_, at, left, offset + done);
        if (now < 0 && errno == EINTR) {
            continue;
        }
        check_system_call(now >= 0, writes ? "write to" : "read from");
        done += now;
        if (done == bytes || now == 0) {
            return done;
        }
    }
}

std::unique_ptr<OpenFile> open_posix(const std::string &path, const Event &open) {
    return std::make_unique<PosixFile>(path, open);
}

std::unique_ptr<OpenFile> open_stdio(const std::string &path, const Event &open) {
    return std::make_unique<StdioFile>(path, open);
}

} // namespace motifdeck::io
