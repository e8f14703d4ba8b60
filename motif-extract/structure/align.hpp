// Lays the sequences of one block side by side, so that terms which can share a line or a loop do.
#pragma once

#include "structure/terms.hpp"

namespace motifdeck::extract {

struct Alignment {
    // For each sequence, the place of each of its terms. Places rise along a sequence.
    std::vector<std::vector<Id>> places;
    size_t place_count = 0;
};

class Aligner {
public:
    // `effort` bounds the comparisons in all; beyond it, only equal shapes share a place.
    Aligner(const Terms &terms, int64_t effort) : terms_(terms), effort_(effort) {}

    Alignment align(const std::vector<Sequence> &sequences);

private:
    struct Place {
        Id id;
        // The first is the one that unequal shapes are compared with.
        std::vector<Id> shapes;
        uint64_t users;
    };
    struct Contents {
        std::vector<Id> tokens;
        std::vector<Id> kinds;
    };
    // A place's index, and a term's.
    using Match = std::pair<size_t, size_t>;

    bool holds(size_t place, Id shape) const;
    int64_t likeness(size_t place, Id shape);
    int64_t loop_likeness(Id first, Id second, bool on_other_ranks);
    const Contents &contents(Id shape);

    std::vector<Match> match(const std::vector<Id> &shapes);
    std::vector<Match> match_in_order(const std::vector<Id> &shapes) const;
    std::vector<Match> match_window(const std::vector<Id> &shapes, Match first, Match last);
    void drop_chance_matches(const std::vector<Id> &shapes, std::vector<Match> &matches) const;

    const Terms &terms_;
    int64_t effort_;
    std::vector<Place> places_;
    std::unordered_map<Id, Contents> contents_;
    std::unordered_map<uint64_t, int64_t> loop_likenesses_;
};

} // namespace motifdeck::extract
