// The event vocabulary: what every source of a run yields and every consumer takes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace motifdeck {

// No rank, slot or offset.
constexpr int64_t none = -1;
// The communicator slot that holds all ranks of the job, in order.
constexpr int64_t world = 0;

// Beside each operation are the fields that it uses. Every rank in an event is a rank of the job,
// whatever the communicator. An operation is non-blocking if it has a `request`.
enum class Op : uint8_t {
    compute, // only gap_ns; work, count (threads)

    send,     // comm to tag bytes, mode layout block, count (partitions, or 0)
    recv,     // comm from recv_tag recv_bytes, layout block, count (partitions, or 0)
    sendrecv, // both halves; either peer may be none; Flag::in_place for Sendrecv_replace
    probe,    // comm from recv_tag: blocks until the message is there, and leaves it
    mprobe,   // comm from recv_tag recv_bytes made: takes the message into request slot `made`
    mrecv,    // handle (an mprobe's request slot): receives it. Imrecv has request == handle.
    pready,   // handle (a request slot), offset and count: marks partitions as ready

    wait,         // list: the request slots that complete here, and are then free
    poll,         // count: tests or probes that found nothing; gap_ns is all the time around them
    cancel,       // handle (a request slot), which a later wait or request_free releases
    request_free, // handle (a request slot): the operation goes on, the slot is free

    // Collectives use comm; `bytes` is one rank's block. Reductions also use type and reduce.
    barrier,
    bcast,  // root
    reduce, // root
    allreduce,
    scan,
    exscan,
    gather,  // root
    scatter, // root
    allgather,
    alltoall,
    reduce_scatter_block,
    gatherv,        // root, bytes (own); on the root, recv_list (bytes from each member)
    scatterv,       // root, recv_bytes (own); on the root, list (bytes to each member)
    allgatherv,     // bytes (own), recv_list (each member's block)
    reduce_scatter, // bytes (own result), recv_list (each member's result)
    alltoallv,      // list (bytes to each member), recv_list (bytes from each)
    alltoallw,      // as alltoallv
    // On a communicator from comm_graph. The lists follow its destinations and sources.
    neighbor_allgather,
    neighbor_alltoall,
    neighbor_allgatherv, // bytes (own), recv_list
    neighbor_alltoallv,  // list, recv_list

    // These make communicator slot `made` (none on a rank left out) from parent `comm`. `list` has
    // its ordered members, and `recv_list` the remote group of an inter-communicator.
    comm_dup,   // no lists: the parent's, with its neighbours; may be non-blocking
    comm_split, // any creation that is collective over the parent
    comm_group, // any creation that is collective over the members alone; also MPI_COMM_SELF
    comm_inter, // parent is the local group
    comm_merge, // parent is an inter-communicator
    comm_graph, // the parent's members; `list` has destinations and `recv_list` sources
    comm_free,  // comm

    win_create, // comm, made (a window slot), bytes
    // The rest use handle (a window slot).
    win_free,
    put,            // to, offset (bytes into the target's window), bytes
    get,            // as put
    accumulate,     // as put; type, reduce
    get_accumulate, // as accumulate; also Fetch_and_op and Compare_and_swap
    fence,
    lock,      // to (none for all), Flag::exclusive
    unlock,    // to (none for all)
    flush,     // to (none for all), Flag::local
    win_post,  // list (ranks)
    win_start, // list (ranks)
    win_complete,
    win_wait,

