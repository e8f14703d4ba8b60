#include "importers/spool.hpp"

#include <algorithm>
#include <array>

namespace motifdeck::importers {
namespace {

// Every open stream holds one chunk, so 100,000 ranks hold 400 MB. At about 30 bytes a call, that is still over a
// hundred calls for each system call.
constexpr size_t chunk_bytes = 4096;
constexpr size_t head_bytes = offsetof(Event, thread);
constexpr std::array<int64_t Event::*, 16> spooled_numbers = {
    &Event::gap_ns, &Event::duration_ns, &Event::request,  &Event::handle, &Event::made, &Event::to,
    &Event::bytes,  &Event::tag,         &Event::recv_tag, &Event::comm,   &Event::root, &Event::from,
    &Event::file,   &Event::offset,      &Event::count,    &Event::block};
const Event plain_call;

} // namespace

void Spool::write(Lane &lane, const Event &call, int64_t enter_ns) {
    std::array<uint8_t, 1 + head_bytes + 2 + (spooled_numbers.size() + 3) * trace::max_varint_bytes> bytes;
    bytes[0] = head_bytes;
    std::memcpy(bytes.data() + 1, &call, head_bytes);
    uint8_t *const mask_at = bytes.data() + 1 + head_bytes;
    uint8_t *at = mask_at + 2;
    const auto put = [&at](uint64_t value) { trace::put_varint(value, [&at](uint8_t byte) { *at++ = byte; }); };
    uint16_t mask = 0;
#pragma GCC unroll 16
    for (size_t index = 0; index < spooled_numbers.size(); ++index) {
        if (call.*spooled_numbers[index] != plain_call.*spooled_numbers[index]) {
            mask |= 1U << index;
            put(call.*spooled_numbers[index]);
        }
    }
    mask_at[0] = mask;
    mask_at[1] = mask >> 8U;
    put(enter_ns - lane.last_ns);
    lane.last_ns = enter_ns;
    put(call.list.size());
    put(call.recv_list.size());
    for (const List &list : {call.list, call.recv_list}) {
        for (const int64_t value : list) {
            if (at + trace::max_varint_bytes > bytes.end()) {
                lane.unwritten.insert(lane.unwritten.end(), bytes.data(), at);
                at = bytes.data();
            }
            put(value);
        }
    }
    lane.unwritten.insert(lane.unwritten.end(), bytes.data(), at);
    if (lane.unwritten.size() >= chunk_bytes) {
        flush(lane);
    }
}

void Spool::flush(Lane &lane) {
    if (const size_t bytes = lane.unwritten.size(); bytes > 0) {
        lane.chunks.emplace_back(file_.append(lane.unwritten.data(), bytes), bytes);
        lane.unwritten.clear();
    }
}

void Spool::close(Lane &lane) {
    flush(lane);
    lane.unwritten.shrink_to_fit();
}

bool Spool::Reader::next() {
    if (bytes_.done()) {
        if (next_chunk_ == lane_->chunks.size()) {
            chunk_ = std::vector<char>();
            return false;
        }
        const auto [offset, size] = lane_->chunks[next_chunk_++];
        // Growing by resize would double it.
        chunk_.reserve(size);
        chunk_.resize(size);
        spool_->file_.read(offset, chunk_.data(), size);
        bytes_ = trace::ByteReader({chunk_.data(), size});
    }
    trace::ByteReader bytes = bytes_;
    call = plain_call;
    std::memcpy(static_cast<void *>(&call), bytes.text().data(), head_bytes);
    unsigned mask = bytes.byte();
    for (mask |= static_cast<unsigned>(bytes.byte()) << 8U; mask != 0; mask &= mask - 1U) {
        call.*spooled_numbers[__builtin_ctz(mask)] = static_cast<int64_t>(bytes.varint());
    }
    enter_ns += static_cast<int64_t>(bytes.varint());
    const size_t list_size = bytes.varint();
    const size_t recv_list_size = bytes.varint();
    const auto read_list = [&bytes](std::vector<int64_t> &list, size_t size) {
        list.resize(size);
        for (int64_t &value : list) {
            value = static_cast<int64_t>(bytes.varint());
        }
        return List(list);
    };
    if (list_size + recv_list_size > 0) {
        call.list = read_list(list_, list_size);
        call.recv_list = read_list(recv_list_, recv_list_size);
    }
    bytes_ = bytes;
    return true;
}

Spool::Merger::Merger(const Spool &spool, const std::deque<Lane> &lanes) {
    readers_.reserve(lanes.size());
    for (const Lane &lane : lanes) {
        if (readers_.emplace_back(spool, lane).next()) {
            live_.push_back(&readers_.back());
        }
    }
}

Spool::Reader *Spool::Merger::next() {
    if (current_ != nullptr && !current_->next()) {
        live_.erase(std::find(live_.begin(), live_.end(), current_));
    }
    if (live_.empty()) {
        return current_ = nullptr;
    }
    current_ = *std::min_element(live_.begin(), live_.end(),
                                 [](const Reader *a, const Reader *b) { return a->enter_ns < b->enter_ns; });
    current_->call.thread = current_ - readers_.data();
    return current_;
}

} // namespace motifdeck::importers
