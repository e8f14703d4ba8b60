// Values as trees, and their evaluation while a rank's events are expanded.
#pragma once

#include "deck/events/event.hpp"
#include "deck/syntax/tables.hpp"

#include <array>
#include <unordered_map>

namespace motifdeck {

enum class Term : uint8_t {
    constant,
    list,
    variable, // a loop's iteration
    src,
    dst,
    table,
    // Draws.
    normal,
    lognormal,
    uniform,
    exponential,
    empirical,
    // Pure functions of their arguments.
    add,
    subtract,
    multiply,
    divide,
    floor_divide,
    modulo,
    power,
    equal,
    unequal,
    less,
    less_equal,
    both,
    either,
    choose,
    pick,
    min,
    max,
    abs,
    floor,
    ceil,
    round,
    sqrt,
    log2,
    exclusive_or,
    permute,
    unpermute,
};

// Whose number a value is. That decides a table's row, and who shares a draw.
enum class View : uint8_t {
    everyone, // drawn once for all ranks
    own,      // drawn for each rank
    sending,  // the size of a message, at either end
    receiving,
};

// A place in a table's row, or a count of the draws so far.
struct Cursor {
    const Row *row = nullptr;
    size_t run = 0;
    int64_t taken = 0;
    // A copy of that run, which spares two steps through memory; with no times if it is yet to be made.
    Run current = {};
};

struct ValueNode {
    Term term = Term::constant;
    View view = View::everyone;
    double number = 0;
    // A variable's place, or what sets a draw apart from the deck's others.
    uint64_t key = 0;
    const TableIndex *table = nullptr;
    // Its row, if that is known before the rank runs.
    const Row *row = nullptr;
    std::vector<const ValueNode *> args;
    // The last pair that used this table, to spare a look-up.
    mutable Cursor *cursor = nullptr;
    mutable int64_t cursor_pair = none;

    bool constant() const { return term == Term::constant; }
};

// Applies a pure function, or follows a choice, whose deciding arguments are all constants.
double fold(const ValueNode &node);

// What one rank's values depend on as it runs.
class Evaluator {
public:
    Evaluator(uint64_t seed, int64_t rank) : seed_(seed), rank_(rank) {}

    // Throws Error, without a place.
    double operator()(const ValueNode &node) {
        return node.constant() ? node.number : node.term == Term::table ? next_in_table(node) : compute(node);
    }
    // For a message's size. `channel` sets apart the draws for the same pair.
    double operator()(const ValueNode &node, int64_t src, int64_t dst, int64_t channel) {
        src_ = src;
        dst_ = dst;
        channel_ = channel;
        return (*this)(node);
    }

    // One for each open loop, outermost first.
    std::vector<double> variables;
    size_t open_loops = 0;

private:
    double compute(const ValueNode &node);
    double next_in_table(const ValueNode &node);
    double draw(const ValueNode &node);

    using CursorKey = std::array<uint64_t, 2>;
    struct CursorHash {
        size_t operator()(const CursorKey &key) const;
    };
    uint64_t seed_;
    int64_t rank_;
    int64_t src_ = none;
    int64_t dst_ = none;
    int64_t channel_ = 0;
    std::unordered_map<CursorKey, Cursor, CursorHash> cursors_;

public:
    auto &cursors() { return cursors_; }
};

} // namespace motifdeck
