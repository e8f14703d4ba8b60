#include "recognise/recogniser.hpp"

#include "recognise/survey.hpp"

#include <algorithm>
#include <set>

namespace motifdeck::extract {
namespace recognise {
namespace {

// A shorter pattern could be a chance part of anything, so it must also begin at a known call site.
constexpr size_t telling_events = 4;

// Follows the survey as far as it went, and then takes the longest line that fits this rank.
class SurveyMatcher : public RankMatcher {
public:
    SurveyMatcher(const Survey &survey, int64_t rank)
        : survey_(survey), rank_(rank), surveyed_(survey.ranks[rank]), matches_(survey.lines.size()) {
        std::map<uint32_t, std::set<uint32_t>> sites;
        for (const Survey::Instance &instance : surveyed_.instances) {
            sites[instance.line].insert(instance.site);
        }
        for (const auto &[line, seen] : sites) {
            choices_.push_back({line, &survey.lines[line].pattern(rank), {seen.begin(), seen.end()}});
        }
        std::stable_sort(choices_.begin(), choices_.end(),
                         [](const Choice &a, const Choice &b) { return a.pattern->size() > b.pattern->size(); });
    }

    const MotifMatch *match(const Event *events, size_t count) override {
        const std::optional<size_t> line = position_ < surveyed_.end ? as_surveyed() : best_fit(events, count);
        if (!line) {
            ++position_;
            return nullptr;
        }
        MotifMatch &found = matches_[*line];
        if (found.events.empty()) {
            found = {*line, survey_.lines[*line].bindings(rank_)};
        }
        position_ += static_cast<int64_t>(found.events.size());
        return &found;
    }

private:
    struct Choice {
        size_t line;
        const Pattern *pattern;
        std::vector<uint32_t> sites;
    };

    std::optional<size_t> as_surveyed() {
        if (next_ == surveyed_.instances.size() || surveyed_.instances[next_].position != position_) {
            return std::nullopt;
        }
        return surveyed_.instances[next_++].line;
    }

    std::optional<size_t> best_fit(const Event *events, size_t count) const {
        const Choice *best = nullptr;
        for (const Choice &choice : choices_) {
            const size_t size = choice.pattern->size();
            if (best != nullptr && size < best->pattern->size()) {
                break;
            }
            if (size > count || !choice.pattern->resembles(events, 0)) {
                continue;
            }
            const bool known = std::binary_search(choice.sites.begin(), choice.sites.end(), events->site);
            if ((known || (best == nullptr && size >= telling_events)) && choice.pattern->matches(events)) {
                if (known) {
                    return choice.line;
                }
                best = &choice;
            }
        }
        return best != nullptr ? std::optional(best->line) : std::nullopt;
    }

    const Survey &survey_;
    int64_t rank_;
    const Survey::Rank &surveyed_;
    std::vector<Choice> choices_;
    std::vector<MotifMatch> matches_;
    int64_t position_ = 0;
    size_t next_ = 0;
};

class SurveyRecogniser : public Recogniser {
public:
    explicit SurveyRecogniser(Survey survey) : survey_(std::move(survey)) {
        for (const Line &line : survey_.lines) {
            lines_.push_back(line.statement());
            for (size_t rank = 0; rank < survey_.ranks.size(); ++rank) {
                lookahead_ = std::max(lookahead_, line.pattern(static_cast<int64_t>(rank)).size());
            }
        }
    }

    const std::vector<Statement> &lines() const override { return lines_; }
    size_t lookahead() const override { return lookahead_; }
    std::unique_ptr<RankMatcher> matcher(int64_t rank) const override {
        return std::make_unique<SurveyMatcher>(survey_, rank);
    }

private:
    Survey survey_;
    std::vector<Statement> lines_;
    size_t lookahead_ = 1;
};

} // namespace
} // namespace recognise

std::unique_ptr<Recogniser> make_recogniser(const Source &run, const Progress &progress,
                                            const std::vector<Statement> &hints) {
    recognise::Survey found = recognise::survey(run, hints, {}, progress);
    // A line that crosses only some axes, or only short ones, fits several grids. The run has one.
    if (found.other_grids) {
        const library::Grid usual = found.usual;
        found = {};
        found = recognise::survey(run, hints, usual, progress);
    }
    return std::make_unique<recognise::SurveyRecogniser>(std::move(found));
}

} // namespace motifdeck::extract
