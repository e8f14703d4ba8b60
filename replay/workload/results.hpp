// The ranks' measurements, brought together on rank 0 (docs/results.md).
#pragma once

#include "workload/passes.hpp"

namespace motifdeck {

// Over the ranks that took part.
struct Spread {
    double min = 0;
    double mean = 0;
    double max = 0;
};

// Of a whole job, or one of its sections.
struct Figures {
    int64_t ranks = 0;
    SectionTally sum;
    Spread seconds;
    Spread compute_seconds;
    Spread mpi_seconds;
    Spread io_seconds;
    // Of any rank or worker.
    double most_seconds_outside_compute = 0;
    double most_seconds_in_files = 0;
};

struct SectionResult {
    Section section;
    Figures figures;
    // By bytes, for a pingpong.
    std::map<int64_t, SizeTally> sizes;
};

struct Samples {
    std::vector<double> values;

    // The smallest sample that has at least this many per cent of them at or below it.
    double percentile(size_t per_cent) const;
    double median() const { return percentile(50); }
};

struct JobResult {
    std::string name;
    bool congestor = false;
    JobPlace place;
    std::optional<Trust> trust;
    GpuReport gpu;
    int64_t rounds = 1;
    Figures figures;
    std::vector<SectionResult> sections;
    Samples together;
    // Empty without --alone.
    Samples alone;
    Samples impact;
};

struct Results {
    std::vector<JobResult> jobs;
    double figure_of_merit_seconds = 0;
    double effective_bandwidth = 0;
    Extent extent;
    std::string mpi_library;
    std::optional<bool> writes_synced;
    std::optional<bool> reads_cached;
    int64_t verified_payload_bytes = 0;
    int64_t verified_file_bytes = 0;
    std::set<std::string> notes;
};

// Bytes a second, or 0 if no time passed.
inline double bandwidth(int64_t bytes, double seconds) {
    return seconds > 0 ? static_cast<double>(bytes) / seconds : 0;
}
inline double in_seconds(int64_t ns) { return static_cast<double>(ns) / 1e9; }

// Collective over the launch. Only rank 0's has anything in it.
Results gather_results(const Options &options, const Launch &launch, const RankRecord &record);

// What the fitted jobs say of themselves at this size, in lines; empty if there is none.
std::string trust_text(const Workload &plan);

std::string results_table(const Results &results, const Options &options, const Launch &launch);
std::string results_json(const Results &results, const Options &options, const Launch &launch);
std::string results_csv(const Results &results);

} // namespace motifdeck
