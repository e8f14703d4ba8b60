// Watches a run go by while it is matched up, which spares a pass of its own. A second pass changes nothing.
#pragma once

#include "deck/events/vocabulary.hpp"
#include "team/team.hpp"
#include "tidy/machine_order.hpp"

#include <mutex>
#include <unordered_map>

namespace motifdeck::extract {

// Calls visit(number) for each file or folder that the event names.
template <typename AnyEvent, typename Visit>
void each_file(AnyEvent &event, Visit &&visit) {
    if (event.file == none) {
        return;
    }
    for (const NumberKey &key : op_info(event.op).numbers) {
        if (key.names_file && event.*key.member != none) {
            visit(event.*key.member);
        }
    }
}

class Survey : public Source {
public:
    explicit Survey(const Source &run) : run_(run) {}
    const RunInfo &info() const override { return run_.info(); }
    bool is_thread_safe() const override { return run_.is_thread_safe(); }
    std::unique_ptr<EventStream> events(int64_t rank) const override;

    // New numbers for the files, in an order that makes a file for each rank come out as a base plus the rank.
    std::unordered_map<int64_t, int64_t> file_numbers() const;
    // The ranks that name a file, once for each.
    std::vector<int64_t> file_users() const;
    const Chances &chances() const { return chances_; }
    // While ranks are being read: whether any so far has had its order from the machine.
    bool has_seen_chance() const;
    // Collective. Gives each process what the others have seen of their ranks.
    void share(Team &team);

private:
    class Stream;
    std::string packed() const;
    void add(const std::string &packed);

    const Source &run_;
    // A rank's first use of a file: the call site, and how many new files that site had used before.
    using Use = std::pair<uint32_t, int64_t>;
    struct Users {
        // The least number of files that any of these ranks had used before, anywhere.
        int64_t earliest = INT64_MAX;
        std::map<int64_t, int64_t> file_by_rank;
    };
    mutable std::mutex mutex_;
    mutable std::map<Use, Users> uses_;
    mutable Chances chances_;
};

} // namespace motifdeck::extract
