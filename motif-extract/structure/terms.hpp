// Sequences of tokens with loops in them. Equal things are stored once, and known by number.
#pragma once

#include "packing.hpp"

#include <deque>
#include <unordered_map>

namespace motifdeck::extract {

using Id = uint32_t;
// Tokens at first, and then terms. A token's number is also that of its term and of its shape.
using Sequence = std::vector<Id>;

// Calls of one kind from one place in the program.
struct Token {
    // Tokens of one kind can share a deck line.
    Id kind;
    // Whether several ranks make the call together, so that it marks the same moment on each.
    bool is_joint;
};

// A term without its loop counts.
struct Shape {
    // The shapes in a loop; empty for a token.
    std::vector<Id> body;
    // Whether every iteration has just the shapes of `body`, in that order.
    bool is_regular = true;
    Token token{};
    // About how many deck lines it takes.
    int64_t lines = 1;
    int depth = 0;
    // A bit for each class of ranks that has it, wrapping at 64.
    uint64_t users = 0;

    bool is_loop() const { return !body.empty(); }
};

// Iterations in a row that are the same sequence.
struct Pass {
    Id sequence;
    int64_t times;
};

// A token, or one run of a loop.
struct Term {
    Id shape;
    std::vector<Pass> passes;
    int64_t iterations = 0;
    int64_t tokens = 1;
};

class Terms {
public:
    Terms(const std::vector<Token> &tokens, const std::vector<Sequence> &ranks);

    const Term &operator[](Id term) const { return terms_[term]; }
    const Shape &shape(Id shape) const { return shapes_[shape]; }
    Id shape_of(Id term) const { return shape_of_[term]; }
    size_t shape_count() const { return shapes_.size(); }
    const Sequence &sequence(Id sequence) const { return sequences_[sequence]; }

    Id add_sequence(const Id *first, const Id *last);
    Id regular_shape(const std::vector<Id> &body);
    // A new shape, for a loop whose iterations draw on these shapes.
    Id irregular_shape(std::vector<Id> body);
    Id add_loop(Id shape, std::vector<Pass> passes);
    // Appends iterations, lengthening the last pass if it can.
    void add_pass(std::vector<Pass> &passes, const Id *first, const Id *last, int64_t times = 1);
    // Appends the loop's iterations one after another.
    void unroll(Id term, Sequence &into) const;

    // The same without call sites.
    Id unlabelled_shape(Id shape);
    Id unlabelled_term(Id term);

    // About how many lines the sequences take once they are merged.
    int64_t merged_lines(const std::vector<Sequence> &sequences) const;

private:
    Id add_shape(std::vector<Id> body, bool is_regular);

    // Deques, so that references stay good as they grow.
    std::deque<Shape> shapes_;
    std::deque<Term> terms_;
    std::deque<Sequence> sequences_;
    std::vector<Id> shape_of_;
    std::vector<int64_t> sequence_tokens_;
    Numbering sequence_numbers_;
    std::unordered_map<uint64_t, Id> shape_numbers_;
    std::unordered_map<uint64_t, Id> term_numbers_;
    std::unordered_map<Id, Id> unlabelled_shapes_;
    std::unordered_map<Id, Id> unlabelled_terms_;
};

} // namespace motifdeck::extract
