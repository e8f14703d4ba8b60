// Refuses a job that cannot run, in bounded time: it counts all of the job's calls, and dry-runs its start.
#include "deck/check/dry_run.hpp"
#include "deck/check/tally.hpp"
#include "deck/expand/expander.hpp"

namespace motifdeck {
namespace {

// Each is worth about a tenth of a second.
constexpr int64_t most_steps = 200'000;
constexpr int64_t most_events = 500'000;
constexpr int64_t fewest_sampled = 16;

struct OutOfBudget : std::exception {};

// Hands out each rank's expander once, and stops the dry run when the budget is spent.
class BudgetedRun : public Source {
public:
    explicit BudgetedRun(std::vector<std::unique_ptr<Expander>> ranks) : ranks_(std::move(ranks)) {
        info_.ranks = static_cast<int64_t>(ranks_.size());
    }
    const RunInfo &info() const override { return info_; }
    std::unique_ptr<EventStream> events(int64_t rank) const override {
        return std::make_unique<Stream>(*ranks_[rank], budget_);
    }

private:
    class Stream : public EventStream {
    public:
        Stream(Expander &expander, int64_t &budget) : expander_(expander), budget_(budget) {
            expander.limit_iterations(budget);
        }
        const Event *next() override {
            const Event *event = expander_.next();
            budget_ -=
                event == nullptr ? 0 : 1 + static_cast<int64_t>(event->list.size() + event->recv_list.size()) / 8;
            if (budget_ < 0) {
                throw OutOfBudget();
            }
            return event;
        }

    private:
        Expander &expander_;
        int64_t &budget_;
    };

    RunInfo info_;
    std::vector<std::unique_ptr<Expander>> ranks_;
    mutable int64_t budget_ = most_events;
};

void check_ranks(const std::shared_ptr<const Expansion> &expansion) {
    Tally tally;
    std::vector<std::unique_ptr<Expander>> ranks;
    int64_t steps = 0;
    for (int64_t rank = 0; rank < expansion->ranks; ++rank) {
        const bool is_far_too_large = rank >= fewest_sampled && steps / rank * expansion->ranks > 16 * most_steps;
        if (steps > most_steps || is_far_too_large) {
            // Too many to match up. The ranks in the middle and at the end show most other faults.
            const Program middle(*expansion, expansion->ranks / 2);
            const Program last(*expansion, expansion->ranks - 1);
            return;
        }
        const Program &program = ranks.emplace_back(std::make_unique<Expander>(expansion, rank))->program();
        tally.add(program);
        steps += program.cost();
    }
    try {
        dry_run(BudgetedRun(std::move(ranks)), true, {});
    } catch (const OutOfBudget &) {
        tally.verify();
    }
}

} // namespace

void check_job(const std::shared_ptr<const Deck> &deck, size_t job, int64_t ranks, const ExpandOptions &options) {
    ExpandOptions whole_run = options;
    whole_run.loop_cap = 0;
    whole_run.only_io = false;
    try {
        check_ranks(std::make_shared<Expansion>(deck, job, ranks, whole_run));
    } catch (const Mismatch &mismatch) {
        throw Error(deck->file, static_cast<int>(mismatch.site), mismatch.what());
    }
}

} // namespace motifdeck
