#include "search.hpp"

#include "deck/base/error.hpp"
#include "deck/expand/expand.hpp"
#include "emit/writer.hpp"
#include "model/check.hpp"

#include <cmath>

namespace motifdeck::extract {
namespace {

// The promises are 2% and 3%. What is left over allows for rounding, when a deck is scaled or bundled.
constexpr double compute_tolerance = 0.015;
constexpr double path_tolerance = 0.025;
// The search for the right noise expands the deck each time. On a long run the draws average out, so it takes the first
// noise that is right; and once noise alone has failed, each further search has as many tries as cost this many calls,
// unless it has one noise too low and one too high.
constexpr int64_t calls_to_search = 8'000'000;
constexpr int64_t most_tries = 12;
// Where ranks seldom wait, a path that is within its tolerance may still double their waiting. So a short run's search
// goes on until the error is this share of the waiting, or too small to measure.
constexpr double waiting_tolerance = 0.15;
constexpr double least_path_error = 0.005;

// Collective. `text` and `exact` are the leader's.
Tape expanded_deck(std::string text, bool exact, const Tape &run, const Progress &progress, Team &team) {
    exact = !team.announce(exact ? "exact" : "").empty();
    text = team.announce(std::move(text));
    // If one process cannot read the deck, none can.
    const auto deck = std::make_shared<Deck>(parse_deck(std::exchange(text, {}), "the deck"));
    return compared_tape(*expand_job(deck, 0, deck->jobs[0].ranks), run, exact, progress, team);
}

} // namespace

// A deck's statements with their times still open, and the tables so far.
struct DeckSearch::Draft {
    Draft(Model &model, bool exact_sizes, bool exact_times, const Progress &progress, double least_pause_ns = INFINITY)
        : times(model.ranks, least_pause_ns) {
        Sizes sizes(model.size_keys, model.transfers, model.ranks, exact_sizes, progress);
        has_summaries = sizes.has_summaries();
        body = write_body(model, sizes, exact_times ? nullptr : &times, tables);
        tables_text = tables.take_text();
    }
    Times times;
    Tables tables;
    std::string tables_text;
    std::vector<Statement> body;
    bool has_summaries;
};

// How one try came out.
struct DeckSearch::Verdict {
    // What no other choice of times would mend.
    std::string fault;
    // By how much the critical paths are too long, as shares.
    double ideal = 0;
    double slow = 0;
    bool has_totals = true;
    // The share of the run's ideal path that the mean rank waits.
    double waiting = 1;

