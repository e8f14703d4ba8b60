// Finds where a call's buffers lie, by asking a GPU driver that the program has loaded and started.
//
// A buffer given as MPI_BOTTOM counts as plain memory, and so does any while the thread has an unread HIP error.
#pragma once

#include "capture/call.hpp"

namespace motifdeck::pmpi {

// Notes NCCL or RCCL. It opens no library, so it is safe even in a destructor. Call these two without the lock.
void look_for_nccl(Call &call);
// Sets the call's memories.
void locate_buffers(Call &call, const void *first, const void *second);

// Without a driver, a call pays only for this comparison.
__attribute__((always_inline)) inline bool may_have_gpu(const Call &call) {
    return __builtin_expect(call.entry_ticks >= this_thread.gpu_look_ticks, 0);
}

} // namespace motifdeck::pmpi
