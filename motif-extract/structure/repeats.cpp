#include "deck/random.hpp"
#include "structure/folds.hpp"

#include <algorithm>

namespace motifdeck::extract {
namespace {

constexpr size_t longest_period = size_t{1} << 17;
constexpr int64_t most_tokens_if_short = 64;

// Where the least rotation of a cycle starts.
size_t least_rotation(const Id *cycle, size_t size) {
    size_t best = 0;
    size_t rival = 1;
    for (size_t same = 0; rival < size && same < size;) {
        const Id ours = cycle[(best + same) % size];
        const Id theirs = cycle[(rival + same) % size];
        if (ours == theirs) {
            ++same;
            continue;
        }
        if (ours > theirs) {
            best = std::max(best + same + 1, rival);
            rival = best + 1;
        } else {
            rival += same + 1;
        }
        same = 0;
    }
    return best;
}

bool has_shorter_period(const Id *cycle, size_t size) {
    for (size_t period = 1; 2 * period <= size; ++period) {
        if (size % period == 0 && std::equal(cycle + period, cycle + size, cycle)) {
            return true;
        }
    }
    return false;
}

class RepeatFolder {
public:
    RepeatFolder(Terms &terms, std::vector<Sequence> &sequences, Likeness likeness)
        : terms_(terms), sequences_(sequences), likeness_(likeness), keys_(sequences.size()) {
        for (size_t index = 0; index < sequences.size(); ++index) {
            keys_[index].reserve(sequences[index].size());
            for (const Id term : sequences[index]) {
                keys_[index].push_back(key_of(term));
            }
        }
    }

    void run() {
        // Periods are tried in doubling stages. A fold can uncover shorter repeats, so it starts them again.
        for (size_t first = 1; first < longest_period;) {
            long_enough_.clear();
            for (size_t index = 0; index < keys_.size(); ++index) {
                if (keys_[index].size() >= 2 * first) {
                    long_enough_.push_back(index);
                }
            }
            if (long_enough_.empty()) {
                return;
            }
            bool folded = false;
            for (size_t period = first; period < 2 * first; ++period) {
                folded |= fold(period);
            }
            first = folded ? 1 : 2 * first;
        }
    }

private:
    // A loop's body, before it is known where its iterations start.
    struct Cycle {
        // From the start of the first repeat found.
        std::vector<Id> keys;
        size_t least;
        // For each start, how many repeats lose no iteration by it.
        std::vector<int64_t> votes;
        bool is_worth_a_loop = false;
    };

    Id key_of(Id term) {
        const Id shape = terms_.shape_of(term);
        return likeness_ == Likeness::same_sites ? shape : terms_.unlabelled_shape(shape);
    }

    bool is_worth_a_loop(const Id *first, size_t period, size_t times) const {
        int64_t lines = 0;
        int64_t tokens = 0;
        for (const Id *term = first; term != first + period; ++term) {
            const Shape &shape = terms_.shape(terms_.shape_of(*term));
            if (shape.depth >= deepest_loop) {
                return false;
            }
            lines += shape.lines;
            tokens += terms_[*term].tokens;
        }
        const int64_t saved = lines * static_cast<int64_t>(times - 1);
        if (likeness_ == Likeness::same_sites) {
            return saved >= 2;
        }
        return times >= 3 && saved >= 6 && (likeness_ == Likeness::same_kinds || tokens <= most_tokens_if_short);
    }

    void note_repeat(size_t index, size_t start, size_t length, size_t period) {
        const Id *keys = keys_[index].data() + start;
        if (has_shorter_period(keys, period)) {
            return;
        }
        const size_t least = least_rotation(keys, period);
        uint64_t hash = 0;
        for (size_t at = 0; at < period; ++at) {
            hash = mix(hash, keys[least + at]);
        }
        const auto [found, is_new] = cycle_numbers_.try_emplace(hash, cycles_.size());
        if (is_new) {
            cycles_.push_back({{keys, keys + period}, least, std::vector<int64_t>(period)});
        }
        Cycle &cycle = cycles_[found->second];
        for (size_t shift = 0; shift <= length % period; ++shift) {
            ++cycle.votes[(shift + period - least + cycle.least) % period];
        }
        cycle.is_worth_a_loop =
            cycle.is_worth_a_loop || is_worth_a_loop(sequences_[index].data() + start, period, length / period);
    }

