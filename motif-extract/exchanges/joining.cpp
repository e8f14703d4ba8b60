// Joins steps in a row that together are one motif: the axes of a halo, the rounds of a transpose, the stages of a
// butterfly, or a message and its answer.
#include "exchanges/steps.hpp"

#include <map>

namespace motifdeck::extract {
namespace {

// A halo of 26 neighbours, each taken in turn after a swap of counts.
constexpr size_t longest_halo = 52;
// Two periodic ranks are each other's neighbour twice, and each time may swap counts first.
constexpr int most_messages_in_pair = 4;
// What is longer than a halo sends each peer one message, and may swap counts first.
constexpr int most_in_pair_beyond_halo = 2;
constexpr size_t most_remembered = 16;

bool is_periodic(const std::vector<Id> &forms) {
    for (size_t period = 1; 2 * period <= forms.size(); ++period) {
        if (forms.size() % period == 0 && std::equal(forms.begin() + period, forms.end(), forms.begin())) {
            return true;
        }
    }
    return false;
}

class Joiner {
public:
    Joiner(Steps &steps, const Tape &tape, Namer &namer) : steps_(steps), tape_(tape), namer_(namer) {}

    void run() {
        const std::vector<Step> &fine = steps_.sequence;
        std::vector<Step> joined;
        std::vector<size_t> entries(tape_.size());
        for (size_t at = 0; at < fine.size();) {
            const Choice &choice = choose(at);
            Step step = fine[at];
            step.form = choice.form;
            for (size_t more = 1; more < choice.length; ++more) {
                step.sizes = static_cast<uint32_t>(chain(step.sizes, fine[at + more].sizes));
                step.bytes += fine[at + more].bytes;
            }
            at += choice.length;
            const Form &form = steps_.forms[step.form];
            const bool stays = form.is_collective || form.name != nullptr;
            for (size_t part = 0; part < form.parts.size(); ++part) {
                std::vector<bool> &is_shared = steps_.is_shared[form.parts[part].rank];
                size_t &entry = entries[form.parts[part].rank];
                for (size_t left = form.parts[part].size(); left > 0; ++entry) {
                    left -= is_shared[entry] ? 1 : 0;
                    is_shared[entry] = is_shared[entry] && stays;
                }
            }
            if (stays) {
                joined.push_back(step);
            }
        }
        steps_.sequence = std::move(joined);
    }

private:
    struct Choice {
        // The forms that it looked at, from the one before; no_id where steps cannot be joined.
        std::vector<Id> seen;
        size_t length;
        Id form;
    };

    // The form at `at`, as far as it matters to a join that starts at `first`.
    Id joinable(size_t first, size_t at) const {
        if (at >= steps_.sequence.size() || (at > first && steps_.sequence[at].follows_gap)) {
            return no_id;
        }
        const Form &form = steps_.forms[steps_.sequence[at].form];
        return form.is_collective || !form.hints.empty() ? no_id : steps_.sequence[at].form;
    }

    const Choice &choose(size_t first) {
        const Id form = steps_.sequence[first].form;
        if (joinable(first, first) == no_id || joinable(first, first + 1) == no_id) {
            return alone_ = {{}, 1, form};
        }
        const bool is_repeat = first > 0 && steps_.sequence[first - 1].form == form;
        std::deque<Choice> &known = choices_[mix(form, is_repeat ? 1 : 0)];
        for (const Choice &choice : known) {
            size_t at = first;
            if (std::all_of(choice.seen.begin(), choice.seen.end(),
                            [&](Id seen) { return joinable(first, at++) == seen; })) {
                return choice;
            }
        }
        known.resize(std::min(known.size(), most_remembered));
        return known.emplace_front(is_repeat && !may_alternate(form) ? Choice{{}, 1, form} : best_join(first));
    }

    // A step between two ranks on each axis looks the same in both directions.
    bool may_alternate(Id form) const {
        const Parts &parts = steps_.forms[form].parts;
        int64_t peer = 0;
        bool is_one_peer = true;
        each_action(tape_, parts[0], [&](const Action &action) {
            for (const int64_t offset : {action.to_offset, action.from_offset}) {
                is_one_peer = is_one_peer && (offset == 0 || peer == 0 || offset == peer);
                peer = offset != 0 ? offset : peer;
            }
        });
        return is_one_peer;
    }

