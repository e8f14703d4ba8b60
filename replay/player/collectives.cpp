#include "player/collectives.hpp"

namespace motifdeck {
namespace {

// Of a call that is remembered, and keeps its buffers.
constexpr int64_t small_bytes = 256;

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
        const Payload shape = datatypes.shape(bytes, event);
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
        // Open MPI 4 picks its algorithm from the send type and the receive counts, and hangs if ranks pick
        // differently.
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

void give_buffers(CollectiveCall &call, char *out, char *in) {
    call.out.data = call.out.data == MPI_IN_PLACE ? MPI_IN_PLACE : out;
    call.in.data = call.in.data == MPI_IN_PLACE ? MPI_IN_PLACE : in;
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

CollectiveCall Collectives::describe(const Event &event, const Communicator &comm, const Sides &sides,
                                     TransferDetails &details) {
    CollectiveCall call;
    call.op = event.op;
    call.comm = comm.handle;
    if (is_reduction(event.op)) {
        describe_reduction(event, sides, rig_.datatypes, details.out_blocks, call);
    } else {
        describe_moves(event, sides, rig_.datatypes, details, call);
    }
    if (has_root(event.op)) {
        call.root = root_number(event, comm, rig_.rank);
    }
    if (!runs_in_place(event, comm, rig_.rank)) {
        return call;
    }
    if (event.op == Op::scatter || event.op == Op::scatterv) {
        call.in.data = MPI_IN_PLACE;
    } else {
        call.out.data = MPI_IN_PLACE;
        call.in.span = std::max(call.in.span, std::exchange(call.out.span, 0));
    }
    return call;
}

void Collectives::run_persistent(const Event &event, CollectiveCall call, const std::shared_ptr<Restartable> &made) {
    if (made->request == MPI_REQUEST_NULL) {
        rig_.furnish(made->out, call.out.span, event.memory);
        rig_.furnish(made->in, call.in.span, event.recv_memory);
        give_buffers(call, made->out->data, made->in->data);
        call.request = &made->request;
        call.persistent = true;
        check_mpi(call_collective(call));
    }
    Transfer transfer;
    rig_.pacer.ready();
    transfer.start(made);
    rig_.settle(event, std::move(transfer));
}

void Collectives::run_afresh(const Event &event, Remembered &remembered) {
    const Communicator &comm = rig_.comms[event.comm];
    const Sides sides = sides_of(event, comm, rig_.rank);
    const int64_t bytes = counted_bytes(event, sides);
    count(bytes);

    Transfer transfer;
    const bool is_vector = event.op >= Op::gatherv;
    CollectiveCall call =
        describe(event, comm, sides, is_vector && event.request != none ? transfer.detail() : scratch_);
    if (const auto made = event.has(Flag::persistent) ? persistent_request(event, comm) : nullptr) {
        run_persistent(event, call, made);
        return;
    }
    transfer.out = rig_.send_buffers.take(call.out.span, event.memory);
    transfer.in = rig_.receive_buffers.take(call.in.span, event.recv_memory);
    give_buffers(call, transfer.out->data, transfer.in->data);
    call.request = event.request == none ? nullptr : &transfer.request;
    if (rig_.verifying) {
        transfer.detail().expected =
            prepare_collective(event, comm, rig_.rank, transfer.out->on_host, transfer.in->on_host);
        transfer.out->upload();
        transfer.in->upload();
    }
    const bool in_place = call.out.data == MPI_IN_PLACE;
    rig_.pacer.ready(in_place ? *transfer.in : *transfer.out, in_place ? call.in.span : call.out.span);
    check_mpi(call_collective(call));

    if (event.request != none || rig_.verifying) {
        rig_.settle(event, std::move(transfer));
    } else if (!is_vector && event.layout == Layout::contiguous && event.bytes <= small_bytes &&
               call.out.span + call.in.span <= 16 * small_bytes) {
        remembered = {comm.id, event, bytes, call, std::move(transfer.out), std::move(transfer.in)};
    }
}

} // namespace motifdeck
