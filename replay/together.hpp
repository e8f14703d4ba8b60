// How ranks agree on text and on failure, outside the timed phase.
#pragma once

#include "deck/base/error.hpp"

#include <mpi.h>

#include <functional>
#include <vector>

namespace motifdeck {

// An Error that every rank of a communicator throws at once, so that one of them can report it for all.
class SharedError : public Error {
public:
    SharedError(const std::string &message, int ranks, bool speaks) : Error(message), ranks(ranks), speaks(speaks) {}

    int ranks;
    bool speaks;
};

// Collective. Runs `step`, which must not communicate. If it throws on any rank, all throw the lowest one's message.
void together(MPI_Comm comm, const std::function<void()> &step);

// Collective. Gives every rank the root's text.
void broadcast(std::string &text, int root, MPI_Comm comm);

// Collective. Gives rank 0 each rank's short text.
std::vector<std::string> gather(const std::string &text, MPI_Comm comm);

int rank_in(MPI_Comm comm);
int size_of(MPI_Comm comm);

// Owns a communicator.
class OwnedComm {
public:
    OwnedComm() = default;
    OwnedComm(OwnedComm &&other) noexcept { std::swap(comm_, other.comm_); }
    OwnedComm &operator=(OwnedComm &&other) noexcept {
        std::swap(comm_, other.comm_);
        return *this;
    }
    ~OwnedComm();

    operator MPI_Comm() const { return comm_; }
    // For the MPI call that makes it.
    MPI_Comm *place() { return &comm_; }

private:
    MPI_Comm comm_ = MPI_COMM_NULL;
};

} // namespace motifdeck
