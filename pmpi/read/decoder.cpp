#include "read/decoder.hpp"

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
           shape.layout <= Layout::irregular &&
           shape.mode <= (io ? static_cast<uint8_t>(Api::hdf5) : static_cast<uint8_t>(Mode::ready)) &&
           shape.type <= (io ? static_cast<uint8_t>(Access::readwrite) : static_cast<uint8_t>(Type::double_double));
}

} // namespace

bool Decoder::load_chunk() {
    if (next_chunk_ == file_->chunks()) {
        columns_.reset();
        return false;
    }
    const std::string bytes = file_->chunk(next_chunk_++);
    const Chunk chunk(bytes);
    auto columns = std::make_shared<std::array<std::string, column_count>>();
    for (const Column column : {shapes, order, values, times, outliers}) {
        (*columns)[column] = chunk.unpack(column);
        readers_[column] = ByteReader((*columns)[column]);
    }
    columns_ = std::move(columns);
    if (file_->header().timing == Timing::summary) {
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

void Decoder::read_shape() {
    ByteReader &reader = readers_[shapes];
    const auto op = static_cast<Op>(reader.byte());
    const uint64_t given = reader.varint();
    ShapeNumbers numbers = to_numbers(Shape());
    for (size_t field = 0; field < numbers.size(); ++field) {
        if ((given >> field & 1U) != 0) {
            numbers[field] = add_difference(0, reader.varint());
        }
    }
    const Shape shape = from_numbers(op, numbers);
    if (!is_valid(shape) || patterns_.size() == max_patterns) {
        throw Damage("a call is of no known kind");
    }
    static_cast<Shape &>(patterns_.emplace_back().expected) = shape;
}

// Null if the entry only says to forget the patterns.
Pattern *Decoder::read_surprise() {
    const uint64_t stored = readers_[order].varint();
    if (stored == forget_patterns) {
        patterns_.assign(1, Pattern());
        previous_ = 0;
        start_run();
        return nullptr;
    }
    const bool first_time = stored == 1;
    if (first_time) {
        read_shape();
    }
    const uint64_t number = first_time ? patterns_.size() - 1 : stored - 1;
    if (number >= patterns_.size()) {
        throw Damage("a call is of no known kind");
    }
    Pattern &pattern = patterns_[number];
    for (uint64_t changed = readers_[order].byte(); changed != 0; changed &= changed - 1) {
        const size_t field = __builtin_ctzll(changed);
        const uint64_t value = readers_[values].varint();
        if (field < first_stepping_field && value > INT64_MAX) {
            throw Damage("a size is negative");
        }
        pattern.correct(field, field < first_stepping_field ? value : add_difference(pattern.last(field), value),
                        first_time);
    }
    patterns_[previous_].next = static_cast<uint32_t>(number);
    previous_ = static_cast<uint32_t>(number);
    start_run();
    return &pattern;
}

inline Pattern *Decoder::next_pattern() {
    while (run_ == 0) {
        if (surprise_follows_) {
            if (Pattern *pattern = read_surprise()) {
                return pattern;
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

__attribute__((always_inline)) inline void Decoder::read_times(Pattern &pattern, RecordedCall &call) {
    if (file_->header().timing != Timing::summary) {
        const uint8_t byte = readers_[times].byte();
        Codes codes = pattern.times.codes_for(byte);
        if (byte != TimeModel::outlier) {
            pattern.times.follow(byte);
        } else {
            const int64_t gap = add_difference(pattern.times.median() >> 16U, readers_[outliers].varint());
            codes = pair_codes(gap, add_difference(pattern.times.median() & 0xffffU, readers_[outliers].varint()));
            pattern.times.follow_outlier(codes);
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

bool Decoder::next(RecordedCall &call) {
    call.list.clear();
    call.recv_list.clear();
    completions_.clear();
    while (Pattern *pattern = next_pattern()) {
        Record &record = call.record;
        record = pattern->expected;
        pattern->advance();
        if (record.op == Op::wait || record.op == Op::request_free) {
            if (record.request == no_id || completions_.size() >= max_id) {
                throw Damage("a wait has no request");
            }
            const bool cancelled = record.has(Flag::cancelled);
            completions_.emplace_back() = {record.request, record.from, record.recv_tag, record.recv_bytes, cancelled};
            call.list.push_back(record.request);
            if (cancelled) {
                call.recv_list.push_back(record.request);
            }
        }
        if ((record.marks & mark::untimed) == 0) {
            read_times(*pattern, call);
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
