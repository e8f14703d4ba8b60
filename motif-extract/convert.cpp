#include "convert.hpp"

#include "deck/base/error.hpp"
#include "deck/expand/expand.hpp"
#include "emit/writer.hpp"
#include "model/check.hpp"
#include "model/critical_path.hpp"
#include "tidy/filters.hpp"
#include "tidy/tidy.hpp"

#include <cmath>
#include <future>

namespace motifdeck::extract {
namespace {

// The promises are 2% and 3%. What is left over allows for rounding, when a deck is scaled or bundled.
constexpr double compute_tolerance = 0.015;
constexpr double path_tolerance = 0.025;
// The search for the right noise expands the deck each time. On a long run the first guesses are good, as its draws
// average out, so the tries are as many as cost this many calls.
constexpr int64_t calls_to_search = 8'000'000;
constexpr int64_t most_tries = 12;
// Where ranks seldom wait, a path that is within its tolerance may still double their waiting. So a short run's search
// goes on until the error is this share of the waiting, or too small to measure.
constexpr double waiting_tolerance = 0.15;
constexpr double least_path_error = 0.005;
constexpr const char *other_path = "its critical path has another length";

// The steps that lie between two moments on the first rank's clock, as each rank's range of calls.
std::vector<std::pair<int64_t, int64_t>> calls_between(const Source &run, int64_t from_ns, int64_t to_ns,
                                                       const Progress &progress) {
    std::vector<int64_t> ends_ns;
    const auto stream = run.events(0);
    for (const Event *event = nullptr; (event = stream->next()) != nullptr;) {
        ends_ns.push_back((ends_ns.empty() ? 0 : ends_ns.back()) +
                          (event->worker == 0 ? event->gap_ns + event->duration_ns : 0));
    }
    const auto calls_by = [&](int64_t ns) {
        return std::lower_bound(ends_ns.begin(), ends_ns.end(), ns) - ends_ns.begin();
    };
    Team alone;
    const Tape tape = TapeMaker(run.info().ranks).finish(run, progress, alone);
    Namer namer(tape, std::nullopt, false);
    const Steps steps = find_steps(tape, &namer, {}, progress);
    // Ranks that share nothing can be cut anywhere, so each goes by its share of the first rank's calls.
    std::vector<std::pair<int64_t, int64_t>> calls;
    size_t bounds[2] = {};
    for (int64_t rank = 0; rank < tape.size(); ++rank) {
        std::vector<int64_t> done = {0};
        StepWalker walker(tape, steps, rank);
        for (const Step &step : steps.sequence) {
            int64_t more = 0;
            each_action(tape, walker.enter(step), [&](const Action &) { ++more; });
            done.push_back(done.back() + more + static_cast<int64_t>(walker.gap().size()));
        }
        int64_t cuts[2];
        for (size_t side = 0; side < 2; ++side) {
            const int64_t wanted = calls_by(side == 0 ? from_ns : to_ns);
            for (size_t &at = bounds[side]; rank == 0 && at < steps.sequence.size() &&
                                            (done[at] < wanted || (at > 0 && !steps.sequence[at].is_clean));) {
                ++at;
            }
            cuts[side] = steps.sequence.empty()
                             ? tape.ranks[rank].calls * wanted / std::max<int64_t>(tape.ranks[0].calls, 1)
                         : wanted == static_cast<int64_t>(ends_ns.size()) ? INT64_MAX
                                                                          : done[bounds[side]];
        }
        calls.emplace_back(cuts[0], cuts[1]);
    }
    if (calls[0].first >= std::min(calls[0].second, tape.ranks[0].calls)) {
        throw Error("no step lies in that stretch; the run took " +
                    time_text(ends_ns.empty() ? 0 : static_cast<double>(ends_ns.back())));
    }
    return calls;
}

std::shared_ptr<const Source> chosen_part(std::shared_ptr<const Source> run, const ConvertOptions &options,
                                          const Progress &progress, Team &team, TapeMaker &tape) {
    const bool is_whole = options.from_ns <= 0 && options.to_ns == INT64_MAX;
    run = tidy(options.io ? run : without_io(run), options.exact, progress, team, is_whole ? &tape : nullptr);
    return is_whole ? run
                    : tidy(stretch_of(run, calls_between(*run, options.from_ns, options.to_ns, progress)), true,
                           progress, team, &tape);
}

// Collective. `text` and `exact` are the leader's.
Tape expanded_deck(std::string text, bool exact, const Tape &run, const Progress &progress, Team &team) {
    exact = !team.announce(exact ? "exact" : "").empty();
    text = team.announce(std::move(text));
    // If one process cannot read the deck, none can.
    const auto deck = std::make_shared<Deck>(parse_deck(std::exchange(text, {}), "the deck"));
    return compared_tape(*expand_job(deck, 0, deck->jobs[0].ranks), run, exact, progress, team);
}

// It runs on the leader.
class Converter {
public:
    Converter(Tape tape, const RunInfo &run, const ConvertOptions &options, const Progress &progress, Team &team)
        : options_(options), progress_(progress), team_(team), tape_(std::move(tape)) {
        result_.run = run;
        result_.messages = tape_.messages;
        result_.bytes = tape_.bytes;
        for (const RankTape &rank : tape_.ranks) {
            result_.events += rank.calls;
            mean_compute_ns_ += static_cast<double>(rank.compute_ns) / static_cast<double>(tape_.size());
        }
        if (result_.events == 0) {
            throw Error("the run has no calls to replay");
        }
    }

