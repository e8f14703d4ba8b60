// Reads one rank's calls back, in the order in which they returned.
#pragma once

#include "read/rank_file.hpp"

namespace motifdeck::trace {

// Limits on what a valid trace holds.
constexpr int32_t max_id = 1 << 24;
constexpr uint32_t max_threads = 1 << 16;

struct RecordedCall {
    Record record;
    int64_t gap_ns = 0;
    int64_t duration_ns = 0;
    // A wait or request_free has the requests that end in `list`, and those that were cancelled in `recv_list`.
    std::vector<int64_t> list;
    std::vector<int64_t> recv_list;
};

// What the end of a request showed; see Record.
struct Completion {
    int32_t request;
    int32_t from;
    int64_t tag;
    int64_t bytes_plus_one;
    bool cancelled;
};

// A copy reads on from the same place. Throws Damage.
class Decoder {
public:
    explicit Decoder(const RankFile &file) : file_(&file) {}

    // False at the end. An entry mark counts as a call.
    bool next(RecordedCall &call);
    // Those of the last call.
    const std::vector<Completion> &completions() const { return completions_; }

private:
    Pattern *next_pattern();
    Pattern *read_surprise();
    void read_shape();
    bool load_chunk();
    void start_run();
    void read_times(Pattern &pattern, RecordedCall &call);

    const RankFile *file_;
    size_t next_chunk_ = 0;
    std::shared_ptr<const std::array<std::string, column_count>> columns_;
    std::array<ByteReader, column_count> readers_;
    // Predicted calls to come, whether a surprise follows them, and those that end the chunk.
    uint64_t run_ = 0;
    bool surprise_follows_ = false;
    uint64_t last_run_ = 0;

    std::vector<Pattern> patterns_ = std::vector<Pattern>(1);
    uint32_t previous_ = 0;
    // Each pattern's gap and duration, under Timing::summary.
    std::vector<std::pair<int64_t, int64_t>> means_;
    std::vector<Completion> completions_;
};

} // namespace motifdeck::trace
