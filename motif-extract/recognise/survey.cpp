#include "recognise/survey.hpp"

#include "deck/random.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_set>

namespace motifdeck::extract::recognise {
namespace {

// A survey reads `ample_events` in all, or `least_rank_events` on each rank if that is more. It goes on to
// four times as far while new lines turn up.
constexpr int64_t ample_events = 1 << 20;
constexpr int64_t least_rank_events = 2048;
// These bound the time spent on a run with no pattern to it.
constexpr size_t most_lines = 256;
constexpr size_t most_failed_searches = 400;
constexpr int most_verified_guesses = 24;
// On each rank; no halo passes for so long a transpose.
constexpr int64_t clear_transpose_events = 27;

class Surveyor {
public:
    Surveyor(const Source &run, const std::vector<Statement> &hints, const library::Grid &usual)
        : front_(run), hints_(hints), usual_(usual), everyone_(front_.ranks()) {
        std::iota(everyone_.begin(), everyone_.end(), 0);
        found_.ranks.resize(everyone_.size());
    }

    Survey run(const Progress &progress) {
        const int64_t enough = std::max(ample_events, least_rank_events * front_.ranks());
        const int64_t limit = 4 * enough / front_.ranks() + static_cast<int64_t>(longest_instance);
        int64_t reported = 0;
        // A step looks at every rank, even if few of them move.
        for (int64_t steps = 0; steps * front_.ranks() < 16 * enough && front_.passed() < 4 * enough; ++steps) {
            if (front_.passed() > enough && front_.passed() > 2 * last_news_ && !found_.lines.empty()) {
                break;
            }
            if (progress && front_.passed() >= reported + enough / 16) {
                progress("Recognising motifs", std::min(reported = front_.passed(), enough), enough);
            }
            const std::vector<int64_t> &ready = front_.settle(limit);
            if (!ready.empty()) {
                if (!take_instance(ready)) {
                    skip_strays(ready);
                }
            } else if (!(at_split() && take_instance(everyone_)) && !front_.pass_collective(limit)) {
                break;
            }
        }
        return finish();
    }

private:
    struct Found {
        Line line;
        library::Grid grid;
    };

    bool at_split() { return front_.peek(0, 0) != nullptr && front_.peek(0, 0)->op == Op::comm_split; }

    bool take_instance(const std::vector<int64_t> &ready) {
        std::optional<size_t> best;
        for (const size_t index : longest_first_) {
            if (found_.lines[index].is_at(front_)) {
                best = index;
                break;
            }
        }
        const uint64_t place = context(best, ready);
        if (found_.lines.size() < most_lines && fruitless_.size() < most_failed_searches &&
            fruitless_.count(place) == 0) {
            if (std::optional<Found> found = search(ready, best ? found_.lines[*best].events() : 0)) {
                best = add_line(std::move(*found));
            } else {
                fruitless_.insert(place);
            }
        }
        if (!best) {
            return false;
        }
        Line &line = found_.lines[*best];
        line.observe(front_);
        explained_[*best] += static_cast<int64_t>(line.events());
        for (const int64_t rank : everyone_) {
            if (const size_t size = line.pattern(rank).size(); size > 0) {
                found_.ranks[rank].instances.push_back(
                    {front_.position(rank), static_cast<uint32_t>(*best), front_.peek(rank, 0)->site});
                front_.advance(rank, size);
            }
        }
        return true;
    }

    // Tells apart the places where a search could give different results: by the calls that follow the
    // best known line, which might be part of a longer one.
    uint64_t context(std::optional<size_t> best, const std::vector<int64_t> &ready) {
        uint64_t hash = best ? *best + 1 : 0;
        for (size_t index = 0; index < ready.size(); ++index) {
            const int64_t rank = ready[index];
            const bool closely = index == 0 || index == ready.size() / 2;
            const size_t from = best ? found_.lines[*best].pattern(rank).size() : 0;
            for (size_t ahead = from; ahead < from + (closely ? (best ? 2 : 16) : (best ? 0 : 3)); ++ahead) {
                const Event *event = front_.peek(rank, ahead);
                if (event == nullptr || is_collective(event->op)) {
                    break;
                }
                const int64_t other = is_io(event->op) ? event->bytes : event->made + 64 * event->list.size();
                hash = mix(mix(hash, rank << 32 | static_cast<int64_t>(event->op) << 24 | event->comm),
                           mix(event->to * (int64_t{1} << 32) + event->from, other));
            }
        }
        return hash;
    }

    // The best line that covers more than `known` events.
    std::optional<Found> search(const std::vector<int64_t> &ready, size_t known) {
        std::vector<Proposal> hinted;
        for (const Statement &hint : hints_) {
            for (Proposal &proposal : propose_like(hint, front_, usual_)) {
                proposal.lopsided = hint.find("back_bytes") != nullptr;
                hinted.push_back(std::move(proposal));
            }
        }
        if (std::optional<Found> found = choose(std::move(hinted), 0)) {
            return found->line.events() > known ? std::move(found) : std::nullopt;
        }
        const Op first = front_.peek(ready[0], 0)->op;
        if (!is_transfer(first)) {
            return choose(first == Op::comm_split ? propose_splits(front_, usual_) : propose_checkpoints(front_),
                          known);
        }
        std::vector<Proposal> proposals = propose_transposes(front_, usual_);
        // Where every rank talks to every other, all grids look likely, and trying them is slow.
        if (proposals.empty() || proposals[0].events < clear_transpose_events * front_.ranks()) {
            library::append(proposals, propose_neighbor_motifs(front_, everyone_, usual_));
        }
        library::append(proposals, propose_rings(front_));
        library::append(proposals, propose_pingpongs(front_));
        library::append(proposals, propose_incasts(front_));
        std::optional<Found> found = choose(std::move(proposals), known);
        for (const std::vector<int64_t> &role : found || known > 0 ? decltype(roles(ready))() : roles(ready)) {
            if ((found = choose(propose_neighbor_motifs(front_, role, usual_), 0))) {
                break;
            }
        }
        return found;
    }

