// A C++ program keeps its errno, its exceptions and its children.
// ranks: 2
// messages: 4
// omitted: failed_calls
#include "check.h"

#include <cerrno>
#include <cstdlib>
#include <initializer_list>
#include <stdexcept>
#include <sys/wait.h>
#include <unistd.h>

static void throw_error(MPI_Comm *, int *, ...) { throw std::runtime_error("refused"); }

static void exchange() {
    MPI_Sendrecv(out, 1, MPI_DOUBLE, right, 0, in, 1, MPI_DOUBLE, left, 0, WORLD, MPI_STATUS_IGNORE);
}

int main() {
    int level = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &level);
    find_place();
    exchange(); // 0: sendrecv to=1

    for (const bool executes : {false, true}) {
        const pid_t child = fork();
        if (child == 0) {
            MPI_Send(out, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, WORLD);
            MPI_Pcontrol(0);
            executes ? (void)execlp("sh", "sh", "-c", "exit 7", nullptr) : _exit(7);
        }
        int status = 0;
        CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
    }

    // A new call site makes the recorder unwind the stack.
    errno = EDOM;
    MPI_Bcast(in, 1, MPI_DOUBLE, 0, MPI_COMM_SELF);
    CHECK(errno == EDOM);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK(MPI_Send(out, 1, MPI_DOUBLE, 99, 0, WORLD) != MPI_SUCCESS);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(throw_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    try {
        MPI_Send(out, 1, MPI_DOUBLE, 99, 0, WORLD);
        CHECK(false);
    } catch (const std::runtime_error &) {
        exchange(); // 0: sendrecv to=1
    }
    return MPI_Finalize();
}
