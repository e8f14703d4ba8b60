// Reads DUMPI's binary traces, versions 1 to 13.
#pragma once

#include "importers/dumpi/communicators.hpp"

namespace motifdeck::importers::dumpi {

// Everything here throws Error.
class Import {
public:
    // `path` names the trace in messages. `ranks` is the least that the run had, and `files` how many will be added.
    Import(std::string path, int64_t ranks, int64_t files);
    void add(int64_t rank, std::string_view bytes, const std::string &path);
    std::shared_ptr<Source> finish();

private:
    std::unique_ptr<Log> log_ = std::make_unique<Log>();
    int64_t ranks_;
    int64_t files_;
    std::vector<std::vector<CommCall>> steps_;
    std::unordered_map<std::string, int64_t> ranks_by_host_;
};

// `files` has the path of each rank that has one.
std::shared_ptr<Source> read(const std::string &path, int64_t ranks, const std::map<int64_t, std::string> &files,
                             const Progress &progress);

} // namespace motifdeck::importers::dumpi
