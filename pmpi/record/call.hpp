// What every wrapper starts with: whether the call is the program's own, and when and where it was made.
#pragma once

#include "record/clock.hpp"

#include <atomic>
#include <dlfcn.h>

#define MOTIFDECK_EXPORT extern "C" __attribute__((visibility("default")))
// Only meaningful in the exported function itself.
#define MOTIFDECK_CALLER (::motifdeck::pmpi::Caller{__builtin_return_address(0), __builtin_dwarf_cfa()})

namespace motifdeck::pmpi {

struct Caller {
    const void *address;
    const void *frame;

    // For small sets of places.
    uint64_t bit() const { return uint64_t{1} << (reinterpret_cast<uintptr_t>(address) * 0x9e3779b97f4a7c15U >> 58U); }
};

struct ThreadState {
    // How many wrappers this thread is inside. Calls made there belong to a library, not the program.
    int depth;
    // 0 until the thread first records.
    uint32_t number_plus_one;
    // See Lock.
    bool favoured;
    int64_t last_exit_ticks;
    // Failed polls since the last record.
    int64_t polls;
    int64_t first_poll_entry_ticks;
    int64_t last_poll_exit_ticks;
    int64_t poll_duration_ticks;
    // A bit for each place that they came from; see Caller::bit().
    uint64_t poll_places;
};
// Initial-exec storage is never allocated lazily, so it is safe inside malloc and signal handlers.
inline thread_local ThreadState this_thread __attribute__((tls_model("initial-exec"))) = {};

// True from MPI_Init to MPI_Finalize, unless recording has failed. False in a forked child.
inline std::atomic<bool> started{false};

// Whether a call made now is one to record. It stays true while MPI_Pcontrol has paused the recording.
inline bool watching() { return this_thread.depth == 0 && started.load(std::memory_order_acquire); }

// Hides the calls made during its life.
class Inside {
public:
    Inside() { ++this_thread.depth; }
    ~Inside() { --this_thread.depth; }
    Inside(const Inside &) = delete;
    Inside &operator=(const Inside &) = delete;
};

// One call of the program. Make it just before forwarding, and only if watching().
struct Call : Inside {
    explicit Call(Caller from) : caller(from), entry_ticks(Clock::ticks()) {}

    Caller caller;
    int64_t entry_ticks;
    // Whether the trace has marked where the call began; see may_block().
    bool entered = false;
    // If so, Requests::entries just after that.
    uint32_t entry = 0;
};

// The definition of `name` that follows ours, so that other preloaded tools still see the call.
template <class Function>
Function next_symbol(std::atomic<Function> &cache, const char *name) {
    Function found = cache.load(std::memory_order_relaxed);
    if (__builtin_expect(found == nullptr, 0)) {
        found = reinterpret_cast<Function>(dlsym(RTLD_NEXT, name));
        cache.store(found, std::memory_order_relaxed);
    }
    return found;
}

} // namespace motifdeck::pmpi
