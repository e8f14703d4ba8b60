// Turns one rank's records into calls.
#pragma once

#include "importers/dumpi/communicators.hpp"
#include "importers/dumpi/datatypes.hpp"

namespace motifdeck::importers::dumpi {

class RankReader {
public:
    RankReader(Log &log, int64_t rank, File &file, std::vector<CommCall> &steps);
    // Throws Error, without the file's name.
    void read();

    // What MPI_Comm_size said of the world, or 0.
    int64_t world_size = 0;

private:
    struct FileHandle : OpenFile {
        int64_t view_offset = 0;
        int64_t unit_bytes = 1;
        // Relative to the view.
        int64_t position = 0;
    };

    // Each takes the records of its own kind, and is false for any other.
    bool point_to_point(const DumpiRecord &record);
    bool completion(const DumpiRecord &record);
    bool collective(const DumpiRecord &record);
    bool communicator(const DumpiRecord &record);
    bool file_io(const DumpiRecord &record);
    void other(const DumpiRecord &record);

    // The index of the communicator that a handle stands for now.
    int64_t comm(int64_t handle);
    int64_t bytes(int64_t count, int64_t type);
    // The same, also giving the call its layout.
    int64_t payload(Event &call, int64_t count, int64_t type);
    Event message(Op op, const DumpiRecord &record);
    void set_send(Event &call, int64_t count, int64_t type, int64_t to, int64_t tag);
    void set_receive(Event &call, int64_t count, int64_t type, int64_t from, int64_t tag);
    void add_blocking(Event call, const DumpiRecord &record);
    void complete(int64_t key, const DumpiRecord &record, size_t status);
    void set_reduction(Event &call, int64_t type, int64_t op, int64_t common_bytes);
    List shares(std::vector<int64_t> &list, const std::vector<int64_t> &counts, int64_t type);
    CommCall &add_step(const DumpiRecord &record, int64_t comm);
    void create(Op op, const DumpiRecord &record, int64_t parent, int64_t made);
    void access(const DumpiRecord &record, std::string_view name);

    Log &log_;
    File &file_;
    RankWriter out_;
    Datatypes types_;
    std::vector<CommCall> &steps_;
    // By handle.
    std::unordered_map<int64_t, int64_t> comms_;
    std::unordered_map<int64_t, size_t> comm_steps_;
    std::unordered_map<int64_t, Event> persistent_;
    std::unordered_map<int64_t, FileHandle> files_;
    std::vector<int64_t> list_;
    std::vector<int64_t> recv_list_;
    bool finalized_ = false;
};

} // namespace motifdeck::importers::dumpi
