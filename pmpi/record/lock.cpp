#include "record/lock.hpp"

#include "trace/undisturbed.hpp"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace motifdeck::pmpi {
namespace {

template <class Try>
void spin_until(Try succeeds) {
    for (unsigned tries = 1; !succeeds(); ++tries) {
        if (tries % 64 == 0) {
            sched_yield();
        }
    }
}

} // namespace

void Lock::favour_this_thread() {
    this_thread.favoured = syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
    shared = !this_thread.favoured;
}

void Lock::acquire_shared() {
    if (this_thread.favoured) {
        this_thread.favoured = false;
        held_by_favourite.store(false, std::memory_order_release);
    }
    spin_until([] { return !held.exchange(true, std::memory_order_acquire); });
    if (!shared.load(std::memory_order_relaxed)) {
        const trace::Undisturbed undisturbed;
        shared = true;
        // After this, the favourite either shows that it holds the lock or sees that it is shared.
        syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
        spin_until([] { return !held_by_favourite.load(std::memory_order_acquire); });
    }
}

} // namespace motifdeck::pmpi
