// A job script may set LD_PRELOAD for a tool of its own, and so drop this library. These put it back for the programs
// that such a script starts. To leave a command unrecorded, unset LD_PRELOAD or MOTIFDECK_OUT.
#include "capture/launch/preload.hpp"

#include "capture/call.hpp"
#include "capture/io/lifecycle.hpp"
#include "capture/loader.hpp"

#include <alloca.h>
#include <cstring>
#include <unistd.h>

namespace motifdeck::pmpi {
namespace {

using Exec = int (*)(const char *, char *const *, char *const *);
std::atomic<Exec> next_execve{nullptr};
std::atomic<Exec> next_execvpe{nullptr};
const char *this_library = "";

// A child of vfork must not call the loader.
__attribute__((constructor)) void find_exec_calls() {
    const Inside inside;
    next_symbol(next_execve, "execve");
    next_symbol(next_execvpe, "execvpe");
    this_library = library_of(&this_library);
}

bool lacks_this_library(const char *preload) { return std::strstr(preload, "libmotifdeck.so") == nullptr; }

// A tool ahead of us would have its own calls recorded as the program's, but AddressSanitizer will only run as the
// first.
void join_preloads(char *joined, const char *others) {
    const bool ours_last = std::strstr(others, "libasan") != nullptr || std::strstr(others, "clang_rt.asan") != nullptr;
    stpcpy(stpcpy(stpcpy(joined, ours_last ? others : this_library), ":"), ours_last ? this_library : others);
}

// It allocates only on the stack, as it may run in a child of vfork.
int exec_with_preload(Exec exec, const char *program, char *const *words, char *const *environment) {
    starting_program();
    constexpr std::string_view preload = "LD_PRELOAD=";
    constexpr std::string_view folder = "MOTIFDECK_OUT=";
    size_t count = 0;
    size_t place = SIZE_MAX;
    bool records = false;
    for (; environment != nullptr && environment[count] != nullptr; ++count) {
        place = std::strncmp(environment[count], preload.data(), preload.size()) == 0 ? count : place;
        records = records || std::strncmp(environment[count], folder.data(), folder.size()) == 0;
    }
    const char *others = place == SIZE_MAX ? "" : environment[place] + preload.size();
    if (!records || others[0] == 0 || !lacks_this_library(others)) {
        return exec(program, words, environment);
    }
    auto **changed = static_cast<char **>(alloca((count + 1) * sizeof(char *)));
    std::memcpy(changed, environment, (count + 1) * sizeof(char *));
    changed[place] = static_cast<char *>(alloca(std::strlen(environment[place]) + std::strlen(this_library) + 2));
    join_preloads(stpcpy(changed[place], preload.data()), others);
    return exec(program, words, changed);
}

} // namespace

std::string with_this_library(const std::string &others) {
    if (!lacks_this_library(others.c_str())) {
        return others;
    }
    this_library = library_of(&this_library);
    std::string joined(others.size() + std::strlen(this_library) + 1, 0);
    join_preloads(joined.data(), others.c_str());
    return joined;
}

MOTIFDECK_EXPORT int exported_execve(const char *path, char *const *words, char *const *environment) __asm__("execve");
int exported_execve(const char *path, char *const *words, char *const *environment) {
    return exec_with_preload(next_symbol(next_execve, "execve"), path, words, environment);
}

MOTIFDECK_EXPORT int exported_execv(const char *path, char *const *words) __asm__("execv");
int exported_execv(const char *path, char *const *words) {
    return exec_with_preload(next_symbol(next_execve, "execve"), path, words, environ);
}

MOTIFDECK_EXPORT int exported_execvp(const char *name, char *const *words) __asm__("execvp");
int exported_execvp(const char *name, char *const *words) {
    return exec_with_preload(next_symbol(next_execvpe, "execvpe"), name, words, environ);
}

} // namespace motifdeck::pmpi
