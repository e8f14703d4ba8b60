#include "values/gaps.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace motifdeck::extract {
namespace {

constexpr size_t most_gap_samples = 2048;

double half_difference(const std::vector<float> &first, const std::vector<float> &second, size_t lag) {
    double sum = 0;
    size_t pairs = 0;
    for (size_t at = 0, other = lag % second.size(); at < first.size(); ++at) {
        if (std::signbit(first[at]) == std::signbit(second[other])) {
            sum += std::abs(first[at] - second[other]);
            ++pairs;
        }
        other = other + 1 == second.size() ? 0 : other + 1;
    }
    return sum / static_cast<double>(2 * std::max<size_t>(pairs, 1));
}

// Each kind of sample by its own.
void divide_by_mean(std::vector<float> &samples) {
    std::array<std::pair<double, double>, 2> kinds{};
    for (const float sample : samples) {
        auto &[sum, count] = kinds[std::signbit(sample) ? 1 : 0];
        sum += std::abs(sample);
        ++count;
    }
    for (float &sample : samples) {
        const auto &[sum, count] = kinds[std::signbit(sample) ? 1 : 0];
        sample *= static_cast<float>(sum > 0 ? count / sum : 0);
    }
}

} // namespace

void GapStatistics::sample(int64_t gap_ns, bool follows_io) {
    if (samples_.size() == most_gap_samples) {
        for (size_t at = 0; at < most_gap_samples / 2; ++at) {
            samples_[at] = samples_[2 * at];
        }
        samples_.resize(most_gap_samples / 2);
        stride_ *= 2;
    }
    samples_.push_back(std::copysign(static_cast<float>(gap_ns), follows_io ? -1.0F : 1.0F));
}

void GapStatistics::weigh(double spread, double weight) {
    between_ranks_ += spread * weight;
    weight_ += weight;
}

void GapStatistics::end_rank(int64_t rank) {
    if (count_ == 0) {
        return;
    }
    const auto total = static_cast<double>(total_ns_);
    divide_by_mean(samples_);
    const size_t size = samples_.size();
    if (size > 1) {
        // Neighbouring lags, so that a short period does not hide at both.
        over_time_ += total / 2 *
                      (half_difference(samples_, samples_, size / 2) +
                       half_difference(samples_, samples_, std::max<size_t>(size / 2 - 1, 1)));
        all_weight_ += total;
        if (!sums_.empty() && sums_.back().count == count_) {
            if (!has_compared_ranks_) {
                between_ranks_ = weight_ = 0;
                has_compared_ranks_ = true;
            }
            weigh(half_difference(samples_, earlier_samples_, 0), total);
        } else if (!has_compared_ranks_) {
            // With no rank in step, only what the rank's own recent gaps do not predict counts as its own noise.
            double least = 1;
            for (size_t lag = 1; lag < std::min<size_t>(size, 7); ++lag) {
                least = std::min(least, half_difference(samples_, samples_, lag));
            }
            weigh(least, total);
        }
    }
    sums_.push_back({rank, count_, total_ns_});
    earlier_samples_.swap(samples_);
    samples_.clear();
    count_ = total_ns_ = 0;
    stride_ = 1;
}

} // namespace motifdeck::extract
