// How a file operation's Event lies in a Record and its list. The path keys of Recorder::file() stand for file numbers.
#pragma once

#include "trace/record.hpp"

namespace motifdeck::trace {

struct FurtherNumber {
    int64_t (*get)(const Event &);
    void (*set)(Event &, int64_t);
};

template <auto member>
constexpr FurtherNumber further_number = {
    [](const Event &event) { return static_cast<int64_t>(event.*member); },
    [](Event &event, int64_t value) { event.*member = static_cast<std::decay_t<decltype(event.*member)>>(value); },
};

// What has no place in a Record goes in the call's list, in this order, up to the last that is not the default.
// This is part of the trace format: only ever append.
inline constexpr std::array further_numbers = {
    further_number<&Event::hint>,   further_number<&Event::hint_word>, further_number<&Event::file>,
    further_number<&Event::folder>, further_number<&Event::made>,
};

struct FileRecord {
    explicit FileRecord(Event event) : record(event.op) {
        record.flags = event.flags;
        record.mode = static_cast<uint8_t>(event.api);
        record.type = static_cast<uint8_t>(event.access);
        record.comm = static_cast<int32_t>(event.comm);
        record.to = static_cast<int32_t>(event.worker) + no_id;
        record.from = static_cast<int32_t>(event.via) + no_id;
        record.handle = static_cast<int32_t>(event.handle);
        // An open's `made` is an id. Any other's is a key, too large for the Record.
        if (event.op == Op::open) {
            record.made = static_cast<int32_t>(event.made);
            event.made = none;
        }
        record.bytes = event.bytes;
        record.count = event.count;
        record.block = event.block;
        record.stride = event.stride;
        record.tag = event.tag;
        record.offset = event.offset;

        const Event blank;
        for (size_t index = 0; index < further.size(); ++index) {
            further[index] = further_numbers[index].get(event);
            further_used = further[index] != further_numbers[index].get(blank) ? index + 1 : further_used;
        }
    }

    List list() const { return {further.data(), further_used}; }

    Record record;
    std::array<int64_t, further_numbers.size()> further{};
    size_t further_used = 0;
};

// Sets those fields that a Record does not hold under their own names.
inline void read_file_record(const Record &record, List list, Event &event) {
    event.api = static_cast<Api>(record.mode);
    event.access = static_cast<Access>(record.type);
    event.worker = int64_t{record.to} - no_id;
    event.via = static_cast<Via>(int64_t{record.from} - no_id);
    for (size_t index = 0; index < list.size() && index < further_numbers.size(); ++index) {
        further_numbers[index].set(event, list[index]);
    }
}

} // namespace motifdeck::trace
