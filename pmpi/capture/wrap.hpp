// Declares the wrappers of an MPI call, one line for each call:
//
//   MOTIFDECK_AFTER(Send, 6, handler)     handler(Recorder &, arguments...) runs, locked, after success
//   MOTIFDECK_BLOCKING(Send, 6, handler)  the same, for a call that may wait for other ranks
//   MOTIFDECK_POSTING(Isend, 7, handler)  the same, for a call that other ranks may answer before it returns
//   MOTIFDECK_AROUND(Recv, 7, handler)    int handler(Call &, next, arguments...) makes the call itself
//   MOTIFDECK_POLLING(Test, 3, handler)   the same, for a call that may find nothing; see polls.hpp
//   MOTIFDECK_WAITING(Buffer_detach, 2)   a call that is no event, but whose time is no compute
//   MOTIFDECK_LARGE(AFTER, Send, 6, ...)  any of these, with the large-count form where MPI has it
//
// The number is the count of arguments, whose types come from mpi.h. A handler may be a template.
// Both MPI_X and PMPI_X are defined, because Fortran bindings call the latter. Calls that are not
// recorded pass on as untyped words, which keeps them intact even in a program of another MPI.
#pragma once

#include "capture/gpus.hpp"
#include "capture/recorder.hpp"

namespace motifdeck::pmpi {

using Word = uintptr_t;

template <class Argument>
Argument from_word(Word word) {
    if constexpr (std::is_pointer_v<Argument>) {
        return reinterpret_cast<Argument>(word);
    } else {
        return static_cast<Argument>(word);
    }
}

template <class Argument>
constexpr bool is_buffer = std::is_same_v<Argument, void *> || std::is_same_v<Argument, const void *>;

template <class Signature>
struct Typed;

template <class... Arguments>
struct Typed<int(Arguments...)> {
    template <bool polling, class Handler, class... Words>
    __attribute__((always_inline)) static int run(Handler handler, Caller caller, void *next, Words... words) {
        Call call(caller, polling ? poll_entry_ticks() : Clock::ticks());
        if constexpr ((is_buffer<Arguments> || ...)) {
            if (may_have_gpu(call)) {
                std::array<const void *, sizeof...(Words) + 1> buffers{};
                size_t found = 0;
                ((is_buffer<Arguments> ? buffers[found++] = from_word<const void *>(words) : nullptr), ...);
                locate_buffers(call, buffers[0], buffers[1]);
            }
        }
        return handler(call, reinterpret_cast<int (*)(Arguments...)>(next), from_word<Arguments>(words)...);
    }
};

template <bool blocking, class Handler, class Next, class... Arguments>
__attribute__((always_inline)) inline int forward_then(Handler handler, Call &call, Next next, Arguments... arguments) {
    if constexpr (blocking) {
        may_block(call);
    }
    const int result = next(arguments...);
    if (result == MPI_SUCCESS) {
        record(call, [&](Recorder &recorder) MOTIFDECK_INLINE { handler(recorder, arguments...); });
    } else {
        omit(call, trace::Omitted::failed_calls);
    }
    return result;
}

// These calls are quick enough to notice one more frame, so each of their two symbols has a whole wrapper.
constexpr bool is_cheap(std::string_view name) {
    return name == "Send" || name == "Isend" || name == "Irecv" || name == "Wait" || name == "Waitall" ||
           name == "Test" || name == "Testany" || name == "Iprobe";
}

template <class... Arguments>
void only_waits(Recorder &recorder, Arguments...) {
    recorder.add_waiting();
}

} // namespace motifdeck::pmpi

#define MOTIFDECK_WORDS_1(type) type a1
#define MOTIFDECK_WORDS_2(type) MOTIFDECK_WORDS_1(type), type a2
#define MOTIFDECK_WORDS_3(type) MOTIFDECK_WORDS_2(type), type a3
#define MOTIFDECK_WORDS_4(type) MOTIFDECK_WORDS_3(type), type a4
#define MOTIFDECK_WORDS_5(type) MOTIFDECK_WORDS_4(type), type a5
#define MOTIFDECK_WORDS_6(type) MOTIFDECK_WORDS_5(type), type a6
#define MOTIFDECK_WORDS_7(type) MOTIFDECK_WORDS_6(type), type a7
#define MOTIFDECK_WORDS_8(type) MOTIFDECK_WORDS_7(type), type a8
#define MOTIFDECK_WORDS_9(type) MOTIFDECK_WORDS_8(type), type a9
#define MOTIFDECK_WORDS_10(type) MOTIFDECK_WORDS_9(type), type a10
#define MOTIFDECK_WORDS_11(type) MOTIFDECK_WORDS_10(type), type a11
#define MOTIFDECK_WORDS_12(type) MOTIFDECK_WORDS_11(type), type a12
#define MOTIFDECK_WORDS_13(type) MOTIFDECK_WORDS_12(type), type a13
#define MOTIFDECK_PARAMETERS(count) MOTIFDECK_WORDS_##count(::motifdeck::pmpi::Word)