    // Falls back to plainer forms until one passes its check.
    Conversion run() {
        // The run's own path is not needed until a deck has been expanded.
        const bool is_beside = thread_count() > 1 && !options_.exact;
        path_ = std::async(is_beside ? std::launch::async : std::launch::deferred,
                           [this] { return critical_path(tape_, {}, {}); });
        std::vector<GridFit> grids = find_grids(tape_);
        Namer namer(tape_, grids.empty() ? std::nullopt : std::optional(std::move(grids[0].placement)), options_.exact);
        const KeepTimes keep = options_.exact ? KeepTimes::exact : KeepTimes::by_use;
        std::string fault = attempt(&namer, keep);
        if (fault == other_path) {
            fault = attempt(&namer, KeepTimes::by_call);
        }
        if (!fault.empty()) {
            result_.fallbacks.push_back("messages are written as plain operations, because with motifs " + fault);
            fault = attempt(nullptr, keep);
        }
        if (!fault.empty() && !options_.exact) {
            result_.fallbacks.push_back("every size and time is kept, because with summaries " + fault);
            fault = attempt(nullptr, KeepTimes::exact);
        }
        if (!fault.empty()) {
            for (const std::string &fallback : result_.fallbacks) {
                fault += "; " + fallback.substr(fallback.find("with "));
            }
            throw Error("no deck gives this run back: " + fault + ". If the input is as it was recorded, " +
                        "this is a fault in motifdeck; please report it");
        }
        return std::move(result_);
    }

private:
    // A deck's statements with their times still open, and the tables so far.
    struct Draft {
        Draft(Model &model, bool exact_sizes, bool exact_times, const Progress &progress,
              double least_pause_ns = INFINITY)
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
    struct Verdict {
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

    // Gives what is wrong with the deck, or nothing.
    std::string attempt(Namer *namer, KeepTimes keep) {
        const bool exact = keep == KeepTimes::exact;
        const Steps steps = find_steps(tape_, namer, {}, progress_);
        const std::unique_ptr<Model> model = build_model(tape_, steps, keep, progress_);
        result_.motif_messages = model->motif_messages;
        result_.motif_bytes = model->motif_bytes;
        auto draft = std::make_unique<Draft>(*model, exact, exact, progress_);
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
                draft = std::make_unique<Draft>(*model, true, false, progress_);
            } else if (has_all_times) {
                return other_path;
            } else if (kept == 0 && std::min(verdict.ideal, verdict.slow) < -path_tolerance &&
                       is_right_with_pauses(*model, *draft)) {
                return "";
            } else {
                kept = std::max<size_t>(2 * kept, 1);
            }
        }
    }