    // A file or a folder is a number that all ranks agree on; ranks that name the same number share it. An operation
    // with `file` also has the `folder` that it lies in (none: the top one). All may have `worker`.
    open,      // file, made (a file slot), api, access, comm (for MPI-IO and HDF5), the flags of open(2)
    close,     // handle (a file slot)
    read,      // handle, bytes, offset (none: where the last access ended), via, Flag::collective;
               // a file view cuts the access into pieces of `block` bytes, `stride` bytes apart
    write,     // as read
    sync,      // handle, Flag::dsync; Flag::local flushes only the process's own buffer
    resize,    // handle, bytes; Flag::allocate reserves the bytes from `offset` on, and never shortens
    stat,      // file; Flag::missing if it is not there, Flag::directory if it is a folder
    unlink,    // file
    rename,    // file, made (its new number), offset (its new folder), Flag::directory
    mkdir,     // file
    rmdir,     // file
    readdir,   // file, count (its entries): reads a whole folder
    fstat,     // handle
    buffer,    // handle, block: the size of the stream's buffer. With 0, each piece of an access is a system call.
    hint,      // hint, and offset (its number) or hint_word: for this rank's next open or set_hints
    set_hints, // handle: collective
    exit,      // the worker ends; its number is then free
    join,      // tag (a worker; 0 for all): the rank waits for what that has been given so far

    plugin, // a user's own motif; its arguments are on deck line `site`
};
constexpr size_t op_count = static_cast<size_t>(Op::plugin) + 1;

enum class Mode : uint8_t { standard, synchronous, buffered, ready };
// Element types, kept for reductions only. The pairs are those of MINLOC and MAXLOC.
enum class Type : uint8_t {
    byte,
    int8,
    int16,
    int32,
    int64,
    float32,
    float64,
    long_double,
    complex64,
    complex128,
    int_int,
    float_int,
    double_int,
    double_double,
};
enum class Reduce : uint8_t { sum, prod, min, max, minloc, maxloc, logical, bitwise, replace, no_op, user };
// How the payload lies in memory: in pieces of `block` bytes unless it is contiguous.
enum class Layout : uint8_t { contiguous, strided, irregular };
// Where a buffer lies: host memory, host memory that a GPU driver has pinned, a GPU's, or shared by both.
enum class Memory : uint8_t { plain, pinned, device, managed };
enum class Api : uint8_t { posix, stdio, mpiio, hdf5 };
enum class Access : uint8_t { read, write, readwrite };
// How a read or write reaches the file: by its handle's own interface, by the descriptor under a stream, or within the
// kernel. There the read only names the source, for the write that follows it.
enum class Via : uint8_t { api, descriptor, sendfile, copy_file_range };
// An MPI-IO hint is a place in hint_keys, and its value a number or a place in hint_words (vocabulary.hpp).
enum class Hint : uint8_t {};
enum class HintWord : uint8_t { number };
enum class Work : uint8_t { clock, arithmetic, memory };

enum class Flag : uint32_t {
    in_place = 1U << 0U,
    persistent = 1U << 1U, // one start of a persistent or partitioned request
    polled = 1U << 2U,     // the program tested until this wait, probe or mprobe succeeded
    cancelled = 1U << 3U,  // a non-blocking send or receive that never matches
    detached = 1U << 4U,   // a send that relied on MPI's buffering: it completes without its receiver
    collective = 1U << 5U,
    create = 1U << 6U,
    truncate = 1U << 7U,
    append = 1U << 8U,
    exclusive = 1U << 9U,
    local = 1U << 10U,
    setup = 1U << 11U, // runs before the timed phase; such events lead the stream
    aside = 1U << 12U, // failed polls, none of them from the place of the call that follows: they did not wait for it
    sync = 1U << 13U,
    dsync = 1U << 14U,
    direct = 1U << 15U,
    directory = 1U << 16U,
    missing = 1U << 17U,
    allocate = 1U << 18U,
};

class Group;

// A view of numbers that the event's stream owns.
class List {
public:
    List() = default;
    List(const int64_t *data, size_t size, const Group *group = nullptr) : data_(data), size_(size), group_(group) {}
    List(const std::vector<int64_t> &values) : data_(values.data()), size_(values.size()) {}

