#include "tidy/tidy.hpp"

#include "deck/events/vocabulary.hpp"
#include "model/routes.hpp"
#include "tidy/filters.hpp"
#include "tidy/lockstep.hpp"
#include "tidy/machine_order.hpp"
#include "tidy/one_thread.hpp"
#include "tidy/renumbering.hpp"
#include "tidy/retagging.hpp"
#include "tidy/survey.hpp"
#include "transfers.hpp"

#include <utility>

namespace motifdeck::extract {
namespace {

// Failed tests or probes in a row become, also in an exact deck:
//
//   at once, and ending in success at the same place              waiting: the call that succeeds has polled=yes
//   many, before a call from another place, at once or costly     a poll line, with the time between them as compute
//   any others                                                    only the time between them, as compute
bool come_at_once(const Event &polls) {
    // A trace rounds short gaps to 256 ns, so anything less may be none at all.
    constexpr int64_t longest_spin_ns = 250;
    return polls.gap_ns <= longest_spin_ns * polls.count;
}

// Polls that follow each other at once are waiting; with more between them, the program was working.
bool only_spins(const Event &polls) { return come_at_once(polls) && !polls.has(Flag::aside); }

// Polls that a program makes as it works cost it time on any network. They stay if there are enough to matter, as
// their line may split a motif.
bool slows_the_work(const Event &polls) {
    constexpr int64_t fewest = 64;
    return polls.has(Flag::aside) && polls.count >= fewest &&
           (come_at_once(polls) || 4 * polls.duration_ns >= polls.gap_ns);
}

// Collective. False proves nothing.
bool needs_no_buffers(TapeMaker &maker, const Progress &progress, Team &team) {
    const Tape *tape = maker.gathered(team);
    return !team.announce(tape != nullptr && runs_unbuffered(*tape, progress) ? "yes" : "").empty();
}

// A run with what one dry run found put right.
class Tidied : public Source {
public:
    Tidied(std::shared_ptr<const Source> run, const Progress &progress, Team &team, TapeMaker *tape);

    const Chances &chances() const { return chances_; }
    const Findings &findings() const { return findings_; }
    bool dropped_any() const { return findings_.dropped_events > 0; }
    const RunInfo &info() const override { return info_; }
    bool is_thread_safe() const override { return run_->is_thread_safe(); }
    std::unique_ptr<EventStream> events(int64_t rank) const override;

private:
    class Stream;
    std::shared_ptr<const Source> run_;
    RunInfo info_;
    Findings findings_;
    RunTags tags_;
    std::unordered_map<int64_t, int64_t> files_;
    Chances chances_;
};

class Tidied::Stream : public EventStream {
public:
    Stream(const Tidied &run, int64_t rank) : Stream(run, rank, nullptr) {
        stream_ = (own_stream_ = run.run_->events(rank)).get();
    }
    Stream(const Tidied &run, int64_t rank, EventStream *recorded)
        : run_(run), stream_(recorded), amendment_(run.findings_.amendments[rank].begin()),
          no_more_amendments_(run.findings_.amendments[rank].end()), tags_(run.tags_, rank, run.info_.ranks) {}

    const Event *next() override {
        while (stream_ != nullptr) {
            const Event *event = stream_->next();
            if (event == nullptr) {
                stream_ = nullptr;
                own_stream_.reset();
            } else if (keep(*event)) {
                return emit();
            }
        }
        return slots_.finish(event_) || gap_ns_ > 0 ? emit() : nullptr;
    }

private:
    const Event *emit() {
        if (event_.worker == 0) {
            event_.gap_ns = event_.op == Op::poll ? event_.gap_ns : std::exchange(gap_ns_, 0);
            event_.duration_ns += std::exchange(waiting_ns_, 0);
        }
        return &event_;
    }

    bool keep(const Event &recorded) {
        static const Amendment as_it_is;
        const bool amended = amendment_ != no_more_amendments_ && amendment_->first == index_;
        const Amendment &amendment = amended ? (amendment_++)->second : as_it_is;
        ++index_;
        if (recorded.op == Op::poll) {
            return keep_polls(recorded);
        }
        gap_ns_ += recorded.worker == 0 ? recorded.gap_ns : 0;
        if (recorded.op == Op::compute) {
            return false;
        }
        // Only polling that ended in success was waiting for it.
        (recorded.has(Flag::polled) ? waiting_ns_ : gap_ns_) += recorded.worker == 0 ? std::exchange(spin_ns_, 0) : 0;
        event_ = recorded;
        tags_.apply(event_, amendment.probed);
        if (amended && !amend(amendment)) {
            return false;
        }
        mark_detached();
        each_file(event_, [&](int64_t &file) { file = run_.files_.empty() ? file : run_.files_.at(file); });
        return slots_.apply(event_);
    }

    bool keep_polls(const Event &polls) {
        (only_spins(polls) ? spin_ns_ : gap_ns_) += polls.gap_ns;
        if (!slows_the_work(polls)) {
            waiting_ns_ += polls.duration_ns;
            return false;
        }
        event_ = polls;
        // A poll line's tests run during its gap. That is right for a few ns of work between them, which the processor
        // overlaps with the tests. Longer work would hide their cost, so it goes after them.
        event_.gap_ns = come_at_once(polls) ? std::exchange(gap_ns_, 0) : 0;
        // How many there are depends on timing, so their order of size is all that says something of the program.
        event_.count = int64_t{1} << (size_bucket(polls.count + polls.count / 2) - 1);
        return true;
    }

