#define _GNU_SOURCE
#include "devices.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MOST_ALLOCATIONS = 4096, ALIGNMENT = 1 << 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct allocation allocations[MOST_ALLOCATIONS];
static uintptr_t used[MANAGED + 1];

static char *at(uintptr_t address) { return (char *)address; }

static int map(uintptr_t address, size_t bytes, int access) {
    return mmap(at(address), bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == at(address);
}

int gpu_count(void) {
    const char *count = getenv("STAND_IN_GPUS");
    return count != NULL ? (int)strtol(count, NULL, 10) : 2;
}

int gpu_allocate(void **made, size_t bytes, enum kind kind, int gpu) {
    if (bytes == 0) {
        return INVALID_VALUE;
    }
    int error = OUT_OF_MEMORY;
    pthread_mutex_lock(&lock);
    struct allocation *slot = allocations;
    while (slot < allocations + MOST_ALLOCATIONS && slot->start != NULL) {
        ++slot;
    }
    const uintptr_t start = FIRST_ADDRESS + kind * RANGE_BYTES + used[kind];
    if (slot < allocations + MOST_ALLOCATIONS && bytes < RANGE_BYTES - used[kind] &&
        map(reachable(start), bytes, PROT_READ | PROT_WRITE) && (kind != DEVICE || map(start, bytes, PROT_NONE))) {
        used[kind] += (bytes / ALIGNMENT + 1) * ALIGNMENT;
        /* A real driver does not clear it either. */
        memset(at(reachable(start)), 0xa5, bytes);
        *slot = (struct allocation){at(start), bytes, kind, gpu};
        *made = slot->start;
        error = SUCCESS;
    }
    pthread_mutex_unlock(&lock);
    return error;
}

int gpu_release(void *start, int from_host) {
    int error = INVALID_VALUE;
    pthread_mutex_lock(&lock);
    for (struct allocation *slot = allocations; slot < allocations + MOST_ALLOCATIONS; ++slot) {
        if (start != NULL && slot->start == start && (slot->kind == PINNED) == from_host) {
            munmap(at(reachable((uintptr_t)start)), slot->bytes);
            munmap(start, slot->bytes);
            *slot = (struct allocation){0};
            error = SUCCESS;
        }
    }
    pthread_mutex_unlock(&lock);
    return error;
}

struct allocation gpu_find(const void *address) {
    struct allocation found = {0};
    pthread_mutex_lock(&lock);
    for (struct allocation *slot = allocations; slot < allocations + MOST_ALLOCATIONS; ++slot) {
        if ((uintptr_t)address - (uintptr_t)slot->start < slot->bytes) {
            found = *slot;
            break;
        }
    }
    pthread_mutex_unlock(&lock);
    return found;
}

static int fits(const void *address, size_t bytes) {
    const struct allocation found = gpu_find(address);
    return kind_by_address((uintptr_t)address) == PLAIN || (const char *)address + bytes <= found.start + found.bytes;
}

int gpu_copy(void *to, const void *from, size_t bytes) {
    if (!fits(to, bytes) || !fits(from, bytes)) {
        return INVALID_VALUE;
    }
    memmove(at(reachable((uintptr_t)to)), at(reachable((uintptr_t)from)), bytes);
    return SUCCESS;
}

int gpu_fill(void *to, int value, size_t bytes) {
    if (gpu_find(to).kind == PLAIN || !fits(to, bytes)) {
        return INVALID_VALUE;
    }
    memset(at(reachable((uintptr_t)to)), value, bytes);
    return SUCCESS;
}

int gpu_name(char *text, int room, int gpu) {
    snprintf(text, room, "Stand-in GPU");
    return gpu >= 0 && gpu < gpu_count() ? SUCCESS : INVALID_DEVICE;
}

int gpu_bus_id(char *text, int room, int gpu) {
    snprintf(text, room, "0000:%02x:00.0", gpu + 1);
    return gpu >= 0 && gpu < gpu_count() ? SUCCESS : INVALID_DEVICE;
}

const char *gpu_error_text(int error) {
    return error == OUT_OF_MEMORY ? "out of memory" : error == NO_DEVICE ? "no device is detected" : "invalid call";
}
