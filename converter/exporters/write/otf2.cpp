// A lowered run as an OTF2 archive, for TraceR and for viewers.
#include "write/writers.hpp"

#include "deck/base/error.hpp"

#ifdef MOTIFDECK_OTF2
#include "deck/events/comms.hpp"
#include "deck/events/vocabulary.hpp"
#include "lower/passes.hpp"
#include "write/output.hpp"
#include "write/timeline.hpp"

#include <numeric>
#include <optional>
#include <otf2/otf2.h>

namespace motifdeck {
namespace {

void check_otf2(OTF2_ErrorCode code) {
    if (code != OTF2_SUCCESS) {
        throw Error(std::string("cannot write the OTF2 archive: ") + OTF2_Error_GetDescription(code));
    }
}

template <class Handle>
Handle *got(Handle *handle) {
    check_otf2(handle != nullptr ? OTF2_SUCCESS : OTF2_ERROR_FILE_INTERACTION);
    return handle;
}

struct CollectiveRecord {
    OTF2_CollectiveOp op;
    uint64_t sent;
    uint64_t received;
};

// The sizes that Score-P would record.
CollectiveRecord collective_record(const Event &event, int64_t size, int64_t place, bool is_root) {
    const uint64_t one = event.bytes;
    const uint64_t all = one * size;
    const uint64_t listed = std::accumulate(event.list.begin(), event.list.end(), int64_t{0});
    const uint64_t recv_listed = std::accumulate(event.recv_list.begin(), event.recv_list.end(), int64_t{0});
    const uint64_t at_root = is_root ? all : 0;
    switch (event.op) {
    case Op::bcast:
        return {OTF2_COLLECTIVE_OP_BCAST, at_root, one};
    case Op::reduce:
        return {OTF2_COLLECTIVE_OP_REDUCE, one, at_root};
    case Op::allreduce:
        return {OTF2_COLLECTIVE_OP_ALLREDUCE, all, all};
    case Op::scan:
        return {OTF2_COLLECTIVE_OP_SCAN, one * (size - place), one * (place + 1)};
    case Op::exscan:
        return {OTF2_COLLECTIVE_OP_EXSCAN, one * (size - place - 1), one * place};
    case Op::gather:
        return {OTF2_COLLECTIVE_OP_GATHER, one, at_root};
    case Op::scatter:
        return {OTF2_COLLECTIVE_OP_SCATTER, at_root, one};
    case Op::allgather:
        return {OTF2_COLLECTIVE_OP_ALLGATHER, all, all};
    case Op::alltoall:
        return {OTF2_COLLECTIVE_OP_ALLTOALL, all, all};
    case Op::reduce_scatter_block:
        return {OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK, all, all};
    case Op::gatherv:
        return {OTF2_COLLECTIVE_OP_GATHERV, one, recv_listed};
    case Op::scatterv:
        return {OTF2_COLLECTIVE_OP_SCATTERV, listed, static_cast<uint64_t>(event.recv_bytes)};
    case Op::allgatherv:
        return {OTF2_COLLECTIVE_OP_ALLGATHERV, all, recv_listed};
    case Op::reduce_scatter:
        return {OTF2_COLLECTIVE_OP_REDUCE_SCATTER, recv_listed, all};
    case Op::alltoallv:
        return {OTF2_COLLECTIVE_OP_ALLTOALLV, listed, recv_listed};
    case Op::alltoallw:
        return {OTF2_COLLECTIVE_OP_ALLTOALLW, listed, recv_listed};
    default:
        return {OTF2_COLLECTIVE_OP_BARRIER, 0, 0};
    }
}

class Otf2Archive {
public:
    Otf2Archive(const std::string &folder, int64_t ranks, const Otf2Options &options)
        : options_(options), ranks_(ranks),
          archive_(got(OTF2_Archive_Open(folder.c_str(), "traces", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
                                         // One chunk must hold the list of all ranks.
                                         std::clamp<uint64_t>(10 * ranks, OTF2_CHUNK_SIZE_MIN, OTF2_CHUNK_SIZE_MAX),
                                         OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE))) {
        static const OTF2_FlushCallbacks flush{
            [](void *, OTF2_FileType, OTF2_LocationRef, void *, bool) -> OTF2_FlushType { return OTF2_FLUSH; },
            nullptr};
        check_otf2(OTF2_Archive_SetFlushCallbacks(archive_.get(), &flush, nullptr));
        check_otf2(OTF2_Archive_SetSerialCollectiveCallbacks(archive_.get()));
        check_otf2(OTF2_Archive_SetCreator(archive_.get(), "motifdeck"));
        check_otf2(OTF2_Archive_OpenEvtFiles(archive_.get()));
        check_otf2(OTF2_Archive_OpenDefFiles(archive_.get()));
        comm_ref(Comms(ranks)[world]);
    }

