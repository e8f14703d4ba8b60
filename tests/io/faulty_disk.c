// Preloaded, makes pwrite to the replay's files go wrong as DISK_FAULT says: corrupt, full or interrupt.
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset) {
    char link[64];
    char path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    const char *fault = getenv("DISK_FAULT");
    if (readlink(link, path, sizeof path - 1) < 0 || strstr(path, "motifdeck-io-") == NULL || offset == 0) {
        fault = "";
    }
    while (strcmp(fault, "interrupt") == 0) {
        kill(getpid(), SIGTERM);
        pause();
    }
    if (strcmp(fault, "full") == 0) {
        errno = ENOSPC;
        return -1;
    }
    const ssize_t written = syscall(SYS_pwrite64, fd, data, size, offset);
    if (strcmp(fault, "corrupt") == 0) {
        const char wrong = (char)~*(const char *)data;
        syscall(SYS_pwrite64, fd, &wrong, 1, offset);
    }
    return written;
}
