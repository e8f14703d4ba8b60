/* Stands in for libcuda.so.1. Like the real driver, it needs cuInit, and a current context in order to allocate. */
#include "devices.h"

enum { MEMORY_TYPE = 2, BUFFER_ID = 7, IS_MANAGED = 8, DEVICE_ORDINAL = 9, RANGE_START = 11, RANGE_SIZE = 12 };

static int initialized;
/* A context points to its GPU's number. */
static int contexts[64];
static _Thread_local const int *current;

/* For tests of how often a driver is asked. */
long stand_in_queries;

int cuInit(unsigned flags) {
    initialized = flags == 0 && gpu_count() > 0;
    return initialized ? SUCCESS : NO_DEVICE;
}

int cuDeviceGetCount(int *count) {
    *count = gpu_count();
    return initialized ? SUCCESS : NOT_INITIALIZED;
}

int cuDeviceGet(int *gpu, int ordinal) {
    *gpu = ordinal;
    return !initialized ? NOT_INITIALIZED : ordinal >= 0 && ordinal < gpu_count() ? SUCCESS : INVALID_DEVICE;
}

int cuDeviceGetName(char *text, int room, int gpu) { return initialized ? gpu_name(text, room, gpu) : NOT_INITIALIZED; }

int cuDeviceGetPCIBusId(char *text, int room, int gpu) {
    return initialized ? gpu_bus_id(text, room, gpu) : NOT_INITIALIZED;
}

int cuDevicePrimaryCtxRetain(void **context, int gpu) {
    const int error = cuDeviceGet(&gpu, gpu);
    if (error == SUCCESS) {
        contexts[gpu] = gpu;
        *context = &contexts[gpu];
    }
    return error;
}

int cuCtxSetCurrent(void *context) {
    current = context;
    return initialized ? SUCCESS : NOT_INITIALIZED;
}

int cuCtxSynchronize(void) { return !initialized ? NOT_INITIALIZED : current == NULL ? INVALID_CONTEXT : SUCCESS; }

int cuCtxGetDevice(int *gpu) {
    *gpu = current != NULL ? *current : -1;
    return cuCtxSynchronize();
}

static int allocate(void **made, size_t bytes, enum kind kind) {
    return current != NULL ? gpu_allocate(made, bytes, kind, *current) : cuCtxSynchronize();
}

int cuMemAlloc_v2(void **made, size_t bytes) { return allocate(made, bytes, DEVICE); }
int cuMemAllocHost_v2(void **made, size_t bytes) { return allocate(made, bytes, PINNED); }
int cuMemHostAlloc(void **made, size_t bytes, unsigned flags) {
    return flags < 8 ? allocate(made, bytes, PINNED) : INVALID_VALUE;
}
int cuMemAllocManaged(void **made, size_t bytes, unsigned flags) {
    return flags == 1 || flags == 2 ? allocate(made, bytes, MANAGED) : INVALID_VALUE;
}
int cuMemFree_v2(void *start) { return gpu_release(start, 0); }
int cuMemFreeHost(void *start) { return gpu_release(start, 1); }
int cuMemcpy(void *to, const void *from, size_t bytes) { return gpu_copy(to, from, bytes); }
int cuMemsetD8_v2(void *to, unsigned char value, size_t bytes) { return gpu_fill(to, value, bytes); }

int cuGetErrorString(int error, const char **text) {
    *text = gpu_error_text(error);
    return SUCCESS;
}

/* Plain memory is no error: its answers are zeros, and its device is -2. Managed memory has the device's type. */
int cuPointerGetAttributes(unsigned count, const int *attributes, void **answers, const void *address) {
    __atomic_add_fetch(&stand_in_queries, 1, __ATOMIC_RELAXED);
    if (!initialized) {
        return NOT_INITIALIZED;
    }
    const struct allocation found = gpu_find(address);
    for (unsigned index = 0; index < count; ++index) {
        void *answer = answers[index];
        switch (attributes[index]) {
        case MEMORY_TYPE:
            *(unsigned *)answer = found.kind == MANAGED ? DEVICE : found.kind;
            break;
        case BUFFER_ID:
            /* No address is handed out twice. */
            *(unsigned long long *)answer = (uintptr_t)found.start;
            break;
        case IS_MANAGED:
            *(unsigned *)answer = found.kind == MANAGED;
            break;
        case DEVICE_ORDINAL:
            *(int *)answer = found.kind == PLAIN ? -2 : found.gpu;
            break;
        case RANGE_START:
            *(void **)answer = found.start;
            break;
        case RANGE_SIZE:
            *(size_t *)answer = found.bytes;
            break;
        default:
            return INVALID_VALUE;
        }
    }
    return SUCCESS;
}
