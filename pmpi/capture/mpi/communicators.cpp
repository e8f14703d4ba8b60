// Making and freeing communicators.
#include "capture/mpi/issue.hpp"

#include <tuple>

namespace motifdeck::pmpi {
namespace {

class OwnedGroup {
public:
    OwnedGroup(int (*get)(MPI_Comm, MPI_Group *), MPI_Comm comm) { get(comm, &handle_); }
    ~OwnedGroup() { mpi.Group_free(&handle_); }
    OwnedGroup(const OwnedGroup &) = delete;
    OwnedGroup &operator=(const OwnedGroup &) = delete;
    MPI_Group get() const { return handle_; }

private:
    MPI_Group handle_ = MPI_GROUP_NULL;
};

template <class... Tail>
void duplicate(Recorder &recorder, MPI_Comm parent_handle, const MPI_Comm *made, Tail... tail) {
    const Communicator *parent = recorder.comm(parent_handle);
    if (parent == nullptr) {
        recorder.comms.others.erase(handle_key(*made));
        return skip(recorder, tail...);
    }
    Record record(Op::comm_dup);
    record.comm = parent->id;
    record.made = recorder.comms.take();
    Communicator copy = {record.made, parent->rank, parent->size, parent->remote_size, nullptr};
    recorder.comms.others[handle_key(*made)] = std::move(copy);
    issue(recorder, record, {}, {}, tail...);
}

template <class... Tail>
void duplicate_with_info(Recorder &recorder, MPI_Comm parent, MPI_Info, const MPI_Comm *made, Tail... tail) {
    duplicate(recorder, parent, made, tail...);
}

// Records a creation, whose members are in the recorder's lists.
void add_with_members(Recorder &recorder, Record record) {
    List members = recorder.list;
    List remote = recorder.recv_list;
    if (members.size() > trace::max_listed_members) {
        record.count = recorder.group(std::exchange(members, {}));
    }
    if (remote.size() > trace::max_listed_members) {
        record.block = recorder.group(std::exchange(remote, {}));
    }
    recorder.add(record, members, remote);
}

void create(Recorder &recorder, Op op, int32_t parent, MPI_Comm made) {
    Record record(op);
    record.comm = parent;
    recorder.list.clear();
    recorder.recv_list.clear();
    if (made != MPI_COMM_NULL) {
        int inter = 0;
        mpi.Comm_test_inter(made, &inter);
        if (parent == no_id || !job_ranks(OwnedGroup(mpi.Comm_group, made).get(), recorder.list) ||
            (inter != 0 && !job_ranks(OwnedGroup(mpi.Comm_remote_group, made).get(), recorder.recv_list))) {
            if (parent != no_id) {
                recorder.omit(trace::Omitted::calls_outside_the_job);
            }
            return recorder.comms.others.erase(handle_key(made));
        }
        int rank = 0;
        mpi.Comm_rank(made, &rank);
        record.made = recorder.comms.take();
        recorder.comms.others[handle_key(made)] = {record.made, rank, static_cast<int>(recorder.list.size()),
                                                   static_cast<int>(recorder.recv_list.size()), nullptr};
    } else if (parent == no_id || op != Op::comm_split) {
        return;
    }
    add_with_members(recorder, record);
}

// Each of these calls has the parent first and the new communicator last.
template <Op op, class... Arguments>
void on_create(Recorder &recorder, MPI_Comm parent_handle, Arguments... arguments) {
    const Communicator *parent = recorder.comm(parent_handle);
    create(recorder, op, parent == nullptr ? no_id : parent->id,
           *std::get<sizeof...(Arguments) - 1>(std::tuple(arguments...)));
}

#ifdef MOTIFDECK_HAS_MPI_4
void on_create_from_group(Recorder &recorder, MPI_Group, const char *, MPI_Info, MPI_Errhandler, const MPI_Comm *made) {
    create(recorder, Op::comm_group, world, *made);
}

// The trace's inter-communicators start from a local one, so this makes one for the purpose.
void on_inter_from_groups(Recorder &recorder, MPI_Group local, int, MPI_Group, int, const char *, MPI_Info,
                          MPI_Errhandler, const MPI_Comm *made) {
    if (*made == MPI_COMM_NULL || !job_ranks(local, recorder.list)) {
        return;
    }
    Record record(Op::comm_group);
    record.made = recorder.comms.take();
    recorder.recv_list.clear();
    add_with_members(recorder, record);
    create(recorder, Op::comm_inter, record.made, *made);
    recorder.comms.uses[record.made].handle = false;
    recorder.free_comm_if_unused(record.made);
}
#endif

// Delete callbacks may use the communicator during the call, and another thread may get its handle right after.
template <class Next>
int on_comm_free(Call &call, Next next, MPI_Comm *handle) {
    const uint64_t key = handle_key(handle == nullptr ? MPI_COMM_NULL : *handle);
    int32_t id = no_id;
    int32_t graph = no_id;
    record(call, [&](Recorder &recorder) {
        if (const Communicator *comm = recorder.comms.others.find(key)) {
            id = comm->id;
            graph = comm->neighbors ? comm->neighbors->id : no_id;
        }
    });
    const int result = next(handle);
    if (result != MPI_SUCCESS || id == no_id) {
        return result;
    }
    record(call, [&](Recorder &recorder) {
        if (const Communicator *comm = recorder.comms.others.find(key); comm != nullptr && comm->id == id) {
            recorder.comms.others.erase(key);
        }
        for (const int32_t freed : {graph, id}) {
            if (freed != no_id) {
                recorder.comms.uses[freed].handle = false;
                recorder.free_comm_if_unused(freed);
            }
        }
    });
    return result;
}

template <trace::Omitted what, class... Arguments>
void on_unreplayable(Recorder &recorder, Arguments...) {
    recorder.omit(what);
}

} // namespace

MOTIFDECK_AFTER(Comm_dup, 2, duplicate)
MOTIFDECK_AFTER(Comm_idup, 3, duplicate)
MOTIFDECK_AFTER(Comm_dup_with_info, 3, duplicate_with_info)
MOTIFDECK_AFTER(Comm_split, 4, on_create<Op::comm_split>)
MOTIFDECK_AFTER(Comm_split_type, 5, on_create<Op::comm_split>)
MOTIFDECK_AFTER(Comm_create, 3, on_create<Op::comm_split>)
MOTIFDECK_AFTER(Cart_create, 6, on_create<Op::comm_split>)
MOTIFDECK_AFTER(Cart_sub, 3, on_create<Op::comm_split>)
MOTIFDECK_AFTER(Graph_create, 6, on_create<Op::comm_split>)
MOTIFDECK_AFTER(Dist_graph_create, 9, on_create<Op::comm_split>)
MOTIFDECK_AFTER(Dist_graph_create_adjacent, 10, on_create<Op::comm_split>)
MOTIFDECK_AFTER(Comm_create_group, 4, on_create<Op::comm_group>)
MOTIFDECK_AFTER(Intercomm_create, 6, on_create<Op::comm_inter>)
MOTIFDECK_AFTER(Intercomm_merge, 3, on_create<Op::comm_merge>)
#ifdef MOTIFDECK_HAS_MPI_4
MOTIFDECK_AFTER(Comm_idup_with_info, 4, duplicate_with_info)
MOTIFDECK_AFTER(Comm_create_from_group, 5, on_create_from_group)
MOTIFDECK_AFTER(Intercomm_create_from_groups, 8, on_inter_from_groups)
#endif
MOTIFDECK_AROUND(Comm_free, 1, on_comm_free)
MOTIFDECK_AROUND(Comm_disconnect, 1, on_comm_free)

MOTIFDECK_AFTER(Comm_spawn, 8, on_unreplayable<trace::Omitted::comm_spawn>)
MOTIFDECK_AFTER(Comm_spawn_multiple, 9, on_unreplayable<trace::Omitted::comm_spawn_multiple>)
MOTIFDECK_AFTER(Comm_connect, 5, on_unreplayable<trace::Omitted::comm_connect>)
MOTIFDECK_AFTER(Comm_accept, 5, on_unreplayable<trace::Omitted::comm_accept>)
MOTIFDECK_AFTER(Comm_join, 2, on_unreplayable<trace::Omitted::comm_join>)

} // namespace motifdeck::pmpi
