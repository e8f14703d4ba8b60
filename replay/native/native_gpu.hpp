// A rank's GPU: which one it gets, and whether MPI can take its memory.
#pragma once

#include "native/gpu_driver.hpp"
#include "native/vitals.hpp"

namespace motifdeck {

class NativeGpu final : public Gpu {
public:
    // Collective over `sharers`, the host's ranks that may need a GPU. A missing GPU is a fault only once memory is
    // asked for, as the lines that name it may never run.
    NativeGpu(Machine &machine, Vitals &vitals, const std::string &deck_file, MPI_Comm sharers);

    char *allocate(size_t bytes, Memory memory) override;
    void release(char *data, Memory memory) noexcept override { driver_->release(data, memory); }
    void commit(char *data, size_t bytes) override;
    void copy(char *to, const char *from, size_t bytes) override;

    GpuReport report() const { return used_ ? report_ : GpuReport{}; }

private:
    void try_with_mpi();

    Machine &machine_;
    Vitals &vitals_;
    std::string deck_file_;
    std::unique_ptr<GpuDriver> driver_;
    std::string why_no_driver_;
    GpuReport report_;
    bool used_ = false;
    bool tried_with_mpi_ = false;
};

// Whether any line of the job names memory that is not plain.
bool names_gpu_memory(const Job &job);

} // namespace motifdeck
