// The few calls that the replay needs of CUDA's driver or HIP's runtime. Either is found at run time, so that the
// program builds with no toolkit.
#pragma once

#include "deck/events/event.hpp"

#include <memory>
#include <string>

namespace motifdeck {

// All but `release` throw Error.
class GpuDriver {
public:
    virtual ~GpuDriver() = default;

    virtual const char *name() const = 0;
    // Starts the driver.
    virtual int count_gpus() = 0;
    // The rest are about the GPU that was chosen.
    virtual void choose(int gpu) = 0;
    virtual std::string gpu_name() = 0;
    // The same in every process, whichever GPUs each can see.
    virtual std::string bus_id() = 0;

    virtual void *allocate(size_t bytes, Memory memory) = 0;
    virtual void release(void *data, Memory memory) noexcept = 0;
    // Both have ended when they return.
    virtual void clear(void *data, size_t bytes) = 0;
    virtual void copy(void *to, const void *from, size_t bytes) = 0;
};

// The first driver that loads and has a GPU. Throws Error, which says what was tried.
std::unique_ptr<GpuDriver> find_gpu_driver();

} // namespace motifdeck
