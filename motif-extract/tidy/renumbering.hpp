// Gives a rank's slots the lowest free numbers again, after events have been dropped or moved.
#pragma once

#include "deck/expand/named_slots.hpp"

#include <map>
#include <set>

namespace motifdeck::extract {

class Renumbering {
public:
    Renumbering() { comms_.make(false, world); }

    // False if the event uses a slot that nothing made, and so cannot stay. Its wait list is then this object's.
    bool apply(Event &event);
    // Once the rank has ended: one by one, the events that finish what it left in flight. False after the last.
    bool finish(Event &event);

private:
    bool apply_wait(Event &event);
    NamedSlots *slots_of_handle(Op op);

    NamedSlots requests_;
    NamedSlots comms_;
    NamedSlots windows_;
    NamedSlots files_;
    std::vector<int64_t> waited_;
    // Requests that hold a probed message, and (window, target) for each lock held.
    std::set<int64_t> probed_;
    std::set<std::pair<int64_t, int64_t>> locks_;
    // Partitioned sends, with the partitions that are not yet marked as ready.
    std::map<int64_t, std::vector<bool>> unready_;
};

} // namespace motifdeck::extract
