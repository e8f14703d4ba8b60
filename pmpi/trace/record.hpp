// What the recorder hands to the trace writer, and the reader gets back. These layouts and numbers,
// with those of deck/event.hpp's enumerations, are the trace format: only ever append to them.
#pragma once

#include "deck/event.hpp"

#include <array>
#include <string_view>

namespace motifdeck::trace {

constexpr int32_t no_id = -1;
// MPI_COMM_SELF exists without being made, as MPI_COMM_WORLD (0) does.
constexpr int32_t self_comm = 1;
// A wildcard source or tag.
constexpr int32_t any = -2;
// As a root: this rank, on an inter-communicator.
constexpr int32_t own_rank = -3;

// Bits of Shape::marks. The first four make a record part of a later one, without times of its own.
namespace mark {
constexpr uint8_t more = 1U << 0U;      // a wait that completes further requests
constexpr uint8_t list = 1U << 1U;      // a piece of the next call's `list`
constexpr uint8_t recv_list = 1U << 2U; // a piece of its `recv_list`
constexpr uint8_t entry = 1U << 3U;     // this thread enters a call that may block or be answered
constexpr uint8_t entered = 1U << 4U;   // the call belongs where its thread's last `entry` is
constexpr uint8_t untimed = more | list | recv_list | entry;
} // namespace mark

// The part of a call that repeats with the program's loops. Fields mean what they do in an Event,
// but ranks are those of the communicator or window, and objects have the recorder's own ids.
struct Shape {
    Op op = Op::compute;
    uint8_t marks = 0;
    uint16_t flags = 0;
    uint8_t mode = 0;                                   // Mode, or a file's Api
    uint8_t type = static_cast<uint8_t>(Type::float64); // Type, or a file's Access
    Reduce reduce = Reduce::sum;
    Layout layout = Layout::contiguous;
    uint32_t site = 0;
    uint32_t thread = 0;
    int32_t comm = world;
    int32_t to = no_id; // also a collective's root
    int32_t from = no_id;
    int32_t request = no_id;
    int32_t handle = no_id;
    int32_t made = no_id;
};

// A non-blocking receive is recorded as posted. The wait or request_free that ends it names it in
// `request`, and has what the posting lacks: `from` and `recv_tag` for wildcards, `recv_bytes` plus
// one if it is not the posted size, and Flag::cancelled.
// An operation on a named file has the path's key in `count`, and a rename the new key in `block`.
struct Record : Shape {
    int64_t bytes = 0;
    int64_t recv_bytes = 0;
    int64_t count = 0;
    int64_t block = 0;
    int64_t stride = 0;
    int64_t tag = 0;
    int64_t recv_tag = 0;
    int64_t offset = none;

    Record() = default;
    explicit Record(Op operation) { op = operation; }
    bool has(Flag flag) const { return (flags & static_cast<uint16_t>(flag)) != 0; }
    void set(Flag flag) { flags |= static_cast<uint16_t>(flag); }
};

// What a trace counts but cannot give as events.
enum class Omitted : uint8_t {
    pcontrol_pauses,
    unresolved_receives,
    failed_receives,
    failed_calls,
    calls_outside_the_job,
    comm_spawn,
    comm_spawn_multiple,
    comm_connect,
    comm_accept,
    comm_join,
    mapped_files,
    asynchronous_io,
    unknown_persistent_requests,
};
inline constexpr std::array omitted_names = {
    "pcontrol_pauses",
    "unresolved_receives",
    "failed_receives",
    "failed_calls",
    "calls_outside_the_job",
    "MPI_Comm_spawn",
    "MPI_Comm_spawn_multiple",
    "MPI_Comm_connect",
    "MPI_Comm_accept",
    "MPI_Comm_join",
    "mapped_files",
    "asynchronous_io",
    "unknown_persistent_requests",
};
// Whether events may lack their partners after this.
constexpr bool breaks_matching(Omitted what) { return what <= Omitted::failed_receives; }

} // namespace motifdeck::trace
