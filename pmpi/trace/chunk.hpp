// A chunk: a stretch of one rank's calls. It is a byte that is 1 once the rank has finished MPI_Finalize, a varint
// count of the predicted calls that end it, and six columns, each a varint length and a zstd frame:
//
//   notes      See Note. Readers skip kinds that they do not know.
//   shapes     Each new pattern: operation, site, thread, communicator, peers, request, kinds of memory and flags.
//   order      For each surprise: how many calls went as predicted before it, its pattern, and which values changed.
//   values     Those values (sizes, tags, offsets), and lists.
//   times      A byte for each call: its gap and duration (time_scale.hpp), less the pattern's running medians.
//   outliers   The times that do not fit in that.
//
// A predicted call (encode/encoder.hpp has an example) takes no room in `order` or `values`; its tags and offsets
// change by the same step as last time. Patterns carry over between chunks, so a rank is read from its start. After
// max_patterns, all are forgotten.
//
// Ranks are stored as the program gave them, and a file as a hash of its path. A non-blocking receive has the match
// that its completion showed, unless that came over a thousand calls later; the wait has it then. A communicator of
// more than max_listed_members is stored as a hash of its members, which only the first and the last of them list.
#pragma once

#include "trace/bytes.hpp"

#include <array>
#include <memory>

struct ZSTD_CCtx_s;

namespace motifdeck::trace {

enum class Timing : uint16_t { each, summary };

// Under Timing::summary, the last two hold each pattern's mean gap and mean duration instead.
enum Column : uint8_t { notes, shapes, order, values, times, outliers, column_count };
using Columns = std::array<std::string_view, column_count>;

// The members of a group of 2^24 ranks fit, in any order.
constexpr size_t max_column_bytes = 80 << 20;

// Facts about the whole run, which a reader gathers without decoding any call. Each has two numbers and a text.
enum class Note : uint8_t {
    site,    // label, text
    file,    // what tells one node's own disk from another's, or 0; text: a path
    omitted, // an Omitted, and how many, less one
    threads, // how many have made calls at once
    window,  // a dynamic window's place in the order of creation, and its bytes
    group,   // its key; text: its members, each as the difference from the one before
    cancels, // the rank may have cancelled a request that is not marked as unsettled
    gpu,     // a hash of the bus address of a GPU that holds one of the rank's buffers
    barrier, // 0 or 1: file calls rely on MPI_Init or MPI_Finalize to order the ranks, so that barrier is an event
};
constexpr size_t max_path_bytes = 4096;

inline int64_t file_key(std::string_view path, uint64_t disk) {
    return static_cast<int64_t>(checksum(path, disk) >> 2U);
}

// A pattern's times over one chunk, under Timing::summary.
struct TimeSums {
    int64_t calls;
    int64_t gap_ns;
    int64_t duration_ns;

    void append_means(std::string &gaps, std::string &durations) const;
};

class ChunkPacker {
public:
    // `run` counts the predicted calls that end the chunk, and `last` says that the rank has finished MPI_Finalize.
    std::string pack(const Columns &columns, uint64_t run, Timing timing, bool last);

private:
    void compress(std::string_view column, int level, std::string &chunk);

    std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s *)> context_{nullptr, nullptr};
};

// A chunk with its columns still compressed. Throws Damage.
struct Chunk {
    explicit Chunk(std::string_view bytes);
    size_t column_bytes(Column column) const;
    // `plain` has room for column_bytes().
    void unpack(Column column, char *plain) const;

    bool last = false;
    uint64_t run = 0;
    Columns frames;
};

} // namespace motifdeck::trace
