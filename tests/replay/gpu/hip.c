/* Stands in for libamdhip64.so. Like the real runtime, it starts itself at the first call.
 * -DROCM=5 gives the older numbers for the types of memory, and an error for plain memory. */
#include "devices.h"

#ifndef ROCM
#define ROCM 6
#endif

struct pointer_attributes {
    int type;
    int device;
    const void *device_pointer;
    const void *host_pointer;
    int is_managed;
    unsigned allocation_flags;
};

static _Thread_local int current;
static _Thread_local int last_error;

/* For tests of how often a driver is asked. */
long stand_in_queries;

static int kept(int error) {
    last_error = error != SUCCESS ? error : last_error;
    return error;
}

int hipPeekAtLastError(void) { return last_error; }

int hipGetLastError(void) {
    const int error = last_error;
    last_error = SUCCESS;
    return error;
}

int hipInit(unsigned flags) { return kept(flags == 0 && gpu_count() > 0 ? SUCCESS : NO_DEVICE); }

int hipRuntimeGetVersion(int *version) {
    *version = ROCM * 10000000;
    return SUCCESS;
}

int hipGetDeviceCount(int *count) {
    *count = gpu_count();
    return hipInit(0);
}

int hipSetDevice(int gpu) {
    current = gpu;
    return kept(gpu >= 0 && gpu < gpu_count() ? SUCCESS : INVALID_DEVICE);
}

int hipGetDevice(int *gpu) {
    *gpu = current;
    return hipInit(0);
}

int hipDeviceGetName(char *text, int room, int gpu) { return kept(gpu_name(text, room, gpu)); }
int hipDeviceGetPCIBusId(char *text, int room, int gpu) { return kept(gpu_bus_id(text, room, gpu)); }
int hipDeviceSynchronize(void) { return hipInit(0); }

int hipMalloc(void **made, size_t bytes) { return kept(gpu_allocate(made, bytes, DEVICE, current)); }
int hipHostMalloc(void **made, size_t bytes, unsigned flags) {
    return kept(flags < 8 ? gpu_allocate(made, bytes, PINNED, current) : INVALID_VALUE);
}
int hipMallocManaged(void **made, size_t bytes, unsigned flags) {
    return kept(flags == 1 || flags == 2 ? gpu_allocate(made, bytes, MANAGED, current) : INVALID_VALUE);
}
int hipFree(void *start) { return kept(gpu_release(start, 0)); }
int hipHostFree(void *start) { return kept(gpu_release(start, 1)); }
int hipMemcpy(void *to, const void *from, size_t bytes, int direction) {
    return kept(direction <= 4 ? gpu_copy(to, from, bytes) : INVALID_VALUE);
}
int hipMemset(void *to, int value, size_t bytes) { return kept(gpu_fill(to, value, bytes)); }
const char *hipGetErrorString(int error) { return gpu_error_text(error); }

int hipPointerGetAttributes(struct pointer_attributes *answer, const void *address) {
    __atomic_add_fetch(&stand_in_queries, 1, __ATOMIC_RELAXED);
    const struct allocation found = gpu_find(address);
    if (found.kind == PLAIN && ROCM < 6) {
        return kept(INVALID_VALUE);
    }
    *answer = (struct pointer_attributes){
        .type = ROCM < 6 ? found.kind == DEVICE : (int)found.kind,
        .device = found.kind == PLAIN ? -2 : found.gpu,
        .device_pointer = found.kind == PLAIN ? NULL : address,
        .host_pointer = found.kind == PLAIN || found.kind == DEVICE ? NULL : address,
        .is_managed = found.kind == MANAGED,
    };
    return SUCCESS;
}

int hipMemGetAddressRange(void **start, size_t *bytes, const void *address) {
    const struct allocation found = gpu_find(address);
    *start = found.start;
    *bytes = found.bytes;
    return kept(found.kind == PLAIN ? INVALID_VALUE : SUCCESS);
}
