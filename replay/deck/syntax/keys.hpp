// What an [OP] or [MOTIF] line names, and the keys that it may have.
#pragma once

#include "deck/events/vocabulary.hpp"
#include "deck/syntax/motif.hpp"

namespace motifdeck {

// Either a motif of the library or a plain operation.
struct Callee {
    const Motif *motif = nullptr;
    OpName name{};
};

// Throws Error, without a place.
Callee find_callee(Kind kind, std::string_view name);

struct KeyInfo {
    std::string_view name;
    Meaning meaning = Meaning::number;
    const std::vector<std::string_view> *words = nullptr;
};

std::vector<KeyInfo> keys_of(const Callee &callee);
// The keys of any statement, with "" for what follows its tag. A procedure's own parameters are numbers.
// Throws Error, without a place.
std::vector<KeyInfo> keys_of(const Statement &statement);

// Refuses a phrase with a word that is not the key's. Throws Error, without a place.
void check_phrase(const KeyInfo &key, std::string_view phrase);

// The place of a word among a key's choices. Throws Error, without a place.
size_t find_word(std::string_view key, std::string_view word, const std::vector<std::string_view> &words);

// What StressBench's `-x 2000` means on a line of that motif. Throws Error, without a place.
Arg flag_argument(std::string_view motif, std::string_view flag, const std::string &value);

} // namespace motifdeck
