// The trace format, version 2. chunk.hpp has the chunks, and read/index.hpp what a reader checks. Numbers are
// little-endian, and a varint has seven bits in each byte, lowest first.
//
// A trace is a folder with a sub-folder, step-*, for each launch, on which ranks agree by the launcher's name for the
// job. The ranks of a node share its files, which are made of blocks that each say whose they are:
//
//   node-HASH.trace   Each rank's header, and then its sealed chunks.
//   node-HASH.open    An area for each rank, with its last two drafts. It is removed when all have ended well.
//   stopped           Empty. It shows that a rank gave up recording, and has said so.
//
// A block is a BlockHead, whose checksum covers all of it, and then one of these:
//
//   a header   Header's numbers as varints; on rank 0, also its two texts.
//   a chunk
//   a draft    A serial number, and then chunks with all that the rank has not yet sealed. One is written each second.
#pragma once

#include "trace/chunk.hpp"
#include "trace/file.hpp"

#include <optional>

namespace motifdeck::trace {

constexpr std::string_view magic = "MOTIFTRC";
constexpr uint32_t format_version = 2;
constexpr std::string_view sealed_suffix = ".trace";
constexpr std::string_view open_suffix = ".open";
constexpr uint32_t max_ranks = 1 << 24;

// A rank's block 0.
struct Header {
    // Equal for all ranks of one launch.
    uint64_t step = 0;
    uint32_t ranks = 0;
    uint16_t threads = 1;
    Timing timing = Timing::each;
    uint32_t process = 0;
    // Since 1970.
    int64_t started_ms = 0;
    std::string program;
    // What the launcher calls the step; may be empty.
    std::string launch;

    std::string bytes() const;
    // Throws Damage.
    static Header parse(std::string_view bytes);
};

// Every version begins with the magic and its number.
struct BlockHead {
    std::array<char, 8> signature{};
    uint32_t version = format_version;
    uint32_t rank = 0;
    // The rank's Header is 0, and its chunks count from 1. A draft has the number that its first chunk would get.
    uint32_t sequence = 0;
    uint32_t bytes = 0;
    uint32_t check = 0;
};

std::string make_block(uint32_t rank, uint32_t sequence, std::string_view payload);

struct Block {
    uint32_t rank;
    uint32_t sequence;
    // Where the payload lies in the file.
    int64_t offset;
    std::string_view payload;
};

// Finds a file's whole blocks, and passes over what lies between them, such as half of a killed rank's block.
class BlockReader {
public:
    // Reads the blocks that lie in the first `most_bytes`.
    explicit BlockReader(const std::string &path, int64_t most_bytes = INT64_MAX);

    // Valid until the next call. Throws Damage.
    std::optional<Block> next();
    // Where the first bytes that belong to no block were, if there have been any.
    std::optional<int64_t> stray_at;

private:
    std::string_view view(size_t bytes);

    File file_;
    int64_t end_;
    int64_t at_ = 0;
    std::string window_;
    int64_t window_start_ = 0;
    int64_t failed_bytes_ = 0;
};

} // namespace motifdeck::trace
