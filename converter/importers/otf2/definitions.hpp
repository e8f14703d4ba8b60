// What an archive's global definitions say, by their references.
#pragma once

#include "importers/log.hpp"
#include "importers/numbers.hpp"
#include "importers/wait_guess.hpp"

#include <otf2/otf2.h>

namespace motifdeck::importers::otf2 {

// What a region means for the records inside it.
struct Region {
    enum class Kind : uint8_t {
        user,
        local, // an MPI call whose time is compute, unless it holds records
        init,
        finalize,
        test,
        iprobe,
        wait,     // like the next two, its time is not compute even if it holds no records
        creation, // of a communicator
        set_view,
        file_sync,
        request_free,
        start,
        sendrecv,
        replace,
        comm_dup,
        comm_free,
        intercomm,
        unsized, // moves data or blocks: left out and counted if it holds no records
    };
    Kind kind = Kind::user;
    Mode mode = Mode::standard;
    // For RunInfo::omitted.
    const char *name = nullptr;
    Completes completes = Completes::unknown;
};

struct Communicator {
    enum class Kind : uint8_t { world, self, group, inter };
    Kind kind = Kind::group;
    Group members;
    Group other_side;
    // Whether its events give ranks of the job.
    bool global_ranks = false;
};

struct IoHandle {
    // Empty for what is not the program's own data: a folder, a system file, a layer below another.
    std::string file;
    Api api = Api::posix;
    OTF2_CommRef comm = OTF2_UNDEFINED_COMM;
};

struct Location {
    OTF2_LocationRef ref;
    uint64_t events;
};

struct Definitions {
    double ns_per_tick = 0;
    uint64_t first_tick = 0;
    // Each rank's threads, the first being its main one.
    std::vector<std::vector<Location>> ranks;
    int64_t ranks_per_node = 0;
    ByNumber<Region> mpi_regions;
    ByNumber<OTF2_RegionRef> contexts;
    // MPI's alone.
    ByNumber<Communicator> comms;
    std::unordered_map<OTF2_IoFileRef, std::string> files;
    std::unordered_map<OTF2_IoHandleRef, IoHandle> io_handles;
    OTF2_AttributeRef offset_attribute = OTF2_UNDEFINED_ATTRIBUTE;
    // Otherwise Score-P's conventions are assumed.
    bool from_eztrace = false;
};

// Throws Error, without the file's name.
Definitions read_definitions(OTF2_Reader *reader);

// Throws Error, without a place, if a call to the library failed.
void check(OTF2_ErrorCode code);

} // namespace motifdeck::importers::otf2
