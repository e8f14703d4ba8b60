#include "model/check.hpp"

#include <algorithm>

namespace motifdeck::extract {

std::string difference(const Tape &run, const Tape &deck, bool exact) {
    const auto member = exact ? &Burst::identity : &Burst::essence;
    const auto is_same_burst = [&](const Entry &a, const Entry &b) {
        return run.bursts[a.burst].*member == deck.bursts[b.burst].*member;
    };
    const auto is_near = [](const RankTape::Traffic &a, const RankTape::Traffic &b) {
        return a.peer == b.peer && a.histogram == b.histogram && 100 * std::abs(a.bytes - b.bytes) <= a.bytes;
    };
    for (int64_t rank = 0; rank < run.size(); ++rank) {
        const RankTape &wanted = run.ranks[rank];
        const RankTape &got = deck.ranks[rank];
        const char *fault =
            !std::equal(wanted.entries.begin(), wanted.entries.end(), got.entries.begin(), got.entries.end(),
                        is_same_burst)
                ? "makes other calls"
            : !std::equal(wanted.sent.begin(), wanted.sent.end(), got.sent.begin(), got.sent.end(), is_near)
                ? "sends other sizes"
            : wanted.kept != got.kept ? "has other sizes in its collectives or files"
            : exact && (wanted.numbers != got.numbers || wanted.tail_ns != got.tail_ns) ? "has other sizes or times"
                                                                                        : nullptr;
        if (fault != nullptr) {
            return "rank " + std::to_string(rank) + " " + fault;
        }
    }
    return "";
}

} // namespace motifdeck::extract
