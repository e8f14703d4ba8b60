#include "capture/io/libc.hpp"

#include <dlfcn.h>
#include <initializer_list>

namespace motifdeck::pmpi {

void *find_in_libc(const char *name) {
    const KeptErrno kept;
    void *found = find_next(name);
    if (found != nullptr) {
        return found;
    }
    // The oldest versions of x86-64, POWER, ARM and RISC-V.
    for (const char *version : {"GLIBC_2.2.5", "GLIBC_2.4", "GLIBC_2.17", "GLIBC_2.27"}) {
        found = found != nullptr ? found : dlvsym(RTLD_NEXT, name, version);
    }
    dlerror();
    return found != nullptr ? found : require_next(name);
}

} // namespace motifdeck::pmpi
