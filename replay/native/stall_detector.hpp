// Decides that a job has stalled: some rank waits, and no rank on any host has moved for the timeout.
//
// One rank on each host watches the job's ranks there. It sends nothing until they have waited for the whole timeout.
// Then it asks the job's other hosts, one at a time from the first, and stops asking at
//   - a host that has moved since: the job is alive;
//   - an earlier host that also waits: that one is asking too, and will report;
//   - a host that does not answer, which it reports.
// So in a stall of n hosts each asks about one question, and only the first that waits asks all n.
//
// A host has half the timeout to answer, and at least 5 s. Hosts that cannot reach each other judge by their own ranks.
#pragma once

#include "native/host_line.hpp"
#include "native/vitals.hpp"

#include <array>

namespace motifdeck {

class StallDetector {
public:
    // `ranks` are the job's on this host, in order. `line` is null if the job has no other host.
    StallDetector(const Seat &seat, std::vector<const Vitals *> ranks, std::unique_ptr<HostLine> line);

    // These return a message once the replay should end. Call `listen` when `descriptor` can be read.
    std::optional<std::string> tick();
    std::optional<std::string> listen();
    int descriptor() const { return asks_others_ ? line_->descriptor() : -1; }

    // Whether it has to guess at what the other hosts do.
    bool is_blind() const { return line_ && !asks_others_; }

private:
    // Some of the ranks that wait: those in a call first, and then those that have finished.
    struct Waiters {
        struct Rank {
            int64_t rank;
            uint64_t pulse;
        };
        std::array<Rank, 8> named;
        size_t count;

        void add(Rank waiter);
        void add(const Waiters &more);
    };
    struct Message {
        size_t from;
        // Tells an answer to this question from a late one to the last.
        uint64_t question;
        bool is_answer;
        // Until the host that answers has been still for its timeout.
        double seconds_left;
        Waiters waiters;
    };

    double patience_seconds() const;
    Waiters own_waiters() const;
    std::optional<std::string> ask_from(size_t host);
    std::optional<std::string> hear(const Message &answer);
    std::string stall_message() const;
    std::string silence_message() const;

    std::string deck_file_;
    std::string of_job_;
    std::optional<double> stall_seconds_;
    std::vector<const Vitals *> ranks_;
    std::unique_ptr<HostLine> line_;
    bool asks_others_;

    std::vector<uint64_t> last_pulses_;
    double still_seconds_ = 0;
    // No question is due before the host has been still this long.
    double next_question_seconds_ = 0;
    std::optional<size_t> asked_;
    uint64_t question_ = 0;
    double silent_seconds_ = 0;
    Waiters waiters_{};
};

} // namespace motifdeck
