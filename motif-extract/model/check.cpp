#include "model/check.hpp"

#include "model/tape_writer.hpp"

#include <algorithm>
#include <unordered_set>

namespace motifdeck::extract {
namespace {

enum Fault : uint8_t { no_fault, calls, sizes, kept_sizes, numbers };
constexpr const char *fault_texts[] = {"", "makes other calls", "sends other sizes",
                                       "has other sizes in its collectives or files", "has other sizes or times"};

Fault fault_of(const RankTape &wanted, const RankTape &got, bool exact) {
    const auto is_near = [](const RankTape::Traffic &a, const RankTape::Traffic &b) {
        return a.peer == b.peer && a.histogram == b.histogram && 100 * std::abs(a.bytes - b.bytes) <= a.bytes;
    };
    if (exact ? wanted.identity != got.identity : wanted.essence != got.essence) {
        return calls;
    }
    if (!std::equal(wanted.sent.begin(), wanted.sent.end(), got.sent.begin(), got.sent.end(), is_near)) {
        return sizes;
    }
    if (wanted.kept != got.kept) {
        return kept_sizes;
    }
    return exact && (wanted.numbers != got.numbers || wanted.tail_ns != got.tail_ns) ? numbers : no_fault;
}

} // namespace

Tape compared_tape(const Source &deck, const Tape &run, bool exact, const Progress &progress, Team &team) {
    std::mutex mutex;
    std::unordered_set<uint64_t> seen;
    TapeMaker maker(run.size(), [&](int64_t rank, RankTape &own) {
        own.fault = fault_of(run.ranks[rank], own, exact);
        own.numbers.clear();
        own.sent.clear();
        // The critical path needs the entries of only one of the ranks that have the same.
        const std::lock_guard lock(mutex);
        own.entries.resize(seen.insert(own.bursts_hash).second ? own.entries.size() : 0);
    });
    return maker.finish(deck, progress, team);
}

std::string difference(const Tape &compared) {
    for (int64_t rank = 0; rank < compared.size(); ++rank) {
        if (const int64_t fault = compared.ranks[rank].fault; fault != no_fault) {
            return "rank " + std::to_string(rank) + " " + fault_texts[fault];
        }
    }
    return "";
}

} // namespace motifdeck::extract
