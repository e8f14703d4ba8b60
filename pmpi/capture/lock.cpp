#include "capture/lock.hpp"

#include "encode/undisturbed.hpp"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace motifdeck::pmpi {
namespace {

template <class Try>
void spin_until(Try succeeds) {
    for (unsigned tries = 1; !succeeds(); ++tries) {
        // The holder may share this core, and yielding need not let it run.
        if (tries % 1024 == 0) {
            const trace::Undisturbed undisturbed;
            usleep(20);
        } else if (tries % 64 == 0) {
            sched_yield();
        }
    }
}

void take(std::atomic<bool> &held) {
    spin_until([&] { return !held.exchange(true, std::memory_order_acquire); });
}

} // namespace

bool Lock::prepare() { return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0; }

void Lock::favour_this_thread() {
    take(held);
    has_favourite = prepare();
    this_thread.favoured = has_favourite;
    wanted = !has_favourite;
    held = false;
}

void Lock::reset() {
    this_thread.favoured = has_favourite = false;
    held = held_by_favourite = false;
}

void Lock::shut_out_favourite() {
    const trace::Undisturbed undisturbed;
    wanted = true;
    // After this, the favourite either shows that it holds the lock or sees that it is wanted.
    syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
    spin_until([] { return !held_by_favourite.load(std::memory_order_acquire); });
}

void Lock::acquire_shared() {
    if (this_thread.favoured) {
        held_by_favourite.store(false, std::memory_order_release);
    }
    take(held);
    if (!has_favourite) {
        this_thread.favoured = false;
    } else if (this_thread.favoured) {
        // It was only a visit.
        held_by_favourite = true;
        held = false;
    } else {
        shut_out_favourite();
        has_favourite = false;
    }
}

Lock::Visit::Visit() {
    take(held);
    if (has_favourite) {
        shut_out_favourite();
    }
}

Lock::Visit::~Visit() {
    wanted = !has_favourite;
    held = false;
}

} // namespace motifdeck::pmpi