    // A rank that loses its core holds up all the others, too seldom for any distribution to give that back.
    bool is_right_with_pauses(Model &model, const Draft &plain) {
        for (size_t pauses = 8; pauses <= Times::most_pauses; pauses *= 4) {
            const Draft draft(model, !plain.has_summaries, false, progress_, plain.times.pause_ns(pauses));
            if (search_noise(draft, 0).is_right()) {
                return true;
            }
        }
        return false;
    }

    // More noise makes a longer path, but for the luck of the draws. Gives the best try, and if that is right, leaves
    // its text in the result.
    Verdict search_noise(const Draft &draft, size_t kept) {
        const int64_t tries = std::clamp<int64_t>(calls_to_search / result_.events, 3, most_tries);
        Verdict best;
        // Noises that were too low and too high, with their errors.
        std::optional<std::pair<double, double>> low;
        std::optional<std::pair<double, double>> high;
        Times::Detail detail{needs_no_noise_ ? 0 : draft.times.noise_for_slowest(), kept, places_gaps_};
        double last_error = INFINITY;
        std::string best_text;
        for (int64_t turn = 0; turn < tries; ++turn) {
            Verdict verdict = turn == 0 ? try_placing_gaps(draft, detail) : try_deck(draft, &detail);
            if (!verdict.fault.empty() || (verdict.is_right() && (verdict.is_close() || tries < most_tries))) {
                return verdict;
            }
            const double error = verdict.error();
            if (turn == 0 ||
                std::pair(!verdict.is_right(), std::abs(error)) < std::pair(!best.is_right(), std::abs(best.error()))) {
                best = verdict;
                best_text = std::move(result_.text);
            }
            (error < 0 ? low : high) = {detail.noise, error};
            needs_no_noise_ = detail.noise == 0 && error > 0;
            // Tables of times are long, so noise is given up before the first of them only once it changes nothing.
            const bool is_stuck = std::abs(error - last_error) <= (kept > 0 ? path_tolerance / 10 : 0);
            if (is_stuck || needs_no_noise_ || (draft.has_summaries && verdict.is_in_sizes())) {
                break;
            }
            last_error = error;
            detail.noise = low && high
                               ? low->first + (high->first - low->first) *
                                                  std::clamp(low->second / (low->second - high->second), 0.15, 0.85)
                           : low       ? std::max(1.8 * detail.noise, 0.5)
                           : turn == 0 ? 0.5 * detail.noise
                                       : 0;
        }
        result_.text = std::move(best_text);
        return best;
    }

    // Compute that is spread evenly over an exchange's calls hides behind its messages, and the slow path comes out
    // short. Then the deck says where the compute lies, if that helps.
    Verdict try_placing_gaps(const Draft &draft, Times::Detail &detail) {
        Verdict even = try_deck(draft, &detail);
        if (places_gaps_ || !even.fault.empty() || even.slow > -path_tolerance / 2 || !draft.times.has_uneven_gaps()) {
            return even;
        }
        std::string even_text = std::move(result_.text);
        detail.places_gaps = true;
        Verdict placed = try_deck(draft, &detail);
        detail.places_gaps = places_gaps_ = placed.fault.empty() && placed.slow > even.slow + least_path_error;
        if (!places_gaps_) {
            result_.text = std::move(even_text);
        }
        return places_gaps_ ? placed : even;
    }

