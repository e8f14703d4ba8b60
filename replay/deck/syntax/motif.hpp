// A motif is defined once, as the plain operations that one rank runs for one deck line.
#pragma once

#include "deck/syntax/deck.hpp"

namespace motifdeck {

constexpr std::string_view axis_letters = "xyztuvw";

// One [MOTIF] line, as one rank sees it. Asking for a key that the line lacks gives its default.
class MotifCall {
public:
    virtual ~MotifCall() = default;
    virtual int64_t rank() const = 0;
    virtual int64_t ranks() const = 0;
    // The same on every rank, and different for each line of the deck.
    virtual int64_t line() const = 0;
    // Whether the line itself gives the key.
    virtual bool has(std::string_view key) const = 0;

    // For sizes, times and counts, which may change as the deck runs: the value's items (one unless
    // it has commas) as expressions, ready to stand in a plain operation or a larger expression.
    virtual std::vector<std::string> values(std::string_view key) const = 0;
    virtual std::string value(std::string_view key) const = 0;
    // For what shapes the motif: these refuse a value that changes as the deck runs. Yes is 1, no 0.
    virtual std::vector<int64_t> integers(std::string_view key) const = 0;
    virtual int64_t integer(std::string_view key) const = 0;
    virtual double number(std::string_view key) const = 0;
    // The ranks for which the key, a condition of `rank`, holds.
    virtual std::vector<int64_t> ranks_where(std::string_view key) const = 0;
    // The whole of this rank's row, if the key names a table; else the key's items. `none` is left out.
    virtual std::vector<int64_t> row(std::string_view key) const = 0;
    // One of the key's words in lower case, or a text key's text without its quotes.
    virtual std::string word(std::string_view key) const = 0;

    // Throws Error with the file and line.
    [[noreturn]] virtual void fail(const std::string &message) const = 0;
};

// What a key holds. Whatever treats sizes, times or the author's own words apart asks this, and keeps no list.
enum class Meaning : uint8_t {
    // Formulas.
    size,   // bytes, or cells
    time,   // nanoseconds
    count,  // how many times, or how many of something
    peer,   // a rank
    number, // anything else: a grid, a condition, a tag, a slot's name
    // Not formulas.
    word,     // one of the key's words
    phrase,   // the key's words, numbers and signs, as in calls=irecv+send,wait
    text,     // the author's own text, such as a path
    label,    // the author's own name for something
    rank_set, // 0,2,4-5
    groups,   // 0-1|2-3
};
constexpr bool is_formula(Meaning meaning) { return meaning <= Meaning::number; }

struct MotifKey {
    std::string_view name;
    Meaning meaning;
    // As it would be written in a deck; empty if there is none, and the motif must then ask `has`.
    std::string_view fallback;
    // The choices of a word, or what a phrase is made of. There, `axis_letters` stands for any run of those letters.
    std::vector<std::string_view> words = {};
    // StressBench's letter for this key, as in `-x 2000`.
    char flag = 0;
};

struct Motif {
    std::string_view name;
    // Besides those of every line: gap, gaps, iterations (-i), on, if and name.
    // The keys memory and recv_memory, which all motifs also take, reach each buffer of the expansion.
    std::vector<MotifKey> keys;
    // [OP] lines, collectives and blocks. The names of its requests and open files are its own, and
    // a bare `wait` waits for its own requests only. Communicators and tags are the deck's.
    std::vector<Statement> (*expand)(const MotifCall &call);
};

// Every file in motifs/ gives one family; motifs/registry.cpp lists them.
const std::vector<Motif> &motifs();

// Shorthands for writing expansions.
Statement op(std::string name);
// `index` names the iteration in the body; begin it with `_`, which no deck can.
Statement loop(std::string count, std::string index, std::vector<Statement> body);
// Evaluates `value` once each time the body runs, and gives it a name that begins with `_`.
Statement let(std::string name, std::string value, std::vector<Statement> body);

} // namespace motifdeck
