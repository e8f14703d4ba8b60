#include "native/native_machine.hpp"
#include "workload/options.hpp"

int main(int argc, char **argv) {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    if (const auto text = motifdeck::help_or_version(arguments)) {
        std::fputs(text->c_str(), stdout);
        return 0;
    }
    // Asking for any thread level would make Open MPI take locks in every call, and our other threads leave MPI alone.
    MPI_Init(&argc, &argv);
    int status = 0;
    {
        motifdeck::NativeMachine machine;
        status = motifdeck::replay(arguments, machine);
    }
    MPI_Finalize();
    return status;
}
