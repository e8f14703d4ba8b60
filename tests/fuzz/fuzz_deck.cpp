// A libFuzzer target for the deck parser, checker and expander; `make fuzz` runs it.
#include "deck/base/error.hpp"
#include "deck/expand/expand.hpp"

#include <cstdlib>

using namespace motifdeck;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const std::string_view text(reinterpret_cast<const char *>(data), size);
    std::shared_ptr<const Deck> deck;
    try {
        deck = std::make_shared<Deck>(parse_deck(text, "fuzz"));
    } catch (const Error &) {
        return 0;
    }
    // What was accepted must read back, whole and as a launch hands it to one rank. An Error here is a failure.
    const std::string printed = print_deck(*deck);
    Deck shared = parse_structure(without_tables(text), "fuzz");
    add_tables(shared.jobs[0], tables_for_rank(deck->jobs[0], 0), "fuzz");
    if (print_deck(parse_deck(printed, "printed")) != printed || shared.jobs.size() != deck->jobs.size()) {
        std::abort();
    }
    try {
        const int64_t fixed = deck->jobs[0].ranks;
        check_job(deck, 0, fixed != 0 ? fixed : 1 + static_cast<int64_t>(size % 6));
    } catch (const Error &) {
        return 0;
    }
    return 0;
}
