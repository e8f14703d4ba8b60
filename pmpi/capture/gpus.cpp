#include "capture/gpus.hpp"

#include "capture/loader.hpp"
#include "capture/recorder.hpp"
#include "encode/undisturbed.hpp"

#include <dlfcn.h>

namespace motifdeck::pmpi {
namespace {

// Loading a library takes longer than this, and so does giving an address to another kind of memory. What a thread has
// found out holds for so long.
constexpr int64_t look_period_ns = 50'000;

struct Allocation {
    uintptr_t start;
    size_t bytes;
    Memory memory;
    int gpu;
};

using BusIdCall = int (*)(char *text, int room, int gpu);

template <class Function>
bool bind(Function &function, void *library, const char *name) {
    return (function = reinterpret_cast<Function>(dlsym(library, name))) != nullptr;
}

class Driver {
public:
    virtual ~Driver() = default;
    // Plain for memory that the driver does not know, and if the program has not started it.
    virtual Allocation find(const void *address) const = 0;

    BusIdCall get_bus_id = nullptr;
    // A bit for each GPU that the trace has been told of.
    std::atomic<uint64_t> noted{0};
};

class Cuda : public Driver {
public:
    bool open(void *library) {
        return bind(get_attributes_, library, "cuPointerGetAttributes") &&
               bind(get_bus_id, library, "cuDeviceGetPCIBusId");
    }

    // The plural call is quick, has no error for plain memory, and fails without effect before cuInit.
    Allocation find(const void *address) const override {
        enum Attribute { memory_type = 2, is_managed = 8, device_ordinal = 9, range_start = 11, range_size = 12 };
        std::array<int, 5> attributes = {memory_type, is_managed, device_ordinal, range_start, range_size};
        Allocation found{};
        unsigned type = 0;
        unsigned managed = 0;
        std::array<void *, 5> answers = {&type, &managed, &found.gpu, &found.start, &found.bytes};
        if (get_attributes_(attributes.size(), attributes.data(), answers.data(), address) != 0) {
            return {};
        }
        found.memory = managed != 0 ? Memory::managed
                       : type == 0  ? Memory::plain
                       : type == 1  ? Memory::pinned
                                    : Memory::device;
        return found;
    }

private:
    int (*get_attributes_)(unsigned count, int *attributes, void **answers, const void *address) = nullptr;
};

class Hip : public Driver {
public:
    bool open(void *library) {
        bind(hsa_get_info_, library, "hsa_system_get_info");
        return bind(get_attributes_, library, "hipPointerGetAttributes") &&
               bind(get_range_, library, "hipMemGetAddressRange") &&
               bind(get_version_, library, "hipRuntimeGetVersion") &&
               bind(peek_error_, library, "hipPeekAtLastError") && bind(clear_error_, library, "hipGetLastError") &&
               bind(get_bus_id, library, "hipDeviceGetPCIBusId");
    }

    Allocation find(const void *address) const override {
        // Any call starts HIP, so ask the layer beneath it first. Any call may also replace the program's last error.
        uint16_t hsa_version = 0;
        if ((hsa_get_info_ != nullptr && hsa_get_info_(0, &hsa_version) != 0) || peek_error_() != 0) {
            return {};
        }
        Attributes answer{};
        Allocation found{};
        int version = 0;
        if (get_version_(&version) == 0 && get_attributes_(&answer, address) == 0) {
            // Before version 6, plain memory is an error, and pinned memory has type 0.
            const int type = answer.type + (version < 60'000'000 ? 1 : 0);
            found.memory = answer.is_managed != 0 ? Memory::managed
                           : type == 0            ? Memory::plain
                           : type == 1            ? Memory::pinned
                                                  : Memory::device;
            found.gpu = answer.gpu;
        }
        if (found.memory != Memory::plain && get_range_(&found.start, &found.bytes, address) != 0) {
            found.bytes = 0;
        }
        clear_error_();
        return found;
    }

private:
    struct Attributes {
        int type;
        int gpu;
        void *device_pointer;
        void *host_pointer;
        int is_managed;
        std::array<int, 15> room_for_later_fields;
    };

