#include "read/decoder.hpp"

#include <numeric>
#include <tuple>

namespace motifdeck::trace {
namespace {

const std::vector<int64_t> gap_grid = gap_scale.grid();
const std::vector<int64_t> duration_grid = duration_scale.grid();

bool is_valid(const Shape &shape) {
    const auto is_id = [](int32_t id) { return id >= no_id && id < max_id; };
    const bool io = is_io(shape.op);
    return shape.op < Op::plugin && shape.thread < max_threads && shape.comm >= 0 && is_id(shape.comm) &&
           is_id(shape.request) && is_id(shape.handle) && is_id(shape.made) && shape.reduce <= Reduce::user &&
           shape.layout <= Layout::irregular && shape.further >= 0 && shape.further < max_id &&
           shape.memory <= Memory::managed && shape.recv_memory <= Memory::managed &&
           shape.mode <= (io ? static_cast<uint8_t>(Api::hdf5) : static_cast<uint8_t>(Mode::ready)) &&
           shape.type <= (io ? static_cast<uint8_t>(Access::readwrite) : static_cast<uint8_t>(Type::double_double));
}

} // namespace

bool Decoder::load_chunk() {
    if (next_chunk_ == rank_->chunks()) {
        columns_.reset();
        return false;
    }
    const std::string bytes = rank_->chunk(next_chunk_++);
    const Chunk chunk(bytes);
    constexpr std::array wanted = {shapes, order, values, times, outliers};
    size_t total_bytes = 0;
    for (const Column column : wanted) {
        total_bytes += chunk.column_bytes(column);
    }
    char *plain = new char[total_bytes];
    columns_.reset(plain);
    for (const Column column : wanted) {
        chunk.unpack(column, plain);
        readers_[column] = ByteReader({plain, chunk.column_bytes(column)});
        plain += chunk.column_bytes(column);
    }
    if (rank_->timing == Timing::summary) {
        means_.clear();
        while (!readers_[times].done()) {
            const uint64_t gap_ns = readers_[times].varint();
            const uint64_t duration_ns = readers_[outliers].varint();
            if (std::max(gap_ns, duration_ns) > max_time_ns) {
                throw Damage("a time is out of range");
            }
            means_.emplace_back(gap_ns, duration_ns);
        }
    }
    last_run_ = chunk.run;
    start_run();
    return true;
}

inline void Decoder::start_run() {
    surprise_follows_ = !readers_[order].done();
    run_ = surprise_follows_ ? readers_[order].varint() : last_run_;
}

Shape Decoder::read_shape() {
    ByteReader &reader = readers_[shapes];
    const auto op = static_cast<Op>(reader.byte());
    ShapeNumbers numbers = to_numbers(Shape());
    for (uint64_t given = reader.varint() % (1U << numbers.size()); given != 0; given &= given - 1) {
        numbers[__builtin_ctzll(given)] = add_difference(0, reader.varint());
    }
    const Shape shape = from_numbers(op, numbers);
    if (!is_valid(shape) || patterns_.size() == max_patterns) {
        throw Damage("a call is of no known kind");
    }
    return shape;
}

inline int64_t Decoder::read_size() {
    const uint64_t size = readers_[values].varint();
    if (size > INT64_MAX) {
        throw Damage("a size is negative");
    }
    return static_cast<int64_t>(size);
}

void Decoder::correct(Pattern &pattern, uint8_t changed, bool first_time) {
    for (; changed != 0; changed &= changed - 1) {
        const size_t field = __builtin_ctz(changed);
        const bool steps = field >= first_stepping_field;
        pattern.correct(field, steps ? add_difference(pattern.last(field), readers_[values].varint()) : read_size(),
                        first_time);
    }
}

inline void Decoder::correct(Entry &entry, uint8_t changed) {
    // The places in value_fields of a send's size and tag. A receive's follow them.
    const unsigned size_bit = entry.half == Op::send ? 1U << 0U : 1U << 1U;
    const unsigned tag_bit = size_bit << first_stepping_field;
    if (entry.half == Op::compute || (changed & ~(size_bit | tag_bit)) != 0) {
        return correct(patterns_.whole(entry), changed, false);
    }
    if ((changed & size_bit) != 0) {
        entry.bytes = read_size();
    }
    if ((changed & tag_bit) != 0) {
        const uint32_t last = entry.tag - entry.tag_step;
        entry.tag_step = static_cast<uint32_t>(add_difference(0, readers_[values].varint()));
        entry.tag = last + entry.tag_step;
    }
}

// Null if the entry only says to forget the patterns.
Decoder::Entry *Decoder::read_surprise() {
    const uint64_t code = readers_[order].varint();
    if (code == forget_patterns) {
        patterns_ = Patterns();
        previous_ = 0;
        start_run();
        return nullptr;
    }
    const uint8_t changed = readers_[order].byte();
    uint64_t number = patterns_.size();
    if (code == new_pattern) {
        Pattern pattern;
        static_cast<Shape &>(pattern.expected) = read_shape();
        correct(pattern, changed, true);
        patterns_.add(pattern);
    } else {
        number = rank_->version == 1    ? code - 1
                 : code == as_predicted ? patterns_[previous_].next
                                        : code - order_code(0);
        if (number == 0 || number >= patterns_.size()) {
            throw Damage("a call is of no known kind");
        }
        correct(patterns_[number], changed);
    }
    previous_ = patterns_[previous_].next = static_cast<uint16_t>(number);
    start_run();
    return &patterns_[number];
}

inline Decoder::Entry *Decoder::next_pattern() {
    while (run_ == 0) {
        if (surprise_follows_) {
            if (Entry *entry = read_surprise()) {
                return entry;
            }
        } else if (!load_chunk()) {
            return nullptr;
        }
    }
    --run_;
    previous_ = patterns_[previous_].next;
    if (previous_ == 0) {
        throw Damage("a call is of no known kind");
    }
    return &patterns_[previous_];
}

__attribute__((always_inline)) inline void Decoder::read_times(TimeModel &model, RecordedCall &call) {
    if (rank_->timing != Timing::summary) {
        const uint8_t byte = readers_[times].byte();
        Codes codes = model.codes_for(byte);
        if (byte != TimeModel::outlier) {
            model.follow(byte);
        } else {
            const int64_t gap = add_difference(model.median() >> 16U, readers_[outliers].varint());
            codes = pair_codes(gap, add_difference(model.median() & 0xffffU, readers_[outliers].varint()));
            model.follow_outlier(codes);
        }
        if (codes >> 16U >= gap_grid.size() || (codes & 0xffffU) >= duration_grid.size()) {
            throw Damage("a time is out of range");
        }
        call.gap_ns = gap_grid[codes >> 16U];
        call.duration_ns = duration_grid[codes & 0xffffU];
    } else if (previous_ < means_.size()) {
        std::tie(call.gap_ns, call.duration_ns) = means_[previous_];
    } else {
        throw Damage("a call has no time");
    }
}

inline void Decoder::end_requests(RecordedCall &call) {
    const Record &record = call.record;
    if (record.request == no_id || call.list.size() >= max_id) {
        throw Damage("a wait has no request");
    }
    const bool cancelled = record.has(Flag::cancelled);
    const Completion completion = {record.request, record.from, record.recv_tag, record.recv_bytes, cancelled};
    if (completion.says_more()) {
        completions_.push_back(completion);
    }
    if (cancelled) {
        call.recv_list.push_back(record.request);
    }
    const size_t first = call.list.size();
    call.list.resize(first + 1 + record.further);
    std::iota(call.list.begin() + first, call.list.end(), record.request);
}

bool Decoder::next(RecordedCall &call) {
    call.list.clear();
    call.recv_list.clear();
    completions_.clear();
    while (Entry *entry = next_pattern()) {
        Record &record = call.record;
        patterns_.take(*entry, record);
        if (ends_requests(record.op)) {
            end_requests(call);
        }
        if ((record.marks & mark::untimed) == 0) {
            read_times(entry->times, call);
            return true;
        }
        if ((record.marks & mark::entry) != 0) {
            return true;
        }
        if (record.op != Op::wait) {
            std::vector<int64_t> &list = (record.marks & mark::list) != 0 ? call.list : call.recv_list;
            if (record.count == 0) {
                throw Damage("a list has an empty piece");
            }
            for (int64_t index = 0; index < record.count; ++index) {
                list.push_back(add_difference(list.empty() ? 0 : list.back(), readers_[values].varint()));
            }
        }
    }
    return false;
}

} // namespace motifdeck::trace
