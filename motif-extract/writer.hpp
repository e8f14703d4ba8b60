// Turns an outline and its numbers into a job's statements and tables.
#pragma once

#include "gather.hpp"
#include "values/times.hpp"

namespace motifdeck::extract {

struct Findings {
    const Tape &tape;
    const Outline &outline;
    Numbers &numbers;
    Sizes &sizes;
    // Recogniser::lines
    const std::vector<Statement> &motif_lines;
};

// The motif lines that cannot state their sizes, and must be written as plain operations.
std::set<size_t> unwritable_motifs(const Findings &findings);

void write_job(const Findings &findings, const TimeGoal &times, Job &job);

} // namespace motifdeck::extract