    int (*hsa_get_info_)(int attribute, void *answer) = nullptr;
    int (*get_attributes_)(Attributes *answer, const void *address) = nullptr;
    int (*get_range_)(uintptr_t *start, size_t *bytes, const void *address) = nullptr;
    int (*get_version_)(int *version) = nullptr;
    int (*peek_error_)() = nullptr;
    int (*clear_error_)() = nullptr;
};

// CUDA's, then HIP's. They are never closed.
std::array<std::atomic<Driver *>, 2> drivers{};
std::atomic<uint64_t> libraries_seen{0};
std::atomic<bool> has_nccl{false};

struct RecentAllocations {
    std::array<Allocation, 8> found;
    size_t count;
    int64_t valid_until_ticks;
};
thread_local RecentAllocations recent __attribute__((tls_model("initial-exec"))) = {};

template <class Kind>
void open_driver(std::atomic<Driver *> &place, const std::string &path) {
    void *library = place == nullptr ? dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (auto driver = std::make_unique<Kind>(); library != nullptr && driver->open(library)) {
        place = driver.release();
    }
    dlerror();
}

void note_gpu(Call &call, Driver &driver, int gpu) {
    const uint64_t bit = uint64_t{1} << (static_cast<unsigned>(gpu) % 64);
    std::array<char, 64> bus_id{};
    // A GPU's number depends on which the rank may see, and its address does not.
    if ((driver.noted & bit) == 0 && (driver.noted.fetch_or(bit) & bit) == 0 &&
        driver.get_bus_id(bus_id.data(), bus_id.size() - 1, gpu) == 0) {
        record(call, [&](Recorder &recorder) { recorder.note(trace::Note::gpu, trace::checksum(bus_id.data())); });
    }
}

Memory memory_at(Call &call, const void *buffer) {
    const auto address = reinterpret_cast<uintptr_t>(buffer);
    for (size_t index = 0; index < std::min(recent.count, recent.found.size()); ++index) {
        if (address - recent.found[index].start < recent.found[index].bytes) {
            return recent.found[index].memory;
        }
    }
    const trace::Undisturbed undisturbed;
    Allocation found{};
    for (Driver *driver : drivers) {
        if (driver != nullptr && found.memory == Memory::plain) {
            found = driver->find(buffer);
            if (found.memory >= Memory::device) {
                note_gpu(call, *driver, found.gpu);
            }
        }
    }
    if (found.memory == Memory::plain || found.bytes == 0) {
        found.start = address;
        found.bytes = 1;
    }
    recent.found[recent.count++ % recent.found.size()] = found;
    return found.memory;
}

bool is_library(const std::string &path, std::string_view name) {
    return path.compare(path.rfind('/') + 1, name.size(), name) == 0;
}

template <class Visit>
void each_library(Call &call, Visit visit) {
    const trace::Undisturbed undisturbed;
    try {
        const std::vector<std::string> paths = loaded_libraries();
        std::for_each(paths.begin(), paths.end(), visit);
    } catch (const std::bad_alloc &reason) {
        record(call, [&](Recorder &recorder) { recorder.stop(reason); });
    }
}

void look_for_gpu_libraries(Call &call) {
    const uint64_t loaded = libraries_loaded_so_far();
    if (libraries_seen == loaded) {
        return;
    }
    look_for_nccl(call);
    each_library(call, [](const std::string &path) {
        if (is_library(path, "libcuda.so")) {
            open_driver<Cuda>(drivers[0], path);
        } else if (is_library(path, "libamdhip64")) {
            open_driver<Hip>(drivers[1], path);
        }
    });
    libraries_seen = loaded;
}

} // namespace

void look_for_nccl(Call &call) {
    each_library(call, [&](const std::string &path) {
        if ((is_library(path, "libnccl") || is_library(path, "librccl")) && !has_nccl.exchange(true)) {
            record(call, [](Recorder &recorder) {
                recorder.note(trace::Note::omitted, static_cast<uint64_t>(trace::Omitted::nccl_traffic));
            });
        }
    });
}

__attribute__((noinline)) void locate_buffers(Call &call, const void *first, const void *second) {
    if (call.entry_ticks >= recent.valid_until_ticks) {
        static const int64_t period_ticks = Clock::to_ticks(look_period_ns);
        look_for_gpu_libraries(call);
        recent.count = 0;
        recent.valid_until_ticks = call.entry_ticks + period_ticks;
    }
    if (drivers[0] == nullptr && drivers[1] == nullptr) {
        this_thread.gpu_look_ticks = recent.valid_until_ticks;
        return;
    }
    const auto is_absent = [](const void *buffer) { return buffer == nullptr || buffer == MPI_IN_PLACE; };
    first = is_absent(first) ? second : first;
    if (!is_absent(first)) {
        call.memory = memory_at(call, first);
        call.second_memory = is_absent(second) || second == first ? call.memory : memory_at(call, second);
    }
}

} // namespace motifdeck::pmpi
