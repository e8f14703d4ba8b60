#include "exchanges/steps.hpp"

#include "exchanges/front.hpp"

#include <optional>
#include <set>
#include <unordered_set>

namespace motifdeck::extract {
namespace {

// Looking at every rank for each step is quadratic where steps are small, as when rank 0 serves the others in turn.
// It may look at this many ranks for each burst that it has taken.
constexpr int64_t looks_per_burst = 64;
// How many bursts a rank may lag behind a step that it belongs to, and still be waited for.
constexpr size_t most_lag = 3;
// A closed set that joins a step by force is one like the step's own, such as a grid's inner row beside its edge.
// Without a bound, each rank of a wavefront would try all that lies upstream of it.
constexpr size_t forced_bursts_per_own = 4;
constexpr size_t fewest_own_bursts = 16;

using SiteSet = std::set<uint32_t>;

bool shares_site(const Burst &burst, const SiteSet &sites) {
    return std::any_of(burst.actions.begin(), burst.actions.end(),
                       [&](const Action *action) { return sites.count(action->event.site) != 0; });
}

// A wavefront or a tree: each rank receives and then sends, once for each peer, and all in one style.
class Flow {
public:
    // Whether the bursts added from `first` on continue it. If so, they are noted.
    bool admits(const Front &front, size_t first) {
        uint64_t styles[2] = {styles_[0], styles_[1]};
        std::vector<uint64_t> marks;
        for (size_t at = first; at < front.added().size(); ++at) {
            const auto &[rank, burst] = front.added()[at];
            if (burst->is != Burst::Is::messages || burst->sends == burst->receives ||
                (burst->receives && marks_.count(mix(rank, 0)) != 0)) {
                return false;
            }
            uint64_t &style = styles[burst->sends ? 1 : 0];
            if (std::exchange(style, style != 0 ? style : burst->actions[0]->kind) != 0 &&
                style != burst->actions[0]->kind) {
                return false;
            }
            for (const Burst::Use &use : burst->uses) {
                if (use.sent > 0) {
                    marks.insert(marks.end(), {mix(rank, 0), mix(mix(rank, 1), use.offset)});
                    if (marks_.count(marks.back()) != 0) {
                        return false;
                    }
                }
            }
        }
        marks_.insert(marks.begin(), marks.end());
        std::copy(std::begin(styles), std::end(styles), styles_);
        return true;
    }

private:
    // Ranks that have sent, and pairs that have been used.
    std::unordered_set<uint64_t> marks_;
    uint64_t styles_[2] = {};
};

class StepFinder {
public:
    StepFinder(const Tape &tape, Namer *namer, const std::vector<StepHint> &hints)
        : tape_(tape), namer_(namer), hints_(hints), front_(tape), chased_(tape.size()),
          looks_(looks_per_burst * tape.size()) {
        for (const RankTape &rank : tape.ranks) {
            steps_.is_shared.emplace_back(rank.entries.size());
        }
        for (const StepHint &hint : hints) {
            hint_tapes_.push_back(expansion_of(hint.line, tape.size()));
        }
    }

    Steps run(const Progress &progress) {
        for (int64_t lowest = 0, seed = 0, turns = 0;; ++turns) {
            for (; lowest < tape_.size() && front_.has_ended(lowest);) {
                ++lowest;
            }
            if (lowest == tape_.size()) {
                return std::move(steps_);
            }
            // Staying with the ranks of the last step keeps the steps of one role together.
            seed = front_.has_ended(seed) ? lowest : seed;
            if (turns % 4096 == 0 && progress) {
                progress("Finding exchanges", lowest, tape_.size());
            }
            if (const Id form = next_form(seed); form != no_id) {
                const Parts &parts = steps_.forms[form].parts;
                const bool is_clean = front_.is_clean();
                const Front::Taken taken = front_.take(parts, steps_.is_shared);
                steps_.sequence.push_back({form, taken.sizes, taken.bytes, taken.follows_gap, is_clean});
                looks_ += looks_per_burst * static_cast<int64_t>(parts.size());
                seed = parts.ranks()[0];
            }
        }
    }

private:
    // No form if a burst was passed over instead.
    Id next_form(int64_t seed) {
        if (const Id form = hinted_form(); form != no_id) {
            return form;
        }
        const uint64_t state = front_.hash();
        if (const auto known = forms_at_.find(state); known != forms_at_.end()) {
            for (const Id form : known->second) {
                if (front_.has_next(steps_.forms[form].parts)) {
                    return form;
                }
            }
        }
        if (!find_closed_set(seed, true)) {
            return no_id;
        }
        Parts parts = widened();
        for (size_t tries = 0; tries < most_lag; ++tries) {
            const int64_t late = laggard(parts);
            if (late == none || !find_closed_set(late, false)) {
                break;
            }
            const auto is_taken = [&](const auto &added) { return parts.find(added.first) < parts.size(); };
            if (std::any_of(front_.added().begin(), front_.added().end(), is_taken)) {
                front_.undo();
                break;
            }
            parts = widened();
        }
        const Id form = steps_.form_of(std::move(parts), tape_, namer_);
        forms_at_[state].push_back(form);
        return form;
    }

