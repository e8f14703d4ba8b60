// Calls made inside the program's attribute callbacks and error handlers are the program's own,
// although MPI is on the stack. Each such function is registered through a stand-in that shows them.
//
// MPI calls inside callbacks are recorded, except inside those that Fortran registers under Open MPI. An exception
// thrown from one through MPI needs GCC's unwinder, which is the default of Clang on Linux too.
#include "capture/mpi/issue.hpp"

#include <utility>

namespace motifdeck::pmpi {
namespace {

// Enough words for any callback, by C's convention or by Fortran's.
using Callback = Word (*)(MOTIFDECK_PARAMETERS(7));
constexpr size_t max_callbacks = 64;
std::array<std::atomic<Callback>, max_callbacks> callbacks{};

class Outside {
public:
    Outside() : depth_(std::exchange(this_thread.depth, 0)) {}
    ~Outside() { this_thread.depth = depth_; }
    Outside(const Outside &) = delete;
    Outside &operator=(const Outside &) = delete;

private:
    int depth_;
};

template <size_t index>
Word stand_in(MOTIFDECK_PARAMETERS(7)) {
    const Outside outside;
    return callbacks[index].load()(MOTIFDECK_WORDS_7());
}

template <size_t... indices>
constexpr std::array<Callback, max_callbacks> make_stand_ins(std::index_sequence<indices...>) {
    return {stand_in<indices>...};
}
constexpr auto stand_ins = make_stand_ins(std::make_index_sequence<max_callbacks>());

template <class Argument>
Argument replace_callback(Argument argument) {
    if constexpr (std::is_function_v<std::remove_pointer_t<Argument>>) {
        const auto given = reinterpret_cast<Callback>(reinterpret_cast<void *>(argument));
        // Predefined callbacks may be null, or in the standard ABI small numbers.
        const bool is_function = reinterpret_cast<uintptr_t>(given) >= 4096;
        for (size_t index = 0; is_function && index < max_callbacks; ++index) {
            Callback held = nullptr;
            if (callbacks[index].compare_exchange_strong(held, given) || held == given) {
                return reinterpret_cast<Argument>(reinterpret_cast<void *>(stand_ins[index]));
            }
        }
    }
    return argument;
}

template <class Next, class... Arguments>
int on_register(Call &, Next next, Arguments... arguments) {
    return next(replace_callback(arguments)...);
}

} // namespace

MOTIFDECK_AROUND(Comm_create_keyval, 4, on_register)
MOTIFDECK_AROUND(Win_create_keyval, 4, on_register)
MOTIFDECK_AROUND(Type_create_keyval, 4, on_register)
MOTIFDECK_AROUND(Comm_create_errhandler, 2, on_register)
MOTIFDECK_AROUND(Win_create_errhandler, 2, on_register)
MOTIFDECK_AROUND(File_create_errhandler, 2, on_register)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
MOTIFDECK_AROUND(Keyval_create, 4, on_register)
#pragma GCC diagnostic pop

} // namespace motifdeck::pmpi