    // Sets of ranks that may have a pattern of their own: those that are ready, and their communicators.
    std::set<std::vector<int64_t>> roles(const std::vector<int64_t> &ready) {
        std::set<std::vector<int64_t>> sets = {ready};
        for (const int64_t rank : {ready.front(), ready[ready.size() / 2], ready.back()}) {
            const Group &group = front_.comm(rank, front_.peek(rank, 0)->comm).members;
            std::vector<int64_t> members;
            for (int64_t index = 0; index < group.size(); ++index) {
                members.push_back(group[index]);
            }
            sets.insert(members);
        }
        // Any two ranks that talk are a grid.
        for (auto at = sets.begin(); at != sets.end();) {
            at = at->size() < 3 || *at == everyone_ ? sets.erase(at) : std::next(at);
        }
        return sets;
    }

    std::optional<Found> choose(std::vector<Proposal> proposals, size_t known) {
        const auto reach = [](const Proposal &one) { return one.events == 0 ? INT64_MAX : one.events; };
        std::stable_sort(proposals.begin(), proposals.end(), [&](const Proposal &a, const Proposal &b) {
            return reach(a) != reach(b) ? reach(a) > reach(b) : a.oddness < b.oddness;
        });
        std::optional<Found> best;
        const Proposal *chosen = nullptr;
        int guesses = 0;
        for (const Proposal &proposal : proposals) {
            const auto beats = [&](int64_t events) {
                const auto held = static_cast<int64_t>(best ? best->line.events() : known);
                return events > held || (events == held && best && proposal.oddness < chosen->oddness);
            };
            if (!beats(reach(proposal)) || (proposal.events != 0 && ++guesses > most_verified_guesses)) {
                continue;
            }
            std::optional<Line> line = Line::verify(proposal.candidate, front_);
            if (line && beats(static_cast<int64_t>(line->events()))) {
                best = Found{std::move(*line), proposal.grid};
                chosen = &proposal;
            }
        }
        if (best && chosen->lopsided) {
            best->line.keep_back_bytes();
        }
        return best;
    }

    size_t add_line(Found found) {
        found_.lines.push_back(std::move(found.line));
        grids_.push_back(std::move(found.grid));
        explained_.push_back(0);
        longest_first_.push_back(found_.lines.size() - 1);
        std::stable_sort(longest_first_.begin(), longest_first_.end(),
                         [&](size_t a, size_t b) { return found_.lines[a].events() > found_.lines[b].events(); });
        last_news_ = front_.passed();
        return found_.lines.size() - 1;
    }

    // Nothing fits here. The ranks whose call is the rarest are taken to be what holds up the others.
    void skip_strays(const std::vector<int64_t> &ready) {
        const auto call = [&](int64_t rank) {
            const Event &event = *front_.peek(rank, 0);
            return std::pair{is_transfer(event.op), uint64_t{event.site} << 8U | static_cast<uint64_t>(event.op)};
        };
        std::map<std::pair<bool, uint64_t>, size_t> counts;
        for (const int64_t rank : ready) {
            ++counts[call(rank)];
        }
        const auto rarity = [&](const auto &entry) {
            return entry.first.first || 2 * entry.second > everyone_.size() ? entry.second : 0;
        };
        const auto rarest =
            std::min_element(counts.begin(), counts.end(), [&](auto &a, auto &b) { return rarity(a) < rarity(b); });
        for (const int64_t rank : ready) {
            if (call(rank) == rarest->first) {
                front_.skip(rank);
            }
        }
    }

    Survey finish() {
        for (const int64_t rank : everyone_) {
            found_.ranks[rank].end = front_.position(rank);
        }
        std::map<std::pair<std::vector<int64_t>, unsigned>, int64_t> events;
        for (size_t index = 0; index < grids_.size(); ++index) {
            if (grids_[index].axes() > 0) {
                events[{grids_[index].extents, grids_[index].periodic}] += explained_[index];
            }
        }
        const auto most =
            std::max_element(events.begin(), events.end(), [](auto &a, auto &b) { return a.second < b.second; });
        if (most != events.end()) {
            found_.usual = library::Grid(most->first.first);
            found_.usual.periodic = most->first.second;
            found_.other_grids = std::any_of(found_.lines.begin(), found_.lines.end(), [&](const Line &line) {
                const std::string *grid = line.statement().find("grid");
                return events.size() > 1 || (grid != nullptr && *grid != listed(found_.usual.extents) &&
                                             *grid != std::to_string(front_.ranks()));
            });
        }
        return std::move(found_);
    }

    Front front_;
    const std::vector<Statement> &hints_;
    const library::Grid &usual_;
    std::vector<int64_t> everyone_;
    Survey found_;
    // For each line.
    std::vector<library::Grid> grids_;
    std::vector<int64_t> explained_;
    std::vector<size_t> longest_first_;
    // The contexts in which a search found nothing new.
    std::unordered_set<uint64_t> fruitless_;
    int64_t last_news_ = 0;
};

} // namespace

Survey survey(const Source &run, const std::vector<Statement> &hints, const library::Grid &usual,
              const Progress &progress) {
    return Surveyor(run, hints, usual).run(progress);
}

} // namespace motifdeck::extract::recognise