    // `ends` has each event's end, or is empty if calls take no time.
    void write_rank(const Source &source, int64_t rank, const std::vector<int64_t> &ends, const Progress &progress) {
        out_ = got(OTF2_Archive_GetEvtWriter(archive_.get(), rank));
        now_ns_ = 0;
        leave(enter("Init"));
        Comms comms(ranks_);
        size_t done = 0;
        for_each_event(source, rank, progress, writing_stage, [&](const Event &event) {
            now_ns_ += event.gap_ns;
            write_call(event, comms[event.comm], rank, ends.empty() ? now_ns_ : ends[done++]);
            comms.follow(event);
        });
        leave(enter("Finalize"));
        length_ns_ = std::max(length_ns_, now_ns_);
        check_otf2(OTF2_EvtWriter_GetNumberOfEvents(out_, &records_.emplace_back()));
        check_otf2(OTF2_Archive_CloseEvtWriter(archive_.get(), out_));
        check_otf2(OTF2_Archive_CloseDefWriter(archive_.get(), got(OTF2_Archive_GetDefWriter(archive_.get(), rank))));
    }

    void close() {
        check_otf2(OTF2_Archive_CloseEvtFiles(archive_.get()));
        check_otf2(OTF2_Archive_CloseDefFiles(archive_.get()));
        write_definitions(got(OTF2_Archive_GetGlobalDefWriter(archive_.get())));
        check_otf2(OTF2_Archive_Close(archive_.release()));
    }

private:
    struct Close {
        void operator()(OTF2_Archive *archive) const { OTF2_Archive_Close(archive); }
    };
    struct Message {
        Op op;
        uint32_t peer;
        OTF2_CommRef comm;
        uint32_t tag;
        uint64_t bytes;
        uint64_t request;
    };

    OTF2_CommRef comm_ref(const Comm &comm) {
        const auto [at, is_new] = comm_refs_.try_emplace(comm.id, groups_.size());
        if (is_new) {
            groups_.push_back(comm.members);
        }
        return at->second;
    }

    OTF2_RegionRef enter(std::string_view call, OTF2_RegionRole role = OTF2_REGION_ROLE_FUNCTION) {
        const auto [at, is_new] = region_refs_.try_emplace(call, regions_.size());
        if (is_new) {
            regions_.emplace_back(call, role);
        }
        check_otf2(OTF2_EvtWriter_Enter(out_, nullptr, now_ns_, at->second));
        return at->second;
    }
    void leave(OTF2_RegionRef region) { check_otf2(OTF2_EvtWriter_Leave(out_, nullptr, now_ns_, region)); }

