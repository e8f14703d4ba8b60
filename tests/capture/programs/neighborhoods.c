// Neighbourhood collectives on each kind of topology.
// counters: no
#include "check.h"

int main(void) {
    MPI_Comm line, ring, graph;
    MPI_Request request;
    const int places[] = {0, 16}, counts[] = {1, 2}, swapped[] = {2, 1};
    const MPI_Datatype D = MPI_DOUBLE, types[] = {D, D};
    begin();

    // 0: comm_split list=[0,1,2] made=1
    MPI_Cart_create(WORLD, 1, (const int[]){3}, (const int[]){0}, 0, &line);
    // 0: comm_graph comm=1 list=[1] recv_list=[1] made=2
    // 0: neighbor_alltoallv comm=2 list=[16] recv_list=[8]
    // 1: neighbor_alltoallv list=[8,16] recv_list=[16,8]
    MPI_Neighbor_alltoallv(out, counts, places, D, in, swapped, places, D, line);
    MPI_Ineighbor_allgather(out, 3, D, in, 3, D, line, &request); // 0: neighbor_allgather bytes=24 request=0
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    // 0: comm_free comm=2
    MPI_Comm_free(&line); // 0: comm_free comm=1

    MPI_Dist_graph_create_adjacent(WORLD, 1, &left, (const int[]){1}, 1, &right, (const int[]){1}, MPI_INFO_NULL, 0,
                                   &ring);
    // 0: comm_graph list=[1] recv_list=[2]
    MPI_Neighbor_alltoall(out, 2, D, in, 2, D, ring); // 0: neighbor_alltoall bytes=16
    CHECK(in[1] == left + 1);
    // 0: neighbor_allgatherv bytes=8 recv_list=[24]
    MPI_Neighbor_allgatherv(out, rank + 1, D, in, (const int[]){left + 1}, places, D, ring);

    MPI_Graph_create(WORLD, 3, (const int[]){2, 3, 4}, (const int[]){1, 2, 0, 0}, 0, &graph);
    const MPI_Aint offsets[] = {0, 64};
    // 0: neighbor_alltoallv list=[8,8] recv_list=[8,8]
    MPI_Neighbor_alltoallw(out, (const int[]){1, 1}, offsets, types, in, (const int[]){1, 1}, offsets, types, graph);
    return MPI_Finalize();
}
