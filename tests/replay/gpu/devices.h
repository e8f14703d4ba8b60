/* The memory of the stand-in GPUs, which cuda.c and hip.c hand out and aware_mpi.c can reach.
 *
 * Each kind of memory has a fixed range of addresses. The device's range is mapped without access, so the host faults
 * if it touches it; its contents lie in a further range, which only the stand-ins use.
 *
 *   STAND_IN_GPUS=N   the number of GPUs (2) */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum kind { PLAIN, PINNED, DEVICE, MANAGED, DEVICE_CONTENTS };

#define FIRST_ADDRESS ((uintptr_t)1 << 45)
#define RANGE_BYTES ((uintptr_t)1 << 36)

static inline enum kind kind_by_address(uintptr_t address) {
    const uintptr_t range = (address - FIRST_ADDRESS) / RANGE_BYTES;
    return range <= MANAGED ? (enum kind)range : PLAIN;
}

/* Where the host can reach what the address holds. */
static inline uintptr_t reachable(uintptr_t address) {
    return address + (kind_by_address(address) == DEVICE ? (DEVICE_CONTENTS - DEVICE) * RANGE_BYTES : 0);
}

struct allocation {
    char *start;
    size_t bytes;
    enum kind kind;
    int gpu;
};

/* Error codes, which CUDA and HIP share. */
enum { SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, NOT_INITIALIZED, NO_DEVICE = 100, INVALID_DEVICE, INVALID_CONTEXT = 201 };

int gpu_count(void);
int gpu_allocate(void **made, size_t bytes, enum kind kind, int gpu);
/* `from_host` says which of the drivers' two calls this is: pinned memory has its own. */
int gpu_release(void *start, int from_host);
/* Its kind is PLAIN if there is none at the address. */
struct allocation gpu_find(const void *address);
int gpu_copy(void *to, const void *from, size_t bytes);
int gpu_fill(void *to, int value, size_t bytes);
int gpu_name(char *text, int room, int gpu);
int gpu_bus_id(char *text, int room, int gpu);
const char *gpu_error_text(int error);
