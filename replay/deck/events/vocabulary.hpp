// The one table of operations: their names in a deck, and the keys that each takes.
#pragma once

#include "deck/events/event.hpp"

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

// Of any one operation.
constexpr size_t most_numbers = 12;

struct NumberKey {
    std::string_view name;
    int64_t Event::*member;
    Role role;
    // Whether it holds the number of a file or folder. They are numbered together.
    bool names_file = false;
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

// The MPI-IO hints that a deck may hold, and their values other than numbers. Traces hold places in these lists, so
// only ever append. The number of cb_config_list is the N of "*:N".
inline const std::vector<std::string_view> hint_keys = {
    "striping_factor",
    "striping_unit",
    "cb_nodes",
    "cb_buffer_size",
    "cb_block_size",
    "cb_config_list",
    "collective_buffering",
    "access_style",
    "nb_proc",
    "num_io_nodes",
    "ind_rd_buffer_size",
    "ind_wr_buffer_size",
    "direct_read",
    "direct_write",
    "romio_cb_read",
    "romio_cb_write",
    "romio_ds_read",
    "romio_ds_write",
    "romio_no_indep_rw",
    "romio_cb_pfr",
    "romio_cb_fr_alignment",
    "romio_cb_ds_threshold",
    "romio_cb_alltoall",
    "romio_min_fdomain_size",
    "romio_lustre_co_ratio",
    "romio_lustre_coll_threshold",
    "romio_lustre_ds_in_coll",
    "cray_cb_nodes_multiplier",
    "cray_cb_write_lock_mode",
    "IBM_largeblock_io",
};
inline const std::vector<std::string_view> hint_words = {
    "number",      "enable",       "disable",    "automatic",          "true",   "false", "read_once", "write_once",
    "read_mostly", "write_mostly", "sequential", "reverse_sequential", "random",
};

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
