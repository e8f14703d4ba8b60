// Reads one rank's calls back, in the order in which they returned.
#pragma once

#include "read/index.hpp"
#include "read/patterns.hpp"

namespace motifdeck::trace {

// Limits on what a valid trace holds.
constexpr int32_t max_id = 1 << 24;
constexpr uint32_t max_threads = 1 << 16;

constexpr bool ends_requests(Op op) { return op == Op::wait || op == Op::request_free; }

struct RecordedCall {
    Record record;
    int64_t gap_ns = 0;
    int64_t duration_ns = 0;
    // A wait or request_free has the requests that end in `list`, and those that were cancelled in `recv_list`.
    std::vector<int64_t> list;
    std::vector<int64_t> recv_list;
};

// A copy reads on from the same place. Throws Damage.
class Decoder {
public:
    explicit Decoder(const RankTrace &rank) : rank_(&rank) {}

    // False at the end. An entry mark counts as a call.
    bool next(RecordedCall &call);
    // Those of the last call.
    const std::vector<Completion> &completions() const { return completions_; }

private:
    using Entry = Patterns::Entry;

    Entry *next_pattern();
    Entry *read_surprise();
    Shape read_shape();
    void correct(Pattern &pattern, uint8_t changed, bool first_time);
    void correct(Entry &entry, uint8_t changed);
    int64_t read_size();
    bool load_chunk();
    void start_run();
    void read_times(TimeModel &model, RecordedCall &call);
    void end_requests(RecordedCall &call);

    const RankTrace *rank_;
    size_t next_chunk_ = 0;
    std::shared_ptr<const char[]> columns_;
    std::array<ByteReader, column_count> readers_;
    // Predicted calls to come, whether a surprise follows them, and those that end the chunk.
    uint64_t run_ = 0;
    bool surprise_follows_ = false;
    uint64_t last_run_ = 0;

    Patterns patterns_;
    uint32_t previous_ = 0;
    // Each pattern's gap and duration, under Timing::summary.
    std::vector<std::pair<int64_t, int64_t>> means_;
    std::vector<Completion> completions_;
};

} // namespace motifdeck::trace
