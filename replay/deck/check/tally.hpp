// Counts a job's calls from its loops' counts, without running them.
#pragma once

#include "deck/expand/program.hpp"

#include <array>

namespace motifdeck {

class Tally {
public:
    // Call for each rank in turn.
    void add(const Program &program);
    // Throws Mismatch if some pair's sends and receives, or the ranks' collectives, differ in number. It gives no
    // verdict on calls whose number or peer is known only as they run.
    void verify() const;

private:
    struct Count {
        double calls = 0;
        int line = 0;
    };
    void add(const CompiledCall &call, int64_t rank, double times);

    // By sender, receiver and tag: the sends, then the receives.
    std::map<std::array<int64_t, 3>, std::array<Count, 2>> messages_;
    // By rank, those over the whole job.
    std::vector<Count> collectives_;
    bool messages_known_ = true;
    bool collectives_known_ = true;
};

} // namespace motifdeck
