// A record of a collective holds only the bytes that its rank sent and received in all. For a block
// of b bytes among n ranks, Score-P writes n*b for a rank that deals with everyone, or (n-1)*b if the
// call was in place. EZTrace writes b. This works the blocks out again: on 3 ranks, Score-P's 24 bytes are an
// allreduce of 8, and its 16 are an allreduce of 8 in place, since 3 does not divide them.
#pragma once

#include "importers/otf2/records.hpp"

namespace motifdeck::importers::otf2 {

class Collectives {
public:
    Collectives(Log &log, bool sizes_are_blocks)
        : log_(log), sizes_are_blocks_(sizes_are_blocks), deferred_(log.ranks.size()) {}

    // The call for a blocking collective's record. `root` is a rank of the communicator. Throws Error,
    // without a place.
    Event blocking(int64_t rank, const Otf2Record &record, int64_t comm, int64_t root);
    // A non-blocking one is described only when it completes.
    Event start(int64_t rank);
    void complete(int64_t rank, int64_t handle, const Otf2Record &record, int64_t comm, int64_t root);
    // After all ranks are read.
    void finish();
    // See Log::amend.
    bool amend(int64_t rank, Event &call, std::vector<int64_t> &list, std::vector<int64_t> &recv_list) const;

private:
    // What all members of one vector collective or scan reported.
    struct Totals {
        std::vector<int64_t> sent;
        std::vector<int64_t> received;
    };
    struct LoggedCall {
        // Op::compute until the call is known.
        Op op = Op::compute;
        bool in_place = false;
        int64_t comm = world;
        int64_t root = none;
        // Once worked out, the block.
        int64_t sent = 0;
        int64_t received = 0;
        const Totals *totals = nullptr;
    };

    LoggedCall describe(int64_t rank, const Otf2Record &record, int64_t comm, int64_t root);
    static void fill(Event &event, const LoggedCall &call);

    Log &log_;
    bool sizes_are_blocks_;
    // By rank and handle.
    std::vector<std::deque<LoggedCall>> deferred_;
    // By communicator and place in its sequence.
    std::map<std::pair<uint64_t, int64_t>, Totals> totals_;
};

} // namespace motifdeck::importers::otf2
