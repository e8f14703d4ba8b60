// The fresh folder under --io-dir that holds every file of a replay.
#pragma once

#include "files.hpp"

#include <filesystem>

namespace motifdeck::io {

constexpr const char *scratch_prefix = "motifdeck-io-";

class Scratch {
public:
    // Collective. `room_bytes` is this rank's part of the free space that the launch needs.
    Scratch(MPI_Comm launch, const FileOptions &options, double room_bytes);

    const std::string &path() const { return folder_.path; }
    // From any one rank, while others may still be making files.
    void abandon() const noexcept;

private:
    struct Folder {
        ~Folder();
        std::string path;
        bool removes = false;
    };

    Folder folder_;
    bool keep_;
};

} // namespace motifdeck::io
