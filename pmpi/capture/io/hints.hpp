// The MPI-IO hints that may enter a trace: known keys with a number or a known word. Nothing else of their text does.
#pragma once

#include "capture/io/file_log.hpp"

#include <map>

namespace motifdeck::pmpi {

struct Hints {
    Hints() = default;
    explicit Hints(MPI_Info info);

    // Adds those of `other`, and returns whether that changed anything.
    bool update(const Hints &other);
    void record(FileLog &log) const;

    // A word, or else a number.
    std::map<Hint, std::pair<HintWord, int64_t>> values;
    int64_t unknown = 0;
};

} // namespace motifdeck::pmpi
