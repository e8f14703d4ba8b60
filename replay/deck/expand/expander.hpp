// Runs one rank's program, an event at a time.
#pragma once

#include "deck/events/memory_source.hpp"
#include "deck/expand/call_runner.hpp"
#include "deck/expand/loop_sample.hpp"

namespace motifdeck {

// If set, it is called now and then from a loop, which may go on for ever without an event. It throws to end the work.
inline void (*check_interrupt)() = nullptr;

class Expander : public EventStream {
public:
    Expander(std::shared_ptr<const Expansion> expansion, int64_t rank);

    const Event *next() override { return repeat_at_ != repeat_end_ ? repeat_at_++ : next_new(); }
    double weight() const override;
    EventBatch next_batch() override;

    const Program &program() const { return program_; }
    // Whether ExpandOptions::loop_cap has left out any iteration so far.
    bool sampled() const { return samples_ > 0; }
    // Makes the stream end early, with `budget` negative, once that many iterations have run. Streams may share it.
    void limit_iterations(int64_t &budget) { budget_ = &budget; }

private:
    struct Loop {
        double count = 0;
        // Null for a loop that runs whole.
        std::unique_ptr<LoopSample> sample;
    };

    const Event *next_new();
    const Event *run();
    const Event *compute_event(int line);
    void start_loop(const Instruction &first);
    void keep(const Event &event);
    bool repeats(const Instruction &last);
    const Event *next_setup();
    std::pair<int64_t, int64_t> period_and_place(const Instruction &every);
    int64_t idle_iterations(const Instruction &last);
    bool is_due(const Instruction &step);
    int64_t time_of(const ValueNode &node);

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
    // One iteration of a steady loop, which the later ones hand out again. `kept_loop_` is that loop's last step.
    EventBuffer kept_;
    const Instruction *kept_loop_ = nullptr;
    bool keeping_ = false;
    const Event *repeat_at_ = nullptr;
    const Event *repeat_end_ = nullptr;
    // How many loops have been sampled.
    uint64_t samples_ = 0;
    int64_t unlimited_ = INT64_MAX;
    int64_t *budget_ = &unlimited_;
};

} // namespace motifdeck
