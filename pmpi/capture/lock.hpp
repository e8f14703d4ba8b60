// The rank's one lock. Until a second thread of the program wants it, the thread that began the recording takes it
// with plain stores: an atomic exchange would be a tenth of the recorder's whole cost.
#pragma once

#include "capture/call.hpp"

namespace motifdeck::pmpi {

class Lock {
public:
    // Asks the kernel for what a favourite needs. The first time takes 10 ms if there is a second thread, as after
    // MPI_Init.
    static bool prepare();
    static void favour_this_thread();

    __attribute__((always_inline)) static void acquire() {
        if (__builtin_expect(this_thread.favoured, 1)) {
            held_by_favourite.store(true, std::memory_order_relaxed);
            // The other half of this fence is the barrier in shut_out_favourite().
            std::atomic_signal_fence(std::memory_order_seq_cst);
            if (__builtin_expect(!wanted.load(std::memory_order_acquire), 1)) {
                return;
            }
        }
        acquire_shared();
    }

    __attribute__((always_inline)) static void release() {
        if (__builtin_expect(this_thread.favoured, 1)) {
            held_by_favourite.store(false, std::memory_order_release);
        } else {
            held.store(false, std::memory_order_release);
        }
    }

    // In the child of a fork, where its holder may not exist.
    static void reset();

    // Holds the lock for the Flusher, and leaves the favourite its place.
    struct Visit {
        Visit();
        ~Visit();
        Visit(const Visit &) = delete;
        Visit &operator=(const Visit &) = delete;
    };

private:
    static void acquire_shared();
    static void shut_out_favourite();

    static inline std::atomic<bool> wanted{true};
    static inline std::atomic<bool> held_by_favourite{false};
    static inline std::atomic<bool> held{false};
    // Under `held`.
    static inline bool has_favourite = false;
};

} // namespace motifdeck::pmpi
