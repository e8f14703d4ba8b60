#include "capture/loader.hpp"

#include "capture/call.hpp"
#include "capture/complaints.hpp"
#include "encode/undisturbed.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

namespace motifdeck::pmpi {
namespace {

// A library that was loaded with RTLD_LOCAL, as Python's modules are, through which MPI has been found.
std::atomic<void *> local_scope{nullptr};

void *find_in_scope(void *library, const char *name) {
    void *found = dlsym(library, name);
    return found != nullptr && library_of(found) != library_of(&local_scope) ? found : nullptr;
}

// The caller's reference was bound to us, in the global scope, before its own libraries were searched.
void *find_in_local_scopes(const char *name) {
    if (void *known = local_scope.load()) {
        if (void *found = find_in_scope(known, name)) {
            return found;
        }
    }
    for (const std::string &path : loaded_libraries()) {
        if (void *library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
            // The library stays open, as we keep its address.
            if (void *found = find_in_scope(library, name)) {
                local_scope = library;
                return found;
            }
            dlclose(library);
        }
    }
    return nullptr;
}

} // namespace

std::vector<std::string> loaded_libraries() {
    std::vector<std::string> paths;
    const auto collect = [](dl_phdr_info *object, size_t, void *found) {
        try {
            if (object->dlpi_name[0] != 0) {
                static_cast<std::vector<std::string> *>(found)->emplace_back(object->dlpi_name);
            }
            return 0;
        } catch (const std::bad_alloc &) {
            return 1;
        }
    };
    dl_iterate_phdr(collect, &paths);
    return paths;
}

uint64_t libraries_loaded_so_far() {
    uint64_t count = 0;
    const auto read = [](dl_phdr_info *object, size_t, void *found) {
        *static_cast<uint64_t *>(found) = object->dlpi_adds;
        return 1;
    };
    dl_iterate_phdr(read, &count);
    return count;
}

const char *library_of(const void *address) {
    Dl_info info{};
    return dladdr(address, &info) != 0 ? info.dli_fname : "";
}

void *find_next(const char *name) {
    void *found = dlsym(RTLD_NEXT, name);
    if (found == nullptr) {
        const trace::Undisturbed undisturbed;
        const Inside inside;
        found = find_in_local_scopes(name);
        // The program must not find an error of ours.
        dlerror();
    }
    return found;
}

void *require_next(const char *name) {
    void *found = find_next(name);
    if (found == nullptr) {
        complain(std::string("the program calls ") + name + ", which none of its libraries has");
        _exit(127);
    }
    return found;
}

} // namespace motifdeck::pmpi
