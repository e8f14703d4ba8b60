// Files through MPI-IO.
#include "io/open_file.hpp"

#include <climits>
#include <fcntl.h>
#include <optional>

namespace motifdeck::io {
namespace {

void check_mpiio(int result, const char *doing) {
    if (result != MPI_SUCCESS) {
        std::string text(MPI_MAX_ERROR_STRING, '\0');
        int length = 0;
        MPI_Error_string(result, text.data(), &length);
        throw Error(std::string("MPI-IO cannot ") + doing + " a file in the scratch folder: " + text.substr(0, length) +
                    "; try another --io-dir");
    }
}

// `bytes` bytes in pieces of `block`, `stride` apart.
class PiecesType {
public:
    PiecesType(int64_t bytes, int64_t block, int64_t stride) {
        const int64_t whole = bytes / block;
        if (block > INT_MAX || whole > INT_MAX) {
            throw Error("MPI-IO cannot take a view with 2^31 pieces, or pieces of 2 GiB; change block and stride");
        }
        MPI_Datatype parts[] = {MPI_DATATYPE_NULL, MPI_BYTE};
        MPI_Type_create_hvector(static_cast<int>(whole), static_cast<int>(block), stride, MPI_BYTE, &parts[0]);
        const int lengths[] = {1, static_cast<int>(bytes % block)};
        const MPI_Aint starts[] = {0, whole * stride};
        MPI_Type_create_struct(lengths[1] > 0 ? 2 : 1, lengths, starts, parts, &type_);
        MPI_Type_commit(&type_);
        MPI_Type_free(&parts[0]);
    }
    ~PiecesType() { MPI_Type_free(&type_); }
    PiecesType(const PiecesType &) = delete;
    PiecesType &operator=(const PiecesType &) = delete;

    MPI_Datatype get() const { return type_; }

private:
    MPI_Datatype type_ = MPI_DATATYPE_NULL;
};

class MpiioFile : public OpenFile {
public:
    MpiioFile(std::string path, const Event &open, MPI_Comm comm, const Hints &hints, bool viewed)
        : path_(std::move(path)), info_(hints), viewed_(viewed), mode_(open.access == Access::read    ? MPI_MODE_RDONLY
                                                                       : open.access == Access::write ? MPI_MODE_WRONLY
                                                                                                      : MPI_MODE_RDWR) {
        const int creates = open.has(Flag::create) && open.access != Access::read ? MPI_MODE_CREATE : 0;
        if (MPI_File_open(comm, path_.c_str(), mode_ | creates, info_.get(), &file_) != MPI_SUCCESS) {
            const Descriptor made(path_, O_RDONLY);
            check_mpiio(MPI_File_open(comm, path_.c_str(), mode_ | creates, info_.get(), &file_), "open");
        }
        if (open.has(Flag::truncate) && open.access != Access::read) {
            check_mpiio(MPI_File_set_size(file_, 0), "resize");
        }
    }

