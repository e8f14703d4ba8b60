#include "deck/check/dry_run.hpp"

#include "deck/check/matcher.hpp"
#include "deck/check/rank_calls.hpp"

namespace motifdeck {
namespace {

class DryRun {
public:
    DryRun(const Source &run, bool strict, Stopwatch *stopwatch)
        : stopwatch_(stopwatch),
          matcher_(run.info(), strict, stopwatch, [this](const Pending &call) { ranks_[call.rank].calls.lose(call); }) {
        for (int64_t rank = 0; rank < run.info().ranks; ++rank) {
            ranks_.push_back({run.events(rank), {matcher_, rank, run.info().ranks}});
        }
    }

    Findings run(const Progress &progress) {
        int64_t turns = 0;
        do {
            for (int64_t rank = none; (rank = matcher_.next_rank()) != none;) {
                take_turn(rank);
                if (++turns % 65536 == 0 && progress) {
                    progress("Matching messages", ended_, static_cast<int64_t>(ranks_.size()));
                }
            }
        } while (matcher_.break_stall());
        return std::move(matcher_).findings();
    }

private:
    struct Rank {
        std::unique_ptr<EventStream> stream;
        RankCalls<Matcher> calls;
        // When its last call returned in the recording.
        uint64_t clock_ns = 0;
        bool has_begun = false;
    };

    // Turns are short, so that no rank runs far ahead and piles up unmatched calls.
    void take_turn(int64_t number) {
        constexpr int longest_turn = 256;
        Rank &rank = ranks_[number];
        for (int turn = 0; turn < longest_turn && !matcher_.is_blocked(number) && rank.stream; ++turn) {
            if (stopwatch_ != nullptr && std::exchange(rank.has_begun, true)) {
                stopwatch_->end(number);
            }
            if (const Event *event = rank.stream->next()) {
                rank.clock_ns += event->worker == 0 ? static_cast<uint64_t>(event->gap_ns) + event->duration_ns : 0;
                rank.calls.step(*event, stopwatch_ != nullptr ? stopwatch_->begin(number, *event)
                                                              : static_cast<int64_t>(rank.clock_ns));
            } else {
                rank.stream.reset();
                ++ended_;
                matcher_.end(number);
                rank.calls.end();
            }
        }
        matcher_.wake(number);
    }

    Stopwatch *stopwatch_;
    Matcher matcher_;
    std::deque<Rank> ranks_;
    int64_t ended_ = 0;
};

} // namespace

Findings dry_run(const Source &run, bool strict, const Progress &progress, Stopwatch *stopwatch) {
    return DryRun(run, strict, stopwatch).run(progress);
}

} // namespace motifdeck