    const int64_t *begin() const { return data_; }
    const int64_t *end() const { return data_ + size_; }
    size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }
    int64_t operator[](size_t index) const { return data_[index]; }
    // The same numbers as a group (comms.hpp), if the source has one ready; or null. Each of a communicator's n members
    // lists them all, so going through the list for each would take n^2 steps.
    const Group *group() const { return group_; }

private:
    const int64_t *data_ = nullptr;
    size_t size_ = 0;
    const Group *group_ = nullptr;
};

// One call as it happened: no wildcards, and sizes as transferred. Calls on MPI_PROC_NULL are not
// events. Fields that the operation does not use keep their defaults. Requests, communicators,
// windows and files are slots, and a new one always takes the lowest free number of its kind (see
// SlotPool), so that two streams of the same calls are equal.
struct Event {
    Op op = Op::compute;
    Mode mode = Mode::standard;
    Type type = Type::float64;
    Reduce reduce = Reduce::sum;
    Layout layout = Layout::contiguous;
    Api api = Api::posix;
    Access access = Access::read;
    Work work = Work::clock;
    uint32_t flags = 0;
    // Of the buffer that is sent from, and of the one received into. A one-sided call or a window has only the first.
    Memory memory = Memory::plain;
    Memory recv_memory = Memory::plain;
    // The calling thread, numbered within the rank.
    uint16_t thread = 0;
    // A label for the call site (equal on all ranks for the same place), or the deck line; 0 if unknown.
    uint32_t site = 0;
    Via via = Via::api;
    Hint hint = {};
    HintWord hint_word = HintWord::number;

    // Compute since the same thread's previous event ended.
    int64_t gap_ns = 0;
    // Time inside the call. Never replayed, and 0 in a deck's events.
    int64_t duration_ns = 0;

    int64_t comm = world;
    int64_t to = none;
    int64_t tag = 0;
    int64_t bytes = 0;
    int64_t from = none;
    int64_t recv_tag = 0;
    int64_t recv_bytes = 0;
    // On an inter-communicator, none for the root's fellow members.
    int64_t root = none;
    int64_t request = none;
    int64_t handle = none;
    int64_t made = none;
    int64_t file = none;
    int64_t folder = none;
    // The forked process that makes a file operation; 0 is the rank itself. A worker's event takes none of the rank's
    // time. It stands before the rank's first event that ended after it. Its gap_ns is the worker's own: since that
    // worker's last event, or for its first, since the end of the rank's last.
    int64_t worker = 0;
    int64_t offset = none;
    int64_t count = 0;
    int64_t block = 0;
    int64_t stride = 0;
    List list;
    List recv_list;

    bool has(Flag flag) const { return (flags & static_cast<uint32_t>(flag)) != 0; }
    void set(Flag flag) { flags |= static_cast<uint32_t>(flag); }
    // Whether the event sends, or takes delivery of, a point-to-point message.
    bool sends() const { return (op == Op::send || op == Op::sendrecv) && to != none && !has(Flag::cancelled); }
    bool receives() const {
        return (op == Op::recv || op == Op::sendrecv || op == Op::mprobe) && from != none && !has(Flag::cancelled);
    }
};

constexpr bool is_collective(Op op) { return op >= Op::barrier && op <= Op::neighbor_alltoallv; }
constexpr bool is_neighbor(Op op) { return op >= Op::neighbor_allgather && op <= Op::neighbor_alltoallv; }
constexpr bool makes_comm(Op op) { return op >= Op::comm_dup && op <= Op::comm_graph; }
constexpr bool has_root(Op op) {
    return op == Op::bcast || op == Op::reduce || op == Op::gather || op == Op::scatter || op == Op::gatherv ||
           op == Op::scatterv;
}
constexpr bool is_one_sided(Op op) { return op >= Op::win_create && op <= Op::win_wait; }
constexpr bool is_remote_access(Op op) { return op >= Op::put && op <= Op::get_accumulate; }
constexpr bool is_io(Op op) { return op >= Op::open && op <= Op::join; }

} // namespace motifdeck
