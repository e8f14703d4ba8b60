#include "deck/expand/loop_sample.hpp"

#include "deck/base/random.hpp"

#include <algorithm>
#include <cmath>

namespace motifdeck {
namespace {

// How many i from `first` up to `end` have i%period == at.
int64_t times_due(int64_t first, int64_t end, int64_t period, int64_t at) {
    const auto below = [&](int64_t limit) { return (limit - at + period - 1) / period; };
    return below(end) - below(first);
}

} // namespace

int64_t LoopSample::after(int64_t iteration, Evaluator &evaluate) {
    branches_.clear();
    int64_t next = iteration + 1;
    ++taken_;
    if (in_middle()) {
        const int64_t sample = taken_ - size_;
        const int64_t blocks = middle() / size_;
        const double share = (static_cast<double>(sample) + unit_draw(mix(seed_, sample))) / static_cast<double>(size_);
        const int64_t block = std::min(static_cast<int64_t>(share * static_cast<double>(blocks)), blocks - 1);
        next = size_ + block * size_ + sample;
    } else if (taken_ == 2 * size_) {
        next = count_ - 1;
    }
    if (taken_ + 1 >= size_ && taken_ <= 2 * size_) {
        move_tables(evaluate, next - iteration - 1);
    }
    return next;
}

// Where each run of the row starts, and last its length.
const std::vector<int64_t> &LoopSample::run_starts(const Row &row) {
    std::vector<int64_t> &starts = run_starts_[&row];
    if (starts.empty()) {
        starts.push_back(0);
        for (const Run &run : row.runs) {
            // No run of a deck gets further than this.
            starts.push_back(std::min(starts.back() + run.times, int64_t{1} << 62));
        }
    }
    return starts;
}

void LoopSample::move_tables(Evaluator &evaluate, int64_t passed) {
    for (auto &[key, cursor] : evaluate.cursors()) {
        int64_t &before = places_[&cursor];
        if (cursor.row == nullptr) {
            continue;
        }
        const std::vector<int64_t> &starts = run_starts(*cursor.row);
        const int64_t length = starts.back();
        int64_t place = starts[cursor.run] + cursor.taken;
        const int64_t used = (place - before + length) % length;
        // A row that the samples go through anyway is best read in order.
        if (passed > 0 && used > 0 && length / used > size_) {
            const double moved = std::fmod(static_cast<double>(used) * static_cast<double>(passed), length);
            place = (place + static_cast<int64_t>(moved)) % length;
            cursor.run = std::upper_bound(starts.begin(), starts.end(), place) - starts.begin() - 1;
            cursor.taken = place - starts[cursor.run];
            cursor.current = {};
        }
        before = place;
    }
}

bool LoopSample::is_due(int64_t period, int64_t at, size_t body, size_t body_end, size_t else_end) {
    const int64_t wanted = times_due(size_, count_ - 1, period, at);
    const int64_t sampled = times_due(size_, 2 * size_, period, at);
    bool due = sampled > 0 && taken_ % period == at;
    if (sampled == 0 && wanted > 0 && taken_ >= size_ + size_ / 2) {
        // A body that all samples would miss runs once, in the first from halfway on that reaches it.
        due = rare_bodies_run_.insert(body).second;
    }
    const int64_t runs = sampled > 0 ? sampled : std::min<int64_t>(wanted, 1);
    const auto ratio = [](int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); };
    branches_.push_back(due ? Branch{body_end, ratio(wanted, runs)}
                            : Branch{else_end, ratio(middle() - wanted, size_ - runs)});
    return due;
}

double LoopSample::weight(size_t step) const {
    if (!in_middle()) {
        return 1;
    }
    // Of one [EVERY] within another, the rarer decides.
    double weight = INFINITY;
    for (const Branch &branch : branches_) {
        weight = step <= branch.end ? std::min(weight, branch.weight) : weight;
    }
    return weight < INFINITY ? weight : static_cast<double>(middle()) / static_cast<double>(size_);
}

} // namespace motifdeck
