// What a deck must keep of a run, small enough to hold for every rank and to compare.
#pragma once

#include "deck/comms.hpp"
#include "deck/source.hpp"
#include "packing.hpp"

namespace motifdeck::extract {

// A hash of the operation and its words.
uint64_t hash_words(const Event &event);

struct RankDigest {
    struct Traffic {
        int64_t bytes = 0;
        uint64_t histogram = 0;
    };

    // Every call in order, with all the numbers that must stay as they are.
    uint64_t calls = 0;
    // Sums to zero over the ranks if each receive has the size of its send.
    uint64_t unmatched = 0;
    int64_t events = 0;
    int64_t compute_ns = 0;
    // Messages sent, by receiver.
    std::map<int64_t, Traffic> sent;
};

using Digest = std::vector<RankDigest>;

class Digester {
public:
    // With `exact`, every size and gap must stay as it is.
    Digester(int64_t rank, int64_t ranks, bool exact) : rank_(rank), exact_(exact), comms_(ranks) {}

    // Returns a hash of the call without its sizes, offset and times.
    uint64_t add(const Event &event);
    // The communicator of the event last added.
    const Comm &comm() const { return *comm_; }
    RankDigest finish();

private:
    struct Channel {
        uint64_t id;
        int64_t peer;
        bool sending;
        bool is_message;
        uint64_t sizes = 0;
        RankDigest::Traffic traffic;
    };
    void add_transfer(const Event &event, int64_t peer, bool sending, int64_t bytes);

    int64_t rank_;
    bool exact_;
    Comms comms_;
    const Comm *comm_ = nullptr;
    int64_t comm_slot_ = none;
    int64_t gap_ns_ = 0;
    uint64_t share_totals_ = 0;
    Numbering channel_numbers_;
    std::vector<Channel> channels_;
    RankDigest digest_;
};

// Of the deck's first job. Throws Error.
Digest digest_of(const std::shared_ptr<const Deck> &deck, int64_t ranks, bool exact, const Progress &progress);

// How the deck's calls and sizes fall short of the run's; empty if they do not.
std::string difference(const Digest &run, const Digest &deck);

} // namespace motifdeck::extract
