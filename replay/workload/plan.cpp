#include "workload/plan.hpp"

#include "workload/sha256.hpp"

#include <algorithm>

namespace motifdeck {
namespace {

bool names_ranks_in_tables(const Job &job) {
    return std::any_of(job.tables.begin(), job.tables.end(), [](const Table &table) {
        return std::any_of(table.rows.begin(), table.rows.end(),
                           [](const Row &row) { return row.ranks.size() > 0 || !row.pairs.empty(); });
    });
}

} // namespace

Workload::Workload(const std::string &file, const ExpandOptions &options, const std::vector<std::string> &host_of_rank,
                   bool split_single_host)
    : common_text(read_deck_text(file)) {
    deck = std::make_shared<Deck>(parse_deck(common_text, file));
    check_options(*deck, options);
    placement = place_jobs(*deck, host_of_rank, split_single_host);
    for (size_t job = 0; job < deck->jobs.size(); ++job) {
        const auto ranks = static_cast<int64_t>(placement.jobs[job].ranks.size());
        check_job(deck, job, ranks, options);
        trust.push_back(trust_at(*deck, job, ranks, options.set));
    }
    deck_sha256 = sha256(common_text);
    has_own_tables = std::any_of(deck->jobs.begin(), deck->jobs.end(), names_ranks_in_tables);
    if (has_own_tables) {
        common_text = without_tables(common_text);
    }
}

std::shared_ptr<const Deck> deck_of_rank(const std::string &file, const std::string &common_text,
                                         const std::optional<std::string> &own_tables, int64_t job) {
    auto deck = std::make_shared<Deck>(own_tables ? parse_structure(common_text, file) : parse_deck(common_text, file));
    if (own_tables && job != none) {
        add_tables(deck->jobs[job], *own_tables, file);
    }
    return deck;
}

} // namespace motifdeck
