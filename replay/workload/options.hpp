// motifdeck-replay's command line.
#pragma once

#include "deck/expand/expand.hpp"
#include "files.hpp"

#include <optional>

namespace motifdeck {

struct Options {
    std::string deck;
    ExpandOptions expand;
    FileOptions files;
    // Each is a name and the path of a shared library.
    std::vector<Arg> plugins;
    bool host_memory = false;

    int64_t warmup = 0;
    int64_t repeats = 1;
    bool alone = false;
    bool verify = false;
    // 0 never gives up.
    std::optional<double> stall_seconds;
    std::optional<double> limit_seconds;
    // 0 shows none.
    double progress_seconds = 30;

    // Paths, `-` for standard output, or empty.
    std::string json;
    std::string csv;
    bool force = false;
    bool quiet = false;
};

// What --help or --version prints, if one is given.
std::optional<std::string> help_or_version(const std::vector<std::string> &arguments);

// Throws Error.
Options parse_options(const std::vector<std::string> &arguments);

} // namespace motifdeck
