#include "player/pacer.hpp"

#include <algorithm>

namespace motifdeck {
namespace {

constexpr int watchful_calls = 32;
// Enough for the engine's own delays and for an interrupt, whose cost a recorded gap holds already. A longer delay is
// another process, which the program would also suffer.
constexpr int64_t most_debt_ns = 100000;
// Beyond this a gap gives up only half its length, so that an interrupt is not followed by a burst of calls.
constexpr int64_t most_repaid_in_full_ns = 2000;
constexpr size_t most_sizes = 4096;

} // namespace

Pacer::Pacer(Machine &machine, const Sections &sections) : machine_(machine), sections_(sections) {
    for (const Section &section : sections.all) {
        is_pingpong_.push_back(section.motif == "pingpong");
    }
    clock_cost_ns_ = INT64_MAX;
    for (int attempt = 0; attempt < 32; ++attempt) {
        const int64_t before_ns = machine_.now_ns();
        clock_cost_ns_ = std::min(clock_cost_ns_, machine_.now_ns() - before_ns);
    }
}

void Pacer::start() {
    tallies_ = {std::vector<SectionTally>(sections_.all.size()), {}};
    tally_ = tallies_.sections.data();
    section_ = plain_section_ = 0;
    by_size_ = in_gap_ = false;
    debt_ns_ = 0;
    watchful_ = 0;
    marked_ = true;
    mark_ns_ = section_start_ns_ = machine_.now_ns();
}

Tallies Pacer::finish() {
    ready();
    marked_ = false;
    change_section(0, none);
    return tallies_;
}

int64_t Pacer::mark() {
    if (!marked_) {
        mark_ns_ = machine_.now_ns();
        marked_ = true;
    }
    return mark_ns_;
}

void Pacer::mark_if_watchful() {
    marked_ = watchful_ > 0;
    if (marked_) {
        --watchful_;
        mark_ns_ = machine_.now_ns() - clock_cost_ns_;
    }
}

void Pacer::enter(const Event &event) {
    const uint32_t section = section_of(event.site);
    if (section != section_ || (by_size_ && size_key(event) != size_)) {
        change_section(section, size_key(event));
    }
    ++tally_->calls;
    if (event.gap_ns != 0) {
        begin_gap(event);
    }
}

void Pacer::change_section(uint32_t section, int64_t size) {
    const int64_t boundary_ns = std::max(section_start_ns_, in_gap_ ? deadline_ns_ : mark());
    tally_->ns += boundary_ns - section_start_ns_;
    if (by_size_ && size_ != none && tallies_.sizes.size() < most_sizes) {
        SizeTally &sized = tallies_.sizes[{section_, size_}];
        sized.ns += (tally_->ns - tally_->compute_ns) - (at_size_start_.ns - at_size_start_.compute_ns);
        sized.messages += tally_->calls - at_size_start_.calls;
    }
    section_start_ns_ = boundary_ns;
    section_ = section;
    tally_ = &tallies_.sections[section];
    by_size_ = is_pingpong_[section];
    plain_section_ = by_size_ ? UINT32_MAX : section;
    if (by_size_) {
        size_ = size;
        at_size_start_ = *tally_;
    }
}

void Pacer::begin_gap(const Event &event) {
    // The engine's work between two calls fills a gap that is too short to time.
    if (event.gap_ns <= 2 * clock_cost_ns_ && event.op != Op::compute) {
        tally_->compute_ns += event.gap_ns;
        return;
    }
    ready();
    watchful_ = watchful_calls;
    const int64_t begin_ns = mark();
    if (event.op == Op::compute && (event.work != Work::clock || event.count > 1)) {
        machine_.work(event.work, event.gap_ns, std::max<int64_t>(event.count, 1));
        mark_ns_ = machine_.now_ns();
        tally_->compute_ns += mark_ns_ - begin_ns;
        return;
    }
    const int64_t repaid_ns = std::min({debt_ns_, event.gap_ns, std::max(event.gap_ns / 2, most_repaid_in_full_ns)});
    debt_ns_ -= repaid_ns;
    deadline_ns_ = begin_ns + event.gap_ns - repaid_ns;
    gap_tally_ = tally_;
    tally_->compute_ns += deadline_ns_ - begin_ns;
    in_gap_ = true;
}

void Pacer::end_gap() {
    in_gap_ = false;
    marked_ = true;
    mark_ns_ = machine_.compute_until(deadline_ns_);
    const int64_t late_ns = mark_ns_ - deadline_ns_;
    debt_ns_ = std::min(debt_ns_ + late_ns, most_debt_ns);
    gap_tally_->compute_ns += late_ns;
    // A compute line's gap ends in the event after it, which may belong to another section.
    if (gap_tally_ != tally_) {
        gap_tally_->ns += late_ns;
        section_start_ns_ += late_ns;
    }
}

void Pacer::poll(int64_t count, const std::function<void()> &test) {
    const int64_t begin_ns = in_gap_ ? mark_ns_ : 0;
    const double interval_ns = in_gap_ ? static_cast<double>(deadline_ns_ - begin_ns) / static_cast<double>(count) : 0;
    // Tests that follow each other closely leave no time to read the clock between them.
    const int64_t batch = interval_ns < static_cast<double>(16 * clock_cost_ns_) ? 16 : 1;
    for (int64_t done = 0; done < count; done += batch) {
        if (in_gap_) {
            machine_.compute_until(begin_ns + static_cast<int64_t>(interval_ns * static_cast<double>(done)));
        }
        for (int64_t left = std::min(batch, count - done); left > 0; --left) {
            test();
        }
    }
    if (in_gap_) {
        // If the tests outlasted the gap, the excess is time in MPI.
        deadline_ns_ = std::max(deadline_ns_, gap_tally_ == tally_ ? machine_.now_ns() : 0);
        end_gap();
    }
}

} // namespace motifdeck
