// What a lowered run sends between pairs of ends, which are ranks or nodes.
#pragma once

#include "deck/events/source.hpp"

namespace motifdeck {

struct Flow {
    int64_t source = 0;
    int64_t destination = 0;
    int64_t messages = 0;
    int64_t bytes = 0;
    int64_t collective_messages = 0;
    int64_t collective_bytes = 0;
    // In messages of `long_bytes` or more.
    int64_t bytes_of_long = 0;
};

// `ends` gives each rank's end, and ranks with the same one are consecutive.
void for_each_flow(const Source &source, const std::vector<int64_t> &ends, int64_t long_bytes, const Progress &progress,
                   const std::function<void(const Flow &)> &visit);

// Appends a CSV row for each flow, after `label`.
void append_flows(const Source &source, const std::string &path, const std::string &label,
                  const std::vector<int64_t> &ends, int64_t elephant_bytes, const Progress &progress);

} // namespace motifdeck
