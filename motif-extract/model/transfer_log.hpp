// The transfers between each pair of ranks, as each end saw them. Pairs that saw the same share one history, so the
// work on sizes is done once for them all:
//
//   0>1  key 3: 800 800 960        pairs:      0>1 has history 0, 1>2 has 0, 2>3 has 1
//   1>2  key 3: 800 800 960        histories:  800*2 960, and 64
//   2>3  key 3: 64
#pragma once

#include "packing.hpp"

#include <deque>

namespace motifdeck::extract {

// A pair of ranks, or a rank and none, with the number of something that pairs share.
struct PairLabel {
    int32_t src;
    int32_t dst;
    Id number;
};

class TransferLog {
public:
    struct Transfer {
        Id key;
        Id channel;
        int64_t bytes;
    };
    using Transfers = std::vector<Transfer>;

    explicit TransferLog(int64_t ranks) : open_of_(2 * ranks, no_id) {}

    // For the present rank, in its own order.
    void add(int64_t peer, bool sending, const Transfer &transfer) {
        const auto side = static_cast<Id>(2 * peer + (sending ? 1 : 0));
        const Id place = open_of_.at(side);
        std::vector<Repeated> &own = open_[place != no_id ? place : open(side)];
        if (!own.empty() && own.back().bytes == transfer.bytes && own.back().key == transfer.key &&
            own.back().channel == transfer.channel) {
            ++own.back().times;
        } else {
            own.push_back({transfer, 1});
        }
    }
    // Ranks come in order.
    void end_rank(int64_t rank);
    // After the last rank. Pairs are then in order, and histories are numbered as the pairs first have them.
    void finish();

    const std::deque<PairLabel> &pairs() const { return pairs_; }
    size_t histories() const { return histories_.size(); }
    // What the sender and the receiver logged. Either may be empty.
    void read(Id history, Transfers &sent, Transfers &received) const;

private:
    struct Repeated : Transfer {
        int64_t times;
    };
    Id open(Id side);
    Id store(const std::vector<Repeated> &transfers);

    // The present rank's ends. A side is twice the peer, and one more for sending.
    std::vector<Id> open_of_;
    std::vector<Id> open_sides_;
    std::vector<std::vector<Repeated>> open_;

    // Each distinct end, packed; the first is empty.
    std::vector<std::string> ends_ = {{}};
    Numbering end_numbers_;
    Packer packer_;
    // Until `finish`, these hold the numbers of the senders' and of the receivers' ends.
    // A deque grows without copying, and gives its memory back as it is read.
    std::deque<PairLabel> pairs_;
    std::vector<PairLabel> received_;
    std::vector<std::pair<Id, Id>> histories_;
};

} // namespace motifdeck::extract
