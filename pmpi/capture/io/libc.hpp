// How a function of the C library is wrapped.
#pragma once

#include "capture/call.hpp"

#include <cerrno>
#include <cstdarg>

// Defines the C library's function `name`. Its body can call `next`, the definition that follows ours. The symbol is
// given by name because the library's headers declare, redirect and inline these functions in many ways.
#define MOTIFDECK_LIBC(result, name, parameters, ...)                                                                  \
    MOTIFDECK_LIBC_VIA(result, name, parameters, name, parameters, __VA_ARGS__)
// The same for a variadic function, whose `next` is the form that takes a va_list.
#define MOTIFDECK_LIBC_VIA(result, name, parameters, next_name, next_parameters, ...)                                  \
    MOTIFDECK_EXPORT result exported_##name parameters __asm__(#name);                                                 \
    result exported_##name parameters {                                                                                \
        using Next = result(*) next_parameters; /* NOLINT(bugprone-macro-parentheses) */                               \
        static std::atomic<void *> cache{nullptr};                                                                     \
        const auto next = reinterpret_cast<Next>(next_in_libc(cache, #next_name));                                     \
        [[maybe_unused]] const Caller caller = MOTIFDECK_CALLER;                                                       \
        __VA_ARGS__;                                                                                                   \
    }
// The body of such a function: returns `call`, in which `rest` holds the arguments after `format`.
#define MOTIFDECK_WITH_REST(call)                                                                                      \
    va_list rest;                                                                                                      \
    va_start(rest, format);                                                                                            \
    const int result = (call);                                                                                         \
    va_end(rest);                                                                                                      \
    return result

namespace motifdeck::pmpi {

class KeptErrno {
public:
    KeptErrno() = default;
    ~KeptErrno() { errno = value_; }
    KeptErrno(const KeptErrno &) = delete;
    KeptErrno &operator=(const KeptErrno &) = delete;

    int value() const { return value_; }

private:
    int value_ = errno;
};

// Also finds the functions that the library keeps only for old programs, such as __xstat.
void *find_in_libc(const char *name);

inline void *next_in_libc(std::atomic<void *> &cache, const char *name) {
    void *found = cache.load(std::memory_order_relaxed);
    if (__builtin_expect(found == nullptr, 0)) {
        found = find_in_libc(name);
        cache.store(found, std::memory_order_relaxed);
    }
    return found;
}

} // namespace motifdeck::pmpi
