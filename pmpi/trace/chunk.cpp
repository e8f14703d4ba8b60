#include "trace/format.hpp"

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

namespace motifdeck::trace {
namespace {

constexpr size_t max_frame_bytes = ZSTD_COMPRESSBOUND(max_column_bytes);

// Times are noise, in which a search for matches costs more than it finds.
constexpr int entropy_only = 0;

// While the program runs, speed counts. A short run's only chunk is worth a few milliseconds more.
int compression_level(size_t bytes, bool last) { return !last ? 1 : bytes <= 16 << 10 ? 15 : 6; }

std::string mean_times(const Journal &journal, size_t patterns, int64_t Journal::Sums::*member) {
    std::string means;
    for (size_t pattern = 0; pattern < patterns; ++pattern) {
        const Journal::Sums &sums = journal.sums[pattern];
        append_varint(means, sums.calls > 0 ? wrapping_add(sums.*member, sums.calls / 2) / sums.calls : 0);
    }
    return means;
}

} // namespace

ChunkPacker::ChunkPacker() : context_(ZSTD_createCCtx(), ZSTD_freeCCtx), frame_(new char[max_frame_bytes]) {
    if (!context_) {
        throw std::bad_alloc();
    }
}

std::string_view ChunkPacker::pack(const Journal &journal, const Commit &commit, Timing timing, size_t patterns,
                                   bool last) {
    chunk_.assign(1, last ? 1 : 0);
    append_varint(chunk_, commit.run);
    for (const Column column : {notes, shapes, order, values}) {
        compress(journal.column(column, commit), compression_level(commit.used[column], last));
    }
    if (timing == Timing::summary) {
        compress(mean_times(journal, patterns, &Journal::Sums::gap_ns), 1);
        compress(mean_times(journal, patterns, &Journal::Sums::duration_ns), 1);
    } else {
        compress(journal.column(times, commit), entropy_only);
        compress(journal.column(outliers, commit), entropy_only);
    }
    return chunk_;
}

void ChunkPacker::compress(std::string_view column, int level) {
    size_t bytes = 0;
    if (!column.empty()) {
        // A negative level skips through the input, and unless told otherwise also skips the entropy coder.
        ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, level == entropy_only ? -100000 : level);
        ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_literalCompressionMode, 1);
        bytes = ZSTD_compress2(context_.get(), frame_.get(), max_frame_bytes, column.data(), column.size());
        if (ZSTD_isError(bytes) != 0) {
            throw std::runtime_error(ZSTD_getErrorName(bytes));
        }
    }
    append_varint(chunk_, bytes);
    chunk_.append(frame_.get(), bytes);
}

Chunk::Chunk(std::string_view bytes) {
    ByteReader reader(bytes);
    last = reader.byte() != 0;
    run = reader.varint();
    for (std::string_view &frame : frames) {
        frame = reader.text();
    }
}

std::string Chunk::unpack(Column column) const {
    const std::string_view frame = frames[column];
    if (frame.empty()) {
        return {};
    }
    const auto bytes = ZSTD_getFrameContentSize(frame.data(), frame.size());
    if (bytes <= max_column_bytes) {
        std::string plain(bytes, 0);
        if (ZSTD_decompress(plain.data(), plain.size(), frame.data(), frame.size()) == bytes) {
            return plain;
        }
    }
    throw Damage("a column does not decompress");
}

} // namespace motifdeck::trace
