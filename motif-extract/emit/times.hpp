// Compute times, in as few numbers as keep what matters of them.
//
//   gap=if(i==0,30ms,lognormal(1.6ms,80us))     The first iteration follows other work; ranks differ by this much.
//   gap=gap3*1us   [TABLE] gap3 0: 40*10 2*70   Each rank has its own mean, or one for each stretch of the run.
//   gaps=8us*gap4/10   [TABLE] gap4 *: 1*4 56 0  Nearly all of an exchange's compute comes before its sixth call.
//   gap=20us+gap5*1ms   [TABLE] gap5 3: 0*70 4 0*29 *: 0      Rank 3 once paused for 4 ms.
//
// The deck's check asks for more or less noise until the critical path is right. Failing that, it asks for the longest
// pauses, and then for whole tables of times.
#pragma once

#include "emit/nest.hpp"
#include "emit/tables.hpp"
#include "model/model.hpp"

#include <cmath>
#include <queue>

namespace motifdeck::extract {

class Times {
public:
    // Each takes two entries of a table, so these are about a dozen lines.
    static constexpr size_t most_pauses = 128;

    // A time that is `least_pause_ns` or more above its key's mean is listed, and left out of the summary.
    Times(int64_t ranks, double least_pause_ns) : least_pause_ns_(least_pause_ns), by_rank_ns_(ranks) {}

    // Takes a column that is used at the nest's present place, and gives what stands for it until `fill`.
    std::string add(const Column &column, Nest &nest);
    // The key that was added last is a line's `gaps`, and lies like this among the calls.
    void shape_last(const LaterTimes &later) { keys_.back().later = &later; }
    // The keys from this one on are a sweep's, whose ranks wait for a neighbour and not for the slowest of all.
    void wait_in_pairs(size_t first_key) {
        std::for_each(keys_.begin() + first_key, keys_.end(), [](Key &key) { key.slowest = 0; });
    }
    bool has_uneven_gaps() const;
    size_t size() const { return keys_.size(); }
    // The `least_pause_ns` that lists this many times, up to `most_pauses`.
    double pause_ns(size_t count) const;

    struct Detail {
        // A factor on the spread between ranks.
        double noise = 1;
        // How many of the most irregular keys keep each of their times.
        size_t kept = 0;
        // Whether `gaps` says which calls its time comes before, where that is uneven.
        bool places_gaps = false;
    };
    // The noise with which the slowest rank at each use would be as slow as it was. That is right for ranks that all
    // wait for each other, and 1 is right for ranks that wait in pairs.
    double noise_for_slowest() const;
    // Writes the times into the statements. Returns whether any is drawn at random.
    bool fill(std::vector<Statement> &body, const Detail &detail, Tables &tables) const;

private:
    struct Sum {
        int64_t rank;
        int64_t count;
        double ns;
    };
    // Uses of a key that get one mean, or one for each rank.
    struct Piece {
        std::vector<Sum> sums;
        double total_ns = 0;
        double count = 0;
        // Half the mean difference between two gaps, over the mean gap, which is what a rank waits for a peer. A few
        // long pauses sway it far less than they do a variance. Between two ranks at one moment, and over time.
        double between_ranks = 0;
        double over_time = 0;

        double mean_ns() const { return count > 0 ? total_ns / count : 0; }
        // How much time would be on the wrong ranks with one mean for all, beyond what noise explains.
        double imbalance_ns() const;
    };
    struct Key {
        const Column *column;
        Piece whole;
        // By iteration: each of a short loop's, or else the first and the rest.
        std::vector<Piece> iterations;
        bool picks = false;
        // The sum of the distances from the mean.
        double irregularity_ns = 0;
        // The mean over the uses of the longest time on any rank, each against its rank's mean; 0 if it is no guide.
        double slowest = 0;
        // If the times stay level for long stretches and then change, those levels.
        std::vector<TableEntry> stretches;
        // What is added to each use; empty if nothing is.
        std::vector<TableEntry> pauses;
        const LaterTimes *later = nullptr;

        bool is_uneven(double total_ns) const;
        // Of keeping each of its times, which takes a table of them.
        double worth() const { return irregularity_ns / std::sqrt(whole.count + 1); }
    };
    class Writer;

    const Column &without_pauses(const Column &column, std::vector<TableEntry> &pauses);

    double least_pause_ns_;
    // By how much the longest times exceed their keys' means, the least on top.
    std::priority_queue<double, std::vector<double>, std::greater<>> excesses_ns_;
    std::deque<Column> unpaused_;
    SeriesPool pool_;
    std::vector<Key> keys_;
    std::vector<double> by_rank_ns_;
};

// With three digits and a unit.
std::string time_text(double ns);

} // namespace motifdeck::extract
