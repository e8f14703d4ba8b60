// MPI-IO hints, from the deck and from the command line.
#pragma once

#include "deck/events/event.hpp"

#include <map>
#include <mpi.h>
#include <string>

namespace motifdeck::io {

using Hints = std::map<std::string, std::string>;

// Adds the hint that an Op::hint event gives. Throws Error.
void add_hint(Hints &hints, const Event &event);

// Owns an MPI_Info. It is MPI_INFO_NULL while there are no hints.
class Info {
public:
    explicit Info(const Hints &hints) { add(hints); }
    ~Info();
    Info(const Info &) = delete;
    Info &operator=(const Info &) = delete;

    void add(const Hints &hints);
    MPI_Info get() const { return info_; }

private:
    MPI_Info info_ = MPI_INFO_NULL;
};

} // namespace motifdeck::io
