// Folds sequences of tokens into one tree of lines, loops and branches that gives each of them back.
//
//   a b c b c d a b c b c b c e d
//   a (b c)*2 d a (b c)*3 e d            repeats.cpp: what repeats exactly, but for the counts of inner loops
//   (a (b c)*n e? d)*2                   resemble.cpp: iterations that are only alike, where one loop prints shorter
//
// merge.cpp lays the iterations of a loop side by side, which gives the tree and its one cost: the printed size, with
// the conditions and tables that it needs. Nothing here looks at a time, so structure does not depend on timing.
#pragma once

#include "fold/terms.hpp"

#include <memory>

namespace motifdeck::extract {

// For each sequence that a block gives back: the term at each of the block's slots, or no_id.
using Fillings = ByHash<std::vector<Id>>;

struct Node {
    enum class Is : uint8_t { line, loop, branch };
    Is is = Is::line;
    // Counts from 0 over the tree.
    Id number = 0;
    // A branch is taken if this slot has a term. A loop with none there runs no times.
    size_t slot = 0;
    // Of a line: one of its tokens.
    Id token = 0;
    std::vector<Node> body;
    std::vector<Node> otherwise;
    // Of a loop's body.
    std::shared_ptr<const Fillings> fillings;
};

class Folded {
public:
    // `times` says how often each sequence comes, which decides what the others are lined up with.
    Folded(std::vector<Token> tokens, std::vector<Sequence> sequences, const std::vector<int64_t> &times);

    const std::vector<Node> &nodes() const { return top_.body; }
    Id node_count() const { return node_count_; }

    // Goes through the tree as one of the sequences does. It calls visitor.line(node) for each token, and
    // visitor.count(node, n) with each loop's iterations, and with 1 or 0 at each branch.
    // Before each iteration of a loop but the first, it calls visitor.again(loop).
    template <typename Visitor>
    void walk(size_t sequence, Visitor &visitor) const {
        walk(top_.body, top_.fillings->at(folded_[sequence]), visitor);
    }

private:
    template <typename Visitor>
    void walk(const std::vector<Node> &nodes, const std::vector<Id> &filling, Visitor &visitor) const {
        for (const Node &node : nodes) {
            const Id term = filling[node.slot];
            if (node.is == Node::Is::line) {
                visitor.line(node);
            } else if (node.is == Node::Is::branch) {
                visitor.count(node, term != no_id ? 1 : 0);
                walk(term != no_id ? node.body : node.otherwise, filling, visitor);
            } else if (term == no_id || terms_[term].passes.empty()) {
                visitor.count(node, term != no_id ? 1 : 0);
                if (term != no_id) {
                    visitor.line(node.body[0]);
                }
            } else {
                visitor.count(node, terms_[term].iterations);
                for (const Pass &pass : terms_[term].passes) {
                    const std::vector<Id> &inner = node.fillings->at(pass.sequence);
                    for (int64_t time = 0; time < pass.times; ++time) {
                        if (time > 0 || &pass != terms_[term].passes.data()) {
                            visitor.again(node);
                        }
                        walk(node.body, inner, visitor);
                    }
                }
            }
        }
    }

    Terms terms_;
    std::vector<Id> folded_;
    Node top_;
    Id node_count_ = 0;
};

// The first two stages.
void fold_repeats(Terms &terms, std::vector<Sequence> &sequences);
void fold_resemblances(Terms &terms, std::vector<Sequence> &sequences);

// What a loop's body would cost with these iterations, in hundredths of a line. A search asks for many loops that hold
// the same inner ones, so it remembers them all.
class MergeCosts {
public:
    explicit MergeCosts(Terms &terms) : terms_(terms) {}
    int64_t operator()(const std::vector<Pass> &iterations);

private:
    Terms &terms_;
    ByHash<int64_t> known_;
};

// What a line of a deck costs, and a key or a formula that is added to one.
constexpr int64_t line_cost = 100;
constexpr int64_t key_cost = 25;

} // namespace motifdeck::extract
