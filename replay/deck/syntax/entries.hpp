// Cuts a deck's text into tagged entries, and an entry into keys and values.
#pragma once

#include "deck/syntax/deck.hpp"

namespace motifdeck {

// A line with a tag, and the lines that continue it.
struct Entry {
    // In lower case, without brackets.
    std::string tag;
    // Without comments. Its lines are still apart.
    std::string text;
    int line = 0;
    // Where it stands in the deck's text.
    size_t begin = 0;
    size_t end = 0;
};

class Entries {
public:
    Entries(std::string_view text, std::string file);
    // False at the end. Throws Error.
    bool next(Entry &entry);

private:
    // The line at the current place, without its comment and outer blanks.
    std::string_view peek(size_t &line_end) const;

    std::string_view text_;
    std::string file_;
    size_t at_ = 0;
    int line_ = 1;
};

struct Words {
    // What stands before the first key.
    std::string head;
    std::vector<Arg> args;
};

// Keys come back in lower case. Throws Error, without a place.
Words split_keys(std::string_view text);

} // namespace motifdeck
