// Calls parked in a temporary file between the one reading of a log and the passes over its events.
//
// A call is its enumerations and flags as they lie in memory, a mask of the numbers that differ from their defaults,
// and then varints: those numbers, the time since the thread's last call began, the lists' lengths and the lists.
// A send of 300 bytes to rank 2 that begins 5 ns after the last call, as the rank's first message, is
//
//     head | mask: handle, to, bytes | 00 | 02 | ac 02 | 05 | 00 | 00
#pragma once

#include "deck/events/event.hpp"
#include "spool_file.hpp"
#include "trace/bytes.hpp"

#include <deque>

namespace motifdeck::importers {

class Spool {
public:
    // One thread's calls, in order.
    struct Lane {
        std::vector<std::pair<int64_t, size_t>> chunks;
        std::vector<uint8_t> unwritten;
        int64_t last_ns = 0;
    };

    // One thread's place in its lane.
    class Reader {
    public:
        Reader(const Spool &spool, const Lane &lane) : spool_(&spool), lane_(&lane) {}
        // Moves to the next call; false at the end.
        bool next();

        Event call;
        int64_t enter_ns = 0;

    private:
        const Spool *spool_;
        const Lane *lane_;
        size_t next_chunk_ = 0;
        std::vector<char> chunk_;
        trace::ByteReader bytes_;
        std::vector<int64_t> list_;
        std::vector<int64_t> recv_list_;
    };

    // One rank's threads, merged in order of entry.
    class Merger {
    public:
        Merger(const Spool &spool, const std::deque<Lane> &lanes);
        // The reader that holds the next call, which has its `thread` set; null at the end.
        Reader *next();

    private:
        std::vector<Reader> readers_;
        // Those that have a call.
        std::vector<Reader *> live_;
        Reader *current_ = nullptr;
    };

    // `enter_ns` never decreases within a lane.
    void write(Lane &lane, const Event &call, int64_t enter_ns);
    // Ends the lane, which can then be read.
    void close(Lane &lane);

private:
    void flush(Lane &lane);

    SpoolFile file_;
};

} // namespace motifdeck::importers
