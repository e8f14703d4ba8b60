// Files through POSIX calls, and through stdio.
#include "io/open_file.hpp"

#include <cerrno>
#include <cstdio>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

namespace motifdeck::io {
namespace {

int flags_of(const Event &open) {
    if (open.has(Flag::directory)) {
        return O_RDONLY | O_DIRECTORY;
    }
    int flags = open.access == Access::read ? O_RDONLY : open.access == Access::write ? O_WRONLY : O_RDWR;
    for (const auto &[flag, bits] : {std::pair{Flag::create, O_CREAT},
                                     {Flag::truncate, O_TRUNC},
                                     {Flag::append, O_APPEND},
                                     {Flag::exclusive, O_EXCL},
                                     {Flag::sync, O_SYNC},
                                     {Flag::dsync, O_DSYNC},
                                     {Flag::direct, O_DIRECT}}) {
        flags |= open.has(flag) ? bits : 0;
    }
    return flags;
}

// A descriptor, which may have a stream on it.
class PosixFile : public OpenFile {
public:
    PosixFile(const std::string &path, const Event &open, std::set<std::string> &notes)
        : fd_(path, flags_of(open)), access_(open.access), appends_(open.has(Flag::append)),
          direct_(open.has(Flag::direct)), notes_(notes) {
        if (open.api == Api::stdio) {
            open_stream();
        }
    }
    ~PosixFile() override {
        if (stream_) {
            fd_.release();
        }
    }

    std::optional<int64_t> transfer(const Transfer &transfer, char *data, MPI_Request *) override {
        const bool streams = stream_ && transfer.via != Via::descriptor;
        int64_t moved = 0;
        const auto move = [&](int64_t offset, int64_t done, int64_t bytes) {
            moved += streams ? move_by_stream(transfer.writes, data + done, bytes, offset)
                             : move_by_descriptor(transfer, data + done, bytes, offset);
        };
        if (!streams) {
            leave_stream();
        }
        if (transfer.bytes == 0 && !streams) {
            move(transfer.offset, 0, 0);
        }
        transfer.for_pieces(most_call_bytes, move);
        return moved;
    }

    bool copy(const Transfer &write, OpenFile &source, int64_t offset) override {
        auto *from = dynamic_cast<PosixFile *>(&source);
        if (from == nullptr || appends_) {
            return false;
        }
        from->flush();
        leave_stream();
        if (std::exchange(position_, none) != write.offset) {
            check_system_call(lseek(fd_.get(), write.offset, SEEK_SET) >= 0, "seek in");
        }
        off64_t at = offset;
        for (int64_t left = write.bytes; left > 0;) {
            const ssize_t now = write.via == Via::sendfile
                                    ? sendfile64(fd_.get(), from->fd_.get(), &at, left)
                                    : copy_file_range(from->fd_.get(), &at, fd_.get(), nullptr, left, 0);
            if (now <= 0) {
                return false;
            }
            left -= now;
        }
        position_ = write.offset + write.bytes;
        return true;
    }

    void flush() override {
        check_system_call(!stream_ || last_wrote_ != true || fflush(stream_.get()) == 0, "write to");
    }
    void sync(bool data_only) override {
        flush();
        check_system_call((data_only ? fdatasync(fd_.get()) : fsync(fd_.get())) == 0, "sync");
    }
    void resize(int64_t bytes) override {
        flush();
        check_system_call(ftruncate(fd_.get(), bytes) == 0, "resize");
    }
    void allocate(int64_t offset, int64_t bytes) override {
        errno = bytes > 0 ? posix_fallocate(fd_.get(), offset, bytes) : 0;
        check_system_call(errno == 0, "reserve room for");
    }
    // By seeking, as a stat would be one more metadata call than the program made.
    int64_t size() override {
        flush();
        const off_t before = lseek(fd_.get(), 0, SEEK_CUR);
        const off_t end = lseek(fd_.get(), 0, SEEK_END);
        check_system_call(end >= 0 && lseek(fd_.get(), before, SEEK_SET) >= 0, "seek in");
        return end;
    }
    void inspect() override {
        struct stat status = {};
        check_system_call(fstat(fd_.get(), &status) == 0, "stat");
    }

    void set_buffer(int64_t bytes) override {
        if (bytes > most_call_bytes) {
            throw Error("a stream's buffer can have at most 1 GiB");
        }
        if (!stream_) {
            open_stream();
        }
        flush();
        std::unique_ptr<char[]> buffer(bytes > 0 ? new char[bytes] : nullptr);
        check_system_call(setvbuf(stream_.get(), buffer.get(), bytes > 0 ? _IOFBF : _IONBF, bytes) == 0, "buffer");
        buffer_ = std::move(buffer);
    }

    void close() override {
        if (fd_.refused_direct()) {
            notes_.insert("The file system refused direct I/O for some accesses, which went through the page cache.");
        }
        const int fd = fd_.release();
        check_system_call((stream_ ? fclose(stream_.release()) : ::close(fd)) == 0, "close");
    }

private:
    void open_stream() {
        stream_.reset(fdopen(fd_.get(), access_ == Access::read ? "r" : access_ == Access::write ? "w" : "r+"));
        check_system_call(stream_ != nullptr, "open");
        stream_position_ = std::exchange(position_, none);
    }

    void leave_stream() {
        if (stream_) {
            flush();
            stream_position_ = none;
        }
    }

    int64_t move_by_descriptor(const Transfer &transfer, char *data, int64_t bytes, int64_t offset) {
        const bool appended = appends_ && transfer.writes;
        const bool in_turn = appended || (!transfer.positioned && offset == position_);
        // The program asked for whole units, and got the end of the file.
        const bool tail = direct_ && !transfer.writes && bytes % 512 != 0 && bytes == transfer.bytes;
        const int64_t asked = tail ? (bytes / direct_unit_bytes + 1) * direct_unit_bytes : bytes;
        const int64_t now = fd_.move(transfer.writes, data, asked, in_turn ? none : offset);
        position_ = appended ? none : in_turn ? position_ + now : position_;
        return std::min(now, bytes);
    }

    int64_t move_by_stream(bool writes, char *data, int64_t bytes, int64_t offset) {
        FILE *stream = stream_.get();
        // C asks for a seek between a read and a write.
        if (last_wrote_.value_or(writes) != writes || (offset != stream_position_ && !(appends_ && writes))) {
            check_system_call(fseeko(stream, offset, SEEK_SET) == 0, "seek in");
        }
        const auto now = static_cast<int64_t>(writes ? fwrite(data, 1, bytes, stream) : fread(data, 1, bytes, stream));
        check_system_call(now == bytes || ferror(stream) == 0, writes ? "write to" : "read from");
        last_wrote_ = writes;
        stream_position_ = now == bytes ? offset + now : none;
        position_ = none;
        return now;
    }

    Descriptor fd_;
    std::unique_ptr<char[]> buffer_;
    std::unique_ptr<FILE, int (*)(FILE *)> stream_{nullptr, fclose};
    Access access_;
    bool appends_;
    bool direct_;
    std::set<std::string> &notes_;
    // The descriptor's own and the stream's; none if unknown.
    int64_t position_ = 0;
    int64_t stream_position_ = none;
    std::optional<bool> last_wrote_;
};

} // namespace

std::unique_ptr<OpenFile> open_posix(const std::string &path, const Event &open, std::set<std::string> &notes) {
    return std::make_unique<PosixFile>(path, open, notes);
}

} // namespace motifdeck::io
