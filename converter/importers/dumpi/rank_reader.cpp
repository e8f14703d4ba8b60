#include "importers/dumpi/rank_reader.hpp"

#include "deck/base/error.hpp"

#include <algorithm>

namespace motifdeck::importers::dumpi {
namespace {

constexpr int64_t comm_null = 1;
constexpr int64_t comm_world = 2;
constexpr int64_t comm_self = 3;

// Whether other ranks' calls can depend on this one being recorded.
bool has_partners(size_t function) {
    constexpr std::pair<size_t, size_t> ranges[] = {
        {id("MPI_Send"), id("MPI_Recv")},
        {id("MPI_Bsend"), id("MPI_Rsend")},
        {id("MPI_Isend"), id("MPI_Testsome")},
        {id("MPI_Send_init"), id("MPI_Sendrecv_replace")},
        {id("MPI_Barrier"), id("MPI_Reduce")},
        {id("MPI_Allreduce"), id("MPI_Scan")},
        {id("MPI_Comm_dup"), id("MPI_Comm_split")},
        {id("MPI_Alltoallw"), id("MPI_Exscan")},
        {id("MPI_File_open"), id("MPI_File_close")},
        {id("MPI_File_read_at"), id("MPI_File_iwrite")},
    };
    return std::any_of(std::begin(ranges), std::end(ranges),
                       [&](const auto &range) { return function >= range.first && function <= range.second; });
}

} // namespace

RankReader::RankReader(Log &log, int64_t rank, File &file, std::vector<CommCall> &steps)
    : log_(log), file_(file), out_(log, rank), types_(file.type_bytes), steps_(steps) {}

void RankReader::read() {
    int64_t untimed = 0;
    bool threaded = false;
    while (const DumpiRecord *record = file_.next()) {
        untimed += record->timed ? 0 : 1;
        threaded = threaded || record->span.thread != 0;
        if (!point_to_point(*record) && !completion(*record) && !collective(*record) && !communicator(*record) &&
            !types_.follow(*record) && !file_io(*record)) {
            other(*record);
        }
    }
    out_.finish();
    // The tracer counts calls without a lock, and counts those that never return.
    if (finalized_ && !threaded && !file_.agrees_with_footer()) {
        throw Error("its records are not the calls that its footer counts");
    }
    log_.omit("calls_without_times", untimed);
    log_.lose("ranks_without_finalize", finalized_ ? 0 : 1);
    for (size_t function = 0; function < counted_functions; ++function) {
        if (file_.ignored[function] > 0 && has_partners(function)) {
            log_.lose("unrecorded_calls", file_.ignored[function]);
        }
    }
}

void RankReader::other(const DumpiRecord &record) {
    switch (record.function) {
    case id("MPI_Init"):
    case id("MPI_Init_thread"):
        return out_.begin(record.span);
    case id("MPI_Finalize"):
        finalized_ = true;
        return out_.end(record.span);
    case id("MPI_Comm_accept"):
    case id("MPI_Comm_connect"):
    case id("MPI_Comm_join"):
    case id("MPI_Comm_spawn"):
    case id("MPI_Comm_spawn_multiple"):
    case id("MPI_Accumulate"):
    case id("MPI_Get"):
    case id("MPI_Put"):
    case id("MPI_Win_complete"):
    case id("MPI_Win_create"):
    case id("MPI_Win_fence"):
    case id("MPI_Win_free"):
    case id("MPI_Win_lock"):
    case id("MPI_Win_post"):
    case id("MPI_Win_start"):
    case id("MPI_Win_unlock"):
    case id("MPI_Win_wait"):
        log_.omit(functions[record.function].name);
        return out_.skip(record.span);
    default:
        // A local call, whose time is compute.
        return;
    }
}

int64_t RankReader::comm(int64_t handle) {
    if (handle == comm_world || handle == comm_self) {
        return handle == comm_world ? world : self;
    }
    const auto [entry, is_new] = comms_.try_emplace(handle);
    if (is_new) {
        // Made by a call that DUMPI does not know, such as MPI_Comm_split_type.
        entry->second = out_.new_comm();
    }
    return entry->second;
}

int64_t RankReader::bytes(int64_t count, int64_t type) {
    const int64_t each = types_[type].bytes;
    if (each == none && count != 0) {
        log_.omit("calls_without_sizes");
    }
    const int64_t total = checked_product(count, std::max<int64_t>(each, 0));
    if (total > most_bytes) {
        throw Error("a call's size is above 1 TiB");
    }
    return total;
}

int64_t RankReader::payload(Event &call, int64_t count, int64_t type) {
    const int64_t total = bytes(count, type);
    if (types_[type].layout != Layout::contiguous && total > types_[type].block) {
        call.layout = types_[type].layout;
        call.block = types_[type].block;
    }
    return total;
}

CommCall &RankReader::add_step(const DumpiRecord &record, int64_t comm) {
    CommCall &step = steps_.emplace_back();
    step.function = record.function;
    step.comm = comm;
    std::copy_n(record.numbers.begin(), step.numbers.size(), step.numbers.begin());
    if (std::string_view(functions[record.function].layout).find_first_of("IJ") != std::string_view::npos) {
        step.values = record.arrays[0];
    }
    return step;
}

void RankReader::create(Op op, const DumpiRecord &record, int64_t parent, int64_t made) {
    CommCall &step = add_step(record, comm(parent));
    if (op == Op::comm_inter) {
        step.peer_comm = comm(record.numbers[2]);
    }
    if (made != comm_null) {
        step.made = comms_[made] = out_.new_comm();
        comm_steps_[made] = steps_.size() - 1;
    }
    Event call;
    call.op = op;
    call.comm = step.comm;
    call.made = step.made;
    out_.add(call, record.span);
}

bool RankReader::communicator(const DumpiRecord &record) {
    const auto &n = record.numbers;
    switch (record.function) {
    case id("MPI_Comm_size"):
        world_size = n[0] == comm_world ? n[1] : world_size;
        break;
    case id("MPI_Comm_rank"):
        if (const auto step = comm_steps_.find(n[0]); step != comm_steps_.end()) {
            steps_[step->second].shown_rank = n[1];
        }
        break;
    case id("MPI_Comm_group"):
    case id("MPI_Comm_remote_group"):
        add_step(record, comm(n[0]));
        break;
    case id("MPI_Group_union"):
    case id("MPI_Group_intersection"):
    case id("MPI_Group_difference"):
    case id("MPI_Group_incl"):
    case id("MPI_Group_excl"):
    case id("MPI_Group_range_incl"):
    case id("MPI_Group_range_excl"):
        add_step(record, none);
        break;
    case id("MPI_Comm_dup"):
        create(Op::comm_dup, record, n[0], n[1]);
        break;
    case id("MPI_Comm_create"):
        create(Op::comm_split, record, n[0], n[2]);
        break;
    case id("MPI_Comm_split"):
    case id("MPI_Cart_create"):
        create(Op::comm_split, record, n[0], n[3]);
        break;
    case id("MPI_Graph_create"):
        create(Op::comm_split, record, n[1], n[4]);
        break;
    case id("MPI_Cart_sub"):
        create(Op::comm_split, record, n[1], n[2]);
        break;
    case id("MPI_Intercomm_create"):
        create(Op::comm_inter, record, n[0], n[5]);
        break;
    case id("MPI_Intercomm_merge"):
        create(Op::comm_merge, record, n[0], n[2]);
        break;
    case id("MPI_Comm_free"):
    case id("MPI_Comm_disconnect"):
        if (n[0] > comm_self && comm_steps_.erase(n[0]) != 0) {
            Event call;
            call.op = Op::comm_free;
            call.comm = comm(n[0]);
            out_.add(call, record.span);
        }
        comms_.erase(n[0]);
        break;
    default:
        return false;
    }
    return true;
}

} // namespace motifdeck::importers::dumpi
