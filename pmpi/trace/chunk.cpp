#include "trace/chunk.hpp"

#include "trace/pattern.hpp"

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

namespace motifdeck::trace {
namespace {

// Times are noise, in which a search for matches costs more than it finds.
constexpr int entropy_only = 0;

// While the program runs, speed counts. A short run's only chunk is worth a few milliseconds more.
int compression_level(size_t bytes, bool last) { return !last ? -2 : bytes <= 16 << 10 ? 15 : 6; }

} // namespace

void TimeSums::append_means(std::string &gaps, std::string &durations) const {
    append_varint(gaps, calls > 0 ? wrapping_add(gap_ns, calls / 2) / calls : 0);
    append_varint(durations, calls > 0 ? wrapping_add(duration_ns, calls / 2) / calls : 0);
}

std::string ChunkPacker::pack(const Columns &columns, uint64_t run, Timing timing, bool last) {
    if (!context_ && !(context_ = {ZSTD_createCCtx(), ZSTD_freeCCtx})) {
        throw std::bad_alloc();
    }
    std::string chunk(1, last ? 1 : 0);
    append_varint(chunk, run);
    for (const Column column : {notes, shapes, order, values}) {
        compress(columns[column], compression_level(columns[column].size(), last), chunk);
    }
    for (const Column column : {times, outliers}) {
        compress(columns[column], timing == Timing::summary ? 1 : entropy_only, chunk);
    }
    return chunk;
}

void ChunkPacker::compress(std::string_view column, int level, std::string &chunk) {
    if (column.empty()) {
        return append_varint(chunk, 0);
    }
    // A negative level skips through the input, and unless told otherwise also skips the entropy coder.
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, level == entropy_only ? -100000 : level);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_literalCompressionMode, 1);
    const size_t room = ZSTD_compressBound(column.size());
    const std::unique_ptr<char[]> frame(new char[room]);
    const size_t bytes = ZSTD_compress2(context_.get(), frame.get(), room, column.data(), column.size());
    if (ZSTD_isError(bytes) != 0) {
        throw std::runtime_error(ZSTD_getErrorName(bytes));
    }
    append_text(chunk, {frame.get(), bytes});
}

Chunk::Chunk(std::string_view bytes) {
    ByteReader reader(bytes);
    last = reader.byte() != 0;
    run = reader.varint();
    for (std::string_view &frame : frames) {
        frame = reader.text();
    }
}

size_t Chunk::column_bytes(Column column) const {
    const std::string_view frame = frames[column];
    const auto bytes = frame.empty() ? 0 : ZSTD_getFrameContentSize(frame.data(), frame.size());
    if (bytes > max_column_bytes) {
        throw Damage("a column does not decompress");
    }
    return bytes;
}

void Chunk::unpack(Column column, char *plain) const {
    // Making a context costs more than a small rank's columns do.
    thread_local const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx *)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
    if (!context) {
        throw std::bad_alloc();
    }
    const std::string_view frame = frames[column];
    const size_t bytes = column_bytes(column);
    if (bytes > 0 && ZSTD_decompressDCtx(context.get(), plain, bytes, frame.data(), frame.size()) != bytes) {
        throw Damage("a column does not decompress");
    }
}

} // namespace motifdeck::trace
