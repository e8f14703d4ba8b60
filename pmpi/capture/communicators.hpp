// The program's live communicators and windows, by handle.
#pragma once

#include "capture/handle_map.hpp"
#include "capture/mpi_library.hpp"
#include "deck/base/slots.hpp"
#include "trace/record.hpp"

#include <memory>

namespace motifdeck::pmpi {

// A topology's neighbours, without those that are MPI_PROC_NULL.
struct Neighbors {
    // The communicator that the trace runs neighbourhood collectives on.
    int32_t id = trace::no_id;
    // For each neighbour, its place in the call's arrays.
    std::vector<int> destinations;
    std::vector<int> sources;
};

struct Communicator {
    int32_t id = trace::no_id;
    int rank = 0;
    int size = 1;
    // 0 except in an inter-communicator.
    int remote_size = 0;
    // Made by the first neighbourhood collective.
    std::unique_ptr<Neighbors> neighbors;

    int peers() const { return remote_size > 0 ? remote_size : size; }
};

struct Window {
    int32_t id = trace::no_id;
    // 0 for a dynamic window, whose displacements are addresses.
    int64_t unit_bytes = 0;
    // Its place in the order of creation, and the largest region attached to it.
    int64_t serial = 0;
    int64_t attached_bytes = 0;
};

struct Communicators {
    // What uses an id: the program's handle, and the persistent requests, which may outlive that.
    struct Uses {
        bool handle = true;
        int64_t requests = 0;
    };

    int32_t take() {
        const auto id = static_cast<size_t>(ids.take());
        uses.resize(std::max(uses.size(), id + 1));
        uses[id] = Uses();
        return static_cast<int32_t>(id);
    }

    Communicator world;
    HandleMap<Communicator> others;
    SlotPool ids;
    std::vector<Uses> uses;

    HandleMap<Window> windows;
    SlotPool window_ids;
    int64_t windows_made = 0;
};

// The group's members as ranks of the job. False if some belong to another job.
bool job_ranks(MPI_Group group, std::vector<int64_t> &ranks);

} // namespace motifdeck::pmpi
