// Which launch a rank belongs to. Ranks must agree on that without a message, so they go by the launcher's name for it.
#pragma once

#include "trace/blocks.hpp"

namespace motifdeck::pmpi {

struct RankInStep {
    // Call it after MPI_Init. `launch` is what launch_name() gave before.
    RankInStep(const std::string &launch, uint32_t rank, uint32_t ranks);

    // The step's own folder in the trace's. It uses the file system, and may throw std::system_error.
    std::string choose_folder();

    uint32_t rank;
    uint64_t node;
    trace::Header header;
};

// Equal on all ranks of a launch; empty under an unknown launcher.
std::string launch_name();

} // namespace motifdeck::pmpi
