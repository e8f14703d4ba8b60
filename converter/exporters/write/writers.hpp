// Each writes a lowered run in one format, a rank at a time. They throw Error.
#pragma once

#include "deck/events/source.hpp"

namespace motifdeck {

// One GOAL file, with times in picoseconds.
void write_goal(const Source &source, const std::string &path, const Progress &progress);

// SimGrid's time-independent actions, in PREFIX0.txt and so on. A flop is a nanosecond.
void write_actions(const Source &source, const std::string &prefix, const Progress &progress);

// PREFIX0000.bin and so on.
void write_dumpi(const Source &source, const std::string &prefix, const Progress &progress);

struct Otf2Options {
    int64_t ranks_per_node = 1;
    // For a viewer's time line. With no bandwidth, calls take no time.
    double latency_ns = 0;
    double bytes_per_ns = 0;
};
// FOLDER/traces.otf2, and the files that go with it.
void write_otf2(const Source &source, const std::string &folder, const Otf2Options &options, const Progress &progress);

} // namespace motifdeck