    Verdict try_deck(const Draft &draft, const Times::Detail *detail) {
        progress_("Writing the deck", 0, 1);
        Verdict verdict;
        Deck deck;
        Job &job = deck.jobs.emplace_back(empty_job());
        Tables tables = draft.tables;
        job.body = draft.body;
        const bool has_draws = detail != nullptr && draft.times.fill(job.body, *detail, tables);
        make_procedures(job.body);
        const std::string time_tables = tables.take_text();
        // Draws go by line number, so the pace has its line from the start.
        job.pace = has_draws ? "1" : "";
        Tape expanded;
        try {
            expanded = expanded_deck(print_deck(deck) + draft.tables_text + time_tables, detail == nullptr, tape_, progress_, team_);
        } catch (const Error &error) {
            return {error.what()};
        }
        verdict.fault = difference(expanded);
        const bool has_path = verdict.fault.empty() && detail != nullptr;
        const std::vector<double> paces = has_path ? set_paces(expanded, job, tables, verdict) : std::vector<double>();
        result_.text = print_deck(deck) + draft.tables_text + time_tables + tables.take_text();
        if (!has_path) {
            return verdict;
        }
        const CriticalPath path = critical_path(expanded, paces, progress_);
        const CriticalPath &wanted = path_.get();
        verdict.fault = path.is_matched || !wanted.is_matched ? "" : "a receive does not have the size of its send";
        // Times are rounded to nanoseconds.
        const auto rounding_ns = static_cast<double>(tape_.ranks[0].calls);
        verdict.waiting = 1 - mean_compute_ns_ / (wanted.ideal_ns + 1);
        verdict.ideal = (path.ideal_ns - wanted.ideal_ns) / (wanted.ideal_ns + rounding_ns / path_tolerance + 1);
        verdict.slow = (path.slow_ns - wanted.slow_ns) / (wanted.slow_ns + rounding_ns / path_tolerance + 1);
        return verdict;
    }

    // A factor for each rank, in hundredths, that brings its total right.
    std::vector<double> set_paces(const Tape &expanded, Job &job, Tables &tables, Verdict &verdict) const {
        std::vector<double> paces;
        std::vector<TableEntry> entries;
        for (int64_t rank = 0; rank < tape_.size(); ++rank) {
            const auto wanted = static_cast<double>(tape_.ranks[rank].compute_ns);
            const auto got = static_cast<double>(expanded.ranks[rank].compute_ns);
            const auto is_near = [&](double pace) {
                return std::abs(pace * got - wanted) <=
                       compute_tolerance * wanted + static_cast<double>(tape_.ranks[rank].calls) / 2;
            };
            // Even numbers make for fewer rows.
            const double pace = is_near(1) || got == 0                        ? 1
                                : is_near(std::round(50 * wanted / got) / 50) ? std::round(50 * wanted / got) / 50
                                                                              : std::round(100 * wanted / got) / 100;
            verdict.has_totals = verdict.has_totals && is_near(paces.emplace_back(pace));
            paces.resize(rank + 1, pace);
            entries.push_back({rank, none, {{std::llround(100 * pace), 1}}});
        }
        if (std::count(paces.begin(), paces.end(), 1) < tape_.size()) {
            job.pace = tables.add("pace", entries) + "/100";
        }
        return paces;
    }

    Job empty_job() const {
        Job job;
        job.name = "job1";
        job.ranks = result_.run.ranks;
        job.comment = options_.comment;
        job.notes = options_.notes;
        std::vector<std::pair<std::string, int64_t>> counts;
        for (const auto &[name, member] : recording_notes) {
            counts.emplace_back(name, result_.run.*member);
        }
        counts.insert(counts.end(), result_.run.omitted.begin(), result_.run.omitted.end());
        for (const auto &count : counts) {
            const auto is_same = [&](const Arg &note) { return note.key == count.first; };
            if (count.second != 0 && std::none_of(job.notes.begin(), job.notes.end(), is_same)) {
                job.notes.push_back({count.first, std::to_string(count.second)});
            }
        }
        return job;
    }

    const ConvertOptions &options_;
    const Progress &progress_;
    Team &team_;
    Tape tape_;
    std::shared_future<CriticalPath> path_;
    double mean_compute_ns_ = 0;
    // Whether an earlier try was the better for it.
    bool places_gaps_ = false;
    // Whether the last try was too long even with no noise.
    bool needs_no_noise_ = false;
    Conversion result_;
};

} // namespace

Conversion convert(const std::shared_ptr<const Source> &run, const ConvertOptions &options, const Progress &progress,
                   Team &team) {
    TapeMaker maker(run->info().ranks);
    const auto chosen = chosen_part(run, options, progress, team, maker);
    Tape tape = maker.finish(*chosen, progress, team);
    while (!team.leads()) {
        try {
            expanded_deck({}, false, tape, progress, team);
        } catch (const Error &) { // NOLINT(bugprone-empty-catch): the leader has the same, and tries another deck
        }
    }
    return Converter(std::move(tape), chosen->info(), options, progress, team).run();
}

} // namespace motifdeck::extract
