// The ways to make a communicator, inter-communicators, and calls from attribute callbacks.
// counters: no
// messages: 5
#include "check.h"

static int free_inner(MPI_Comm comm, int key, void *inner, void *state) {
    (void)comm, (void)key, (void)state;
    MPI_Barrier(*(MPI_Comm *)inner);
    return MPI_Comm_free(inner);
}

int main(void) {
    MPI_Comm copy, reversed, side, inter, merged, some, node, row;
    MPI_Group everyone, two;
    MPI_Request request;
    int key = 0;
    begin();

    MPI_Comm_idup(WORLD, &copy, &request); // 0: comm_dup made=1 request=0
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_split(copy, 0, -rank, &reversed); // 0: comm_split comm=1 made=2 list=[2,1,0]
    // 0: sendrecv comm=2 to=2 from=1
    MPI_Sendrecv(out, 1, MPI_DOUBLE, (3 - rank) % 3, 0, in, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 0, reversed,
                 MPI_STATUS_IGNORE);
    MPI_Bcast(in, 1, MPI_DOUBLE, 0, reversed); // 0: bcast comm=2 root=2

    MPI_Comm_group(WORLD, &everyone);
    MPI_Group_incl(everyone, 2, (const int[]){2, 0}, &two);
    // 1: comm_split !made !list
    MPI_Comm_create(WORLD, two, &some); // 0: comm_split made=3 list=[2,0]
    if (rank != 1) {
        MPI_Comm_free(&some);
        MPI_Comm_create_group(WORLD, two, 0, &some); // 0: comm_group made=3 list=[2,0]
        MPI_Comm_free(&some);
    }

    MPI_Comm_split(WORLD, rank == 0, 0, &side);
    // 0: comm_inter comm=3 made=4 list=[0] recv_list=[1,2]
    MPI_Intercomm_create(side, 0, WORLD, rank == 0, 9, &inter);
    if (rank == 0) {
        MPI_Send(out, 2, MPI_DOUBLE, 1, 0, inter);                                // 0: send comm=4 to=2
        MPI_Recv(in, 2, MPI_DOUBLE, MPI_ANY_SOURCE, 0, inter, MPI_STATUS_IGNORE); // 0: recv from=2
    } else if (rank == 2) {
        MPI_Recv(in, 2, MPI_DOUBLE, 0, 0, inter, MPI_STATUS_IGNORE);
        MPI_Send(out, 2, MPI_DOUBLE, 0, 0, inter);
    }
    // 0: bcast comm=4 root=1 bytes=8
    // 1: bcast root=1 bytes=8
    // 2: bcast !root
    MPI_Bcast(out, 1, MPI_DOUBLE, rank == 0 ? 0 : rank == 1 ? MPI_ROOT : MPI_PROC_NULL, inter);
    // 0: allgatherv bytes=8 recv_list=[16,16]
    MPI_Allgather(out, rank == 0 ? 1 : 2, MPI_DOUBLE, in, rank == 0 ? 2 : 1, MPI_DOUBLE, inter);
    MPI_Intercomm_merge(inter, rank == 0, &merged);                             // 0: comm_merge comm=4 list=[1,2,0]
    MPI_Comm_split_type(merged, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node); // 0: comm_split comm=5 list=[1,2,0]
    MPI_Cart_create(WORLD, 2, (const int[]){3, 1}, (const int[]){0, 0}, 0, &some);
    MPI_Cart_sub(some, (const int[]){0, 1}, &row); // 2: comm_split list=[2]

    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_inner, &key, NULL);
    MPI_Comm_set_attr(copy, key, &reversed);
    // 0: barrier comm=2
    // 0: comm_free comm=2
    MPI_Comm_free(&copy); // 0: comm_free comm=1
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &node);
    return MPI_Finalize(); // 0: barrier comm=6
}
