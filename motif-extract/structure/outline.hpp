// A deck without its numbers: one tree of lines, loops and branches, and each rank's way through it.
#pragma once

#include "deck/source.hpp"
#include "structure/terms.hpp"

namespace motifdeck::extract {

struct Block;

struct Node {
    enum class Is : uint8_t { line, loop, branch };

    Is is = Is::line;
    // Nodes are numbered from 0 over the whole outline.
    Id number = 0;
    // A line's kind.
    Id kind = 0;
    // A loop's body.
    std::unique_ptr<Block> block;
    // A branch is taken if the route's next stop is before this place.
    Id end_place = 0;
    std::vector<Node> taken;
    std::vector<Node> otherwise;
};

struct Stop {
    Id place;
    Id term;
};

struct Block {
    std::vector<Node> nodes;
    // For each sequence that the block stands for, its lines and loops in order, and then a stop past them all.
    std::unordered_map<Id, std::vector<Stop>> routes;
};

struct Outline {
    Terms terms;
    Block top;
    // The route of each sequence given.
    std::vector<Id> routes;
    size_t node_count = 0;
};

Outline find_outline(const std::vector<Token> &tokens, std::vector<Sequence> sequences, bool has_sites,
                     const Progress &progress);

} // namespace motifdeck::extract
