// Calls parked in a temporary file between the one reading of a log and the passes over its events.
#pragma once

#include "deck/error.hpp"
#include "deck/event.hpp"

#include <cstdio>
#include <memory>

namespace motifdeck::importers {

// A fault of this machine, and not of the log.
class SpoolError : public Error {
public:
    using Error::Error;
};

class Spool {
public:
    // One thread's calls, in order.
    struct Lane {
        std::vector<std::pair<int64_t, size_t>> chunks;
        std::vector<uint8_t> unwritten;
        int64_t last_ns = 0;
    };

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
        std::vector<uint8_t> chunk_;
        size_t at_ = 0;
        std::vector<int64_t> list_;
        std::vector<int64_t> recv_list_;
    };

    Spool();
    // `enter_ns` never decreases within a lane.
    void write(Lane &lane, const Event &call, int64_t enter_ns);
    // Ends the lane, which can then be read.
    void close(Lane &lane);

private:
    void flush(Lane &lane);

    std::unique_ptr<FILE, int (*)(FILE *)> file_;
    int64_t size_ = 0;
};

} // namespace motifdeck::importers
