#include "native/gpu_driver.hpp"

#include "deck/base/error.hpp"

#include <dlfcn.h>

#include <array>

namespace motifdeck {
namespace {

// Flags, which both interfaces number alike.
constexpr unsigned attach_globally = 1;
constexpr unsigned no_flags = 0;

// A library whose functions return 0 or an error's number. It stays loaded, as MPI may be using it too.
class LoadedDriver : public GpuDriver {
protected:
    explicit LoadedDriver(std::initializer_list<const char *> files) {
        // The copy that MPI has loaded comes first.
        for (const int only_if_loaded : {RTLD_NOLOAD, 0}) {
            for (const char *file : files) {
                library_ = library_ != nullptr ? library_ : dlopen(file, RTLD_NOW | only_if_loaded);
            }
        }
        if (library_ == nullptr) {
            throw Error(std::string(*files.begin()) + " cannot be loaded");
        }
    }

    // The arguments must have exactly the types of the function's parameters.
    template <class Result = int, class... Arguments>
    Result unchecked(const char *function, Arguments... arguments) const {
        void *address = dlsym(library_, function);
        if (address == nullptr) {
            throw Error(std::string(name()) + " has no " + function);
        }
        return reinterpret_cast<Result (*)(Arguments...)>(address)(arguments...);
    }

    template <class... Arguments>
    void call(const char *function, Arguments... arguments) const {
        if (const int error = unchecked(function, arguments...)) {
            const char *text = error_text(error);
            throw Error(std::string(function) + " failed: " + (text != nullptr ? text : std::to_string(error)));
        }
    }

    std::string text_about(const char *function, int gpu) const {
        std::array<char, 256> text{};
        call(function, text.data(), static_cast<int>(text.size() - 1), gpu);
        return text.data();
    }

    void free_with(const char *function, void *data) const noexcept {
        if (void *address = dlsym(library_, function)) {
            reinterpret_cast<int (*)(void *)>(address)(data);
        }
    }

private:
    virtual const char *error_text(int error) const = 0;

    void *library_ = nullptr;
};

// A CUdeviceptr is an integer as wide as a pointer, and is passed as one.
class Cuda final : public LoadedDriver {
public:
    Cuda() : LoadedDriver({"libcuda.so.1"}) {}

    const char *name() const override { return "CUDA"; }
    int count_gpus() override {
        int count = 0;
        call("cuInit", no_flags);
        call("cuDeviceGetCount", &count);
        return count;
    }
    void choose(int gpu) override {
        // The primary context is the one that CUDA's runtime uses, and so the one that MPI expects.
        void *context = nullptr;
        call("cuDeviceGet", &device_, gpu);
        call("cuDevicePrimaryCtxRetain", &context, device_);
        call("cuCtxSetCurrent", context);
    }
    std::string gpu_name() override { return text_about("cuDeviceGetName", device_); }
    std::string bus_id() override { return text_about("cuDeviceGetPCIBusId", device_); }

    void *allocate(size_t bytes, Memory memory) override {
        void *data = nullptr;
        if (memory == Memory::pinned) {
            call("cuMemHostAlloc", &data, bytes, no_flags);
        } else if (memory == Memory::managed) {
            call("cuMemAllocManaged", &data, bytes, attach_globally);
        } else {
            call("cuMemAlloc_v2", &data, bytes);
        }
        return data;
    }
    void release(void *data, Memory memory) noexcept override {
        free_with(memory == Memory::pinned ? "cuMemFreeHost" : "cuMemFree_v2", data);
    }
    void clear(void *data, size_t bytes) override {
        call("cuMemsetD8_v2", data, static_cast<unsigned char>(0), bytes);
        call("cuCtxSynchronize");
    }
    void copy(void *to, const void *from, size_t bytes) override {
        call("cuMemcpy", to, from, bytes);
        call("cuCtxSynchronize");
    }

private:
    const char *error_text(int error) const override {
        const char *text = nullptr;
        unchecked("cuGetErrorString", error, &text);
        return text;
    }

    int device_ = 0;
};

class Hip final : public LoadedDriver {
public:
    Hip() : LoadedDriver({"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"}) {}

    const char *name() const override { return "HIP"; }
    int count_gpus() override {
        int count = 0;
        call("hipGetDeviceCount", &count);
        return count;
    }
    void choose(int gpu) override {
        call("hipSetDevice", gpu);
        device_ = gpu;
    }
    std::string gpu_name() override { return text_about("hipDeviceGetName", device_); }
    std::string bus_id() override { return text_about("hipDeviceGetPCIBusId", device_); }

    void *allocate(size_t bytes, Memory memory) override {
        void *data = nullptr;
        if (memory == Memory::pinned) {
            call("hipHostMalloc", &data, bytes, no_flags);
        } else if (memory == Memory::managed) {
            call("hipMallocManaged", &data, bytes, attach_globally);
        } else {
            call("hipMalloc", &data, bytes);
        }
        return data;
    }
    void release(void *data, Memory memory) noexcept override {
        free_with(memory == Memory::pinned ? "hipHostFree" : "hipFree", data);
    }
    void clear(void *data, size_t bytes) override {
        call("hipMemset", data, 0, bytes);
        call("hipDeviceSynchronize");
    }
    void copy(void *to, const void *from, size_t bytes) override {
        constexpr int direction_by_address = 4;
        call("hipMemcpy", to, from, bytes, direction_by_address);
        call("hipDeviceSynchronize");
    }

private:
    const char *error_text(int error) const override { return unchecked<const char *>("hipGetErrorString", error); }

    int device_ = 0;
};

template <class Driver>
std::unique_ptr<GpuDriver> try_driver(std::string &faults) {
    try {
        auto driver = std::make_unique<Driver>();
        if (driver->count_gpus() < 1) {
            throw Error(std::string(driver->name()) + " sees none");
        }
        return driver;
    } catch (const Error &error) {
        faults += (faults.empty() ? "" : "; ") + std::string(error.what());
        return nullptr;
    }
}

} // namespace

std::unique_ptr<GpuDriver> find_gpu_driver() {
    std::string faults;
    std::unique_ptr<GpuDriver> driver = try_driver<Cuda>(faults);
    if (!driver && !(driver = try_driver<Hip>(faults))) {
        throw Error(faults);
    }
    return driver;
}

} // namespace motifdeck
