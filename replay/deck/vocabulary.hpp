// The one table of operations: their names in a deck, and the keys that each takes.
#pragma once

#include "deck/event.hpp"

#include <optional>
#include <string_view>

namespace motifdeck {

// What a number means, which decides how a deck evaluates and a converter may summarise it.
enum class Role : uint8_t {
    time,     // gap
    sent,     // bytes from this rank to `to`; both ends evaluate it for the same pair
    received, // bytes from `from` to this rank
    block,    // bytes that all members of a collective agree on
    shares,   // the `bytes` of a vector collective: evaluated for each pair, to fill the event's lists
    size,     // bytes that only this rank needs to know
    rank,
    tag,
    comm, // a slot's name; a deck may name slots freely
    request,
    window,
    open_file,
    number,
};

struct NumberKey {
    std::string_view name;
    int64_t Event::*member;
    Role role;
};

// A key whose value is a word: an enumeration, or a flag (no, yes). The first word is the default
// unless `Event{}` says otherwise.
struct WordKey {
    std::string_view name;
    std::vector<std::string_view> words;
    size_t (*get)(const Event &);
    void (*set)(Event &, size_t word);
};

// A key that gives `list` or `recv_list` directly: `requests`, `peers`, `destinations` and `sources`
// are lists of values, `members` and `remote` are rank sets.
struct ListKey {
    std::string_view name;
    List Event::*member;
};

inline const std::vector<std::string_view> memory_words = {"plain", "pinned", "device", "managed"};

struct OpInfo {
    Op op;
    std::string_view name;
    // Whether `i` before the name gives a non-blocking form, which adds the key `request`.
    bool nonblocking;
    // A deck leaves a key out when its value is that of `Event{}`.
    std::vector<NumberKey> numbers;
    std::vector<WordKey> words;
    std::vector<ListKey> lists;
};

const OpInfo &op_info(Op op);

struct OpName {
    Op op;
    bool nonblocking;
};
std::optional<OpName> find_op(std::string_view lower_case_name);

// Bytes in one element.
int64_t type_bytes(Type type);

} // namespace motifdeck
