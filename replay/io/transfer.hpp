// The bytes of a file that one read or write covers.
#pragma once

#include "deck/base/error.hpp"
#include "deck/events/event.hpp"

#include <algorithm>
#include <map>

namespace motifdeck::io {

struct Transfer {
    // `position` is where the last access ended.
    Transfer(const Event &event, int64_t position)
        : offset(event.offset == none ? position : event.offset), bytes(event.bytes),
          block(event.block > 0 ? std::min(event.block, bytes) : bytes), stride(std::max(event.stride, block)),
          writes(event.op == Op::write), collective(event.has(Flag::collective)), positioned(event.offset != none),
          via(event.via) {
        constexpr double largest_file_bytes = 0x1p62;
        if (offset < 0 || static_cast<double>(offset) + static_cast<double>(pieces()) * static_cast<double>(stride) >
                              largest_file_bytes) {
            throw Error("this access lies outside any file; check its offset and stride");
        }
    }

    // Pieces of `block` bytes, `stride` apart. The last may be shorter.
    int64_t pieces() const { return bytes > 0 ? (bytes + block - 1) / block : 0; }
    bool has_gaps() const { return stride > block && block < bytes; }
    int64_t end() const { return bytes > 0 ? offset + bytes + (pieces() - 1) * (stride - block) : offset; }
    bool copies() const { return via == Via::sendfile || via == Via::copy_file_range; }
    // Where in the file the access is after `done` of its bytes, and how many of them lie before `place`.
    int64_t offset_of(int64_t done) const { return offset + done / block * stride + done % block; }
    int64_t bytes_before(int64_t place) const {
        const int64_t span = std::max<int64_t>(0, place - offset);
        return place >= end() || bytes == 0 ? bytes : span / stride * block + std::min(span % stride, block);
    }

    // Calls `visit(offset in the file, offset in memory, bytes)` for each piece, cut to at most `most_bytes`.
    template <class Visit>
    void for_pieces(int64_t most_bytes, Visit visit) const {
        for (int64_t done = 0; done < bytes;) {
            const int64_t size = std::min({most_bytes, block - done % block, bytes - done});
            visit(offset_of(done), done, size);
            done += size;
        }
    }

    int64_t offset;
    int64_t bytes;
    int64_t block;
    int64_t stride;
    bool writes;
    bool collective;
    // Whether the deck gave the offset.
    bool positioned;
    Via via;
};

// A set of bytes, as the start and end of each stretch.
class Stretches {
public:
    void add(int64_t start, int64_t end) {
        auto after = ends_.upper_bound(start);
        auto joined = after != ends_.begin() && std::prev(after)->second >= start
                          ? std::prev(after)
                          : ends_.emplace_hint(after, start, end);
        for (; after != ends_.end() && after->first <= end; after = ends_.erase(after)) {
            end = std::max(end, after->second);
        }
        joined->second = std::max(joined->second, end);
    }
    const std::map<int64_t, int64_t> &all() const { return ends_; }

private:
    std::map<int64_t, int64_t> ends_;
};

} // namespace motifdeck::io
