// Statistics of the compute time before one line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace motifdeck::extract {

class GapStatistics {
public:
    struct Sum {
        int64_t rank;
        int64_t count;
        int64_t total_ns;
    };

    // A file call on one rank cuts short the gap after it, which is not noise: such gaps are compared only with others
    // of their kind.
    void push(int64_t gap_ns, bool follows_io) {
        total_ns_ += gap_ns;
        if ((count_++ & (stride_ - 1)) == 0) {
            sample(gap_ns, follows_io);
        }
    }
    void end_rank(int64_t rank);

    // For the ranks that have gaps, in order.
    const std::vector<Sum> &sums() const { return sums_; }
    // Gini coefficients: half the mean difference between two gaps, over the mean gap. A rank waits for a peer by
    // just that half difference, and a few long pauses sway it far less than they do a variance.
    // Between two ranks at the same moment:
    double spread_between_ranks() const { return weight_ > 0 ? between_ranks_ / weight_ : 0; }
    // Between two moments on one rank:
    double spread_over_time() const { return all_weight_ > 0 ? over_time_ / all_weight_ : 0; }

private:
    void sample(int64_t gap_ns, bool follows_io);
    void weigh(double spread, double weight);

    int64_t count_ = 0;
    int64_t total_ns_ = 0;
    // Every rank samples the same moments.
    int64_t stride_ = 1;
    // Negative after a file call.
    std::vector<float> samples_;
    std::vector<float> earlier_samples_;
    std::vector<Sum> sums_;
    double between_ranks_ = 0;
    double weight_ = 0;
    bool has_compared_ranks_ = false;
    double over_time_ = 0;
    double all_weight_ = 0;
};

// The first iteration of a loop often follows other work than the rest do.
struct LineGaps {
    GapStatistics first;
    GapStatistics later;
};

} // namespace motifdeck::extract
