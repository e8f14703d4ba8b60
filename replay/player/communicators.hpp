// A deck's communicator slots, as MPI communicators.
#pragma once

#include "player/persistent.hpp"

namespace motifdeck {

struct Communicator : Comm {
    MPI_Comm handle = MPI_COMM_NULL;
    bool whole_job = false;
    // It stands for MPI_COMM_SELF, or a copy of that.
    bool is_self = false;
    // Made before the timed phase, and kept for all of a congestor's rounds.
    bool lasting = false;

    bool is_inter() const { return remote.size() > 0; }
    // MPI's number for a rank of the job.
    int peer(int64_t rank) const { return whole_job ? static_cast<int>(rank) : find_peer(rank); }
    // Some of its members. The caller frees the group.
    MPI_Group group(List ranks) const;

private:
    int find_peer(int64_t rank) const;
};

class Communicators {
public:
    // Collective over the job, whose own communicator the deck never uses.
    explicit Communicators(MPI_Comm job);
    Communicators(const Communicators &) = delete;
    Communicators &operator=(const Communicators &) = delete;
    ~Communicators();

    const Communicator &operator[](int64_t slot) const { return slot == world ? world_ : find(slot); }

    // `request` is for a non-blocking comm_dup.
    void create(const Event &event, MPI_Request *request);
    // Also frees the persistent requests on it.
    void release(int64_t slot, PersistentRequests &persistent);
    // Frees what the deck left, oldest first, as every rank does.
    void release_all(bool keep_lasting, PersistentRequests &persistent);

private:
    const Communicator &find(int64_t slot) const {
        if (static_cast<size_t>(slot) >= slots_.size() || !slots_[slot]) {
            missing();
        }
        return *slots_[slot];
    }
    [[noreturn]] static void missing();
    void create_inter(const Communicator &parent, const Event &event, MPI_Comm *made) const;

    Communicator world_;
    MPI_Comm job_;
    int rank_;
    uint64_t made_so_far_ = 0;
    // MPI_Comm_idup fills its handle in later, so a communicator never moves. The world's slot is empty.
    std::vector<std::unique_ptr<Communicator>> slots_;
};

} // namespace motifdeck
