// Finds the stretches of a run that are instances of library motifs.
#pragma once

#include "deck/deck.hpp"
#include "deck/source.hpp"

namespace motifdeck::extract {

// Where a motif line takes one number from: item `item` of `key`. An empty key means nowhere, and the
// number is then as the line's expansion gives it. A rank evaluates an item only for the events bound to
// it, once for each, in order. Items that nothing binds may be 0, or left off the end of the list.
struct Binding {
    std::string key;
    size_t item = 0;
};

// The keys that give one event's gap, sent (or written) bytes, received bytes, and layout's block.
struct EventBindings {
    Binding gap;
    Binding bytes;
    Binding recv_bytes;
    Binding block;
    // A checkpoint's open: the key's value is the event's file minus `file_shift`, the same on all ranks.
    Binding file;
    int64_t file_shift = 0;
};

struct MotifMatch {
    // An index into Recogniser::lines.
    size_t line;
    // One for each event that the instance covers; never empty.
    std::vector<EventBindings> events;
};

class RankMatcher {
public:
    virtual ~RankMatcher() = default;
    // The instance that begins at events[0], or null. Call it at each position of the rank's stream in
    // order, skipping the events that a match covers. `count` is at least the lookahead, or all that
    // is left.
    virtual const MotifMatch *match(const Event *events, size_t count) = 0;
};

class Recogniser {
public:
    virtual ~Recogniser() = default;
    // [MOTIF] lines with their shape (grid, order, style) and without the keys that bindings name.
    virtual const std::vector<Statement> &lines() const = 0;
    virtual size_t lookahead() const = 0;
    virtual std::unique_ptr<RankMatcher> matcher(int64_t rank) const = 0;
};

// Studies the start of a tidied run (see tidy/tidy.hpp). A small run has several equal descriptions, as
// short axes hide direction and periodicity; `hints` are the motif lines of another run of the same code,
// and their shapes are preferred wherever they fit.
std::unique_ptr<Recogniser> make_recogniser(const Source &run, const Progress &progress,
                                            const std::vector<Statement> &hints = {});

} // namespace motifdeck::extract
