#include "convert.hpp"

#include "deck/error.hpp"
#include "tidy/tidy.hpp"
#include "writer.hpp"

#include <algorithm>
#include <cmath>

namespace motifdeck::extract {
namespace {

// How far a default deck's compute time may be from the run's, on any rank.
constexpr double compute_tolerance = 0.02;
constexpr int most_time_corrections = 2;

// What an attempt may do to make the deck short.
struct Liberties {
    std::vector<bool> motifs;
    bool summarise = true;
};

class Converter {
public:
    Converter(const std::shared_ptr<const Source> &recorded, const ConvertOptions &options, const Progress &progress)
        : options_(options), progress_(progress), run_(tidy(recorded, progress)),
          recogniser_(make_recogniser(*run_, progress, options.hints)) {}

    // Falls back to plainer forms until one passes its check.
    Conversion run() {
        Liberties liberties{std::vector<bool>(recogniser_->lines().size(), true), !options_.exact};
        for (std::string fault; !(fault = attempt(liberties)).empty();) {
            if (!unwritable_.empty()) {
                std::for_each(unwritable_.begin(), unwritable_.end(), [&](size_t at) { liberties.motifs[at] = false; });
                result_.fallbacks.push_back("some motifs are written as plain operations, because " + fault);
            } else if (!result_.shapes.empty()) {
                liberties.motifs.assign(liberties.motifs.size(), false);
                result_.fallbacks.push_back("motifs are written as plain operations, because with them " + fault);
            } else if (liberties.summarise) {
                liberties.summarise = false;
                result_.fallbacks.push_back("every size and time is kept, because with summaries " + fault);
            } else {
                throw Error("no deck gives this run back: " + fault + ". If the input is as it was recorded, " +
                            "this is a fault in motifdeck; please report it");
            }
        }
        result_.run = run_->info();
        return std::move(result_);
    }

private:
    // Gives what is wrong with the deck, or nothing.
    std::string attempt(const Liberties &liberties) {
        const bool exact = !liberties.summarise;
        Tape tape = read_tape(*run_, *recogniser_, liberties.motifs, exact, progress_);
        describe(tape);
        const Outline outline = find_outline(tape.tokens, std::move(tape.sequences), tape.has_sites, progress_);
        Numbers numbers = gather_numbers(tape, outline, exact, progress_);
        Sizes sizes(std::move(numbers.size_keys), std::move(numbers.transfers), run_->info().ranks, exact, progress_);
        const Findings findings{tape, outline, numbers, sizes, recogniser_->lines()};
        unwritable_ = unwritable_motifs(findings);
        if (!unwritable_.empty()) {
            return "the two ends of their messages take sizes in different orders";
        }
        TimeGoal goal;
        for (const RankDigest &rank : tape.digest) {
            goal.totals_ns.push_back(static_cast<double>(rank.compute_ns));
        }
        const TimeGoal recorded = goal;
        for (int round = 0;; ++round) {
            result_.text = deck_text(findings, goal);
            Digest expanded;
            if (std::string fault = check(tape.digest, exact, expanded); !fault.empty()) {
                return fault;
            }
            if (correct_times(tape.digest, expanded, goal)) {
                return "";
            }
            if (!goal.with_noise) {
                return "a rank computes for another time";
            }
            if (round == most_time_corrections) {
                goal = recorded;
                goal.with_noise = false;
            }
        }
    }

    void describe(const Tape &tape) {
        result_.events = 0;
        for (const RankDigest &rank : tape.digest) {
            result_.events += rank.events;
        }
        if (result_.events == 0) {
            throw Error("the run has no calls to replay");
        }
        result_.messages = tape.messages;
        result_.bytes = tape.bytes;
        result_.motif_messages = tape.motif_messages;
        result_.motif_bytes = tape.motif_bytes;
        result_.shapes.clear();
        for (const LineKind &kind : tape.kinds) {
            if (kind.motif) {
                result_.shapes.push_back(recogniser_->lines()[*kind.motif]);
            }
        }
    }

    std::string deck_text(const Findings &findings, const TimeGoal &goal) const {
        progress_("Writing the deck", 0, 1);
        const RunInfo &info = run_->info();
        Deck deck;
        Job &job = deck.jobs.emplace_back();
        job.name = "job1";
        job.ranks = info.ranks;
        job.comment = options_.comment;
        std::vector<std::pair<std::string, int64_t>> counts = {{"ranks_per_node", info.ranks_per_node},
                                                               {"threads_per_rank", info.threads_per_rank}};
        counts.insert(counts.end(), info.omitted.begin(), info.omitted.end());
        job.notes = options_.notes;
        for (const auto &count : counts) {
            const auto is_same = [&](const Arg &note) { return note.key == count.first; };
            if (count.second != 0 && std::none_of(job.notes.begin(), job.notes.end(), is_same)) {
                job.notes.push_back({count.first, std::to_string(count.second)});
            }
        }
        write_job(findings, goal, job);
        return print_deck(deck);
    }

    std::string check(const Digest &run, bool exact, Digest &expanded) const {
        try {
            const auto deck = std::make_shared<Deck>(parse_deck(result_.text, "the deck"));
            expanded = digest_of(deck, run_->info().ranks, exact, progress_);
        } catch (const Error &error) {
            return error.what();
        }
        return difference(run, expanded);
    }

    // Draws add up to their mean only roughly. They are the same each time, so the goal can allow for that.
    static bool correct_times(const Digest &run, const Digest &expanded, TimeGoal &goal) {
        bool are_right = true;
        for (size_t rank = 0; rank < run.size(); ++rank) {
            const auto wanted = static_cast<double>(run[rank].compute_ns);
            const auto got = static_cast<double>(expanded[rank].compute_ns);
            const auto rounding = static_cast<double>(run[rank].events);
            are_right = are_right && std::abs(got - wanted) <= compute_tolerance * wanted + rounding;
            goal.totals_ns[rank] *= got > 0 ? wanted / got : 1;
        }
        return are_right;
    }

    const ConvertOptions &options_;
    const Progress &progress_;
    std::shared_ptr<const Source> run_;
    std::unique_ptr<Recogniser> recogniser_;
    std::set<size_t> unwritable_;
    Conversion result_;
};

} // namespace

Conversion convert(const std::shared_ptr<const Source> &run, const ConvertOptions &options, const Progress &progress) {
    return Converter(run, options, progress).run();
}

} // namespace motifdeck::extract