    // Any repeat covers two neighbouring multiples of its period, so only those are probed.
    void find_repeats(size_t index, size_t period) {
        const std::vector<Id> &keys = keys_[index];
        for (size_t probe = 0; probe + period < keys.size(); probe += period) {
            if (keys[probe] != keys[probe + period]) {
                continue;
            }
            size_t start = probe;
            size_t end = probe;
            while (start > 0 && keys[start - 1] == keys[start - 1 + period]) {
                --start;
            }
            while (end + period < keys.size() && keys[end] == keys[end + period]) {
                ++end;
            }
            if (end - start >= period) {
                note_repeat(index, start, end - start + period, period);
            }
            probe = end / period * period;
        }
    }

    bool fold(size_t period) {
        for (const size_t index : long_enough_) {
            find_repeats(index, period);
        }
        if (cycles_.empty()) {
            return false;
        }
        std::unordered_multimap<Id, Id> loops_by_first_key;
        for (Cycle &cycle : cycles_) {
            if (cycle.is_worth_a_loop) {
                const auto start = std::max_element(cycle.votes.begin(), cycle.votes.end()) - cycle.votes.begin();
                std::rotate(cycle.keys.begin(), cycle.keys.begin() + start, cycle.keys.end());
                loops_by_first_key.emplace(cycle.keys[0], terms_.regular_shape(cycle.keys));
            }
        }
        cycles_.clear();
        cycle_numbers_.clear();
        bool folded = false;
        if (!loops_by_first_key.empty()) {
            std::vector<bool> starts_a_loop(terms_.shape_count());
            for (const auto &[key, loop] : loops_by_first_key) {
                starts_a_loop[key] = true;
            }
            for (size_t index = 0; index < keys_.size(); ++index) {
                folded |= rewrite(index, period, loops_by_first_key, starts_a_loop);
            }
        }
        return folded;
    }

    // A body that comes just once becomes a loop too, so that it compares equal with the longer runs.
    bool rewrite(size_t index, size_t period, const std::unordered_multimap<Id, Id> &loops,
                 const std::vector<bool> &starts_a_loop) {
        Sequence &sequence = sequences_[index];
        std::vector<Id> &keys = keys_[index];
        bool repeated = false;
        size_t kept = 0;
        for (size_t at = 0; at < keys.size(); ++kept) {
            size_t times = 0;
            Id loop = 0;
            if (starts_a_loop[keys[at]]) {
                for (auto [next, last] = loops.equal_range(keys[at]); next != last && times == 0; ++next) {
                    loop = next->second;
                    times = count_bodies(keys, at, terms_.shape(loop).body);
                }
            }
            if (times == 0 || (likeness_ != Likeness::same_sites && !is_worth_a_loop(&sequence[at], period, times))) {
                sequence[kept] = sequence[at];
                keys[kept] = keys[at++];
                continue;
            }
            sequence[kept] = make_loop(loop, &sequence[at], period, times);
            keys[kept] = loop;
            at += times * period;
            repeated |= times > 1;
        }
        sequence.resize(kept);
        keys.resize(kept);
        return repeated;
    }

    static size_t count_bodies(const std::vector<Id> &keys, size_t at, const std::vector<Id> &body) {
        size_t times = 0;
        for (; at + body.size() <= keys.size() && std::equal(body.begin(), body.end(), &keys[at]); at += body.size()) {
            ++times;
        }
        return times;
    }

    Id make_loop(Id shape, Id *first, size_t period, size_t times) {
        if (likeness_ != Likeness::same_sites) {
            std::transform(first, first + times * period, first, [&](Id term) { return terms_.unlabelled_term(term); });
        }
        std::vector<Pass> passes;
        for (size_t time = 0; time < times; ++time, first += period) {
            terms_.add_pass(passes, first, first + period);
        }
        return terms_.add_loop(shape, std::move(passes));
    }

    Terms &terms_;
    std::vector<Sequence> &sequences_;
    Likeness likeness_;
    // The shapes by which the sequences' terms are compared.
    std::vector<std::vector<Id>> keys_;
    std::vector<size_t> long_enough_;
    std::vector<Cycle> cycles_;
    std::unordered_map<uint64_t, size_t> cycle_numbers_;
};

} // namespace

void fold_repeats(Terms &terms, std::vector<Sequence> &sequences, Likeness likeness) {
    RepeatFolder(terms, sequences, likeness).run();
}

} // namespace motifdeck::extract
