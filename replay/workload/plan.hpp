// What rank 0 works out before a replay, and what each other rank makes of its share. It makes no MPI call.
#pragma once

#include "deck/expand/expand.hpp"
#include "deck/expand/trust.hpp"
#include "workload/placement.hpp"

namespace motifdeck {

struct Workload {
    // Reads, places and checks the deck. Throws Error.
    Workload(const std::string &file, const ExpandOptions &options, const std::vector<std::string> &host_of_rank,
             bool split_single_host);

    std::shared_ptr<const Deck> deck;
    std::string deck_sha256;
    Placement placement;
    // For each job.
    std::vector<std::optional<Trust>> trust;

    // What every rank gets. It is the whole deck, unless some table has rows for particular ranks.
    std::string common_text;
    bool has_own_tables = false;
};

// A rank's deck. `own_tables` is its tables_for_rank, if the plan has such. `job` may be none. Throws Error.
std::shared_ptr<const Deck> deck_of_rank(const std::string &file, const std::string &common_text,
                                         const std::optional<std::string> &own_tables, int64_t job);

} // namespace motifdeck