    void write_call(const Event &event, const Comm &comm, int64_t rank, int64_t end_ns) {
        std::optional<OTF2_RegionRef> region;
        if (event.op == Op::send || event.op == Op::recv) {
            region = write_message(event, comm, end_ns);
        } else if (event.op == Op::wait) {
            region = enter(event.list.size() == 1 ? "Wait" : "Waitall", OTF2_REGION_ROLE_POINT2POINT);
            for (const int64_t slot : event.list) {
                const Message &m = requests_[slot];
                check_otf2(m.op == Op::send ? OTF2_EvtWriter_MpiIsendComplete(out_, nullptr, end_ns, m.request)
                                            : OTF2_EvtWriter_MpiIrecv(out_, nullptr, end_ns, m.peer, m.comm, m.tag,
                                                                      m.bytes, m.request));
            }
        } else if (is_collective(event.op)) {
            region = enter(op_info(event.op).name,
                           event.op == Op::barrier ? OTF2_REGION_ROLE_BARRIER : OTF2_REGION_ROLE_COLL_OTHER);
            const auto record =
                collective_record(event, comm.members.size(), comm.members.index(rank), event.root == rank);
            const uint32_t root = event.root == none ? OTF2_UNDEFINED_UINT32 : comm.members.index(event.root);
            write_collective(record, comm_ref(comm), root, end_ns);
        }
        now_ns_ = end_ns;
        if (region) {
            leave(*region);
        }
    }

    void write_collective(const CollectiveRecord &record, OTF2_CommRef comm, uint32_t root, int64_t end_ns) {
        check_otf2(OTF2_EvtWriter_MpiCollectiveBegin(out_, nullptr, now_ns_));
        check_otf2(OTF2_EvtWriter_MpiCollectiveEnd(out_, nullptr, end_ns, record.op, comm, root, record.sent,
                                                   record.received));
    }

    OTF2_RegionRef write_message(const Event &event, const Comm &comm, int64_t end_ns) {
        const bool sends = event.op == Op::send;
        const Message m{event.op, static_cast<uint32_t>(comm.members.index(peer_of(event))), comm_ref(comm),
                        static_cast<uint32_t>(tag_of(event)), static_cast<uint64_t>(bytes_of(event)),
                        // TraceR keeps these in an int.
                        requests_made_++ % INT32_MAX + 1};
        if (event.request == none) {
            const auto region = enter(sends ? "Send" : "Recv", OTF2_REGION_ROLE_POINT2POINT);
            check_otf2(sends ? OTF2_EvtWriter_MpiSend(out_, nullptr, now_ns_, m.peer, m.comm, m.tag, m.bytes)
                             : OTF2_EvtWriter_MpiRecv(out_, nullptr, end_ns, m.peer, m.comm, m.tag, m.bytes));
            return region;
        }
        grown_to(requests_, event.request) = m;
        const auto region = enter(sends ? "Isend" : "Irecv", OTF2_REGION_ROLE_POINT2POINT);
        check_otf2(sends ? OTF2_EvtWriter_MpiIsend(out_, nullptr, now_ns_, m.peer, m.comm, m.tag, m.bytes, m.request)
                         : OTF2_EvtWriter_MpiIrecvRequest(out_, nullptr, now_ns_, m.request));
        return region;
    }

