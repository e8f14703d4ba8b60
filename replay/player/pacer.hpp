// Runs the compute gaps and times each section of the deck, reading the clock as seldom as it can.
//
// A gap starts when the call before it returns and ends just before the next call, so the engine's own work
// (expanding the deck, finding buffers and datatypes) happens inside the gap and does not add to it.
//
// What a gap overruns, up to 100 us, is taken off later ones. Time to spare in a gap goes to rewriting the buffer that
// is about to be sent, as a real code has just written it; but not one in a GPU's memory.
#pragma once

#include "player/buffers.hpp"
#include "player/tally.hpp"

namespace motifdeck {

class Pacer {
public:
    Pacer(Machine &machine, const Sections &sections);

    // Starts the clock, with empty tallies.
    void start();
    Tallies finish();

    // Call before an event. The first does all that most need, and says whether it has; a worker's needs neither.
    bool enter_quickly(const Event &event) {
        if (section_of(event.site) != plain_section_ || (event.gap_ns | event.worker) != 0) {
            return false;
        }
        ++tally_->calls;
        return true;
    }
    void enter(const Event &event);

    // Whether `next` may be timed as a part of `first`.
    bool runs_on(const Event &first, const Event &next) const {
        const uint32_t section = section_of(first.site);
        return next.gap_ns == 0 && section_of(next.site) == section &&
               (!is_pingpong_[section] || size_key(next) == size_key(first));
    }

    // Call just before the event's MPI call.
    void ready() {
        if (in_gap_) {
            end_gap();
        }
    }
    // The same, for a call that sends this memory.
    void ready(const PoolBlock &payload, size_t bytes) {
        if (in_gap_) {
            machine_.rewrite(payload.data, payload.is_on_gpu() ? 0 : bytes, deadline_ns_);
            end_gap();
        }
    }

    // Call after any event but compute.
    void leave() {
        if (marked_) {
            mark_if_watchful();
        }
    }

    // Whether the next event is likely to have a gap.
    bool expects_gap() const { return watchful_ > 0; }
    SectionTally &tally() { return *tally_; }
    SectionTally &tally_of(uint32_t line) { return tallies_.sections[section_of(line)]; }

    // Ends the gap, calling `test` `count` times at even intervals in it.
    void poll(int64_t count, const std::function<void()> &test);

    template <class Call>
    void time_as_io(const Call &call) {
        ready();
        const int64_t begin_ns = mark();
        call();
        tally_->io_ns += machine_.now_ns() - begin_ns;
    }

private:
    uint32_t section_of(uint32_t line) const { return line < sections_.of_line.size() ? sections_.of_line[line] : 0; }
    static int64_t size_key(const Event &event) {
        return event.op == Op::send || event.op == Op::recv ? event.bytes + event.recv_bytes : none;
    }
    // When the last call or gap ended.
    int64_t mark();
    void change_section(uint32_t section, int64_t size);
    void mark_if_watchful();
    void begin_gap(const Event &event);
    void end_gap();

    Machine &machine_;
    const Sections &sections_;
    std::vector<bool> is_pingpong_;
    int64_t clock_cost_ns_ = 0;

    Tallies tallies_;
    SectionTally *tally_ = nullptr;
    uint32_t section_ = 0;
    // The same, or no section's number while the tallies go by size.
    uint32_t plain_section_ = 0;
    int64_t section_start_ns_ = 0;
    bool by_size_ = false;
    int64_t size_ = none;
    SectionTally at_size_start_;

    // True whenever `watchful_` is not 0.
    bool marked_ = false;
    int64_t mark_ns_ = 0;
    // For this many more calls, the clock is read as soon as they return.
    int watchful_ = 0;

    bool in_gap_ = false;
    int64_t deadline_ns_ = 0;
    SectionTally *gap_tally_ = nullptr;
    // How far earlier gaps overran; later ones are cut short by as much.
    int64_t debt_ns_ = 0;
};

} // namespace motifdeck
