// The files of a trace; docs/trace-format.md describes them.
#pragma once

#include "trace/pattern.hpp"

#include <memory>

struct ZSTD_CCtx_s;

namespace motifdeck::trace {

constexpr std::string_view magic = "MOTIFTRC";
constexpr uint32_t format_version = 1;
constexpr std::string_view file_suffix = ".trace";
constexpr std::string_view journal_suffix = ".open";

inline std::string rank_path(const std::string &folder, int64_t rank, std::string_view suffix) {
    return folder + "/rank-" + std::to_string(rank) + std::string(suffix);
}

enum class Timing : uint16_t { each, summary };

// Starts each rank's file. Every version begins with the magic and its number.
struct Header {
    std::array<char, 8> signature{};
    uint32_t version = format_version;
    uint32_t rank = 0;
    uint32_t ranks = 0;
    // Equal for ranks on the same host.
    uint32_t node = 0;
    uint16_t threads = 1;
    Timing timing = Timing::each;
    uint32_t check = 0;

    uint32_t own_check() const {
        return static_cast<uint32_t>(checksum({reinterpret_cast<const char *>(this), sizeof(Header) - sizeof check}));
    }
};
static_assert(sizeof(Header) == 32);

// Chunks follow, each after this.
struct ChunkHeader {
    uint32_t bytes = 0;
    uint32_t check = 0;
};

// A chunk is only valid at its own place in its own file.
inline uint32_t chunk_check(const Header &header, uint64_t sequence, std::string_view chunk) {
    return static_cast<uint32_t>(checksum(chunk, stir(header.check, sequence)));
}

// Under Timing::summary, the last two hold each pattern's mean gap and mean duration instead.
enum Column : uint8_t { notes, shapes, order, values, times, outliers, column_count };

// Facts about the whole run, which a reader gathers without decoding any call.
enum class Note : uint8_t {
    site,    // label, text
    file,    // text: a path
    omitted, // an Omitted
    threads, // how many have made calls at once
    window,  // a dynamic window's place in the order of creation, and its bytes
};

inline int64_t file_key(std::string_view path) { return static_cast<int64_t>(checksum(path) >> 2U); }

constexpr uint32_t max_note_text_bytes = 4096;
constexpr uint32_t max_column_bytes = 512 << 10;
constexpr std::array<uint32_t, column_count> column_bytes = {
    64 << 10, 128 << 10, max_column_bytes, max_column_bytes, 72 << 10, 40 << 10,
};
// A chunk is sealed when a column has less room than this, which is more than any one record or note takes.
constexpr uint32_t column_reserve_bytes = 8 << 10;

constexpr uint32_t column_start(size_t column) {
    return column == 0 ? 0 : column_start(column - 1) + column_bytes[column - 1];
}

// How far the open chunk is valid.
struct Commit {
    uint64_t sequence = 0;
    // Calls as predicted since the last entry in the order column.
    uint64_t run = 0;
    // The sum of byte_check() over the columns; in the journal, with state_check() added.
    uint64_t check = 0;
    std::array<uint32_t, column_count> used{};

    uint64_t state_check() const { return run + (sequence << 32U); }
};

// `place` counts from the start of the first column.
constexpr uint64_t byte_check(uint64_t place, uint8_t byte) { return (place + 1) * (byte + uint64_t{1}); }

// The open chunk. It lives in a shared mapping of a file, so it outlasts a process that is killed.
struct Journal {
    // Not a char, which could alias anything and make the writer reload its state after each store.
    enum class Byte : uint8_t {};
    struct Sums {
        int64_t calls;
        int64_t gap_ns;
        int64_t duration_ns;
    };

    // The writer fills the other commit and then switches, so one is always whole.
    uint64_t current;
    std::array<Commit, 2> commits;
    std::array<Byte, column_start(column_count)> bytes;
    // For each pattern, under Timing::summary.
    std::array<Sums, max_patterns> sums;

    std::string_view column(size_t column, const Commit &commit) const {
        return {reinterpret_cast<const char *>(&bytes[column_start(column)]), commit.used[column]};
    }
};

// Turns the open chunk into a sealed one.
class ChunkPacker {
public:
    ChunkPacker();
    // Valid until the next call.
    std::string_view pack(const Journal &journal, const Commit &commit, Timing timing, size_t patterns, bool last);

private:
    void compress(std::string_view column, int level);

    std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s *)> context_;
    std::string chunk_;
    std::unique_ptr<char[]> frame_;
};

// A sealed chunk, with its columns still compressed. Throws Damage.
struct Chunk {
    explicit Chunk(std::string_view bytes);
    std::string unpack(Column column) const;

    // Whether the rank went on to finish MPI_Finalize.
    bool last = false;
    uint64_t run = 0;
    std::array<std::string_view, column_count> frames;
};

} // namespace motifdeck::trace
