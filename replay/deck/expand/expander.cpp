#include "deck/expand/expander.hpp"

#include "deck/base/error.hpp"
#include "deck/base/limits.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace motifdeck {

Expander::Expander(std::shared_ptr<const Expansion> expansion, int64_t rank)
    : expansion_(std::move(expansion)), program_(*expansion_, rank), evaluate_(expansion_->deck->seed, rank),
      calls_(program_, evaluate_), loops_(program_.variables), setup_(program_.grid_comms.begin()) {
    evaluate_.variables.resize(program_.variables);
}

const Event *Expander::next_new() {
    repeat_at_ = repeat_end_ = nullptr;
    if (setup_ != program_.grid_comms.end()) {
        return next_setup();
    }
    while (true) {
        try {
            return run();
        } catch (const Error &error) {
            if (!sampled()) {
                throw Error(expansion_->deck->file, program_.steps[at_ - 1].line, error.what());
            }
            // The line may need what a passed iteration would have made, so its fault says nothing about the deck.
            const Instruction &step = program_.steps[at_ - 1];
            at_ = std::max(at_, step.target);
        }
    }
}

const Event *Expander::next_setup() {
    const Program::GridComm &comm = (setup_++)->second;
    own_event_.op = Op::comm_split;
    own_event_.site = static_cast<uint32_t>(comm.line);
    own_event_.set(Flag::setup);
    own_event_.list = comm.members;
    calls_.set_up(own_event_);
    return &own_event_;
}

int64_t Expander::time_of(const ValueNode &node) { return whole(evaluate_(node), "a time", 0, max_number - gap_ns_); }

const Event *Expander::run() {
    using Code = Instruction::Code;
    constexpr int64_t iterations_between_checks = 1 << 20;
    while (at_ < program_.steps.size()) {
        const Instruction &step = program_.steps[at_++];
        evaluate_.open_loops = step.open;
        switch (step.code) {
        case Code::call: {
            CompiledCall &call = *step.call;
            const int64_t own_gap_ns = call.gap != nullptr ? time_of(*call.gap) : 0;
            gap_ns_ += own_gap_ns;
            if (calls_.run(call)) {
                if (call.event.worker != 0) {
                    // The rank's own compute waits for the rank's next event.
                    gap_ns_ -= own_gap_ns;
                    call.event.gap_ns = own_gap_ns;
                    return &call.event;
                }
                gap_ns_ += call.later_gap != nullptr && !motif_starts_ ? time_of(*call.later_gap) : 0;
                motif_starts_ = false;
                call.event.gap_ns = std::exchange(gap_ns_, 0);
                if (keeping_) {
                    keep(call.event);
                }
                return &call.event;
            }
            break;
        }
        case Code::motif:
            motif_starts_ = true;
            [[fallthrough]];
        case Code::gap:
            gap_ns_ += time_of(*step.value);
            break;
        case Code::loop:
            start_loop(step);
            break;
        case Code::skip:
            evaluate_.variables[step.place] += static_cast<double>(idle_iterations(step));
            [[fallthrough]];
        case Code::next:
            if (--*budget_ % iterations_between_checks == 0 && check_interrupt != nullptr) {
                check_interrupt();
            }
            if (*budget_ < 0) {
                at_ = program_.steps.size();
            } else if (LoopSample *sample = loops_[step.place].sample.get()) {
                if (gap_ns_ != 0) {
                    // The next event may have another weight.
                    --at_;
                    return compute_event(step.line);
                }
                double &iteration = evaluate_.variables[step.place];
                iteration = static_cast<double>(sample->after(static_cast<int64_t>(iteration), evaluate_));
                at_ = iteration < loops_[step.place].count ? step.target : at_;
            } else if (++evaluate_.variables[step.place] < loops_[step.place].count) {
                if (step.steady && repeats(step)) {
                    --at_;
                    return repeat_at_++;
                }
                at_ = step.target;
            }
            break;
        case Code::let:
            evaluate_.variables[step.place] = evaluate_(*step.value);
            loops_[step.place] = {};
            break;
        case Code::unless:
            at_ = evaluate_(*step.value) != 0 ? at_ : step.target;
            break;
        case Code::every:
            at_ = is_due(step) ? at_ : step.target;
            break;
        case Code::jump:
            at_ = step.target;
            break;
        case Code::fail:
            throw Error(*step.message);
        }
    }
    evaluate_.open_loops = 0;
    return gap_ns_ == 0 ? nullptr : compute_event(program_.steps.back().line);
}

const Event *Expander::compute_event(int line) {
    own_event_ = Event();
    own_event_.site = static_cast<uint32_t>(line);
    own_event_.gap_ns = std::exchange(gap_ns_, 0);
    return &own_event_;
}

