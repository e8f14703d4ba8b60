// Runs a long loop as a sample of its iterations, each with the weight of those that it stands for.
//
// With a sample of k, a loop runs its first k iterations, then k of the middle, then its last. The ends stand for
// themselves, as a program opens, fills and drains things there. The middle is cut into blocks of k, and sample j takes
// place j of a block from the j-th k-th of them. So the samples see a size that grows, and also each value of i%k once.
// For 1,001 iterations and k=4:
//
//   iteration   0 1 2 3   116  333  622  871   1000
//   weight      1 1 1 1   249  249  249  249   1
//
// Tables move on over the iterations that are passed, at the pace of the one that has just run. A count, a condition or
// a size from a table is thus sampled along its whole row, and later loops find the table about where they should.
#pragma once

#include "deck/expand/value.hpp"

#include <set>

namespace motifdeck {

class LoopSample {
public:
    static bool pays(int64_t count, int64_t size) { return count > 2 * size + 1; }
    // `seed` picks the blocks.
    LoopSample(int64_t count, int64_t size, uint64_t seed) : count_(count), size_(size), seed_(seed) {}

    // Ends `iteration`, and gives the next one to run, or the count at the end.
    int64_t after(int64_t iteration, Evaluator &evaluate);
    bool in_middle() const { return taken_ >= size_ && taken_ < 2 * size_; }
    // In the middle: whether the body of `[EVERY] period at=at` runs. It has the steps from `body` to
    // `body_end`, and its [ELSE] those up to `else_end`. Each gets the weight that makes its total right, however rare.
    bool is_due(int64_t period, int64_t at, size_t body, size_t body_end, size_t else_end);
    // Of what ran just before step `step`.
    double weight(size_t step) const;

private:
    struct Branch {
        size_t end;
        double weight;
    };
    int64_t middle() const { return count_ - size_ - 1; }
    void move_tables(Evaluator &evaluate, int64_t passed);
    const std::vector<int64_t> &run_starts(const Row &row);

    int64_t count_;
    int64_t size_;
    uint64_t seed_;
    // How many iterations have run.
    int64_t taken_ = 0;
    std::vector<Branch> branches_;
    std::set<size_t> rare_bodies_run_;
    // How far along its row each table was when this iteration began.
    std::unordered_map<const Cursor *, int64_t> places_;
    std::unordered_map<const Row *, std::vector<int64_t>> run_starts_;
};

} // namespace motifdeck
