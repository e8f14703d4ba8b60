#include "importers/otf2/definitions.hpp"

#include "deck/base/text.hpp"

#include <algorithm>
#include <unordered_set>

namespace motifdeck::importers::otf2 {
namespace {

// Definitions as they come. They may name others that come later.
struct Raw {
    struct RawLocation {
        Location location;
        OTF2_LocationGroupRef process;
    };
    struct RawGroup {
        OTF2_GroupType type;
        bool global_ranks;
        std::vector<int64_t> members;
    };
    struct RawComm {
        OTF2_CommRef ref;
        OTF2_StringRef name;
        OTF2_GroupRef group;
        OTF2_GroupRef other_group;
    };
    struct RawHandle {
        OTF2_IoHandleRef ref;
        OTF2_IoFileRef file;
        OTF2_IoParadigmRef paradigm;
        OTF2_CommRef comm;
    };

    Definitions made;
    std::unordered_map<OTF2_StringRef, std::string> strings;
    std::vector<RawLocation> threads;
    std::unordered_map<OTF2_LocationGroupRef, OTF2_SystemTreeNodeRef> nodes;
    std::vector<uint64_t> rank_locations;
    std::vector<std::pair<OTF2_RegionRef, OTF2_StringRef>> regions;
    std::vector<std::pair<OTF2_AttributeRef, OTF2_StringRef>> attributes;
    std::unordered_map<OTF2_GroupRef, RawGroup> groups;
    std::vector<RawComm> comms;
    std::unordered_map<OTF2_IoParadigmRef, std::pair<OTF2_StringRef, OTF2_IoParadigmClass>> paradigms;
    std::unordered_map<OTF2_IoFileRef, OTF2_StringRef> files;
    std::vector<RawHandle> handles;
};

Raw &raw_of(void *data) { return *static_cast<Raw *>(data); }

void set_process_callbacks(OTF2_GlobalDefReaderCallbacks *to) {
    OTF2_GlobalDefReaderCallbacks_SetStringCallback(to, [](void *data, OTF2_StringRef ref, const char *text) {
        raw_of(data).strings[ref] = text;
        return OTF2_CALLBACK_SUCCESS;
    });
    OTF2_GlobalDefReaderCallbacks_SetClockPropertiesCallback(
        to, [](void *data, uint64_t ticks_per_second, uint64_t first_tick, auto...) {
            raw_of(data).made.ns_per_tick = ticks_per_second == 0 ? 0 : 1e9 / static_cast<double>(ticks_per_second);
            raw_of(data).made.first_tick = first_tick;
            return OTF2_CALLBACK_SUCCESS;
        });
    OTF2_GlobalDefReaderCallbacks_SetLocationGroupCallback(
        to, [](void *data, OTF2_LocationGroupRef ref, auto, auto, OTF2_SystemTreeNodeRef node, auto) {
            raw_of(data).nodes[ref] = node;
            return OTF2_CALLBACK_SUCCESS;
        });
    OTF2_GlobalDefReaderCallbacks_SetLocationCallback(
        to, [](void *data, OTF2_LocationRef ref, auto, OTF2_LocationType type, uint64_t events, auto process) {
            if (type == OTF2_LOCATION_TYPE_CPU_THREAD) {
                raw_of(data).threads.push_back({{ref, events}, process});
            }
            return OTF2_CALLBACK_SUCCESS;
        });
    OTF2_GlobalDefReaderCallbacks_SetRegionCallback(to, [](void *data, OTF2_RegionRef ref, auto name, auto...) {
        raw_of(data).regions.emplace_back(ref, name);
        return OTF2_CALLBACK_SUCCESS;
    });
    OTF2_GlobalDefReaderCallbacks_SetCallingContextCallback(to, [](void *data, auto ref, auto region, auto...) {
        raw_of(data).made.contexts[ref] = region;
        return OTF2_CALLBACK_SUCCESS;
    });
}

void set_comm_callbacks(OTF2_GlobalDefReaderCallbacks *to) {
    OTF2_GlobalDefReaderCallbacks_SetGroupCallback(to, [](void *data, OTF2_GroupRef ref, auto, OTF2_GroupType type,
                                                          OTF2_Paradigm paradigm, OTF2_GroupFlag flags, uint32_t size,
                                                          const uint64_t *members) {
        if (paradigm == OTF2_PARADIGM_MPI && type == OTF2_GROUP_TYPE_COMM_LOCATIONS) {
            raw_of(data).rank_locations.assign(members, members + size);
        } else if (paradigm == OTF2_PARADIGM_MPI) {
            // EZTrace's file module defines the references of the world's group, and of one other, with fewer members.
            Raw::RawGroup &group = raw_of(data).groups[ref];
            if (size >= group.members.size()) {
                group = {type, (flags & OTF2_GROUP_FLAG_GLOBAL_MEMBERS) != 0, {members, members + size}};
            }
        }
        return OTF2_CALLBACK_SUCCESS;
    });
    OTF2_GlobalDefReaderCallbacks_SetCommCallback(to, [](void *data, auto ref, auto name, auto group, auto...) {
        raw_of(data).comms.push_back({ref, name, group, OTF2_UNDEFINED_GROUP});
        return OTF2_CALLBACK_SUCCESS;
    });
    OTF2_GlobalDefReaderCallbacks_SetInterCommCallback(
        to, [](void *data, auto ref, auto name, auto group, auto other_group, auto...) {
            raw_of(data).comms.push_back({ref, name, group, other_group});
            return OTF2_CALLBACK_SUCCESS;
        });
}

void set_file_callbacks(OTF2_GlobalDefReaderCallbacks *to) {
    OTF2_GlobalDefReaderCallbacks_SetAttributeCallback(to, [](void *data, auto ref, auto name, auto...) {
        raw_of(data).attributes.emplace_back(ref, name);
        return OTF2_CALLBACK_SUCCESS;
    });
    OTF2_GlobalDefReaderCallbacks_SetIoParadigmCallback(
        to, [](void *data, auto ref, auto identification, auto, auto paradigm_class, auto...) {
            raw_of(data).paradigms[ref] = {identification, paradigm_class};
            return OTF2_CALLBACK_SUCCESS;
        });
    OTF2_GlobalDefReaderCallbacks_SetIoRegularFileCallback(to, [](void *data, auto ref, auto name, auto) {
        raw_of(data).files[ref] = name;
        return OTF2_CALLBACK_SUCCESS;
    });
    OTF2_GlobalDefReaderCallbacks_SetIoHandleCallback(
        to, [](void *data, auto ref, auto, auto file, auto paradigm, auto flags, auto comm, auto parent) {
            // An access is kept at its highest layer, and the standard streams are not the program's data.
            const bool kept = parent == OTF2_UNDEFINED_IO_HANDLE && flags == OTF2_IO_HANDLE_FLAG_NONE;
            raw_of(data).handles.push_back({ref, kept ? file : OTF2_UNDEFINED_IO_FILE, paradigm, comm});
            return OTF2_CALLBACK_SUCCESS;
        });
}

bool starts_with(std::string_view text, std::string_view prefix) { return text.substr(0, prefix.size()) == prefix; }

// `name` is in lower case.
Region mpi_region(const std::string &name) {
    using Kind = Region::Kind;
    static const auto known = [] {
        std::unordered_map<std::string, Region> regions;
        const auto add = [&](Kind kind, Mode mode, std::initializer_list<const char *> names,
                             Completes completes = Completes::unknown) {
            for (const char *each : names) {
                regions[lower(each)] = {kind, mode, each, completes};
            }
        };
        const Mode usual = Mode::standard;
        add(Kind::init, usual, {"MPI_Init", "MPI_Init_thread"});
        add(Kind::finalize, usual, {"MPI_Finalize"});
        add(Kind::test, usual, {"MPI_Test", "MPI_Testall", "MPI_Testany", "MPI_Testsome"});
        add(Kind::iprobe, usual, {"MPI_Iprobe", "MPI_Improbe"});
        add(Kind::wait, usual, {"MPI_Wait", "MPI_Waitany"}, Completes::oldest);
        add(Kind::wait, usual, {"MPI_Waitall", "MPI_Waitsome"}, Completes::all);
        add(Kind::set_view, usual, {"MPI_File_set_view"});
        add(Kind::file_sync, usual, {"MPI_File_sync"});
        add(Kind::creation, usual,
            {"MPI_Comm_split", "MPI_Comm_split_type", "MPI_Comm_create", "MPI_Comm_create_group", "MPI_Cart_create",
             "MPI_Cart_sub", "MPI_Graph_create", "MPI_Dist_graph_create", "MPI_Dist_graph_create_adjacent"});
        add(Kind::intercomm, usual, {"MPI_Intercomm_create", "MPI_Intercomm_merge"});
        add(Kind::comm_free, usual, {"MPI_Comm_free", "MPI_Comm_disconnect"});
        add(Kind::request_free, usual, {"MPI_Request_free"});
        add(Kind::start, usual, {"MPI_Start", "MPI_Startall"});
        add(Kind::sendrecv, usual, {"MPI_Sendrecv"});
        add(Kind::replace, usual, {"MPI_Sendrecv_replace"});
        add(Kind::comm_dup, usual, {"MPI_Comm_dup", "MPI_Comm_dup_with_info"});
        add(Kind::local, Mode::synchronous, {"MPI_Ssend", "MPI_Issend"});
        add(Kind::local, Mode::buffered, {"MPI_Bsend", "MPI_Ibsend"});
        add(Kind::local, Mode::ready, {"MPI_Rsend", "MPI_Irsend"});
        // clang-format off
        add(Kind::unsized, usual, {
            "MPI_Probe", "MPI_Mprobe", "MPI_Comm_spawn", "MPI_Comm_spawn_multiple", "MPI_Comm_accept",
            "MPI_Comm_connect", "MPI_Barrier", "MPI_Bcast", "MPI_Reduce", "MPI_Allreduce", "MPI_Scan", "MPI_Exscan",
            "MPI_Gather", "MPI_Gatherv", "MPI_Scatter", "MPI_Scatterv", "MPI_Allgather", "MPI_Allgatherv",
            "MPI_Alltoall", "MPI_Alltoallv", "MPI_Alltoallw", "MPI_Reduce_scatter", "MPI_Reduce_scatter_block",
            "MPI_Ibarrier", "MPI_Ibcast", "MPI_Ireduce", "MPI_Iallreduce", "MPI_Iscan", "MPI_Iexscan", "MPI_Igather",
            "MPI_Igatherv", "MPI_Iscatter", "MPI_Iscatterv", "MPI_Iallgather", "MPI_Iallgatherv", "MPI_Ialltoall",
            "MPI_Ialltoallv", "MPI_Ialltoallw", "MPI_Ireduce_scatter", "MPI_Ireduce_scatter_block",
            "MPI_Neighbor_allgather", "MPI_Neighbor_allgatherv", "MPI_Neighbor_alltoall", "MPI_Neighbor_alltoallv",
            "MPI_Neighbor_alltoallw", "MPI_Ineighbor_allgather", "MPI_Ineighbor_allgatherv", "MPI_Ineighbor_alltoall",
            "MPI_Ineighbor_alltoallv", "MPI_Ineighbor_alltoallw", "MPI_Put", "MPI_Get", "MPI_Accumulate",
            "MPI_Get_accumulate", "MPI_Fetch_and_op", "MPI_Compare_and_swap", "MPI_Rput", "MPI_Rget",
            "MPI_Raccumulate", "MPI_Rget_accumulate", "MPI_Win_create", "MPI_Win_allocate", "MPI_Win_free",
            "MPI_Win_fence", "MPI_Win_lock", "MPI_Win_lock_all", "MPI_Win_unlock", "MPI_Win_unlock_all",
            "MPI_Win_flush", "MPI_Win_flush_all", "MPI_Win_post", "MPI_Win_start", "MPI_Win_complete", "MPI_Win_wait",
            "MPI_File_open", "MPI_File_close", "MPI_File_read", "MPI_File_read_all", "MPI_File_read_at",
            "MPI_File_read_at_all", "MPI_File_read_shared", "MPI_File_read_ordered", "MPI_File_iread",
            "MPI_File_iread_at", "MPI_File_write", "MPI_File_write_all", "MPI_File_write_at", "MPI_File_write_at_all",
            "MPI_File_write_shared", "MPI_File_write_ordered", "MPI_File_iwrite", "MPI_File_iwrite_at",
            "MPI_File_set_size", "MPI_File_preallocate"});
        // clang-format on
        return regions;
    }();
    const auto found = known.find(name);
    return found != known.end() ? found->second : Region{Kind::local};
}

void find_ranks(Raw &raw) {
    std::unordered_map<OTF2_LocationRef, const Raw::RawLocation *> by_ref;
    for (const Raw::RawLocation &thread : raw.threads) {
        if (!by_ref.emplace(thread.location.ref, &thread).second) {
            throw Error("it defines a location twice");
        }
    }
    if (raw.rank_locations.empty()) {
        // Without MPI, each process is a rank.
        std::unordered_set<OTF2_LocationGroupRef> seen;
        for (const Raw::RawLocation &thread : raw.threads) {
            if (seen.insert(thread.process).second) {
                raw.rank_locations.push_back(thread.location.ref);
            }
        }
    }
    std::unordered_map<OTF2_LocationGroupRef, size_t> rank_of_process;
    std::unordered_map<OTF2_SystemTreeNodeRef, int64_t> ranks_on_node;
    for (const uint64_t ref : raw.rank_locations) {
        const auto main = by_ref.extract(ref);
        if (main.empty()) {
            throw Error("a rank has no location of its own");
        }
        rank_of_process[main.mapped()->process] = raw.made.ranks.size();
        raw.made.ranks.push_back({main.mapped()->location});
        if (const auto node = raw.nodes.find(main.mapped()->process); node != raw.nodes.end()) {
            raw.made.ranks_per_node = std::max(raw.made.ranks_per_node, ++ranks_on_node[node->second]);
        }
    }
    for (const Raw::RawLocation &thread : raw.threads) {
        const auto rank = rank_of_process.find(thread.process);
        if (by_ref.count(thread.location.ref) != 0 && rank != rank_of_process.end()) {
            raw.made.ranks[rank->second].push_back(thread.location);
        }
    }
}

void find_comms(Raw &raw) {
    const auto ranks = static_cast<int64_t>(raw.made.ranks.size());
    std::unordered_map<OTF2_GroupRef, Group> groups;
    for (const auto &[ref, group] : raw.groups) {
        if (group.type != OTF2_GROUP_TYPE_COMM_GROUP) {
            continue;
        }
        const Group &members = groups[ref] =
            group.members.empty() && group.global_ranks ? Group(ranks) : Group(group.members);
        for (int64_t place = 0; place < members.size(); ++place) {
            if (members[place] < 0 || members[place] >= ranks || members.index(members[place]) != place) {
                throw Error("a group has a rank twice, or one that the run lacks");
            }
        }
    }
    const auto is_world_named = [&](const Raw::RawComm &comm) { return raw.strings[comm.name] == "MPI_COMM_WORLD"; };
    std::stable_partition(raw.comms.begin(), raw.comms.end(), is_world_named);
    bool has_world = false;
    for (const Raw::RawComm &given : raw.comms) {
        const auto group = raw.groups.find(given.group);
        if (group == raw.groups.end()) {
            continue;
        }
        Communicator comm{Communicator::Kind::group, groups[given.group], {}, group->second.global_ranks};
        if (given.other_group != OTF2_UNDEFINED_GROUP) {
            comm.kind = Communicator::Kind::inter;
            comm.other_side = groups[given.other_group];
            if (comm.members.size() == 0 || comm.other_side.size() == 0) {
                continue;
            }
        } else if (group->second.type == OTF2_GROUP_TYPE_COMM_SELF) {
            comm.kind = Communicator::Kind::self;
        } else if (!has_world && comm.members.hash() == Group(ranks).hash()) {
            comm.kind = Communicator::Kind::world;
            has_world = true;
        }
        // EZTrace's file module defines the world's reference again.
        raw.made.comms.emplace(given.ref, comm);
    }
}

void find_files(Raw &raw) {
    for (const auto &[ref, name] : raw.files) {
        const std::string &path = raw.strings[name];
        constexpr std::string_view system[] = {"/proc/", "/sys/", "/dev/", "/etc/", "/usr/", "/lib", "/run/"};
        if (std::none_of(std::begin(system), std::end(system), [&](auto top) { return starts_with(path, top); })) {
            raw.made.files[ref] = path;
        }
    }
    for (const Raw::RawHandle &given : raw.handles) {
        if (given.file != OTF2_UNDEFINED_IO_FILE && raw.files.count(given.file) == 0) {
            continue;
        }
        IoHandle &handle = raw.made.io_handles[given.ref];
        if (const auto file = raw.made.files.find(given.file); file != raw.made.files.end()) {
            handle.file = file->second;
        }
        const auto [identification, paradigm_class] = raw.paradigms[given.paradigm];
        if (paradigm_class == OTF2_IO_PARADIGM_CLASS_PARALLEL) {
            handle.api = Api::mpiio;
            handle.comm = given.comm;
        } else if (raw.strings[identification] == "ISOC") {
            handle.api = Api::stdio;
        }
    }
    for (const auto &[ref, name] : raw.attributes) {
        if (raw.strings[name] == "Offset") {
            raw.made.offset_attribute = ref;
        }
    }
}

} // namespace

void check(OTF2_ErrorCode code) {
    if (code != OTF2_SUCCESS) {
        throw Error(std::string("the OTF2 library says \"") + OTF2_Error_GetDescription(code) + "\"");
    }
}

Definitions read_definitions(OTF2_Reader *reader) {
    Raw raw;
    const std::unique_ptr<OTF2_GlobalDefReaderCallbacks, void (*)(OTF2_GlobalDefReaderCallbacks *)> callbacks(
        OTF2_GlobalDefReaderCallbacks_New(), &OTF2_GlobalDefReaderCallbacks_Delete);
    set_process_callbacks(callbacks.get());
    set_comm_callbacks(callbacks.get());
    set_file_callbacks(callbacks.get());
    OTF2_GlobalDefReader *definitions = OTF2_Reader_GetGlobalDefReader(reader);
    check(OTF2_Reader_RegisterGlobalDefCallbacks(reader, definitions, callbacks.get(), &raw));
    uint64_t found = 0;
    uint64_t listed = 0;
    check(OTF2_Reader_ReadAllGlobalDefinitions(reader, definitions, &found));
    check(OTF2_Reader_CloseGlobalDefReader(reader, definitions));
    check(OTF2_Reader_GetNumberOfGlobalDefinitions(reader, &listed));
    if (found < listed) {
        throw Error("it has " + std::to_string(found) + " of its " + std::to_string(listed) + " definitions");
    }
    if (raw.made.ns_per_tick == 0) {
        throw Error("it does not define the clock");
    }
    find_ranks(raw);
    find_comms(raw);
    find_files(raw);
    for (const auto &[ref, name] : raw.regions) {
        const std::string &text = raw.strings[name];
        if (starts_with(text, "MPI_")) {
            raw.made.mpi_regions[ref] = mpi_region(lower(text));
        } else if (starts_with(text, "mpi_") && text.back() == '_') {
            // EZTrace names Fortran's calls by their symbols. An unknown one may be the program's own routine.
            if (const Region region = mpi_region(text.substr(0, text.size() - 1)); region.name != nullptr) {
                raw.made.mpi_regions[ref] = region;
            }
        }
        raw.made.from_eztrace = raw.made.from_eztrace || text == "EZTrace finalize";
    }
    return std::move(raw.made);
}

} // namespace motifdeck::importers::otf2
