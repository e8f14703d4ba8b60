#include "deck/expander.hpp"

namespace motifdeck {

void check_job(const std::shared_ptr<const Deck> &deck, size_t job, int64_t ranks, const ExpandOptions &options) {
    const Expansion expansion(deck, job, ranks, options);
    const Program first(expansion, 0);
}

} // namespace motifdeck
