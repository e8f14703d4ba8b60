#include "player/persistent.hpp"

#include "player/check.hpp"

namespace motifdeck {
namespace {

// Sizes that never repeat must not fill the memory. A request counts as at least `least_held_bytes`.
constexpr size_t most_held_bytes = size_t{256} << 20U;
constexpr size_t least_held_bytes = size_t{16} << 10U;
constexpr size_t most_signatures = 64;
// How many equal shared requests can be in flight before one has to wait for the oldest.
constexpr size_t shared_turns = 8;

} // namespace

std::shared_ptr<Restartable> PersistentRequests::own(uint64_t comm, const Signature &signature, size_t bytes) {
    Turns *turns = &own_[comm][signature];
    if (turns->requests.empty() && own_bytes_ > most_held_bytes) {
        own_.clear();
        own_bytes_ = 0;
        turns = &own_[comm][signature];
    }
    auto &requests = turns->requests;
    turns->next = turns->next < requests.size() ? turns->next : 0;
    // A request in flight is also held by its transfer.
    if (requests.empty() || requests[turns->next].use_count() > 1) {
        turns->next = requests.size();
        requests.push_back(std::make_shared<Restartable>());
        own_bytes_ += std::max(bytes, least_held_bytes);
    }
    return requests[turns->next++];
}

std::shared_ptr<Restartable> PersistentRequests::shared(uint64_t comm, const Signature &channel,
                                                        const Signature &signature) {
    BySignature<Turns> &known = shared_[comm][channel];
    if (known.size() >= most_signatures && known.count(signature) == 0) {
        return nullptr;
    }
    Turns &turns = known[signature];
    const size_t turn = turns.next++ % shared_turns;
    if (turn == turns.requests.size()) {
        // The turns share their buffers, as nearly always only one is in flight.
        Restartable &made = *turns.requests.emplace_back(std::make_shared<Restartable>());
        made.out = turns.requests[0]->out;
        made.in = turns.requests[0]->in;
    } else if (turns.requests[turn].use_count() > 1) {
        check_mpi(MPI_Wait(&turns.requests[turn]->request, MPI_STATUS_IGNORE));
    }
    return turns.requests[turn];
}

void PersistentRequests::forget(uint64_t comm) {
    own_.erase(comm);
    shared_.erase(comm);
}

void PersistentRequests::clear() { *this = {}; }

} // namespace motifdeck
