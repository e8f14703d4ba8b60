// What a fitted deck says of itself in [FIT]: where it was checked, what it assumes, and how far off it may be.
#pragma once

#include "deck/syntax/keys.hpp"

#include <optional>

namespace motifdeck {

struct Assumption {
    // As in `[FIT] assumed=`.
    std::string_view word;
    std::string_view sentence;
};

struct Trust {
    // The rank counts of the runs that the deck gives back.
    std::vector<int64_t> checked;
    // The share by which bytes or messages may be off on this many ranks.
    double expected_error = 0;
    // Whether the runs leave open which axis gets which extent on this many ranks.
    bool axes_undecided = false;
    std::vector<Assumption> assumed;
};

const std::vector<KeyInfo> &fit_keys();

// Nothing for a job without [FIT]. `set` overrides parameters. Throws Error.
std::optional<Trust> trust_at(const Deck &deck, size_t job, int64_t ranks, const std::vector<Arg> &set = {});

// Refuses a rank count that the job's `[FIT] needs=` rules out, and names the nearest that work. Throws Error.
void check_rank_count(const Job &job, const std::string &file, int64_t ranks);

} // namespace motifdeck
