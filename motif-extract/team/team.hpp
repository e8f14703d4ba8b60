// Shares the work on a run's ranks among the processes of a launch, and among each one's threads.
//
// All processes go through the same calls. Each reads its own share of the ranks, and the first, the leader, puts the
// results together and alone does what needs them all. Hashes name everything that is shared, so the result does not
// depend on how many processes or threads there are.
//
//   leader     read and match its ranks | fold, write, announce | expand and compare its ranks | critical paths
//   follower   read and match its ranks |                       | expand and compare its ranks |
#pragma once

#include "deck/events/source.hpp"
#include "team/wire.hpp"

#include <exception>

namespace motifdeck::extract {

// As many as the cores that this process may use.
size_t thread_count();

// Thrown in a follower once the leader has no more work for it, whether it has finished or failed.
struct Dismissed : std::exception {};

class Team {
public:
    // One process alone.
    Team() = default;
    // Collective. `library` is the path of libmotifdeck_mpi.so. Processes that were given different `jobs` each work
    // alone. Throws Error.
    Team(const std::string &library, const std::string &job);

    int size() const { return is_joined_ ? wire_->size() : 1; }
    int place() const { return is_joined_ ? wire_->place() : 0; }
    bool leads() const { return place() == 0; }

    // Calls work(rank, thread) for this process's share of the ranks, starting them in order, until one throws. Only
    // the caller's thread reports.
    void each_rank(int64_t ranks, bool in_parallel, const std::string &stage, const Progress &progress,
                   const std::function<void(int64_t, size_t)> &work) const;

    // Collective. Gives the leader's text to all.
    std::string announce(std::string message);
    // Collective. All do `work`; then each follower in turn reports, and the leader takes each piece that it sends. A
    // follower's Error is thrown in the leader.
    using Send = std::function<void(const std::string &piece)>;
    void collect(const std::function<void()> &work, const std::function<void(const Send &)> &report, const Send &take);

    // Collective, and the last call. A follower that ends before it is dismissed answers all requests with `reason`.
    void disband(const std::string &reason);

private:
    // Each message's tag. The leader sends the first three, and a follower's answer is pieces and then one of the last
    // two.
    enum Kind : uint8_t { text, request, end, piece, done, failure };
    void tell_all(Kind kind, const std::string &message = {});
    std::string next_order();

    std::unique_ptr<Wire> wire_;
    bool is_joined_ = false;
    bool is_dismissed_ = false;
    // Followers from this place on have yet to answer the leader's request. In a follower, 1 if it has yet to.
    int unanswered_ = 0;
};

} // namespace motifdeck::extract
