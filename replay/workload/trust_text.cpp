#include "workload/formatted.hpp"
#include "workload/results.hpp"

namespace motifdeck {

std::string trust_text(const Workload &plan) {
    std::string text;
    for (size_t job = 0; job < plan.trust.size(); ++job) {
        const std::optional<Trust> &trust = plan.trust[job];
        if (!trust) {
            continue;
        }
        const auto ranks = static_cast<int64_t>(plan.placement.jobs[job].ranks.size());
        text += job_title(*plan.deck, job) + " is fitted, and was " +
                (trust->checked.empty() ? "checked on no run" : "checked on ");
        for (size_t at = 0; at < trust->checked.size(); ++at) {
            const size_t left = trust->checked.size() - at - 1;
            text += std::to_string(trust->checked[at]) + (left > 1 ? ", " : left == 1 ? " and " : " ranks");
        }
        text += ". On " + counted(ranks, "rank") + ", its bytes and messages may be off by " +
                formatted(100 * trust->expected_error, 3) + "%.\n";
        if (trust->axes_undecided) {
            text += "  The runs do not decide the order of the grid's axes at this size.\n";
        }
        for (const Assumption &assumption : trust->assumed) {
            text += "  Assumed: " + std::string(assumption.sentence) + ".\n";
        }
    }
    return text;
}

} // namespace motifdeck
