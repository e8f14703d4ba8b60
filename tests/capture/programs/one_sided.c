// One-sided transfers under each kind of synchronisation.
// counters: no
// Open MPI 4.1's default component crashes on compare-and-swap in shared memory.
// env: OMPI_MCA_osc=pt2pt
#include "check.h"

int main(void) {
    MPI_Win window;
    MPI_Request request;
    MPI_Group everyone, target, origin;
    double *memory = NULL;
    long long one = 1, old = 0, zero = 0;
    const MPI_Datatype D = MPI_DOUBLE;
    begin();

    // 0: win_create made=0 bytes=800
    MPI_Win_allocate(800, 8, MPI_INFO_NULL, WORLD, &memory, &window);
    for (int i = 0; i < 100; ++i) {
        memory[i] = 0;
    }
    MPI_Win_fence(0, window);                   // 0: fence handle=0
    MPI_Put(out, 2, D, right, 4, 2, D, window); // 0: put to=1 offset=32 bytes=16
    MPI_Put(out, 2, D, MPI_PROC_NULL, 4, 2, D, window);
    MPI_Get(in, 3, D, left, 10, 3, D, window);               // 0: get to=2 offset=80 bytes=24
    MPI_Accumulate(out, 1, D, 0, 20, 1, D, MPI_MAX, window); // 0: accumulate to=0 offset=160 reduce=max
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    CHECK(memory[5] == left + 1);

    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, window);                      // 0: lock to=1 exclusive=True
    MPI_Fetch_and_op(&one, &old, MPI_LONG_LONG, right, 30, MPI_SUM, window); // 0: get_accumulate bytes=8 type=int64
    MPI_Win_flush(right, window);                                            // 0: flush to=1 !local
    MPI_Rget_accumulate(NULL, 0, D, in, 2, D, right, 40, 2, D, MPI_NO_OP, window, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); // 0: get_accumulate bytes=16 reduce=no_op request=0
    MPI_Win_unlock(right, window);         // 0: unlock to=1
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, window);                                               // 0: lock !to
    MPI_Compare_and_swap(&one, &zero, &old, MPI_LONG_LONG, right, 31, window); // 0: get_accumulate reduce=replace
    MPI_Rput(out, 1, D, right, 50, 1, D, window, &request);                    // 0: put request=0
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_flush_local_all(window); // 0: flush !to local=True
    MPI_Win_unlock_all(window);
    MPI_Barrier(WORLD);

    MPI_Comm_group(WORLD, &everyone);
    MPI_Group_incl(everyone, 1, &right, &target);
    MPI_Group_incl(everyone, 1, &left, &origin);
    MPI_Win_post(origin, 0, window);  // 0: win_post list=[2]
    MPI_Win_start(target, 0, window); // 0: win_start list=[1]
    MPI_Put(out, 1, D, right, 60, 1, D, window);
    MPI_Win_complete(window); // 0: win_complete
    for (int done = 0; !done;) {
        MPI_Win_test(window, &done); // 0: win_wait
    }
    MPI_Win_free(&window); // 0: win_free handle=0

    // A dynamic window's displacements are addresses, which must not reach the trace.
    MPI_Aint own = 0, addresses[3];
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window); // 0: win_create made=0 bytes=256
    MPI_Win_attach(window, in, 256);
    MPI_Get_address(in, &own);
    MPI_Allgather(&own, 1, MPI_AINT, addresses, 1, MPI_AINT, WORLD);
    MPI_Win_fence(0, window);
    MPI_Put(out, 4, D, right, addresses[right], 4, D, window); // 0: put offset=0 bytes=32
    MPI_Win_fence(0, window);
    MPI_Win_detach(window, in);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
