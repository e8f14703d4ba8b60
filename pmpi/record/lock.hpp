// The rank's one lock. Until a second thread wants it, the thread that began the recording takes it
// with plain stores: an atomic exchange would be a tenth of the recorder's whole cost.
#pragma once

#include "record/call.hpp"

namespace motifdeck::pmpi {

class Lock {
public:
    static void favour_this_thread();

    static void acquire() {
        if (__builtin_expect(this_thread.favoured, 1)) {
            held_by_favourite.store(true, std::memory_order_relaxed);
            // The other half of this fence is the barrier in acquire_shared().
            std::atomic_signal_fence(std::memory_order_seq_cst);
            if (__builtin_expect(!shared.load(std::memory_order_relaxed), 1)) {
                return;
            }
        }
        acquire_shared();
    }

    static void release() { (this_thread.favoured ? held_by_favourite : held).store(false, std::memory_order_release); }

private:
    static void acquire_shared();

    static inline std::atomic<bool> shared{true};
    static inline std::atomic<bool> held_by_favourite{false};
    static inline std::atomic<bool> held{false};
};

} // namespace motifdeck::pmpi
