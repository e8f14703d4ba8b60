// A loop of Waitany or Waitsome completes its requests in an order that is the machine's, not the program's. Where no
// other call comes between, waiting for them one by one in the order posted does the same, and repeats.
#pragma once

#include "deck/source.hpp"

#include <unordered_map>
#include <unordered_set>

namespace motifdeck::extract {

using Sites = std::unordered_set<uint32_t>;

// When each of a rank's live requests was posted.
class PostingOrder {
public:
    void follow(const Event &event);
    int64_t of(int64_t slot) const { return static_cast<size_t>(slot) < places_.size() ? places_[slot] : 0; }

private:
    std::vector<int64_t> places_;
    int64_t posted_ = 0;
};

// Adds to `varying` the sites at which one rank's runs of waits come in more than one order.
class WaitWatcher {
public:
    explicit WaitWatcher(Sites &varying) : varying_(varying) {}
    // Null at the rank's end.
    void follow(const Event *event);

private:
    Sites &varying_;
    PostingOrder posted_;
    // The current run of waits.
    uint32_t site_ = 0;
    int64_t first_ = 0;
    int64_t requests_ = 0;
    uint64_t order_ = 0;
    // By site and number of requests.
    std::unordered_map<uint64_t, uint64_t> orders_;
};

std::unique_ptr<EventStream> wait_in_posting_order(std::unique_ptr<EventStream> stream, const Sites &sites);

} // namespace motifdeck::extract