    // Follows who waits for whom from `rank`, until some ranks can go on together. If they wait in a circle, one
    // burst cannot be in a step.
    bool find_closed_set(int64_t rank, bool may_pass) {
        using Is = Front::Outcome::Is;
        int64_t victim = none;
        for (++chase_;;) {
            chased_[rank] = chase_;
            const bool has_messages = front_.peek(rank)->is == Burst::Is::messages;
            Front::Outcome outcome =
                has_messages && namer_ == nullptr ? Front::Outcome{Is::plain, rank} : front_.close(rank);
            victim = has_messages ? rank : victim;
            if (outcome.is == Is::waits && !front_.has_ended(outcome.rank) && chased_[outcome.rank] != chase_) {
                rank = outcome.rank;
                continue;
            }
            if (outcome.is == Is::closed ||
                (outcome.is == Is::waits && has_messages && front_.close(rank, true).is == Is::closed)) {
                return true;
            }
            if (may_pass) {
                front_.pass(outcome.is == Is::plain ? outcome.rank : victim != none ? victim : rank);
            }
            return false;
        }
    }

    // The closed set on the front, with the others like it. A flow is followed on if that gives it a name, or if
    // stopping would give it none either. Leaves the front empty.
    Parts widened() {
        const int64_t seed = front_.added()[0].first;
        const size_t own = front_.added().size();
        const bool may_flow = Flow().admits(front_, 0);
        add_others(nullptr);
        Parts wave = front_.parts();
        front_.undo(own);
        if (!may_flow) {
            front_.undo();
            return wave;
        }
        Flow flow;
        flow.admits(front_, 0);
        follow(flow, 0, seed);
        add_others(&flow);
        Parts whole = front_.parts();
        front_.undo();
        return namer_->motif(whole) != nullptr || namer_->motif(wave) == nullptr ? whole : wave;
    }

    void add_others(Flow *flow) {
        if (static_cast<int64_t>(front_.added().size()) == tape_.size() && flow == nullptr) {
            return;
        }
        if (looks_ < tape_.size()) {
            return;
        }
        looks_ -= tape_.size();
        const Burst &first = *front_.added()[0].second;
        const size_t most_forced = forced_bursts_per_own * std::max(front_.added().size(), fewest_own_bursts);
        SiteSet sites;
        size_t noted = 0;
        for (int64_t rank = 0; rank < tape_.size(); ++rank) {
            for (; noted < front_.added().size(); ++noted) {
                for (const Action *action : front_.added()[noted].second->actions) {
                    sites.insert(action->event.site);
                }
            }
            const Burst *next = front_.peek(rank);
            if (front_.is_in_step(rank) || next == nullptr || next->is != first.is || !shares_site(*next, sites) ||
                (first.is == Burst::Is::collective && next->actions[0]->event.op != first.actions[0]->event.op)) {
                continue;
            }
            const size_t before = front_.added().size();
            if (front_.close(rank).is != Front::Outcome::Is::closed && !closes_within(rank, sites, most_forced)) {
                continue;
            }
            if (flow != nullptr ? !flow->admits(front_, before) : overlaps_earlier(before)) {
                front_.undo(before);
            } else if (flow != nullptr) {
                follow(*flow, before, rank);
            }
        }
    }

    // Closes the rank's next burst by force, if that takes only bursts from these sites.
    bool closes_within(int64_t rank, const SiteSet &sites, size_t most) {
        const size_t before = front_.added().size();
        const auto is_within = [&](const auto &added) { return shares_site(*added.second, sites); };
        if (front_.close(rank, true, most).is == Front::Outcome::Is::closed &&
            std::all_of(front_.added().begin() + before, front_.added().end(), is_within)) {
            return true;
        }
        front_.undo(before);
        return false;
    }

    // Whether the bursts added from `first` on have a rank in common with those before.
    bool overlaps_earlier(size_t first) {
        const std::vector<std::pair<int64_t, const Burst *>> more(front_.added().begin() + first, front_.added().end());
        front_.undo(first);
        if (std::any_of(more.begin(), more.end(), [&](const auto &added) { return front_.is_in_step(added.first); })) {
            return true;
        }
        front_.close(more[0].first, true);
        return false;
    }

    // Adds all that the bursts from `first` on lead to.
    void follow(Flow &flow, size_t first, int64_t seed) {
        std::vector<int64_t> waiting = {seed};
        std::unordered_set<int64_t> asked;
        while (!waiting.empty()) {
            const int64_t rank = waiting.back();
            waiting.pop_back();
            const Burst *next = front_.peek(rank);
            if (next != nullptr && next->is == Burst::Is::messages && next->sends != next->receives) {
                const size_t before = front_.added().size();
                const Front::Outcome outcome = front_.close(rank);
                if (outcome.is == Front::Outcome::Is::waits && asked.insert(outcome.rank).second) {
                    waiting.push_back(outcome.rank);
                } else if (outcome.is == Front::Outcome::Is::closed && !flow.admits(front_, before)) {
                    front_.undo(before);
                }
            }
            for (; first < front_.added().size(); ++first) {
                waiting.push_back(front_.added()[first].first);
            }
        }
    }

