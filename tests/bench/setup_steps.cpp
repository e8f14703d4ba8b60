// Usage: setup_steps DECK RANKS first|other
// A replay's set-up without MPI, as the first rank or another does it. Prints its seconds and peak kB.
#include "workload/plan.hpp"

#include <sys/resource.h>

#include <chrono>
#include <cstdio>

int main(int /*argc*/, char **argv) {
    using namespace motifdeck;
    const std::string file = argv[1];
    const int64_t ranks = std::stoll(argv[2]);
    const bool first = std::string(argv[3]) == "first";
    constexpr int64_t ranks_per_host = 32;
    std::vector<std::string> hosts(first ? ranks : 0);
    for (size_t rank = 0; rank < hosts.size(); ++rank) {
        hosts[rank] = "node" + std::to_string(rank / ranks_per_host);
    }
    const std::string text = read_deck_text(file);

    const auto start = std::chrono::steady_clock::now();
    std::shared_ptr<const Deck> deck;
    if (first) {
        const Workload plan(file, {}, hosts, false);
        deck = plan.deck;
        for (int64_t rank = 1; plan.has_own_tables && rank < ranks; ++rank) {
            tables_for_rank(deck->jobs[0], rank);
        }
    } else {
        deck = deck_of_rank(file, text, std::nullopt, 0);
    }
    const auto source = expand_job(deck, 0, ranks);
    source->events(first ? 0 : ranks / 2)->next();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;

    rusage used{};
    getrusage(RUSAGE_SELF, &used);
    std::printf("%f %ld\n", taken.count(), used.ru_maxrss);
}