    std::optional<int64_t> transfer(const Transfer &transfer, char *data, MPI_Request *request) override {
        if (transfer.collective ? !viewed_ : !transfer.has_gaps()) {
            // A view cannot be set while a request is under way.
            return move(file_, transfer, transfer.offset, data, viewed_ ? nullptr : request);
        }
        if (!transfer.collective && own_file_ == MPI_FILE_NULL) {
            check_mpiio(MPI_File_open(MPI_COMM_SELF, path_.c_str(), mode_, info_.get(), &own_file_), "open");
        }
        MPI_File file = transfer.collective ? file_ : own_file_;
        if (transfer.has_gaps()) {
            set_view(file, transfer.offset, PiecesType(transfer.bytes, transfer.block, transfer.stride).get());
        } else {
            set_view(file, transfer.offset, MPI_BYTE);
        }
        move(file, transfer, 0, data, nullptr);
        if (transfer.collective) {
            set_view(file, 0, MPI_BYTE);
        }
        return std::nullopt;
    }
    void sync(bool) override {
        // Open MPI refuses to sync a file that is open only for reading.
        if (mode_ != MPI_MODE_RDONLY) {
            check_mpiio(MPI_File_sync(file_), "sync");
        }
    }
    void resize(int64_t bytes) override { check_mpiio(MPI_File_set_size(file_, bytes), "resize"); }
    void allocate(int64_t offset, int64_t bytes) override {
        check_mpiio(MPI_File_preallocate(file_, offset + bytes), "reserve room for");
    }
    int64_t size() override {
        MPI_Offset bytes = 0;
        check_mpiio(MPI_File_get_size(file_, &bytes), "measure");
        return bytes;
    }
    void set_hints(const Hints &hints) override {
        info_.add(hints);
        // The call is collective, and needs an object even if this rank has no hints.
        MPI_Info empty = MPI_INFO_NULL;
        MPI_Info_create(&empty);
        const int result = MPI_File_set_info(file_, info_.get() != MPI_INFO_NULL ? info_.get() : empty);
        MPI_Info_free(&empty);
        check_mpiio(result, "set the hints of");
    }
    void close() override {
        if (own_file_ != MPI_FILE_NULL) {
            check_mpiio(MPI_File_close(&own_file_), "close");
        }
        check_mpiio(MPI_File_close(&file_), "close");
    }

private:
    void set_view(MPI_File file, int64_t offset, MPI_Datatype type) const {
        check_mpiio(MPI_File_set_view(file, offset, MPI_BYTE, type, "native", info_.get()), "set the view of");
    }

    // The libraries do not count what a collective read, or one through a view, has really found.
    static std::optional<int64_t> move(MPI_File file, const Transfer &transfer, int64_t at, char *data,
                                       MPI_Request *request) {
        std::optional<PiecesType> large;
        if (transfer.bytes > INT_MAX) {
            large.emplace(transfer.bytes, most_call_bytes, most_call_bytes);
        }
        const int count = large ? 1 : static_cast<int>(transfer.bytes);
        MPI_Datatype type = large ? large->get() : MPI_BYTE;
        const auto make = [&](auto *ending, auto write, auto write_all, auto read, auto read_all) {
            if (transfer.writes) {
                check_mpiio((transfer.collective ? write_all : write)(file, at, data, count, type, ending), "write to");
            } else {
                check_mpiio((transfer.collective ? read_all : read)(file, at, data, count, type, ending), "read from");
            }
        };
        if (request != nullptr) {
            make(request, MPI_File_iwrite_at, MPI_File_iwrite_at_all, MPI_File_iread_at, MPI_File_iread_at_all);
            return std::nullopt;
        }
        MPI_Status status;
        make(&status, MPI_File_write_at, MPI_File_write_at_all, MPI_File_read_at, MPI_File_read_at_all);
        if (transfer.collective || transfer.bytes == 0) {
            return std::nullopt;
        }
        MPI_Count moved = none;
        MPI_Get_elements_x(&status, type, &moved);
        // Open MPI reports a full disk only through the count.
        if (transfer.writes && moved >= 0 && moved < transfer.bytes) {
            check_mpiio(MPI_ERR_IO, "write to");
        }
        return moved >= 0 ? std::optional<int64_t>(moved) : std::nullopt;
    }

    std::string path_;
    Info info_;
    bool viewed_;
    int mode_;
    MPI_File file_ = MPI_FILE_NULL;
    // For independent accesses with gaps, as one rank cannot set the view of a file that it shares.
    MPI_File own_file_ = MPI_FILE_NULL;
};

} // namespace

std::unique_ptr<OpenFile> open_mpiio(const std::string &path, const Event &open, MPI_Comm comm, const Hints &hints,
                                     bool viewed) {
    return std::make_unique<MpiioFile>(path, open, comm, hints, viewed);
}

} // namespace motifdeck::io