    // A rank outside the step that will soon be at one of its call sites.
    int64_t laggard(const Parts &parts) {
        if (static_cast<int64_t>(parts.size()) == tape_.size() || looks_ < tape_.size()) {
            return none;
        }
        looks_ -= tape_.size();
        SiteSet sites;
        for (size_t at = 0; at < parts.size(); ++at) {
            each_action(tape_, parts[at], [&](const Action &action) { sites.insert(action.event.site); });
        }
        for (int64_t rank = 0; rank < tape_.size(); ++rank) {
            for (size_t lag = 1; lag <= most_lag && parts.find(rank) == parts.size(); ++lag) {
                if (const Burst *burst = front_.peek(rank, lag);
                    burst != nullptr && shares_site(*burst, sites) && !shares_site(*front_.peek(rank), sites)) {
                    return rank;
                }
            }
        }
        return none;
    }

    // The next bursts, if they are those of this expansion.
    std::optional<Parts> match(const Tape &line) const {
        Parts parts;
        for (int64_t rank = 0; rank < tape_.size(); ++rank) {
            const std::vector<TapeEntry> &entries = line.ranks[rank].entries;
            for (size_t at = 0; at < entries.size(); ++at) {
                const Burst *next = front_.peek(rank, at);
                if (next == nullptr || next->essence != line.bursts[entries[at].burst].essence) {
                    return std::nullopt;
                }
                parts.add(rank, next->number);
            }
        }
        return parts.size() > 0 ? std::optional(parts) : std::nullopt;
    }

    // Of the hints that fit, those from the same call sites win, and then the longest.
    Id hinted_form() {
        std::optional<Parts> best;
        std::pair<bool, int64_t> best_score;
        std::vector<std::pair<Id, uint64_t>> fitting;
        for (Id at = 0; at < hints_.size(); ++at) {
            std::optional<Parts> parts = hint_tapes_[at].messages > 0 ? match(hint_tapes_[at]) : std::nullopt;
            if (!parts) {
                continue;
            }
            const SiteSet sites(hints_[at].sites.begin(), hints_[at].sites.end());
            std::pair<bool, int64_t> score = {false, hint_tapes_[at].messages};
            for (size_t part = 0; part < parts->size() && !score.first; ++part) {
                for (const Id burst : (*parts)[part]) {
                    score.first = score.first || shares_site(tape_.bursts[burst], sites);
                }
            }
            fitting.emplace_back(at, parts->hash());
            if (!best || score > best_score) {
                best = std::move(parts);
                best_score = score;
            }
        }
        if (!best) {
            return no_id;
        }
        const uint64_t chosen = best->hash();
        const Id number = steps_.form_of(std::move(*best), tape_, nullptr);
        Form &form = steps_.forms[number];
        for (const auto &[hint, hash] : form.hints.empty() ? fitting : decltype(fitting)()) {
            if (hash == chosen) {
                form.hints.push_back(hint);
                form.name = form.name != nullptr ? form.name : namer_->name(form.parts, hints_[hint].line);
            }
        }
        return number;
    }

    const Tape &tape_;
    Namer *namer_;
    const std::vector<StepHint> &hints_;
    std::vector<Tape> hint_tapes_;
    Front front_;
    Steps steps_;
    // By Front::hash. A run that repeats finds nearly every step here.
    ByHash<std::vector<Id>> forms_at_;
    // By rank, the last search that came by.
    std::vector<uint64_t> chased_;
    uint64_t chase_ = 0;
    int64_t looks_;
};

} // namespace

Id Steps::form_of(Parts parts, const Tape &tape, Namer *namer) {
    const auto [number, is_new] = numbers_(parts.hash());
    if (is_new) {
        Form &form = forms.emplace_back();
        form.is_collective = tape.bursts[*parts[0].begin()].is == Burst::Is::collective;
        SiteSet sites;
        std::unordered_set<Id> seen;
        for (size_t at = 0; at < parts.size(); ++at) {
            for (const Id burst : parts[at]) {
                for (const Action *action :
                     seen.insert(burst).second ? tape.bursts[burst].actions : std::vector<const Action *>()) {
                    if (form.is_collective || action->event.sends()) {
                        sites.insert(action->event.site);
                    }
                }
            }
        }
        form.sites.assign(sites.begin(), sites.end());
        form.name = form.is_collective || namer == nullptr ? nullptr : namer->name(parts);
        form.parts = std::move(parts);
    }
    return number;
}

Steps find_steps(const Tape &tape, Namer *namer, const std::vector<StepHint> &hints, const Progress &progress) {
    Steps steps = StepFinder(tape, namer, hints).run(progress);
    if (namer != nullptr) {
        join_steps(steps, tape, *namer);
    }
    return steps;
}

} // namespace motifdeck::extract