void Expander::start_loop(const Instruction &first) {
    const int64_t count = whole(evaluate_(*first.value), "a loop's count", 0, max_number);
    Loop &loop = loops_[first.place] = {static_cast<double>(count), nullptr};
    const int64_t cap = expansion_->options.loop_cap;
    if (const int64_t size = std::max<int64_t>(cap / 2, 2); cap > 0 && LoopSample::pays(count, size)) {
        loop.sample = std::make_unique<LoopSample>(count, size, ++samples_);
        calls_.allow_reused_requests();
    }
    evaluate_.variables[first.place] = 0;
    at_ = count == 0 ? first.target : at_;
}

void Expander::keep(const Event &event) {
    constexpr size_t most_events = 1024;
    constexpr size_t longest_list = 256;
    keeping_ = kept_.events().size() < most_events && event.list.size() + event.recv_list.size() <= longest_list;
    if (keeping_) {
        kept_.push(event);
    } else {
        kept_loop_ = nullptr;
    }
}

// The second iteration is the one kept, as the first may carry a gap from before the loop. With no request in flight
// at either end of it, the later ones take the same slots.
bool Expander::repeats(const Instruction &last) {
    constexpr double fewest_iterations = 16;
    if (calls_.has_requests() || loops_[last.place].count < fewest_iterations) {
        kept_loop_ = kept_loop_ == &last ? nullptr : kept_loop_;
        return false;
    }
    if (evaluate_.variables[last.place] == 1) {
        kept_ = EventBuffer();
        kept_loop_ = &last;
        keeping_ = true;
        return false;
    }
    if (kept_loop_ != &last || kept_.events().empty()) {
        return false;
    }
    keeping_ = false;
    repeat_at_ = kept_.events().data();
    repeat_end_ = repeat_at_ + kept_.events().size();
    return true;
}

// A steady loop's remaining iterations make one batch.
EventBatch Expander::next_batch() {
    const Event *event = Expander::next();
    if (repeat_end_ == nullptr || event != kept_.events().data()) {
        return {event, event != nullptr ? event + 1 : nullptr, 1};
    }
    const double count = loops_[kept_loop_->place].count;
    const double done = std::exchange(evaluate_.variables[kept_loop_->place], count - 1);
    repeat_at_ = repeat_end_;
    return {event, repeat_end_, static_cast<int64_t>(count - done)};
}

std::pair<int64_t, int64_t> Expander::period_and_place(const Instruction &every) {
    const int64_t period = whole(evaluate_(*every.value), "the period", 1, max_number);
    return {period, every.at != nullptr ? whole(evaluate_(*every.at), "at", 0, period - 1) : period - 1};
}

int64_t Expander::idle_iterations(const Instruction &last) {
    const auto coming = static_cast<int64_t>(evaluate_.variables[last.place]) + 1;
    int64_t idle = max_number;
    for (const Instruction *step = &program_.steps[last.target]; step != &last; step = &program_.steps[step->target]) {
        const auto [period, at] = period_and_place(*step);
        idle = std::min(idle, (at - coming % period + period) % period);
    }
    return idle;
}

bool Expander::is_due(const Instruction &step) {
    const auto [period, at] = period_and_place(step);
    if (LoopSample *sample = loops_[step.place].sample.get(); sample != nullptr && sample->in_middle()) {
        const Instruction &last = program_.steps[step.target - 1];
        return sample->is_due(period, at, at_, step.target, last.code == Instruction::Code::jump ? last.target : 0);
    }
    return static_cast<int64_t>(evaluate_.variables[step.place]) % period == at;
}

double Expander::weight() const {
    double weight = 1;
    for (size_t place = 0; sampled() && place < evaluate_.open_loops; ++place) {
        weight *= loops_[place].sample ? loops_[place].sample->weight(at_) : 1;
    }
    return weight;
}

namespace {

class ExpandedJob : public Source {
public:
    explicit ExpandedJob(std::shared_ptr<const Expansion> expansion) : expansion_(std::move(expansion)) {
        info_.ranks = expansion_->ranks;
        for (const Arg &note : expansion_->job.notes) {
            const int64_t value = std::strtoll(note.value.c_str(), nullptr, 10);
            for (const auto &[name, member] : recording_notes) {
                info_.*member = note.key == name ? value : info_.*member;
            }
        }
    }

    const RunInfo &info() const override { return info_; }
    // Ranks share what they have worked out of the parameters.
    bool is_thread_safe() const override { return expansion_->job.params.empty(); }
    std::unique_ptr<EventStream> events(int64_t rank) const override {
        return std::make_unique<Expander>(expansion_, rank);
    }

private:
    std::shared_ptr<const Expansion> expansion_;
    RunInfo info_;
};

} // namespace

std::shared_ptr<Source> expand_job(std::shared_ptr<const Deck> deck, size_t job, int64_t ranks,
                                   const ExpandOptions &options) {
    return std::make_shared<ExpandedJob>(std::make_shared<Expansion>(std::move(deck), job, ranks, options));
}

} // namespace motifdeck
