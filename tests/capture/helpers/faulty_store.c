// A library under which the trace's file system is faulty. It ends the program if its main thread ever uses that.
//   FAULT=full   a node's sealed blocks cannot grow past 40,000 bytes, and are left with part of one
//   FAULT=stall  it answers nothing until the program has reached MPI_Finalize, and the kernel is older than 5.9
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { room = 40000 };

static _Atomic int finalizing;

static int is(const char *fault) { return strcmp(getenv("FAULT"), fault) == 0; }

int MPI_Finalize(void) {
    finalizing = 1;
    return ((int (*)(void))dlsym(RTLD_NEXT, "MPI_Finalize"))();
}

long syscall(long call, ...) {
    long (*next)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long words[6];
    va_list rest;
    va_start(rest, call);
    for (int index = 0; index < 6; ++index) {
        words[index] = va_arg(rest, long);
    }
    va_end(rest);

    if ((call == SYS_openat || call == SYS_mkdirat || call == SYS_faccessat) && strstr((char *)words[1], "/step-")) {
        if (next(SYS_gettid) == getpid()) {
            abort();
        }
        while (is("stall") && !finalizing) {
            usleep(10000);
        }
    } else if (call == SYS_close_range && is("stall")) {
        errno = ENOSYS;
        return -1;
    } else if (call == SYS_write && is("full")) {
        char link[64], path[4096] = "";
        snprintf(link, sizeof link, "/proc/thread-self/fd/%ld", words[0]);
        if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/node-") && !strstr(path, ".open")) {
            const long left = room - next(SYS_lseek, words[0], 0L, SEEK_END);
            if (left <= 0) {
                errno = ENOSPC;
                return -1;
            }
            words[2] = words[2] < left ? words[2] : left;
        }
    }
    return next(call, words[0], words[1], words[2], words[3], words[4], words[5]);
}
