#include "trace/blocks.hpp"

#include <algorithm>

namespace motifdeck::trace {
namespace {

constexpr size_t window_bytes = 256 << 10;
constexpr size_t max_block_bytes = 2 * max_column_bytes;

uint32_t block_check(const BlockHead &head, std::string_view payload) {
    const uint64_t seed = checksum({reinterpret_cast<const char *>(&head), sizeof head - sizeof head.check});
    return static_cast<uint32_t>(checksum(payload, seed));
}

} // namespace

std::string Header::bytes() const {
    std::string bytes;
    for (const uint64_t number : std::initializer_list<uint64_t>{step, ranks, threads, static_cast<uint64_t>(timing),
                                                                 process, static_cast<uint64_t>(started_ms)}) {
        append_varint(bytes, number);
    }
    append_text(bytes, program);
    append_text(bytes, launch);
    return bytes;
}

Header Header::parse(std::string_view bytes) {
    ByteReader reader(bytes);
    Header header;
    header.step = reader.varint();
    header.ranks = static_cast<uint32_t>(reader.varint());
    header.threads = static_cast<uint16_t>(reader.varint());
    header.timing = static_cast<Timing>(reader.varint());
    header.process = static_cast<uint32_t>(reader.varint());
    header.started_ms = static_cast<int64_t>(reader.varint());
    header.program = reader.text();
    header.launch = reader.text();
    if (header.ranks > max_ranks || header.timing > Timing::summary) {
        throw Damage("a rank's header is out of range");
    }
    return header;
}

std::string make_block(uint32_t rank, uint32_t sequence, std::string_view payload) {
    BlockHead head;
    magic.copy(head.signature.data(), head.signature.size());
    head.rank = rank;
    head.sequence = sequence;
    head.bytes = static_cast<uint32_t>(payload.size());
    head.check = block_check(head, payload);
    std::string block;
    block.reserve(sizeof head + payload.size());
    block.append(reinterpret_cast<const char *>(&head), sizeof head).append(payload);
    return block;
}

BlockReader::BlockReader(const std::string &path, int64_t most_bytes)
    : file_(path, O_RDONLY), end_(std::min(file_.size(), most_bytes)) {}

// What is known of the file from `at_` on: at least this many bytes, unless it ends first.
std::string_view BlockReader::view(size_t bytes) {
    if (at_ - window_start_ + std::min<size_t>(bytes, end_ - at_) > window_.size()) {
        window_.resize(std::min<size_t>(std::max(bytes, window_bytes), end_ - at_));
        window_.resize(file_.read(window_.data(), window_.size(), window_start_ = at_));
    }
    return std::string_view(window_).substr(at_ - window_start_);
}

std::optional<Block> BlockReader::next() {
    while (at_ < end_) {
        BlockHead head;
        std::string_view rest = view(sizeof head);
        if (rest.size() >= sizeof head && rest.substr(0, magic.size()) == magic) {
            std::memcpy(&head, rest.data(), sizeof head);
            if (head.bytes <= max_block_bytes && at_ + static_cast<int64_t>(sizeof head + head.bytes) <= end_) {
                rest = view(sizeof head + head.bytes);
                const std::string_view payload = rest.substr(std::min(sizeof head, rest.size()), head.bytes);
                if (head.version == format_version && head.check == block_check(head, payload)) {
                    at_ += static_cast<int64_t>(sizeof head + head.bytes);
                    return Block{head.rank, head.sequence, at_ - head.bytes, payload};
                }
                // Torn blocks overlap their successors, but not without end.
                if ((failed_bytes_ += head.bytes) > 16 * end_ + int64_t{window_bytes}) {
                    throw Damage("its blocks fail their checksums");
                }
            }
        }
        stray_at = stray_at.value_or(at_);
        if (rest.size() < sizeof head) {
            break;
        }
        at_ += static_cast<int64_t>(std::min(rest.find(magic, 1), rest.size() - magic.size() + 1));
    }
    return std::nullopt;
}

} // namespace motifdeck::trace