    double error() const { return std::abs(ideal) > std::abs(slow) ? ideal : slow; }
    bool is_right() const { return fault.empty() && has_totals && std::abs(error()) <= path_tolerance; }
    bool is_close() const { return std::abs(ideal) <= std::max(waiting_tolerance * waiting, least_path_error); }
    bool is_in_sizes() const { return std::abs(ideal) <= path_tolerance && std::abs(slow) > 2 * path_tolerance; }
};

DeckSearch::DeckSearch(const Tape &run, Job job, bool has_path, const Progress &progress, Team &team)
    : run_(run), job_(std::move(job)), progress_(progress), team_(team),
      path_(std::async(has_path && thread_count() > 1 ? std::launch::async : std::launch::deferred,
                       [&run] { return critical_path(run, {}, {}); })) {
    for (const RankTape &rank : run.ranks) {
        calls_ += rank.calls;
        mean_compute_ns_ += static_cast<double>(rank.compute_ns) / static_cast<double>(run.size());
    }
}

std::string DeckSearch::fault_of(Model &model, bool exact) {
    has_searched_ = false;
    auto draft = std::make_unique<Draft>(model, exact, exact, progress_);
    if (exact) {
        return try_deck(*draft, nullptr).fault;
    }
    for (size_t kept = 0;;) {
        const Verdict verdict = search_noise(*draft, kept);
        if (verdict.is_right() || !verdict.fault.empty()) {
            return verdict.fault;
        }
        // If only the slow network is off, it is the sizes: large messages coincide that did not, or the reverse.
        const bool has_all_times = kept >= draft->times.size();
        if (draft->has_summaries &&
            (has_all_times || std::abs(verdict.slow) > std::max(path_tolerance, 2 * std::abs(verdict.ideal)))) {
            draft = std::make_unique<Draft>(model, true, false, progress_);
        } else if (has_all_times) {
            return other_path;
        } else if (kept == 0 && std::min(verdict.ideal, verdict.slow) < -path_tolerance &&
                   is_right_with_pauses(model, *draft)) {
            return "";
        } else {
            kept = std::max<size_t>(2 * kept, 1);
        }
    }
}

// A rank that loses its core holds up all the others, too seldom for any distribution to give that back.
bool DeckSearch::is_right_with_pauses(Model &model, const Draft &plain) {
    for (size_t pauses = 8; pauses <= Times::most_pauses; pauses *= 4) {
        const Draft draft(model, !plain.has_summaries, false, progress_, plain.times.pause_ns(pauses));
        if (search_noise(draft, 0).is_right()) {
            return true;
        }
    }
    return false;
}

// More noise makes a longer path, but for the luck of the draws. Gives the best try, and if that is right, leaves
// its deck in `text`.
DeckSearch::Verdict DeckSearch::search_noise(const Draft &draft, size_t kept) {
    const int64_t tries = std::clamp<int64_t>(calls_to_search / calls_, 3, most_tries);
    Verdict best;
    // Noises that were too low and too high, with their errors.
    std::optional<std::pair<double, double>> low;
    std::optional<std::pair<double, double>> high;
    Times::Detail detail{needs_no_noise_ ? 0 : draft.times.noise_for_slowest(), kept, places_gaps_};
    double last_error = INFINITY;
    std::string best_text;
    const bool is_first = !std::exchange(has_searched_, true);
    for (int64_t turn = 0; turn < (is_first || (low && high) ? most_tries : tries); ++turn) {
        Verdict verdict = turn == 0 || detail.noise == 0 ? try_placing_gaps(draft, detail) : try_deck(draft, &detail);
        if (!verdict.fault.empty() || (verdict.is_right() && (verdict.is_close() || tries < most_tries))) {
            return verdict;
        }
        const double error = verdict.error();
        if (turn == 0 ||
            std::pair(!verdict.is_right(), std::abs(error)) < std::pair(!best.is_right(), std::abs(best.error()))) {
            best = verdict;
            best_text = std::move(text);
        }
        (error < 0 ? low : high) = {detail.noise, error};
        needs_no_noise_ = detail.noise == 0 && error > 0;
        // Tables of times are long, so noise is given up before the first of them only once it changes nothing.
        const bool is_stuck = std::abs(error - last_error) <= (kept > 0 ? path_tolerance / 10 : 0);
        if (is_stuck || needs_no_noise_ || (draft.has_summaries && verdict.is_in_sizes())) {
            break;
        }
        last_error = error;
        detail.noise = low && high ? low->first + (high->first - low->first) *
                                                      std::clamp(low->second / (low->second - high->second), 0.15, 0.85)
                       : low       ? std::max(1.8 * detail.noise, 0.5)
                       : turn == 0 ? 0.5 * detail.noise
                                   : 0;
    }
    text = std::move(best_text);
    return best;
}

// Compute that is spread evenly over an exchange's calls hides behind its messages, and the slow path comes out short.
// Or it was hidden and no longer is, and even a deck with no noise is too long. Then the deck says where the compute
// lies, if that helps.
DeckSearch::Verdict DeckSearch::try_placing_gaps(const Draft &draft, Times::Detail &detail) {
    Verdict even = try_deck(draft, &detail);
    const bool is_short = even.slow <= -path_tolerance / 2;
    const bool is_long = detail.noise == 0 && even.error() > path_tolerance;
    if (places_gaps_ || !even.fault.empty() || !(is_short || is_long) || !draft.times.has_uneven_gaps()) {
        return even;
    }
    std::string even_text = std::move(text);
    detail.places_gaps = true;
    Verdict placed = try_deck(draft, &detail);
    const double gain = is_short ? placed.slow - even.slow : even.error() - placed.error();
    detail.places_gaps = places_gaps_ = placed.fault.empty() && gain > least_path_error;
    if (!places_gaps_) {
        text = std::move(even_text);
    }
    return places_gaps_ ? placed : even;
}

DeckSearch::Verdict DeckSearch::try_deck(const Draft &draft, const Times::Detail *detail) {
    progress_("Writing the deck", 0, 1);
    Verdict verdict;
    Deck deck;
    Job &job = deck.jobs.emplace_back(job_);
    Tables tables = draft.tables;
    job.body = draft.body;
    const bool has_draws = detail != nullptr && draft.times.fill(job.body, *detail, tables);
    make_procedures(job.body);
    const std::string time_tables = tables.take_text();
    // Draws go by line number, so the pace has its line from the start.
    job.pace = has_draws ? "1" : "";
    // The tables may be many megabytes, and are copied once.
    const auto whole_text = [&](const std::string &paces) {
        std::string whole = print_deck(deck);
        whole.reserve(whole.size() + draft.tables_text.size() + time_tables.size() + paces.size());
        return std::move(whole.append(draft.tables_text).append(time_tables).append(paces));
    };
    Tape expanded;
    try {
        expanded = expanded_deck(whole_text(""), detail == nullptr, run_, progress_, team_);
    } catch (const Error &error) {
        return {error.what()};
    }
    verdict.fault = difference(expanded);
    const bool has_path = verdict.fault.empty() && detail != nullptr;
    const std::vector<double> paces = has_path ? set_paces(expanded, job, tables, verdict) : std::vector<double>();
    text = whole_text(tables.take_text());
    if (!has_path) {
        return verdict;
    }
    const CriticalPath path = critical_path(expanded, paces, progress_);
    const CriticalPath &wanted = path_.get();
    verdict.fault = path.is_matched || !wanted.is_matched ? "" : "a receive does not have the size of its send";
    // Times are rounded to nanoseconds.
    const auto rounding_ns = static_cast<double>(run_.ranks[0].calls);
    verdict.waiting = 1 - mean_compute_ns_ / (wanted.ideal_ns + 1);
    verdict.ideal = (path.ideal_ns - wanted.ideal_ns) / (wanted.ideal_ns + rounding_ns / path_tolerance + 1);
    verdict.slow = (path.slow_ns - wanted.slow_ns) / (wanted.slow_ns + rounding_ns / path_tolerance + 1);
    return verdict;
}

// A factor for each rank, in hundredths, that brings its total right.
std::vector<double> DeckSearch::set_paces(const Tape &expanded, Job &job, Tables &tables, Verdict &verdict) const {
    std::vector<double> paces;
    std::vector<TableEntry> entries;
    for (int64_t rank = 0; rank < run_.size(); ++rank) {
        const auto wanted = static_cast<double>(run_.ranks[rank].compute_ns);
        const auto got = static_cast<double>(expanded.ranks[rank].compute_ns);
        const auto is_near = [&](double pace) {
            return std::abs(pace * got - wanted) <=
                   compute_tolerance * wanted + static_cast<double>(run_.ranks[rank].calls) / 2;
        };
        // Even numbers make for fewer rows.
        const double pace = is_near(1) || got == 0                        ? 1
                            : is_near(std::round(50 * wanted / got) / 50) ? std::round(50 * wanted / got) / 50
                                                                          : std::round(100 * wanted / got) / 100;
        verdict.has_totals = verdict.has_totals && is_near(pace);
        paces.push_back(pace);
        entries.push_back({rank, none, {{std::llround(100 * pace), 1}}});
    }
    if (std::count(paces.begin(), paces.end(), 1) < run_.size()) {
        job.pace = tables.add("pace", entries) + "/100";
    }
    return paces;
}

void serve_search(const Tape &run, const Progress &progress, Team &team) {
    for (;;) {
        try {
            expanded_deck({}, false, run, progress, team);
        } catch (const Error &) { // NOLINT(bugprone-empty-catch): the leader has the same, and tries another deck
        }
    }
}

} // namespace motifdeck::extract
