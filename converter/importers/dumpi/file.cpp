#include "importers/dumpi/file.hpp"

#include "deck/base/error.hpp"

#include <algorithm>
#include <cstring>
#include <endian.h>

namespace motifdeck::importers::dumpi {
namespace {

constexpr std::string_view magic = "\xff\xaa\xdd"
                                   "DUMPI";
constexpr uint64_t footer_magic = 0xf007fee7;
constexpr int newest_version = 13;
// What a record holds.
constexpr unsigned has_statuses = 0x03;
constexpr unsigned has_cpu_time = 0x04;
constexpr unsigned has_wall_time = 0x08;
constexpr unsigned has_thread = 0x40;
constexpr unsigned has_counters = 0x80;
constexpr size_t status_bytes = 14;
constexpr size_t times_bytes = 12;

[[noreturn]] void overrun() { throw Error("a record runs past the end of its section"); }

} // namespace

File::Cursor::Cursor(std::string_view bytes, uint64_t offset) : rest_(bytes) { take(offset); }

inline std::string_view File::Cursor::take(size_t bytes) {
    if (bytes > rest_.size()) {
        overrun();
    }
    const std::string_view taken(rest_.data(), bytes);
    rest_.remove_prefix(bytes);
    return taken;
}

template <typename Number>
Number File::Cursor::get() {
    uint64_t value = 0;
    std::memcpy(&value, take(sizeof(Number)).data(), sizeof(Number));
    return static_cast<Number>(be64toh(value) >> (64 - 8 * sizeof(Number)));
}

size_t File::Cursor::length(size_t item_bytes) {
    const auto count = static_cast<size_t>(std::max(get<int32_t>(), 0));
    if (count * item_bytes > rest_.size()) {
        overrun();
    }
    return count;
}

template <typename Number>
void File::Cursor::append(std::vector<int64_t> &values) {
    for (size_t count = length(sizeof(Number)); count > 0; --count) {
        values.push_back(get<Number>());
    }
}

void File::Cursor::skip_texts(int depth) {
    for (size_t count = length(4); count > 0; --count) {
        if (depth > 1) {
            skip_texts(depth - 1);
        } else {
            take(length(1));
        }
    }
}

File::File(std::string_view bytes) {
    if (bytes.substr(0, magic.size()) != magic) {
        throw Error("it does not start as a DUMPI file does");
    }
    // The index ends the file: the magic number, up to three optional offsets, and four that are always there.
    size_t words = 8;
    while (words >= 5 && (bytes.size() < 8 * (words + 1) || bytes.substr(bytes.size() - 8 * words, 8) != magic)) {
        --words;
    }
    if (words < 5) {
        throw Error("it has no index at its end");
    }
    const std::string_view sections = bytes.substr(0, bytes.size() - 8 * words);
    Cursor index(bytes, sections.size() + 8);
    const uint64_t types_at = words == 8 ? index.get<uint64_t>() : 0;
    index.take(index.left() - 32);
    const auto header_at = index.get<uint64_t>();
    const auto body_at = index.get<uint64_t>();
    const auto footer_at = index.get<uint64_t>();
    // An index that lost whole words would pass for an older, shorter one, but for this.
    if (body_at < magic.size() || header_at <= body_at || (footer_at != 0 && footer_at <= header_at)) {
        throw Error("its index is out of order");
    }

    Cursor header(sections, header_at);
    version = header.get<uint8_t>();
    if (version < 1 || version > newest_version) {
        throw Error("it claims DUMPI version " + std::to_string(version) + ", and motifdeck reads 1 to " +
                    std::to_string(newest_version));
    }
    header.take(2 + 8);
    host = header.take(header.get<uint16_t>());
    if (types_at != 0) {
        Cursor(sections, types_at).append<int32_t>(type_bytes);
    }
    if (footer_at != 0) {
        read_footer(Cursor(sections, footer_at));
    }
    body_ = Cursor(sections.substr(0, header_at), body_at);
    // The clocks' offsets, which no difference of times needs.
    body_.take(8);
}

void File::read_footer(Cursor footer) {
    if (footer.get<uint64_t>() != footer_magic) {
        throw Error("its footer is not where its index says");
    }
    for (auto *counts : {&called_, &ignored}) {
        for (uint32_t &count : *counts) {
            count = footer.get<uint32_t>();
        }
        footer.take(4);
    }
}

bool File::agrees_with_footer() const {
    bool counted = false;
    bool same = true;
    for (size_t function = 0; function < counted_functions; ++function) {
        counted = counted || called_[function] != 0;
        same = same && seen_[function] == called_[function] - ignored[function];
    }
    return same || !counted;
}

const DumpiRecord *File::next() {
    record_.function = body_.get<uint16_t>();
    if (record_.function == end_of_calls && body_.left() == 0) {
        return nullptr;
    }
    const unsigned mask = record_.function < end_of_calls ? body_.get<uint8_t>() : ~0U;
    if ((mask & ~(has_statuses | has_cpu_time | has_wall_time | has_thread | has_counters)) != 0) {
        throw Error("a record is of no known kind");
    }
    ++seen_[record_.function];
    const uint16_t thread = (mask & has_thread) != 0 ? body_.get<uint16_t>() : 0;
    read_times(mask);
    // Without a clock, the file's order is all that there is to merge threads by.
    record_.span.thread = record_.timed ? thread : 0;
    if ((mask & has_counters) != 0) {
        body_.take(size_t{16} * body_.get<uint8_t>());
    }
    read_arguments(mask);
    return &record_;
}

void File::read_times(unsigned mask) {
    record_.timed = (mask & (has_cpu_time | has_wall_time)) != 0;
    if (!record_.timed) {
        record_.span.enter_ns = record_.span.leave_ns;
        return;
    }
    if ((mask & has_cpu_time) != 0 && (mask & has_wall_time) != 0) {
        body_.take(times_bytes);
    }
    for (int64_t *time_ns : {&record_.span.enter_ns, &record_.span.leave_ns}) {
        // Seconds have 16 bits, and wrap after 18 hours.
        int64_t seconds = (latest_s_ & ~int64_t{0xffff}) | body_.get<uint16_t>();
        if (seconds + 0x8000 < latest_s_ && latest_s_ < (int64_t{1} << 31)) {
            seconds += 0x10000;
        } else if (seconds > latest_s_ + 0x8000 && seconds >= 0x10000) {
            seconds -= 0x10000;
        }
        latest_s_ = seconds;
        *time_ns = seconds * 1'000'000'000 + body_.get<uint32_t>();
    }
}

void File::read_arguments(unsigned mask) {
    int64_t *number = record_.numbers.data();
    std::vector<int64_t> *next_array = record_.arrays.data();
    const auto array = [&]() -> std::vector<int64_t> & {
        next_array->clear();
        return *next_array++;
    };
    int64_t own_rank = 0;
    int64_t root = 0;
    for (const char *kind = functions[record_.function].layout; *kind != '\0'; ++kind) {
        switch (*kind) {
        case 'b':
            *number++ = body_.get<uint8_t>();
            break;
        case 'h':
            *number++ = body_.get<uint16_t>();
            break;
        case 'i':
            *number++ = body_.get<int32_t>();
            break;
        case 'l':
            *number++ = body_.get<int64_t>();
            break;
        case 'r':
            *number++ = own_rank = body_.get<int32_t>();
            break;
        case 'o':
            *number++ = root = body_.get<int32_t>();
            break;
        case '?':
            if (own_rank != root && *++kind == 'I') {
                array();
            }
            break;
        case 'B':
            body_.append<uint8_t>(array());
            break;
        case 'H':
            body_.append<uint16_t>(array());
            break;
        case 'I':
            body_.append<int32_t>(array());
            break;
        case 'J': {
            std::vector<int64_t> &values = array();
            for (size_t rows = body_.length(4); rows > 0; --rows) {
                body_.append<int32_t>(values);
            }
            break;
        }
        case 't':
            record_.text = body_.take(body_.length(1));
            break;
        case 'S':
            record_.statuses.resize((mask & has_statuses) != 0 ? body_.length(status_bytes) : 0);
            for (Status &status : record_.statuses) {
                body_.take(4);
                status.source = body_.get<int32_t>();
                status.cancelled = body_.get<uint8_t>() != 0;
                body_.take(1);
                status.tag = body_.get<int32_t>();
            }
            break;
        default:
            body_.skip_texts(*kind == 'T' ? 1 : 2);
        }
    }
}

} // namespace motifdeck::importers::dumpi