    void write_definitions(OTF2_GlobalDefWriter *out) {
        OTF2_StringRef strings = 0;
        const auto text = [&](const std::string &value) {
            check_otf2(OTF2_GlobalDefWriter_WriteString(out, strings, value.c_str()));
            return strings++;
        };
        check_otf2(
            OTF2_GlobalDefWriter_WriteClockProperties(out, 1'000'000'000, 0, length_ns_ + 1, OTF2_UNDEFINED_TIMESTAMP));
        const auto empty = text("");
        const auto mpi = text("MPI");
        check_otf2(OTF2_GlobalDefWriter_WriteParadigm(out, OTF2_PARADIGM_MPI, mpi, OTF2_PARADIGM_CLASS_PROCESS));

        const auto machine = text("machine");
        const auto node = text("node");
        const auto thread = text("main thread");
        check_otf2(OTF2_GlobalDefWriter_WriteSystemTreeNode(out, 0, machine, machine, OTF2_UNDEFINED_SYSTEM_TREE_NODE));
        for (int64_t rank = 0; rank < ranks_; ++rank) {
            const int64_t at = rank / options_.ranks_per_node;
            if (rank % options_.ranks_per_node == 0) {
                check_otf2(
                    OTF2_GlobalDefWriter_WriteSystemTreeNode(out, at + 1, text("node " + std::to_string(at)), node, 0));
            }
            check_otf2(OTF2_GlobalDefWriter_WriteLocationGroup(out, rank, text("MPI Rank " + std::to_string(rank)),
                                                               OTF2_LOCATION_GROUP_TYPE_PROCESS, at + 1,
                                                               OTF2_UNDEFINED_LOCATION_GROUP));
            check_otf2(OTF2_GlobalDefWriter_WriteLocation(out, rank, thread, OTF2_LOCATION_TYPE_CPU_THREAD,
                                                          records_[rank], rank));
        }

        for (size_t region = 0; region < regions_.size(); ++region) {
            std::string call(regions_[region].first);
            call[0] = static_cast<char>(std::toupper(call[0]));
            const auto name = text("MPI_" + call);
            check_otf2(OTF2_GlobalDefWriter_WriteRegion(out, region, name, name, empty, regions_[region].second,
                                                        OTF2_PARADIGM_MPI, OTF2_REGION_FLAG_NONE, mpi, 0, 0));
        }

        const auto write_group = [&](OTF2_GroupRef ref, OTF2_GroupType type, const Group &group) {
            std::vector<uint64_t> members(group.size());
            for (int64_t place = 0; place < group.size(); ++place) {
                members[place] = group[place];
            }
            check_otf2(OTF2_GlobalDefWriter_WriteGroup(out, ref, empty, type, OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE,
                                                       members.size(), members.data()));
        };
        write_group(0, OTF2_GROUP_TYPE_COMM_LOCATIONS, groups_[0]);
        for (size_t comm = 0; comm < groups_.size(); ++comm) {
            write_group(comm + 1, OTF2_GROUP_TYPE_COMM_GROUP, groups_[comm]);
            check_otf2(OTF2_GlobalDefWriter_WriteComm(
                out, comm, text(comm == 0 ? "MPI_COMM_WORLD" : "comm " + std::to_string(comm)), comm + 1,
                comm == 0 ? OTF2_UNDEFINED_COMM : 0, OTF2_COMM_FLAG_NONE));
        }
    }

    Otf2Options options_;
    int64_t ranks_;
    std::unique_ptr<OTF2_Archive, Close> archive_;
    std::unordered_map<uint64_t, OTF2_CommRef> comm_refs_;
    std::vector<Group> groups_;
    std::unordered_map<std::string_view, OTF2_RegionRef> region_refs_;
    std::vector<std::pair<std::string_view, OTF2_RegionRole>> regions_;
    std::vector<uint64_t> records_;
    int64_t length_ns_ = 0;

    // Of the rank being written.
    OTF2_EvtWriter *out_ = nullptr;
    int64_t now_ns_ = 0;
    std::vector<Message> requests_;
    uint64_t requests_made_ = 0;
};

} // namespace

void write_otf2(const Source &source, const std::string &folder, const Otf2Options &options, const Progress &progress) {
    const int64_t ranks = source.info().ranks;
    const Spool<int64_t> ends = options.bytes_per_ns > 0
                                    ? end_times(source, options.latency_ns, options.bytes_per_ns, progress)
                                    : Spool<int64_t>(ranks);
    Otf2Archive archive(folder, ranks, options);
    for (int64_t rank = 0; rank < ranks; ++rank) {
        archive.write_rank(source, rank, ends.read(rank), progress);
    }
    archive.close();
}

} // namespace motifdeck

#else

void motifdeck::write_otf2(const Source &, const std::string &, const Otf2Options &, const Progress &) {
    throw Error("this export needs the OTF2 library: install version 3 (on Debian, libotf2-trace-dev), then "
                "install motifdeck again");
}

#endif
