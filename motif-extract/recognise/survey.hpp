// Reads the start of a run on all ranks at once, and divides it into instances of motifs and the rest.
#pragma once

#include "recognise/line.hpp"
#include "recognise/proposals.hpp"

namespace motifdeck::extract::recognise {

struct Survey {
    struct Instance {
        int64_t position;
        uint32_t line;
        // Of its first event.
        uint32_t site;
    };
    struct Rank {
        std::vector<Instance> instances;
        // How many events were read.
        int64_t end = 0;
    };

    std::vector<Line> lines;
    std::vector<Rank> ranks;
    // The grid that explains the most events, and whether some line is on another.
    library::Grid usual;
    bool other_grids = false;
};

// Where several grids describe the same events, `usual` is preferred.
Survey survey(const Source &run, const std::vector<Statement> &hints, const library::Grid &usual,
              const Progress &progress);

} // namespace motifdeck::extract::recognise
