#include "importers/otf2/framing.hpp"

#include "importers/log.hpp"
#include "importers/mapped_file.hpp"

#include <endian.h>

namespace motifdeck::importers::otf2 {
namespace {

constexpr std::string_view end_mark = "\x02\x01";
constexpr uint8_t chunk_mark = 3;
constexpr uint8_t little_endian_mark = 0x42;
constexpr size_t chunk_header_bytes = 18;
constexpr uint8_t timestamp_mark = 5;
constexpr uint8_t enter_mark = 12;
constexpr uint8_t leave_mark = 13;

bool ends_whole(std::string_view chunk, bool events) {
    if (chunk.size() < chunk_header_bytes || chunk[0] != chunk_mark) {
        return false;
    }
    // A record is a mark, a length and that many bytes. A length of 255 says that a long one follows.
    for (size_t at = chunk_header_bytes; at + 2 <= chunk.size();) {
        const auto mark = static_cast<uint8_t>(chunk[at]);
        if (mark <= chunk_mark) {
            return chunk.substr(at, 2) == end_mark;
        }
        uint64_t length = static_cast<uint8_t>(chunk[at + 1]);
        at += 2;
        if (events && mark == timestamp_mark) {
            length = 7;
        } else if (length == 255 && events && (mark == enter_mark || mark == leave_mark)) {
            // These are one compressed number, which looks the same unless it is "undefined".
            length = 0;
        } else if (length == 255 && at + 8 <= chunk.size()) {
            std::memcpy(&length, &chunk[at], 8);
            length = chunk[1] == little_endian_mark ? le64toh(length) : be64toh(length);
            at += 8;
        }
        at += std::min<uint64_t>(length, chunk.size());
    }
    return false;
}

bool is_whole_anchor(std::string_view bytes) {
    constexpr size_t version_at = 7;
    // Versions, chunk sizes and counts come first, then three strings, then a list of properties.
    size_t at = 46;
    for (int strings = 0; strings < 3 && at < bytes.size(); ++strings) {
        at = std::min(bytes.find('\0', at), bytes.size()) + 1;
    }
    if (at >= bytes.size() || bytes.substr(2, 4) != "OTF2") {
        return false;
    }
    uint32_t properties = 0;
    if (bytes[version_at] > 1) {
        bytes.copy(reinterpret_cast<char *>(&properties), sizeof properties, at);
        properties = bytes[1] == little_endian_mark ? le32toh(properties) : be32toh(properties);
    }
    // A zero may follow the end mark, and version control may have added a line end.
    return properties < bytes.size() && bytes.find(end_mark, bytes.size() - 5) != std::string_view::npos;
}

} // namespace

void check_anchor(const std::string &path) {
    const MappedFile file(path);
    if (!is_whole_anchor(file.bytes())) {
        damaged_file(path, "it is not a whole OTF2 anchor file");
    }
}

bool check_chunks(const std::string &path, uint64_t chunk_bytes, bool events) {
    const MappedFile file(path);
    const std::string_view bytes = file.bytes();
    if (bytes.empty() || chunk_bytes == 0 ||
        !ends_whole(bytes.substr((bytes.size() - 1) / chunk_bytes * chunk_bytes), events)) {
        damaged_file(path, "it has no end mark");
    }
    return bytes.substr(chunk_header_bytes, end_mark.size()) != end_mark;
}

} // namespace motifdeck::importers::otf2
