// A trace as a Source.
#pragma once

#include "deck/events/source.hpp"
#include "trace/blocks.hpp"

namespace motifdeck::trace {

struct Trace {
    // If ranks are missing and none is unfinished, it is not to be used: files were lost.
    std::shared_ptr<Source> source;
    // Whether each call has its site's mean time in place of its own.
    bool summary_timing = false;
    std::vector<int64_t> unfinished_ranks;
    std::vector<int64_t> found_ranks;
};

// These check every file, and throw Error. `nodes` are the paths of one step's files, without the suffix.
Trace open_step(const std::vector<std::string> &nodes);
// `ranks` are those that have files in the folder, in order.
Trace open_version_1(const std::string &folder, const std::vector<int64_t> &ranks);

struct StepSurvey {
    // That of the lowest rank found.
    Header header;
    std::vector<int64_t> found_ranks;
};

// Reads no more of a step than it takes to find every rank's header.
StepSurvey survey_step(const std::vector<std::string> &nodes);

} // namespace motifdeck::trace
