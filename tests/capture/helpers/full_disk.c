// A library under which a trace's file cannot grow past 3,000 bytes, and is left with part of a chunk.
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { room = 3000 };

ssize_t pwrite(int fd, const void *data, size_t bytes, off_t offset) {
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/rank-") != NULL && offset + bytes > room) {
        if (offset >= room) {
            errno = ENOSPC;
            return -1;
        }
        bytes = room - offset;
    }
    return syscall(SYS_pwrite64, fd, data, bytes, offset);
}
