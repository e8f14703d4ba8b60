#include "lower/plan.hpp"

#include "deck/base/error.hpp"
#include "deck/expand/expand.hpp"
#include "lower/lower.hpp"

#include <fstream>
#include <iomanip>

namespace motifdeck {
namespace {

void renumber(std::vector<Statement> &body, const std::vector<int64_t> &lines, size_t &done) {
    for (Statement &statement : body) {
        if (done < lines.size()) {
            statement.line = static_cast<int>(lines[done++]);
        }
        renumber(statement.body, lines, done);
        renumber(statement.otherwise, lines, done);
    }
}

} // namespace

const Event *SeatedRank::next() {
    const Event *event = stream_->next();
    if (event == nullptr) {
        return nullptr;
    }
    compute_ns_ += event->gap_ns - event->duration_ns;
    if (event->op != Op::send && event->op != Op::recv) {
        return event;
    }
    event_ = *event;
    int64_t &peer = event_.op == Op::send ? event_.to : event_.from;
    peer = job_.seats[peer];
    return &event_;
}

std::string SeatedRank::end_line(int64_t ns) const {
    std::string line = "end";
    for (const int64_t number : {job_.index, rank_, ns, compute_ns_}) {
        line += ' ' + std::to_string(number);
    }
    return line + '\n';
}

Plan::Plan() {
    std::ifstream words("plan");
    std::string word;
    ExpandOptions options;
    words >> word >> options.scales.emplace_back().compute;
    const auto deck = std::make_shared<Deck>(parse_deck(read_deck_text("deck"), "deck"));
    while (words >> word) {
        PlannedJob &job = jobs_.emplace_back();
        int64_t ranks = 0;
        std::string seats;
        std::string lines;
        std::string rules;
        if (!(words >> job.index >> ranks >> job.endless >> seats >> lines >> std::quoted(rules)) ||
            static_cast<size_t>(job.index) >= deck->jobs.size()) {
            throw Error("the file `plan` is damaged; export the deck again");
        }
        job.seats = RankSet::parse(seats).ranks();
        size_t numbered = 0;
        renumber(deck->jobs[job.index].body, RankSet::parse(lines).ranks(), numbered);
        job.events =
            lower(expand_job(deck, job.index, ranks, options), LoweringRules::parse(rules), [](const auto &...) {});
        if (job.endless) {
            job.events = repeated(job.events, INT64_MAX);
        }
        for (size_t rank = 0; rank < job.seats.size(); ++rank) {
            taken_[job.seats[rank]] = {jobs_.size() - 1, rank};
        }
    }
}

std::unique_ptr<SeatedRank> Plan::rank_at(int64_t seat) const {
    const auto found = taken_.find(seat);
    return found == taken_.end() ? nullptr
                                 : std::make_unique<SeatedRank>(jobs_[found->second.first], found->second.second);
}

} // namespace motifdeck
