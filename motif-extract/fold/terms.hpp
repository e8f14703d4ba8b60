// Sequences of tokens with loops in them. Equal things are stored once, and known by number.
#pragma once

#include "packing.hpp"

#include <deque>

namespace motifdeck::extract {

using Sequence = std::vector<Id>;

// One step, or one call of a rank's own. All are hashes.
struct Token {
    // Tokens of one kind can share a deck line.
    uint64_t kind;
    uint64_t site;
    // Sharing a line with other values costs a table.
    uint64_t values;
};

// Iterations in a row that are the same sequence.
struct Pass {
    Id sequence;
    int64_t times;
};

// A token, or one run of a loop. A token's number is also that of its term.
struct Term {
    // Empty for a token.
    std::vector<Pass> passes;
    // What it is without its loop counts: with call sites, and without. A loop round one term has that term's.
    uint64_t shape = 0;
    uint64_t blind_shape = 0;
    // A bit for each kind of token in it, wrapping at 64.
    uint64_t kinds = 0;
    int64_t iterations = 1;
    int64_t tokens = 1;
    // About how many deck lines it takes, and how deep they nest.
    int64_t lines = 1;
    int depth = 0;
    // Whether it is a token, or a loop that one line can say.
    bool is_line = true;
};

class Terms {
public:
    explicit Terms(std::vector<Token> tokens);

    const Term &operator[](Id term) const { return terms_[term]; }
    const Token &token(Id term) const { return tokens_[term]; }
    const Sequence &sequence(Id number) const { return sequences_[number]; }

    Id add_sequence(const Id *first, const Id *last);
    Id add_sequence(const Sequence &terms) { return add_sequence(terms.data(), terms.data() + terms.size()); }
    // `anchor` gives the shape of a loop whose iterations differ in theirs.
    Id add_loop(std::vector<Pass> passes, const Term *anchor = nullptr);
    // Appends iterations, lengthening the last pass if it can.
    static void add_pass(std::vector<Pass> &passes, Pass more);
    // A token counts as a loop that runs once.
    std::vector<Pass> passes_of(Id term);

private:
    std::vector<Token> tokens_;
    // Deques, so that references stay good as they grow.
    std::deque<Term> terms_;
    std::deque<Sequence> sequences_;
    Numbering sequence_numbers_;
    ByHash<Id> loops_;
};

} // namespace motifdeck::extract
