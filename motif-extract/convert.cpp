#include "convert.hpp"

#include "deck/base/error.hpp"
#include "search.hpp"
#include "tidy/filters.hpp"
#include "tidy/tidy.hpp"

namespace motifdeck::extract {
namespace {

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

Job empty_job(const RunInfo &run, const ConvertOptions &options) {
    Job job;
    job.name = "job1";
    job.ranks = run.ranks;
    job.comment = options.comment;
    job.notes = options.notes;
    std::vector<std::pair<std::string, int64_t>> counts;
    for (const auto &[name, member] : recording_notes) {
        counts.emplace_back(name, run.*member);
    }
    counts.insert(counts.end(), run.omitted.begin(), run.omitted.end());
    for (const auto &count : counts) {
        const auto is_same = [&](const Arg &note) { return note.key == count.first; };
        if (count.second != 0 && std::none_of(job.notes.begin(), job.notes.end(), is_same)) {
            job.notes.push_back({count.first, std::to_string(count.second)});
        }
    }
    return job;
}

// Falls back to plainer forms until one passes its check.
void write_deck(const Tape &tape, const ConvertOptions &options, const Progress &progress, Team &team,
                Conversion &result) {
    DeckSearch search(tape, empty_job(result.run, options), !options.exact, progress, team);
    const auto attempt = [&](Namer *namer, KeepTimes keep) {
        const Steps steps = find_steps(tape, namer, {}, progress);
        const std::unique_ptr<Model> model = build_model(tape, steps, keep, progress);
        result.motif_messages = model->motif_messages;
        result.motif_bytes = model->motif_bytes;
        return search.fault_of(*model, keep == KeepTimes::exact);
    };
    std::vector<GridFit> grids = find_grids(tape);
    const auto grid = grids.empty() ? std::nullopt : std::optional(std::move(grids[0].placement));
    const KeepTimes keep = options.exact ? KeepTimes::exact : KeepTimes::by_use;
    const auto with_motifs = [&](bool keeps_order) {
        Namer namer(tape, grid, keeps_order);
        const std::string fault = attempt(&namer, keep);
        return fault == DeckSearch::other_path ? attempt(&namer, KeepTimes::by_call) : fault;
    };
    std::string fault = with_motifs(options.exact);
    // With compute between them, the order of calls posted together can decide the path.
    if (fault == DeckSearch::other_path) {
        const int64_t in_any_order = result.motif_messages;
        if (with_motifs(true).empty()) {
            result.fallbacks.insert(result.fallbacks.end(), result.motif_messages < in_any_order ? 1 : 0,
                                    "some messages are not written as motifs, because with motifs " + fault);
            fault.clear();
        }
    }
    if (!fault.empty()) {
        result.fallbacks.push_back("messages are written as plain operations, because with motifs " + fault);
        fault = attempt(nullptr, keep);
    }
    if (!fault.empty() && !options.exact) {
        result.fallbacks.push_back("every size and time is kept, because with summaries " + fault);
        fault = attempt(nullptr, KeepTimes::exact);
    }
    if (!fault.empty()) {
        for (const std::string &fallback : result.fallbacks) {
            fault += "; " + fallback.substr(fallback.find("with "));
        }
        throw Error("no deck gives this run back: " + fault + ". If the input is as it was recorded, " +
                    "this is a fault in motifdeck; please report it");
    }
    result.text = std::move(search.text);
}

} // namespace

Conversion convert(const std::shared_ptr<const Source> &run, const ConvertOptions &options, const Progress &progress,
                   Team &team) {
    TapeMaker maker(run->info().ranks);
    const auto chosen = chosen_part(run, options, progress, team, maker);
    const Tape tape = maker.finish(*chosen, progress, team);
    if (!team.leads()) {
        serve_search(tape, progress, team);
    }
    Conversion result;
    result.run = chosen->info();
    result.messages = tape.messages;
    result.bytes = tape.bytes;
    for (const RankTape &rank : tape.ranks) {
        result.events += rank.calls;
    }
    if (result.events == 0) {
        throw Error("the run has no calls to replay");
    }
    write_deck(tape, options, progress, team, result);
    return result;
}

} // namespace motifdeck::extract
