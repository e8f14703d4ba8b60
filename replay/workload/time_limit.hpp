// --time-limit: ends a pass part-way, with all ranks of a job at the same place in the deck.
//
// A rank cannot simply stop at the limit, as others would wait for it for ever. It stops at a *stopping point*, which
// every rank of the job passes in the same order: a blocking collective of the whole job, or the end of an iteration of
// a loop that all run alike. At some of these the ranks vote on whether time is up. A vote is begun at one point and
// read at the next, so that it holds no rank back, and each loop's votes are spaced about 0.1 s apart.
//
// So the limit is passed by a fraction of a second, or by two iterations. Loops do not count inside procedures, where a
// rank would wait for another's later iteration, or on more than 4,096 ranks in a job with plain point-to-point
// operations.
#pragma once

#include "deck/expand/expand.hpp"
#include "machine.hpp"
#include "together.hpp"

#include <array>

namespace motifdeck {

// Whether no rank needs, to end an iteration, what another does in a later one. It needs all of the job's tables.
bool can_stop_between_iterations(const Deck &deck, size_t job, int64_t ranks, const ExpandOptions &options);

// The deck with the end of each such iteration marked, for TimeLimit::limited to take out again.
std::shared_ptr<const Deck> with_stopping_points(const Deck &deck, size_t job, int64_t ranks,
                                                 const ExpandOptions &options);

class TimeLimit {
public:
    // Collective over `job`.
    TimeLimit(Machine &machine, MPI_Comm job, int64_t deadline_ns);

    // One pass's events. Reading them is collective.
    std::unique_ptr<EventStream> limited(std::unique_ptr<EventStream> events);
    // Call after each pass.
    void end_pass() { MPI_Wait(&vote_, MPI_STATUS_IGNORE); }

    bool has_cut_a_pass() const { return cut_; }

private:
    class Stream;
    // The points of one loop, or all the collectives.
    struct Spacing {
        int64_t points_to_vote = 1;
        int64_t stride = 1;
        int64_t voted_ns = 0;
    };

    bool stops_at(uint32_t loop_line);

    Machine &machine_;
    OwnedComm comm_;
    const int64_t deadline_ns_;
    std::map<uint32_t, Spacing> spacings_;
    MPI_Request vote_ = MPI_REQUEST_NULL;
    // Whether time is up, and the time since the last vote at such a point: the most of any rank.
    std::array<int64_t, 2> ballot_{};
    Spacing *voted_at_ = nullptr;
    bool cut_ = false;
};

} // namespace motifdeck
