// Neighbourhood collectives. Most topologies never see one, so a communicator gets its graph only at the first.
#include "capture/mpi/collective.hpp"

namespace motifdeck::pmpi {
namespace {

struct Topology {
    // As in the arrays of a neighbourhood collective.
    std::vector<int> destinations;
    std::vector<int> sources;
    bool cartesian = false;

    Topology(MPI_Comm handle, int rank) {
        int kind = MPI_UNDEFINED;
        int in = 0;
        int out = 0;
        mpi.Topo_test(handle, &kind);
        if (kind == MPI_CART) {
            cartesian = true;
            int axes = 0;
            mpi.Cartdim_get(handle, &axes);
            for (int axis = 0; axis < axes; ++axis) {
                mpi.Cart_shift(handle, axis, 1, &in, &out);
                sources.insert(sources.end(), {in, out});
            }
            destinations = sources;
        } else if (kind == MPI_GRAPH) {
            mpi.Graph_neighbors_count(handle, rank, &in);
            sources.resize(in + 1);
            mpi.Graph_neighbors(handle, rank, in, sources.data());
            sources.pop_back();
            destinations = sources;
        } else if (kind == MPI_DIST_GRAPH) {
            int weighted = 0;
            mpi.Dist_graph_neighbors_count(handle, &in, &out, &weighted);
            // MPI refuses a null array, even an empty one.
            sources.resize(in + 1);
            destinations.resize(out + 1);
            std::vector<int> weights(in + out + 2);
            mpi.Dist_graph_neighbors(handle, in, sources.data(), weights.data(), out, destinations.data(),
                                     &weights[in + 1]);
            sources.pop_back();
            destinations.pop_back();
        }
    }
};

const Neighbors &neighbors_of(Recorder &recorder, Communicator &comm, MPI_Comm handle) {
    if (comm.neighbors) {
        return *comm.neighbors;
    }
    const Topology topology(handle, comm.rank);
    auto neighbors = std::make_unique<Neighbors>();
    std::vector<int64_t> destinations;
    std::vector<int64_t> sources;
    for (int place = 0; place < static_cast<int>(topology.destinations.size()); ++place) {
        if (topology.destinations[place] >= 0) {
            neighbors->destinations.push_back(place);
            destinations.push_back(topology.destinations[place]);
        }
    }
    for (int nth = 0; nth < static_cast<int>(topology.sources.size()); ++nth) {
        // What a grid's rank sends down arrives from above. A graph matches a repeated neighbour in order.
        const int place = topology.cartesian && topology.sources[nth] == topology.sources[nth ^ 1] ? nth ^ 1 : nth;
        if (topology.sources[place] >= 0) {
            neighbors->sources.push_back(place);
            sources.push_back(topology.sources[place]);
        }
    }
    Record record(Op::comm_graph);
    record.comm = comm.id;
    record.made = neighbors->id = recorder.comms.take();
    recorder.add(record, destinations, sources);
    comm.neighbors = std::move(neighbors);
    return *comm.neighbors;
}

template <class Fill, class... Tail>
void among_neighbors(Recorder &recorder, Op op, MPI_Comm handle, Fill fill, Tail... tail) {
    const auto on_graph = [&](Record &record, Communicator &comm) {
        const Neighbors &neighbors = neighbors_of(recorder, comm, handle);
        record.comm = neighbors.id;
        fill(record, neighbors);
    };
    collective(recorder, op, handle, on_graph, tail...);
}

template <class Count, class Types>
void neighbor_bytes(Recorder &recorder, Record &record, std::vector<int64_t> &list, const std::vector<int> &places,
                    const Count *counts, Types types) {
    for (const int place : places) {
        list.push_back(recorder.datatypes.transfer(record, counts[place], type_for(types, place)));
    }
}

template <Op op, class... Tail>
void on_neighbor_all(Recorder &recorder, const void *, int64_t count, MPI_Datatype type, void *, int64_t recv_count,
                     MPI_Datatype recv_type, MPI_Comm handle, Tail... tail) {
    const auto fill = [&](Record &record, const Neighbors &neighbors) {
        const bool only_receives = neighbors.destinations.empty() && !neighbors.sources.empty();
        record.bytes =
            recorder.datatypes.transfer(record, only_receives ? recv_count : count, only_receives ? recv_type : type);
    };
    among_neighbors(recorder, op, handle, fill, tail...);
}

template <class Count, class... Tail>
void on_neighbor_allgatherv(Recorder &recorder, const void *, int64_t count, MPI_Datatype type, void *,
                            const Count *counts, const void *, MPI_Datatype recv_type, MPI_Comm handle, Tail... tail) {
    const auto fill = [&](Record &record, const Neighbors &neighbors) {
        record.bytes = recorder.datatypes.transfer(record, count, type);
        neighbor_bytes(recorder, record, recorder.recv_list, neighbors.sources, counts, recv_type);
    };
    among_neighbors(recorder, Op::neighbor_allgatherv, handle, fill, tail...);
}

template <class Count, class Types, class... Tail>
void on_neighbor_alltoallv(Recorder &recorder, const void *, const Count *counts, const void *, Types types, void *,
                           const Count *recv_counts, const void *, Types recv_types, MPI_Comm handle, Tail... tail) {
    const auto fill = [&](Record &record, const Neighbors &neighbors) {
        neighbor_bytes(recorder, record, recorder.list, neighbors.destinations, counts, types);
        neighbor_bytes(recorder, record, recorder.recv_list, neighbors.sources, recv_counts, recv_types);
    };
    among_neighbors(recorder, Op::neighbor_alltoallv, handle, fill, tail...);
}

} // namespace

MOTIFDECK_COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, 7, 8, 9, on_neighbor_all<Op::neighbor_allgather>)
MOTIFDECK_COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, 7, 8, 9, on_neighbor_all<Op::neighbor_alltoall>)
MOTIFDECK_COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, 8, 9, 10, on_neighbor_allgatherv)
MOTIFDECK_COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, 9, 10, 11, on_neighbor_alltoallv)
MOTIFDECK_COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, 9, 10, 11, on_neighbor_alltoallv)

} // namespace motifdeck::pmpi