    Choice best_join(size_t first) {
        Choice choice{{}, 1, steps_.sequence[first].form};
        ByHash<int> pairs;
        int most_in_pair = 0;
        int64_t messages = 0;
        std::vector<size_t> lengths;
        for (size_t length = 1;; ++length) {
            const Id form = choice.seen.emplace_back(joinable(first, first + length - 1));
            for (size_t at = 0; form != no_id && at < steps_.forms[form].parts.size(); ++at) {
                const Parts::Part part = steps_.forms[form].parts[at];
                each_action(tape_, part, [&](const Action &action) {
                    if (action.event.sends()) {
                        most_in_pair = std::max(most_in_pair, ++pairs[mix(part.rank, action.to_offset)]);
                        ++messages;
                    }
                });
            }
            const bool repeats = length > 1 && form == choice.seen[length - 2] && !may_alternate(form);
            const bool is_short = length <= longest_halo;
            if (form == no_id || repeats ||
                most_in_pair > (is_short ? most_messages_in_pair : most_in_pair_beyond_halo)) {
                break;
            }
            const auto peers = static_cast<int64_t>(pairs.size());
            const int64_t ranks = tape_.size();
            const bool is_even = messages == peers * most_in_pair;
            // In a transpose, each rank sends to all of a line of the grid, with or without itself.
            const int64_t each = peers > 0 && peers % ranks == 0 ? peers / ranks : ranks + 1;
            const bool may_transpose = ranks % each == 0 || ranks % (each + 1) == 0;
            // A root hears from all the others, and may call on each first.
            const bool may_gather = peers == ranks - 1 || peers == 2 * (ranks - 1);
            if (length > 1 && (is_short || (is_even && (may_transpose || may_gather)))) {
                lengths.push_back(length);
            }
        }
        // At a grid's edges one direction may take several steps, so all between two collectives or gaps is tried too.
        const size_t whole = choice.seen.size() - 1;
        const bool begins = first == 0 || joinable(first - 1, first - 1) == no_id || steps_.sequence[first].follows_gap;
        if (begins && choice.seen.back() == no_id && whole > longest_halo) {
            lengths.push_back(whole);
        }
        for (auto length = lengths.rbegin(); length != lengths.rend(); ++length) {
            const std::vector<Id> forms(choice.seen.begin(), choice.seen.begin() + *length);
            // Steps that repeat are a loop, and are not to be torn apart or taken for two directions.
            const bool tears_loop = choice.seen[*length] == forms.back() && !may_alternate(forms.back());
            if (tears_loop || is_periodic(forms)) {
                continue;
            }
            if (const Id form = joined_form(forms); form != no_id) {
                return {choice.seen, *length, form};
            }
        }
        return choice;
    }

    Id joined_form(const std::vector<Id> &forms) {
        const auto [known, is_new] = joined_.try_emplace(hash_of(forms), no_id);
        if (!is_new) {
            return known->second;
        }
        std::vector<std::pair<int64_t, Id>> bursts;
        for (const Id form : forms) {
            const Parts &parts = steps_.forms[form].parts;
            for (size_t at = 0; at < parts.size(); ++at) {
                for (const Id burst : parts[at]) {
                    bursts.emplace_back(parts[at].rank, burst);
                }
            }
        }
        std::stable_sort(bursts.begin(), bursts.end(), [](const auto &a, const auto &b) { return a.first < b.first; });
        Parts parts;
        for (const auto &[rank, burst] : bursts) {
            parts.add(rank, burst);
        }
        if (namer_.motif(parts) != nullptr) {
            known.value() = steps_.form_of(std::move(parts), tape_, &namer_);
        }
        return known->second;
    }

    Steps &steps_;
    const Tape &tape_;
    Namer &namer_;
    Choice alone_;
    std::unordered_map<uint64_t, std::deque<Choice>> choices_;
    ByHash<Id> joined_;
};

} // namespace

void join_steps(Steps &steps, const Tape &tape, Namer &namer) { Joiner(steps, tape, namer).run(); }

} // namespace motifdeck::extract
