// A decoder's patterns. A converter holds those of every rank at once, and most are sends and receives that differ
// only in peer, request, size and tag. Such patterns share the rest, and take 40 bytes each in place of 176.
#pragma once

#include "trace/pattern.hpp"

namespace motifdeck::trace {

class Patterns {
public:
    struct Entry {
        int64_t bytes = 0;
        int32_t peer = no_id;
        int32_t request = no_id;
        // Tags are ints, so working modulo 2^32 loses nothing.
        uint32_t tag = 0;
        uint32_t tag_step = 0;
        TimeModel times;
        // The pattern that followed this one last time.
        uint16_t next = 0;
        uint16_t base = 0;
        // Op::send or Op::recv if the numbers above count. Otherwise the base is the whole pattern, and its own.
        Op half = Op::compute;
    };

    size_t size() const { return entries_.size(); }
    Entry &operator[](size_t number) { return entries_[number]; }

    void add(const Pattern &pattern) {
        Entry &entry = entries_.emplace_back();
        Pattern base = pattern;
        Record &rest = base.expected;
        if (rest.op == Op::send || rest.op == Op::recv) {
            const bool sends = (entry.half = rest.op) == Op::send;
            entry.bytes = std::exchange(sends ? rest.bytes : rest.recv_bytes, 0);
            entry.peer = std::exchange(sends ? rest.to : rest.from, no_id);
            entry.request = std::exchange(rest.request, no_id);
            entry.tag = static_cast<uint32_t>(std::exchange(sends ? rest.tag : rest.recv_tag, 0));
            for (const uint16_t shared : recent_bases_) {
                if (shared != 0 && same_bytes<0, 0, sizeof(Record)>(&bases_[shared - 1].expected, &rest)) {
                    entry.base = shared - 1;
                    return;
                }
            }
            recent_bases_ = {static_cast<uint16_t>(bases_.size() + 1), recent_bases_[0], recent_bases_[1],
                             recent_bases_[2]};
        }
        entry.base = static_cast<uint16_t>(bases_.size());
        bases_.push_back(base);
    }

    // The whole pattern, to be changed in any way.
    Pattern &whole(Entry &entry) {
        if (entry.half != Op::compute) {
            Pattern own = bases_[entry.base];
            fill(entry, own.expected);
            own.steps[entry.half == Op::send ? 0 : 1] = static_cast<int32_t>(entry.tag_step);
            entry.half = Op::compute;
            entry.base = static_cast<uint16_t>(bases_.size());
            bases_.push_back(own);
        }
        return bases_[entry.base];
    }

    // Gives the call that the pattern expects, and moves on to the next.
    __attribute__((always_inline)) void take(Entry &entry, Record &record) {
        Pattern &base = bases_[entry.base];
        record = base.expected;
        if (entry.half == Op::compute) {
            base.advance();
        } else {
            fill(entry, record);
            entry.tag += entry.tag_step;
        }
    }

private:
    __attribute__((always_inline)) static void fill(const Entry &entry, Record &record) {
        record.request = entry.request;
        if (entry.half == Op::send) {
            record.to = entry.peer;
            record.bytes = entry.bytes;
            record.tag = static_cast<int32_t>(entry.tag);
        } else {
            record.from = entry.peer;
            record.recv_bytes = entry.bytes;
            record.recv_tag = static_cast<int32_t>(entry.tag);
        }
    }

    // Entry 0 is no pattern.
    std::vector<Entry> entries_ = std::vector<Entry>(1);
    std::vector<Pattern> bases_;
    // Shared ones, each plus one.
    std::array<uint16_t, 4> recent_bases_{};
};

} // namespace motifdeck::trace
