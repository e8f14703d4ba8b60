// Maps a deck's names for one kind of slot to the lowest free numbers.
#pragma once

#include "deck/base/slots.hpp"
#include "deck/events/event.hpp"

#include <array>

namespace motifdeck {

// The deck's lines and the motifs have separate names.
class NamedSlots {
public:
    // None if the name is not in use.
    int64_t find(bool in_motif, int64_t name) const {
        const std::vector<int64_t> &slots = by_name_[in_motif ? 1 : 0];
        return static_cast<size_t>(name) < slots.size() ? slots[name] : none;
    }

    // `name` may be none. If it is in use, its old slot lives on without it.
    int64_t make(bool in_motif, int64_t name) {
        const int64_t slot = pool_.take();
        Owner &owner = grown_to(owners_, slot);
        owner.name = name;
        owner.in_motif = in_motif;
        owner.live = true;
        ++live_;
        if (name != none) {
            grown_to(by_name_[in_motif ? 1 : 0], name, none) = slot;
        }
        return slot;
    }

    void release(int64_t slot) {
        Owner &owner = owners_[slot];
        if (owner.name != none && find(owner.in_motif, owner.name) == slot) {
            by_name_[owner.in_motif ? 1 : 0][owner.name] = none;
        }
        owner.live = false;
        --live_;
        pool_.release(slot);
    }

    // Appends, in order, the live slots of the deck's lines or of the motifs.
    void list(bool in_motif, std::vector<int64_t> &slots) const {
        for (int64_t slot = 0, seen = 0; seen < live_; ++slot) {
            seen += owners_[slot].live ? 1 : 0;
            if (owners_[slot].live && owners_[slot].in_motif == in_motif) {
                slots.push_back(slot);
            }
        }
    }

    int64_t live() const { return live_; }

private:
    struct Owner {
        int64_t name = none;
        bool in_motif = false;
        bool live = false;
    };
    SlotPool pool_;
    std::vector<Owner> owners_;
    std::array<std::vector<int64_t>, 2> by_name_;
    int64_t live_ = 0;
};

} // namespace motifdeck
