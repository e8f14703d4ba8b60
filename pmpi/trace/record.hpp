// What the recorder hands to the trace writer, and the reader gets back. These layouts and numbers,
// with those of deck/events/event.hpp's enumerations, are the trace format: only ever append to them.
#pragma once

#include "deck/events/event.hpp"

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
constexpr uint8_t unsettled = 1U << 5U; // a posted receive, whose match is with the wait that ends it
constexpr uint8_t apart = 1U << 6U;     // its times are no part of any thread's
constexpr uint8_t implied = 1U << 7U;   // the barrier in MPI_Init (count 0) or MPI_Finalize (1); see Note::barrier
constexpr uint8_t untimed = more | list | recv_list | entry;
} // namespace mark

// A communicator of more members than this is stored once for the job, as a Note::group.
constexpr size_t max_listed_members = 8;

// The part of a call that repeats with the program's loops. Fields mean what they do in an Event,
// but ranks are those of the communicator or window, and objects have the recorder's own ids.
// For file operations, see file_record.hpp.
struct Shape {
    Op op = Op::compute;
    uint8_t marks = 0;
    uint8_t mode = 0;
    uint8_t type = static_cast<uint8_t>(Type::float64);
    Reduce reduce = Reduce::sum;
    Layout layout = Layout::contiguous;
    Memory memory = Memory::plain;
    Memory recv_memory = Memory::plain;
    uint32_t flags = 0;
    uint32_t site = 0;
    uint32_t thread = 0;
    int32_t comm = world;
    int32_t to = no_id; // also a collective's root
    int32_t from = no_id;
    int32_t request = no_id;
    int32_t handle = no_id;
    int32_t made = no_id;
    // A wait also ends this many requests, whose ids follow on from `request`.
    int32_t further = 0;
};

// An unsettled receive is as it was posted. The wait or request_free that ends it names it in
// `request`, and has what the posting lacks: `from` and `recv_tag` for wildcards, `recv_bytes` plus
// one if it is not the posted size, and Flag::cancelled.
// A large communicator has its group's key in `count` in place of a `list`, and in `block` for a `recv_list`.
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
    bool has(Flag flag) const { return (flags & static_cast<uint32_t>(flag)) != 0; }
    void set(Flag flag) { flags |= static_cast<uint32_t>(flag); }
};

// What the end of a request showed that its start did not.
struct Completion {
    int32_t request;
    int32_t from;
    int64_t tag;
    int64_t bytes_plus_one;
    bool cancelled;

    bool says_more() const { return cancelled || from != no_id || bytes_plus_one != 0; }
};

inline void settle(Record &posted, const Completion &completion) {
    if (completion.cancelled) {
        // It matches nothing, so any peer and tag will do for a wildcard.
        posted.set(Flag::cancelled);
        posted.from = posted.from == any ? 0 : posted.from;
        posted.recv_tag = posted.recv_tag == any ? 0 : posted.recv_tag;
        posted.recv_bytes = 0;
        return;
    }
    if (completion.from != no_id) {
        posted.from = completion.from;
        posted.recv_tag = completion.tag;
    }
    if (completion.bytes_plus_one != 0) {
        posted.recv_bytes = completion.bytes_plus_one - 1;
    }
}

// A record with the compute before it and the time inside it, in the unit of a TickRate.
struct alignas(16) TimedRecord {
    Record record;
    int64_t gap_ticks;
    int64_t duration_ticks;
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
    mapped_bytes,
    unknown_hints,
    other_file_calls,
    unrecorded_file_calls,
    helper_programs,
    nccl_traffic,
    calls_of_a_newer_mpi,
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
    "mapped_bytes",
    "unknown_hints",
    "other_file_calls",
    "unrecorded_file_calls",
    "helper_programs",
    "nccl_traffic",
    "calls_of_a_newer_mpi",
};
// Whether events may lack their partners after this.
constexpr bool breaks_matching(Omitted what) { return what <= Omitted::failed_receives; }

} // namespace motifdeck::trace
