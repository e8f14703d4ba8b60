#include "importers/spool.hpp"

#include <array>
#include <cstring>
#include <filesystem>
#include <unistd.h>

namespace motifdeck::importers {
namespace {

// Small, as every rank's stream may be open at once.
constexpr size_t chunk_bytes = 16384;
constexpr size_t longest_number_bytes = 10;
// A call is its enumerations and flags as they lie in memory, a mask, and the numbers that the mask names.
constexpr size_t head_bytes = offsetof(Event, thread);
constexpr std::array<int64_t Event::*, 16> spooled_numbers = {
    &Event::gap_ns, &Event::duration_ns, &Event::request,  &Event::handle, &Event::made, &Event::to,
    &Event::bytes,  &Event::tag,         &Event::recv_tag, &Event::comm,   &Event::root, &Event::from,
    &Event::file,   &Event::offset,      &Event::count,    &Event::block};
const Event plain_call;

void put_number(uint8_t *&at, uint64_t value) {
    for (; value >= 0x80; value >>= 7U) {
        *at++ = value | 0x80U;
    }
    *at++ = value;
}

uint64_t get_number(const uint8_t *&at) {
    uint64_t value = *at & 0x7fU;
    for (unsigned shift = 7; (*at++ & 0x80U) != 0; shift += 7) {
        value |= static_cast<uint64_t>(*at & 0x7fU) << shift;
    }
    return value;
}

[[noreturn]] void spool_failed() {
    throw SpoolError(std::string("cannot keep the log's calls in a temporary file: ") + std::strerror(errno) +
                     "; set TMPDIR to a folder with room for a copy of the log");
}

FILE *unnamed_file() {
    std::error_code ignored;
    std::string name = std::filesystem::temp_directory_path(ignored) / "motifdeck-XXXXXX";
    const int descriptor = mkstemp(name.data());
    if (descriptor < 0) {
        spool_failed();
    }
    unlink(name.c_str());
    return fdopen(descriptor, "w+");
}

} // namespace

Spool::Spool() : file_(unnamed_file(), &std::fclose) {}

void Spool::write(Lane &lane, const Event &call, int64_t enter_ns) {
    std::array<uint8_t, head_bytes + 2 + (spooled_numbers.size() + 3) * longest_number_bytes> bytes;
    std::memcpy(bytes.data(), &call, head_bytes);
    uint8_t *at = bytes.data() + head_bytes + 2;
    uint16_t mask = 0;
#pragma GCC unroll 16
    for (size_t index = 0; index < spooled_numbers.size(); ++index) {
        if (call.*spooled_numbers[index] != plain_call.*spooled_numbers[index]) {
            mask |= 1U << index;
            put_number(at, call.*spooled_numbers[index]);
        }
    }
    std::memcpy(bytes.data() + head_bytes, &mask, 2);
    put_number(at, enter_ns - lane.last_ns);
    lane.last_ns = enter_ns;
    put_number(at, call.list.size());
    put_number(at, call.recv_list.size());
    for (const List &list : {call.list, call.recv_list}) {
        for (const int64_t value : list) {
            if (at + longest_number_bytes > bytes.end()) {
                lane.unwritten.insert(lane.unwritten.end(), bytes.data(), at);
                at = bytes.data();
            }
            put_number(at, value);
        }
    }
    lane.unwritten.insert(lane.unwritten.end(), bytes.data(), at);
    if (lane.unwritten.size() >= chunk_bytes) {
        flush(lane);
    }
}

void Spool::flush(Lane &lane) {
    const size_t bytes = lane.unwritten.size();
    if (bytes == 0) {
        return;
    }
    if (std::fwrite(lane.unwritten.data(), 1, bytes, file_.get()) != bytes || std::fflush(file_.get()) != 0) {
        spool_failed();
    }
    lane.chunks.emplace_back(size_, bytes);
    size_ += static_cast<int64_t>(bytes);
    lane.unwritten.clear();
}

void Spool::close(Lane &lane) {
    flush(lane);
    lane.unwritten.shrink_to_fit();
}

bool Spool::Reader::next() {
    if (at_ == chunk_.size()) {
        if (next_chunk_ == lane_->chunks.size()) {
            return false;
        }
        const auto [offset, bytes] = lane_->chunks[next_chunk_++];
        chunk_.resize(bytes);
        at_ = 0;
        if (pread(fileno(spool_->file_.get()), chunk_.data(), bytes, offset) != static_cast<ssize_t>(bytes)) {
            spool_failed();
        }
    }
    const uint8_t *at = chunk_.data() + at_;
    call = plain_call;
    std::memcpy(static_cast<void *>(&call), at, head_bytes);
    uint16_t mask = 0;
    std::memcpy(&mask, at + head_bytes, 2);
    at += head_bytes + 2;
    for (; mask != 0; mask &= mask - 1U) {
        call.*spooled_numbers[__builtin_ctz(mask)] = static_cast<int64_t>(get_number(at));
    }
    enter_ns += static_cast<int64_t>(get_number(at));
    list_.resize(get_number(at));
    recv_list_.resize(get_number(at));
    for (std::vector<int64_t> *list : {&list_, &recv_list_}) {
        for (int64_t &value : *list) {
            value = static_cast<int64_t>(get_number(at));
        }
    }
    call.list = list_;
    call.recv_list = recv_list_;
    at_ = at - chunk_.data();
    return true;
}

} // namespace motifdeck::importers
