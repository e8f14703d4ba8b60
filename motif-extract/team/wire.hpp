// What libmotifdeck_mpi.so gives. It is loaded only under mpirun, so that nothing else in the converter needs an MPI.
#pragma once

#include <string>

namespace motifdeck::extract {

// Carries messages of any length between the processes of a launch.
class Wire {
public:
    Wire() = default;
    Wire(const Wire &) = delete;
    Wire &operator=(const Wire &) = delete;
    // Collective.
    virtual ~Wire() = default;

    virtual int size() const = 0;
    virtual int place() const = 0;
    virtual void send(int to, int tag, const std::string &message) = 0;
    // Gives the tag. Sleeps while it waits, which leaves the cores to the processes that work.
    virtual int receive(int from, std::string &message) = 0;
};

} // namespace motifdeck::extract

// Starts MPI. The caller owns the wire.
extern "C" __attribute__((visibility("default"))) motifdeck::extract::Wire *motifdeck_connect();
