#include "deck/expand/trust.hpp"

#include "deck/base/error.hpp"
#include "deck/base/limits.hpp"
#include "deck/base/text.hpp"
#include "deck/expand/compile_call.hpp"

#include <algorithm>
#include <cmath>

namespace motifdeck {
namespace {

constexpr Assumption assumptions[] = {
    {"weak_scaling", "each rank keeps its share of the problem as the ranks grow"},
    {"strong_scaling", "the problem keeps its size as the ranks grow"},
    {"one_run", "the deck comes from one run, so no formula was tested at another size"},
    {"even_grid", "the program takes the most even grid of ranks"},
    {"grid_changes", "the runs use different kinds of grid, and larger runs are like the largest"},
    {"other_path", "some smaller runs take another path through the program, and are only summed up"},
    {"thin_axis", "no run has three ranks on every axis, so the direction or periodicity of some axis is a guess"},
    {"random_neighbors", "irregular neighbours are drawn at random, with the fitted degree, distance and sizes"},
    {"iteration_trend", "iteration counts that vary keep their spread, and follow their trend over the runs"},
    {"mean_sizes", "some sizes that vary are replaced by their mean"},
    {"gathers_moved", "where rank 0 serves the others in turn, those messages are made together, at the end"},
    {"renumbered", "the program numbers the ranks on its grid in another order than the deck does"},
    {"largest_run", "some lines follow no rule, and are as in the largest run"},
};

struct Need {
    std::string_view word;
    std::string_view plural;
    // The k-th rank count that meets it, from 0.
    int64_t (*count)(int64_t k);
};

constexpr Need needs[] = {
    {"square", "squares", [](int64_t k) { return (k + 1) * (k + 1); }},
    {"cube", "cubes", [](int64_t k) { return (k + 1) * (k + 1) * (k + 1); }},
    {"power_of_two", "powers of two", [](int64_t k) { return int64_t{1} << k; }},
};

template <typename Entries>
std::vector<std::string_view> words_of(const Entries &entries) {
    std::vector<std::string_view> words;
    for (const auto &entry : entries) {
        words.push_back(entry.word);
    }
    return words;
}

} // namespace

const std::vector<KeyInfo> &fit_keys() {
    static const std::vector<std::string_view> assumption_words = words_of(assumptions);
    static const std::vector<std::string_view> need_words = words_of(needs);
    static const std::vector<KeyInfo> keys = {
        {"checked", Meaning::number},
        {"error", Meaning::number},
        {"axes_undecided", Meaning::number},
        {"needs", Meaning::word, &need_words},
        {"assumed", Meaning::phrase, &assumption_words},
        {"messages", Meaning::count},
        {"bytes", Meaning::size},
        {"collectives", Meaning::count},
        {"compute", Meaning::time},
    };
    return keys;
}

std::optional<Trust> trust_at(const Deck &deck, size_t index, int64_t ranks, const std::vector<Arg> &set) {
    const Job &job = deck.jobs.at(index);
    if (job.fit.empty()) {
        return std::nullopt;
    }
    const JobNames names(job, deck.file, set);
    Scope scope(names, 0, ranks);
    Trust trust;
    for (const Arg &arg : job.fit) {
        try {
            if (arg.key == "checked") {
                trust.checked = fixed_items(scope, arg.key, arg.value);
            } else if (arg.key == "error") {
                trust.expected_error = Evaluator(deck.seed, 0)(*scope.value(arg.value, {}));
            } else if (arg.key == "axes_undecided") {
                trust.axes_undecided = Evaluator(deck.seed, 0)(*scope.value(arg.value, {})) != 0;
            } else if (arg.key == "assumed") {
                for (const std::string_view word : split(unquoted(arg.value), ',')) {
                    trust.assumed.push_back(assumptions[find_word(arg.key, word, words_of(assumptions))]);
                }
            }
        } catch (const Error &error) {
            throw Error(deck.file, arg.line, error.what());
        }
    }
    return trust;
}

void check_rank_count(const Job &job, const std::string &file, int64_t ranks) {
    for (const Arg &arg : job.fit) {
        if (arg.key != "needs") {
            continue;
        }
        const Need &need = needs[find_word(arg.key, arg.value, words_of(needs))];
        int64_t above = 0;
        while (need.count(above) < ranks) {
            ++above;
        }
        if (need.count(above) != ranks) {
            throw Error(file, arg.line,
                        "job " + job.name + " runs only on " + std::string(need.plural) + ", and " +
                            std::to_string(ranks) + " is not one; the nearest are " +
                            std::to_string(need.count(above - 1)) + " and " + std::to_string(need.count(above)) +
                            " ranks");
        }
    }
}

} // namespace motifdeck
