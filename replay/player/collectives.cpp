#include "player/collectives.hpp"

#include "player/check.hpp"

namespace motifdeck {
namespace {

// One side of a collective, as MPI takes it. `count` is for each block.
struct Operand {
    void *data = nullptr;
    int count = 0;
    MPI_Datatype type = MPI_BYTE;
    size_t span = 0;
    const int *counts = nullptr;
    const int *starts = nullptr;
};

struct CollectiveCall {
    Op op;
    MPI_Comm comm;
    Operand out;
    Operand in;
    int root = 0;
    MPI_Op reduce = MPI_OP_NULL;
    // For alltoallw: each peer's send type, then each one's receive type.
    const std::vector<MPI_Datatype> *types = nullptr;
    // Null for a blocking call.
    MPI_Request *request = nullptr;
    bool persistent = false;
};

#define MOTIFDECK_CALL(blocking, nonblocking, ...)                                                                     \
    (call.request == nullptr ? MPI_##blocking(__VA_ARGS__) : MPI_##nonblocking(__VA_ARGS__, call.request))
#if MPI_VERSION >= 4
#define MOTIFDECK_CALL_OR_INIT(blocking, nonblocking, ...)                                                             \
    (call.persistent ? MPI_##blocking##_init(__VA_ARGS__, MPI_INFO_NULL, call.request)                                 \
                     : MOTIFDECK_CALL(blocking, nonblocking, __VA_ARGS__))
#else
#define MOTIFDECK_CALL_OR_INIT MOTIFDECK_CALL
#endif

int call_collective(const CollectiveCall &call) {
    const Operand &out = call.out;
    const Operand &in = call.in;
    MPI_Comm comm = call.comm;
    switch (call.op) {
    case Op::bcast:
        return MOTIFDECK_CALL_OR_INIT(Bcast, Ibcast, out.span > 0 ? out.data : in.data, in.count, in.type, call.root,
                                      comm);
    case Op::reduce:
        return MOTIFDECK_CALL_OR_INIT(Reduce, Ireduce, out.data, in.data, in.count, in.type, call.reduce, call.root,
                                      comm);
    case Op::allreduce:
        return MOTIFDECK_CALL_OR_INIT(Allreduce, Iallreduce, out.data, in.data, in.count, in.type, call.reduce, comm);
    case Op::scan:
        return MOTIFDECK_CALL_OR_INIT(Scan, Iscan, out.data, in.data, in.count, in.type, call.reduce, comm);
    case Op::exscan:
        return MOTIFDECK_CALL_OR_INIT(Exscan, Iexscan, out.data, in.data, in.count, in.type, call.reduce, comm);
    case Op::gather:
        return MOTIFDECK_CALL_OR_INIT(Gather, Igather, out.data, out.count, out.type, in.data, in.count, in.type,
                                      call.root, comm);
    case Op::scatter:
        return MOTIFDECK_CALL_OR_INIT(Scatter, Iscatter, out.data, out.count, out.type, in.data, in.count, in.type,
                                      call.root, comm);
    case Op::allgather:
        return MOTIFDECK_CALL_OR_INIT(Allgather, Iallgather, out.data, out.count, out.type, in.data, in.count, in.type,
                                      comm);
    case Op::alltoall:
        return MOTIFDECK_CALL_OR_INIT(Alltoall, Ialltoall, out.data, out.count, out.type, in.data, in.count, in.type,
                                      comm);
    case Op::reduce_scatter_block:
        return MOTIFDECK_CALL_OR_INIT(Reduce_scatter_block, Ireduce_scatter_block, out.data, in.data, in.count, in.type,
                                      call.reduce, comm);
    case Op::gatherv:
        return MOTIFDECK_CALL(Gatherv, Igatherv, out.data, out.count, out.type, in.data, in.counts, in.starts, in.type,
                              call.root, comm);
    case Op::scatterv:
        return MOTIFDECK_CALL(Scatterv, Iscatterv, out.data, out.counts, out.starts, out.type, in.data, in.count,
                              in.type, call.root, comm);
    case Op::allgatherv:
        return MOTIFDECK_CALL(Allgatherv, Iallgatherv, out.data, out.count, out.type, in.data, in.counts, in.starts,
                              in.type, comm);
    case Op::reduce_scatter:
        return MOTIFDECK_CALL(Reduce_scatter, Ireduce_scatter, out.data, in.data, out.counts, in.type, call.reduce,
                              comm);
    case Op::alltoallv:
        return MOTIFDECK_CALL(Alltoallv, Ialltoallv, out.data, out.counts, out.starts, out.type, in.data, in.counts,
                              in.starts, in.type, comm);
    case Op::alltoallw:
        return MOTIFDECK_CALL(Alltoallw, Ialltoallw, out.data, out.counts, out.starts, call.types->data(), in.data,
                              in.counts, in.starts, call.types->data() + call.types->size() / 2, comm);
    case Op::neighbor_allgather:
        return MOTIFDECK_CALL(Neighbor_allgather, Ineighbor_allgather, out.data, out.count, out.type, in.data, in.count,
                              in.type, comm);
    case Op::neighbor_alltoall:
        return MOTIFDECK_CALL(Neighbor_alltoall, Ineighbor_alltoall, out.data, out.count, out.type, in.data, in.count,
                              in.type, comm);
    case Op::neighbor_allgatherv:
        return MOTIFDECK_CALL(Neighbor_allgatherv, Ineighbor_allgatherv, out.data, out.count, out.type, in.data,
                              in.counts, in.starts, in.type, comm);
    case Op::neighbor_alltoallv:
        return MOTIFDECK_CALL(Neighbor_alltoallv, Ineighbor_alltoallv, out.data, out.counts, out.starts, out.type,
                              in.data, in.counts, in.starts, in.type, comm);
    default:
        return MOTIFDECK_CALL_OR_INIT(Barrier, Ibarrier, comm);
    }
}

#undef MOTIFDECK_CALL
#undef MOTIFDECK_CALL_OR_INIT

bool has_root(Op op) {
    return op == Op::bcast || op == Op::reduce || op == Op::gather || op == Op::scatter || op == Op::gatherv ||
           op == Op::scatterv;
}

int root_number(const Event &event, const Communicator &comm, int64_t rank) {
    if (comm.is_inter() && comm.remote.index(event.root) == none) {
        return event.root == rank ? MPI_ROOT : MPI_PROC_NULL;
    }
    return comm.peer(event.root);
}

Operand vector_operand(const VectorShape &blocks) {
    // Some MPIs refuse a null array even when it has no entries.
    static const int no_entries = 0;
    const bool empty = blocks.counts.empty();
    return {nullptr,
            0,
            blocks.type,
            blocks.span,
            empty ? &no_entries : blocks.counts.data(),
            empty ? &no_entries : blocks.starts.data()};
}

void describe_moves(const Event &event, const Sides &sides, Datatypes &datatypes, TransferDetails &details,
                    CollectiveCall &call) {
    const auto describe = [&](const Side &side, int64_t bytes, bool is_vector, VectorShape &blocks) -> Operand {
        if (is_vector) {
            datatypes.vector_shape(side.list, event, blocks);
            return vector_operand(blocks);
        }
        const Shape shape = datatypes.shape(bytes, event);
        return {nullptr, shape.count, shape.type, shape.span * side.blocks};
    };
    const Op op = event.op;
    const bool both = op == Op::alltoallv || op == Op::alltoallw || op == Op::neighbor_alltoallv;
    const bool gathers = op == Op::gatherv || op == Op::allgatherv || op == Op::neighbor_allgatherv;
    call.out = describe(sides.out, event.bytes, both || op == Op::scatterv, details.out_blocks);
    call.in =
        describe(sides.in, op == Op::scatterv ? event.recv_bytes : event.bytes, both || gathers, details.in_blocks);
    const VectorShape &in = details.in_blocks;
    if (op == Op::allgatherv && event.bytes % in.unit_bytes == 0 && event.bytes / in.unit_bytes <= INT_MAX) {
        // Open MPI 4 picks its algorithm from the send type and the receive counts, and hangs if ranks pick differently.
        const int64_t count = event.bytes / in.unit_bytes;
        call.out = {nullptr, static_cast<int>(count), in.type, count * in.unit_span};
    }
    if (op == Op::alltoallw) {
        details.types.assign(sides.out.blocks, call.out.type);
        details.types.insert(details.types.end(), sides.in.blocks, call.in.type);
        call.types = &details.types;
    }
}

void describe_reduction(const Event &event, const Sides &sides, Datatypes &datatypes, VectorShape &blocks,
                        CollectiveCall &call) {
    const Reduction reduction = datatypes.reduction(event, std::max(event.bytes, sides.out.total()));
    const int64_t elements = reduction.elements(event.bytes);
    const size_t span = elements * reduction.element_span;
    call.reduce = reduction.op;
    call.in = {nullptr, static_cast<int>(elements), reduction.type, span * sides.in.blocks};
    call.out.span = span * sides.out.blocks;
    if (event.op == Op::reduce_scatter) {
        blocks.counts.clear();
        for (const int64_t bytes : sides.out.list) {
            blocks.counts.push_back(static_cast<int>(reduction.elements(bytes)));
        }
        blocks.unit_span = reduction.element_span;
        blocks.place(false);
        call.out = vector_operand(blocks);
    }
}

// As `motifdeck info` counts: a rank's own block, or in an all-to-all, everything that it sends.
int64_t counted_bytes(const Event &event, const Sides &sides) {
    const Op op = event.op;
    const bool to_each = op == Op::alltoall || op == Op::alltoallv || op == Op::alltoallw ||
                         op == Op::neighbor_alltoall || op == Op::neighbor_alltoallv;
    return to_each ? sides.out.total() : op == Op::scatterv ? event.recv_bytes : event.bytes;
}

bool runs_in_place(const Event &event, const Communicator &comm, int64_t rank) {
    return event.has(Flag::in_place) && !comm.is_inter() && !is_neighbor(event.op) && event.op != Op::bcast &&
           (!has_root(event.op) || event.root == rank);
}

} // namespace

std::shared_ptr<Restartable> Collectives::persistent_request(const Event &event, const Communicator &comm) {
    // Making a request is collective, and one rank cannot tell whether the others' vector sizes have changed.
    std::shared_ptr<Restartable> made;
    if (MPI_VERSION >= 4 && event.op <= Op::reduce_scatter_block && !comm.is_inter()) {
        made = rig_.persistent.shared(comm.id, {},
                                      {static_cast<int64_t>(event.op), event.bytes, event.root,
                                       static_cast<int64_t>(event.type), static_cast<int64_t>(event.reduce)});
    }
    if (!made) {
        rig_.notes.insert(MPI_VERSION >= 4 ? "Some persistent collectives ran as non-blocking ones."
                                           : "This MPI has no persistent collectives: they ran as non-blocking ones.");
    }
    return made;
}

void Collectives::run(const Event &event) {
    const Communicator &comm = rig_.comms[event.comm];
    const Sides sides = sides_of(event, comm, rig_.rank);
    SectionTally &tally = rig_.pacer.tally();
    ++tally.collectives;
    tally.collective_bytes += counted_bytes(event, sides);

    Transfer transfer;
    const auto restartable = event.has(Flag::persistent) ? persistent_request(event, comm) : nullptr;
    if (!restartable || restartable->request == MPI_REQUEST_NULL) {
        CollectiveCall call{event.op, comm.handle, {}, {}};
        const bool lasts = event.request != none && event.op >= Op::gatherv;
        TransferDetails &details = lasts ? transfer.detail() : scratch_;
        if (is_reduction(event.op)) {
            describe_reduction(event, sides, rig_.datatypes, details.out_blocks, call);
        } else {
            describe_moves(event, sides, rig_.datatypes, details, call);
        }
        if (has_root(event.op)) {
            call.root = root_number(event, comm, rig_.rank);
        }
        const bool in_place = runs_in_place(event, comm, rig_.rank);
        const bool scatters = event.op == Op::scatter || event.op == Op::scatterv;
        const size_t out_span = in_place && !scatters ? 0 : call.out.span;
        const size_t in_span = in_place && !scatters ? std::max(call.in.span, call.out.span) : call.in.span;
        if (restartable) {
            for (auto [buffer, span] : {std::pair(&restartable->out, out_span), std::pair(&restartable->in, in_span)}) {
                if (!*buffer || (*buffer)->committed < span) {
                    *buffer = rig_.receive_buffers.take(span);
                }
            }
            call.request = &restartable->request;
            call.persistent = true;
        } else {
            transfer.out = rig_.send_buffers.take(out_span);
            transfer.in = rig_.receive_buffers.take(in_span);
            call.request = event.request == none ? nullptr : &transfer.request;
        }
        char *out = restartable ? restartable->out->data : transfer.out->data;
        char *in = restartable ? restartable->in->data : transfer.in->data;
        call.out.data = in_place && !scatters ? MPI_IN_PLACE : out;
        call.in.data = in_place && scatters ? MPI_IN_PLACE : in;
        if (rig_.verifying) {
            transfer.detail().expected = prepare_collective(event, comm, rig_.rank, out, in);
        }
        rig_.pacer.ready(in_place && !scatters ? in : out, call.out.span);
        check_mpi(call_collective(call));
    }
    if (restartable) {
        rig_.pacer.ready();
        transfer.start(restartable);
    }
    if (event.request != none || transfer.details) {
        rig_.settle(event, std::move(transfer));
    }
}

} // namespace motifdeck
