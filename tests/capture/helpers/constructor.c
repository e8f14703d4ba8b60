// A library that says when it is set up. LLVM's, which hwloc may load for OpenCL, aborts if that happens twice.
#include <unistd.h>

__attribute__((constructor)) static void set_up(void) {
    if (write(STDOUT_FILENO, "set up\n", 7) < 0) {
        _exit(1);
    }
}
