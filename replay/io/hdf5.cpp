// Files through parallel HDF5, if the build has it. An access is a hyperslab of the file's one dataset of bytes.
#include "io/open_file.hpp"

#ifdef MOTIFDECK_HDF5
#include "together.hpp"

#include <hdf5.h>
#include <unistd.h>
#endif

namespace motifdeck::io {

#ifdef MOTIFDECK_HDF5
namespace {

template <class Result>
Result check_hdf5(Result result, const char *doing) {
    if (result < 0) {
        throw Error(std::string("HDF5 cannot ") + doing +
                    " a file in the scratch folder; check its free space, and that its ranks open it together");
    }
    return result;
}

// A dataspace or a property list.
class Hdf5Id {
public:
    explicit Hdf5Id(hid_t id) : id_(check_hdf5(id, "describe")) {}
    ~Hdf5Id() { H5Idec_ref(id_); }
    Hdf5Id(const Hdf5Id &) = delete;
    Hdf5Id &operator=(const Hdf5Id &) = delete;
    operator hid_t() const { return id_; }

private:
    hid_t id_;
};

class Hdf5File : public OpenFile {
public:
    Hdf5File(const std::string &path, const Event &open, MPI_Comm comm, const Hints &hints, int64_t extent_bytes) {
        H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
        const Hdf5Id access(H5Pcreate(H5P_FILE_ACCESS));
        H5Pset_fapl_mpio(access, comm, Info(hints).get());
        int fresh = open.has(Flag::truncate) || (rank_in(comm) == 0 && ::access(path.c_str(), F_OK) != 0) ? 1 : 0;
        make_parents(path);
        MPI_Bcast(&fresh, 1, MPI_INT, 0, comm);
        if (fresh == 0) {
            const unsigned mode = open.access == Access::read ? H5F_ACC_RDONLY : H5F_ACC_RDWR;
            file_ = check_hdf5(H5Fopen(path.c_str(), mode, access), "open");
            dataset_ = check_hdf5(H5Dopen2(file_, "data", H5P_DEFAULT), "open");
            return;
        }
        file_ = check_hdf5(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access), "make");
        const hsize_t extent = std::max<int64_t>(1, extent_bytes);
        const Hdf5Id creation(H5Pcreate(H5P_DATASET_CREATE));
        H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
        const Hdf5Id space(H5Screate_simple(1, &extent, nullptr));
        dataset_ = H5Dcreate2(file_, "data", H5T_NATIVE_UCHAR, space, H5P_DEFAULT, creation, H5P_DEFAULT);
        check_hdf5(dataset_, "make");
    }

    std::optional<int64_t> transfer(const Transfer &transfer, char *data, MPI_Request *) override {
        const hsize_t bytes = transfer.bytes;
        const Hdf5Id in_memory(H5Screate_simple(1, &bytes, nullptr));
        const Hdf5Id in_file(H5Dget_space(dataset_));
        H5Sselect_none(in_file);
        const auto select = [&](hsize_t start, hsize_t stride, hsize_t count, hsize_t block) {
            if (count * block > 0) {
                H5Sselect_hyperslab(in_file, H5S_SELECT_OR, &start, &stride, &count, &block);
            }
        };
        const int64_t whole = transfer.has_gaps() ? transfer.bytes / transfer.block : 0;
        select(transfer.offset, transfer.stride, whole, transfer.block);
        select(transfer.offset + whole * transfer.stride, 1, 1, transfer.bytes - whole * transfer.block);
        const Hdf5Id how(H5Pcreate(H5P_DATASET_XFER));
        H5Pset_dxpl_mpio(how, transfer.collective ? H5FD_MPIO_COLLECTIVE : H5FD_MPIO_INDEPENDENT);
        if (transfer.writes) {
            check_hdf5(H5Dwrite(dataset_, H5T_NATIVE_UCHAR, in_memory, in_file, how, data), "write to");
        } else {
            check_hdf5(H5Dread(dataset_, H5T_NATIVE_UCHAR, in_memory, in_file, how, data), "read from");
        }
        return transfer.bytes;
    }
    void sync(bool) override { check_hdf5(H5Fflush(file_, H5F_SCOPE_LOCAL), "sync"); }
    // The dataset has its full size from the start.
    void resize(int64_t) override {}
    void allocate(int64_t, int64_t) override {}
    int64_t size() override { return static_cast<int64_t>(H5Dget_storage_size(dataset_)); }
    void close() override {
        check_hdf5(H5Dclose(dataset_), "close");
        check_hdf5(H5Fclose(file_), "close");
    }
    int64_t data_start() const override { return static_cast<int64_t>(H5Dget_offset(dataset_)); }

private:
    hid_t file_ = H5I_INVALID_HID;
    hid_t dataset_ = H5I_INVALID_HID;
};

} // namespace

std::unique_ptr<OpenFile> open_hdf5(const std::string &path, const Event &open, MPI_Comm comm, const Hints &hints,
                                    int64_t extent_bytes) {
    return std::make_unique<Hdf5File>(path, open, comm, hints, extent_bytes);
}
#else
std::unique_ptr<OpenFile> open_hdf5(const std::string &, const Event &, MPI_Comm, const Hints &, int64_t) {
    throw Error("this replay program was built without parallel HDF5");
}
#endif

} // namespace motifdeck::io
