// What every wrapper starts with: whether the call is the program's own, and when and where it was made.
//
// The rules for code that runs inside the program:
// - It needs no library but libc, and calls MPI only through `mpi` (mpi_library.hpp).
// - It sends no messages, installs no signal handlers, and leaves errno as the real call set it.
// - The program's threads never touch the trace's file system. Only the Flusher's thread does.
// - No exception leaves it. On any failure, recording stops and the program runs on.
// - The Lock is never held while the real call runs, nor while calling the loader or a GPU driver, which have locks of
//   their own and may call our wrappers.
//
// A blocking call reads the cycle counter twice. With one reading, compute could not be told from waiting.
#pragma once

#include "capture/clock.hpp"
#include "deck/events/event.hpp"

#include <atomic>
#include <dlfcn.h>

#define MOTIFDECK_EXPORT extern "C" __attribute__((visibility("default")))
// For lambdas and functions on the path of the commonest calls.
#define MOTIFDECK_INLINE __attribute__((always_inline))
// Only meaningful in the exported function itself.
#define MOTIFDECK_CALLER (::motifdeck::pmpi::Caller{__builtin_return_address(0), __builtin_dwarf_cfa()})

namespace motifdeck::pmpi {

struct Caller {
    const void *address;
    const void *frame;

    // For small sets of places.
    uint64_t bit() const { return uint64_t{1} << (reinterpret_cast<uintptr_t>(address) * 0x9e3779b97f4a7c15U >> 58U); }
};

// A thread's failed polls since its last record; see polls.hpp.
struct Polls {
    // How many of the next will not read the clock.
    int32_t untimed_left;
    // How many have come in quick succession. It outlasts a record.
    int32_t streak;
    int64_t count;
    // A bit for each place that they came from; see Caller::bit().
    uint64_t places;
    int64_t first_entry_ticks;
    // Up to and including the last that was timed.
    int64_t timed_count;
    int64_t last_exit_ticks;
    int64_t inside_ticks;
    // From one poll to the next, and inside one, as last measured.
    int64_t period_ticks;
    int64_t each_ticks;
};

struct ThreadState {
    // How many wrappers this thread is inside. Calls made there belong to a library, not the program.
    int depth;
    // 0 until the thread first records.
    uint32_t number_plus_one;
    // See Lock.
    bool favoured;
    // Whether it has a number, and no polls or waiting that its next record must account for.
    bool caught_up;
    // When its last record ended.
    int64_t last_exit_ticks;
    // From then on, a call with a buffer must see locate_buffers().
    int64_t gpu_look_ticks;
    Polls polls;
    // Time since its last record in calls that gave no event, and yet were not compute.
    int64_t waited_ticks;
};
// Initial-exec storage is never allocated lazily, so it is safe inside malloc and signal handlers.
inline thread_local ThreadState this_thread __attribute__((tls_model("initial-exec"))) = {};

// True from MPI_Init until the process exits, unless recording has failed. False in a forked child.
inline std::atomic<bool> started{false};
// The same, but only until MPI_Finalize.
inline std::atomic<bool> mpi_started{false};

// Whether a call made now is one to record. It stays true while MPI_Pcontrol has paused the recording.
inline bool watching() { return this_thread.depth == 0 && started.load(std::memory_order_acquire); }
inline bool watching_mpi() { return this_thread.depth == 0 && mpi_started.load(std::memory_order_acquire); }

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
    __attribute__((always_inline)) explicit Call(Caller from) : Call(from, Clock::ticks()) {}
    __attribute__((always_inline)) Call(Caller from, int64_t ticks) : caller(from), entry_ticks(ticks) {}

    Caller caller;
    // 0 for a poll that did not read the clock.
    int64_t entry_ticks;
    // Whether the trace has marked where the call began; see may_block().
    bool entered = false;
    // Where its first two buffers lie. One that it lacks, or that is null or MPI_IN_PLACE, counts as the other.
    Memory memory = Memory::plain;
    Memory second_memory = Memory::plain;
    // It fills the word, so that one store clears all of these.
    uint8_t unused = 0;
    // If it has entered, Requests::entries just after that.
    uint32_t entry = 0;
};

// The definition of `name` that the program would have got without us; null if there is none.
void *find_next(const char *name);
// The same, but if there is none, it ends the process as the loader would have.
void *require_next(const char *name);

// Other preloaded tools still see the call.
template <class Function>
__attribute__((always_inline)) inline Function next_symbol(std::atomic<Function> &cache, const char *name) {
    Function found = cache.load(std::memory_order_relaxed);
    if (__builtin_expect(found == nullptr, 0)) {
        found = reinterpret_cast<Function>(require_next(name));
        cache.store(found, std::memory_order_relaxed);
    }
    return found;
}

} // namespace motifdeck::pmpi
