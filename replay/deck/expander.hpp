// Runs one rank's program, an event at a time.
#pragma once

#include "deck/call_runner.hpp"

namespace motifdeck {

class Expander : public EventStream {
public:
    Expander(std::shared_ptr<const Expansion> expansion, int64_t rank);

    const Event *next() override;
    double weight() const override;

    const Program &program() const { return program_; }
    // Makes the stream end early, with `budget` negative, once that many iterations have run. Streams may share it.
    void limit_iterations(int64_t &budget) { budget_ = &budget; }

private:
    struct Loop {
        double count = 0;
        // Fewer than `count` under a cap.
        double kept = 0;
        // Under a cap, how often the rare [EVERY] that is now running would have run, and where it ends.
        double rare_runs = 0;
        size_t rare_end = 0;
    };

    const Event *run();
    const Event *next_setup();
    std::pair<int64_t, int64_t> period_and_place(const Step &every);
    int64_t idle_iterations(const Step &last);
    bool is_due(const Step &step);
    int64_t time_of(const Node &node);

    std::shared_ptr<const Expansion> expansion_;
    Program program_;
    Evaluator evaluate_;
    CallRunner calls_;
    std::vector<Loop> loops_;
    decltype(Program::grid_comms)::const_iterator setup_;
    size_t at_ = 0;
    // Compute that no event has carried yet.
    int64_t gap_ns_ = 0;
    bool motif_starts_ = false;
    Event own_event_;
    int64_t unlimited_ = INT64_MAX;
    int64_t *budget_ = &unlimited_;
};

} // namespace motifdeck