    bool amend(const Amendment &amendment) {
        event_.recv_bytes = amendment.recv_bytes == none ? event_.recv_bytes : amendment.recv_bytes;
        if (amendment.send_dropped) {
            event_.to = none;
            event_.tag = event_.bytes = 0;
        }
        if (amendment.receive_dropped) {
            event_.from = none;
            event_.recv_tag = event_.recv_bytes = 0;
        }
        return !amendment.dropped && (event_.op != Op::sendrecv || event_.to != none || event_.from != none);
    }

    void mark_detached() {
        const auto &sites = run_.findings_.buffered_bytes;
        if (sites.empty() || !event_.sends() || event_.count > 0 ||
            (event_.mode != Mode::standard && event_.mode != Mode::ready)) {
            return;
        }
        if (const auto site = sites.find(event_.site); site != sites.end() && event_.bytes <= site->second) {
            event_.set(Flag::detached);
        }
    }

    const Tidied &run_;
    EventStream *stream_;
    std::unique_ptr<EventStream> own_stream_;
    std::map<int64_t, Amendment>::const_iterator amendment_;
    std::map<int64_t, Amendment>::const_iterator no_more_amendments_;
    Retagging tags_;
    Renumbering slots_;
    Event event_;
    int64_t index_ = 0;
    int64_t gap_ns_ = 0;
    int64_t spin_ns_ = 0;
    // Time in calls that are left out, which keeps the clock right.
    int64_t waiting_ns_ = 0;
};

Tidied::Tidied(std::shared_ptr<const Source> run, const Progress &progress, Team &team, TapeMaker *tape)
    : run_(std::move(run)), info_(run_->info()) {
    Survey survey(*run_);
    findings_.amendments.resize(info_.ranks);
    const auto read_along = [&](EventStream &recorded, int64_t rank, size_t thread) {
        if (tape != nullptr && !survey.has_seen_chance()) {
            Stream events(*this, rank, &recorded);
            tape->read(events, rank, thread);
        }
    };
    if (tape != nullptr) {
        tape->forget_all();
    }
    const Lockstep lockstep = check_lockstep(survey, read_along, progress, team);
    if (lockstep == Lockstep::proven ||
        (lockstep == Lockstep::in_order && tape != nullptr && needs_no_buffers(*tape, progress, team))) {
        survey.share(team);
    } else {
        findings_ = dry_run(survey, false, progress);
    }
    tags_ = choose_tags(std::move(findings_.matches));
    const bool has_amendments = std::any_of(findings_.amendments.begin(), findings_.amendments.end(),
                                            [](const auto &own) { return !own.empty(); });
    if (tape != nullptr && lockstep != Lockstep::given_up && !has_amendments && tags_.empty() &&
        findings_.buffered_bytes.empty()) {
        // Files get their numbers only now.
        for (const int64_t rank : survey.file_users()) {
            tape->forget(rank);
        }
    } else if (tape != nullptr) {
        tape->forget_all();
    }
    files_ = survey.file_numbers();
    chances_ = survey.chances();
    if (findings_.dropped_events > 0) {
        info_.omitted["unmatched_calls"] += findings_.dropped_events;
    }
}

std::unique_ptr<EventStream> Tidied::events(int64_t rank) const { return std::make_unique<Stream>(*this, rank); }

} // namespace

std::shared_ptr<Source> tidy(const std::shared_ptr<const Source> &run, bool exact, const Progress &progress, Team &team,
                             TapeMaker *tape) {
    const bool threads = has_threads(*run);
    std::shared_ptr<const Source> serial = threads ? one_thread(run, Returned::by_the_clock) : run;
    auto tidied = std::make_shared<Tidied>(serial, progress, team, tape);
    if (threads && tidied->dropped_any()) {
        serial = one_thread(run, Returned::when_its_thread_calls_again);
        tidied = std::make_shared<Tidied>(serial, progress, team, tape);
    }
    if (run->info().complete && tidied->dropped_any()) {
        serial = with_strays_received(serial, tidied->findings());
        tidied = std::make_shared<Tidied>(serial, progress, team, tape);
    }
    if (run->info().complete && tidied->dropped_any()) {
        throw Error(std::to_string(tidied->findings().dropped_events) +
                    " calls have no partner, although every rank's "
                    "recording is whole, so no deck can give this run back. If it ran to its end, this is a fault in "
                    "motifdeck; please report it");
    }
    if (!exact && !tidied->dropped_any() && tidied->chances().has_any()) {
        // Another order must not bring a deadlock, or sends that now count on buffering.
        auto settled = std::make_shared<Tidied>(without_machine_order(serial, tidied->chances()), progress, team, tape);
        if (!settled->dropped_any() &&
            settled->findings().buffered_bytes.size() <= tidied->findings().buffered_bytes.size()) {
            tidied = std::move(settled);
        } else if (tape != nullptr) {
            tape->forget_all();
        }
    }
    // A dropped call may have been the partner that another was let to go on without.
    while (tidied->dropped_any()) {
        tidied = std::make_shared<Tidied>(std::move(tidied), progress, team, tape);
    }
    return tidied;
}

} // namespace motifdeck::extract
