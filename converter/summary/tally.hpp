// Adds up a run's events in one pass. Counts are doubles, as an event of a shortened deck stands for many.
#pragma once

#include "deck/events/source.hpp"
#include "importers/numbers.hpp"

#include <array>

namespace motifdeck::summary {

struct Totals {
    double calls = 0;
    double messages = 0;
    double bytes = 0;
    double compute_ns = 0;
    double mpi_ns = 0;
    double io_ns = 0;
};

struct RankTotals {
    int64_t rank = 0;
    // How many ranks this one stands for.
    double weight = 1;
    double elapsed_ns = 0;
    // Its `bytes` are those of messages.
    Totals totals;
    double bytes_read = 0;
    double bytes_written = 0;
};

struct Accesses {
    double calls = 0;
    double bytes = 0;
};

struct FileTotals {
    Api api = Api::posix;
    double ranks = 0;
    int64_t last_rank = none;
    Accesses reads;
    Accesses writes;
    double io_ns = 0;
};

// Entry 0 counts empty transfers, and entry k those of 2^(k-1) to 2^k - 1 bytes.
using SizeHistogram = std::array<double, 64>;

// Bytes read and written over time, in bins that double in width as the run grows.
struct IoTimeline {
    static constexpr size_t bins = 256;
    double bin_ns = 1000;
    std::array<double, bins> read{};
    std::array<double, bins> written{};

    void add(bool write, double bytes, double start_ns, double duration_ns);
};

struct Tally {
    // Adds one rank, numbered `first_rank + rank`, as if it were `weight` ranks; its pairs and its own totals stay
    // unweighted. Returns the work done, in units of about an event, and stops once that passes `max_work` (if not 0).
    int64_t add(const Source &source, int64_t rank, int64_t first_rank, double weight, int64_t max_work,
                const Progress &progress);

    // By site, times 256, plus operation.
    importers::ByNumber<Totals> sites;
    std::vector<RankTotals> ranks;
    // Sender, receiver, messages and bytes of each pair in turn.
    std::vector<double> pairs;
    // With those of the ranks that were not added.
    double pair_count = 0;
    // By Memory. Plain memory's entry means nothing.
    std::array<Accesses, 4> buffers{};
    // By the job's first rank, and file.
    std::map<std::pair<int64_t, int64_t>, FileTotals> files;
    SizeHistogram message_sizes{};
    SizeHistogram read_sizes{};
    SizeHistogram write_sizes{};
    IoTimeline timeline;
    // The work that a pass over the uncut loops would be, and whether any loop was cut.
    double full_work = 0;
    bool shortened = false;
};

} // namespace motifdeck::summary