// Defines `symbol`, which gives the call to `wrapper` if `wanted`, and otherwise passes it on.
#define MOTIFDECK_SYMBOL(symbol, count, wanted, wrapper)                                                               \
    MOTIFDECK_EXPORT int exported_##symbol(MOTIFDECK_PARAMETERS(count)) __asm__(#symbol);                              \
    int exported_##symbol(MOTIFDECK_PARAMETERS(count)) {                                                               \
        static std::atomic<void *> cache{nullptr};                                                                     \
        void *next = ::motifdeck::pmpi::next_symbol(cache, #symbol);                                                   \
        return (wanted) ? wrapper(MOTIFDECK_WORDS_##count(), MOTIFDECK_CALLER, next)                                   \
                        : reinterpret_cast<decltype(&exported_##symbol)>(next)(MOTIFDECK_WORDS_##count());             \
    }

#define MOTIFDECK_WRAP(polling, name, count, ...)                                                                      \
    MOTIFDECK_INLINE static inline int inlined_##name(MOTIFDECK_PARAMETERS(count), ::motifdeck::pmpi::Caller caller,   \
                                                      void *next) {                                                    \
        return ::motifdeck::pmpi::Typed<decltype(PMPI_##name)>::run<polling>(                                          \
            [](::motifdeck::pmpi::Call &call, auto... arguments)                                                       \
                MOTIFDECK_INLINE { return __VA_ARGS__(call, arguments...); },                                          \
            caller, next, MOTIFDECK_WORDS_##count());                                                                  \
    }                                                                                                                  \
    static int wrapped_##name(MOTIFDECK_PARAMETERS(count), ::motifdeck::pmpi::Caller caller, void *next) {             \
        return inlined_##name(MOTIFDECK_WORDS_##count(), caller, next);                                                \
    }                                                                                                                  \
    MOTIFDECK_INLINE static inline int direct_##name(MOTIFDECK_PARAMETERS(count), ::motifdeck::pmpi::Caller caller,    \
                                                     void *next) {                                                     \
        constexpr bool cheap = ::motifdeck::pmpi::is_cheap(#name);                                                     \
        return cheap ? inlined_##name(MOTIFDECK_WORDS_##count(), caller, next)                                         \
                     : wrapped_##name(MOTIFDECK_WORDS_##count(), caller, next);                                        \
    }                                                                                                                  \
    MOTIFDECK_SYMBOL(MPI_##name, count, ::motifdeck::pmpi::watching_mpi(), direct_##name)                              \
    MOTIFDECK_SYMBOL(PMPI_##name, count, ::motifdeck::pmpi::watching_mpi(), wrapped_##name)

#define MOTIFDECK_AROUND(name, count, ...) MOTIFDECK_WRAP(false, name, count, __VA_ARGS__)
#define MOTIFDECK_POLLING(name, count, ...) MOTIFDECK_WRAP(true, name, count, __VA_ARGS__)

#define MOTIFDECK_THEN(blocking, name, count, ...)                                                                     \
    MOTIFDECK_AROUND(name, count, [](::motifdeck::pmpi::Call &made, auto... passed) MOTIFDECK_INLINE {                 \
        return ::motifdeck::pmpi::forward_then<blocking>([](::motifdeck::pmpi::Recorder &recorder, auto... given)      \
                                                             MOTIFDECK_INLINE { __VA_ARGS__(recorder, given...); },    \
                                                         made, passed...);                                             \
    })
#define MOTIFDECK_AFTER(name, count, ...) MOTIFDECK_THEN(false, name, count, __VA_ARGS__)
#define MOTIFDECK_BLOCKING(name, count, ...) MOTIFDECK_THEN(true, name, count, __VA_ARGS__)
#define MOTIFDECK_POSTING MOTIFDECK_BLOCKING
#define MOTIFDECK_WAITING(name, count) MOTIFDECK_AFTER(name, count, ::motifdeck::pmpi::only_waits)

#ifdef MOTIFDECK_HAS_LARGE_COUNT
#define MOTIFDECK_LARGE(form, name, count, ...)                                                                        \
    MOTIFDECK_##form(name, count, __VA_ARGS__) MOTIFDECK_##form(name##_c, count, __VA_ARGS__)
#else
#define MOTIFDECK_LARGE(form, name, count, ...) MOTIFDECK_##form(name, count, __VA_ARGS__)
#endif
