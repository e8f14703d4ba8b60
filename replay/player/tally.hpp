// What one rank did in one pass.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace motifdeck {

// The deck lines that share one entry in the results.
struct Section {
    std::string name;
    std::string motif;
    int line = 0;
};

struct Sections {
    // The first holds the plain operations that have no name.
    std::vector<Section> all;
    std::vector<uint32_t> of_line;
};

// Only int64_t fields, as ranks reduce these as arrays.
struct SectionTally {
    int64_t ns = 0;
    int64_t compute_ns = 0;
    int64_t io_ns = 0;
    // Of the busiest worker, which runs beside the rank. It is no part of `ns`.
    int64_t worker_io_ns = 0;
    int64_t calls = 0;
    int64_t messages = 0;
    int64_t message_bytes = 0;
    int64_t collectives = 0;
    int64_t collective_bytes = 0;
    int64_t one_sided = 0;
    int64_t one_sided_bytes = 0;
    int64_t bytes_read = 0;
    int64_t bytes_written = 0;

    int64_t bytes() const { return message_bytes + collective_bytes + one_sided_bytes + bytes_read + bytes_written; }
};

// The sends and receives of one size in a pingpong.
struct SizeTally {
    int64_t ns = 0;
    int64_t messages = 0;
};

struct Tallies {
    std::vector<SectionTally> sections;
    // By section and bytes.
    std::map<std::pair<uint32_t, int64_t>, SizeTally> sizes;
};

} // namespace motifdeck
