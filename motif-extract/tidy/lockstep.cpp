#include "tidy/lockstep.hpp"

#include "deck/check/agreement.hpp"
#include "deck/check/rank_calls.hpp"
#include "model/tape.hpp"

#include <atomic>

namespace motifdeck::extract {
namespace {

// What the ranks' ledgers sum to.
struct Balance {
    // Both are 0 if all calls have partners that agree; the first only if these read the same time.
    uint64_t timed = 0;
    uint64_t untimed = 0;
    // Calls that wait for other ranks in ways that a tape does not show, and ranks whose ledger is in doubt.
    uint64_t hidden_waits = 0;
    uint64_t doubts = 0;

    void add(const Balance &other) {
        timed += other.timed;
        untimed += other.untimed;
        hidden_waits += other.hidden_waits;
        doubts += other.doubts;
    }
};

// Stands in for the dry run's matcher on one rank, and sums hashes that cancel out over ranks that agree.
class Ledger {
public:
    explicit Ledger(int64_t ranks) : ranks_(ranks) {
        accounts_.reserve(usual_accounts);
        accounts_.emplace_back();
    }

    bool is_in_doubt() const { return balance_.doubts > 0; }
    Balance balance() const {
        Balance sum = balance_;
        for (const Account &account : accounts_) {
            sum.timed += mix(account.timed_calls, 0) * account.weight;
            sum.untimed += mix(account.calls, 0) * account.weight;
        }
        return sum;
    }

    void start_request(const Pending & /*call*/, int64_t /*slot*/) {}
    void wait(int64_t /*rank*/, List /*slots*/) { has_blocked_ = true; }
    void note_drop(const Pending & /*call*/, const std::string & /*why*/) { ++balance_.doubts; }
    // Only a window's epochs are posted directly.
    void post(Pending & /*call*/, const ChannelKey & /*key*/, int64_t /*tag*/) { ++balance_.doubts; }

    void exchange(const Pending &call, const Event &event, uint64_t comm) {
        balance_.doubts += event.op == Op::probe ? 1 : 0;
        balance_.hidden_waits += event.count;
        const uint64_t time = time_of(call);
        const auto add = [&](int64_t src, int64_t dst, uint64_t side, int64_t tag, int64_t bytes) {
            const ChannelKey key{comm, src, dst, ChannelKey::kind_of(event)};
            const uint64_t name = comm + static_cast<uint64_t>(key.kind) * hash_factor(1) + src * hash_factor(2) +
                                  dst * hash_factor(3) + side * hash_factor(4);
            enter(name, time, tag * hash_factor(5) + bytes * hash_factor(6),
                  [&] { return side * (ChannelKey::Hash()(key) | 1U); });
        };
        if (event.receives()) {
            add(event.from, call.rank, ~uint64_t{0}, event.recv_tag, event.recv_bytes);
        }
        if (event.sends()) {
            add(call.rank, event.to, 1, event.tag, event.bytes);
        }
    }

    void arrive(const Pending &call, const Event &event, const Comm &comm, uint64_t salt) {
        uint64_t time = time_of(call);
        if (call.request == none && comm.members.size() == ranks_) {
            time = time_ = mix(++epochs_, 0);
        }
        balance_.hidden_waits += comm.members.size() > 1 && !is_joint(event.op) ? 1 : 0;
        const uint64_t meeting = mix(comm.id, salt);
        // Each member's weight cancels against the next one's.
        enter(meeting, time, collective_signature(event, comm, false), [&] {
            const int64_t place = comm.members.index(call.rank);
            balance_.doubts += place == none || comm.remote.size() > 0 ? 1 : 0;
            return mix(meeting, place) - mix(meeting, (place + 1) % comm.members.size());
        });
    }

private:
    // Both ends of the channels to 26 neighbours, and a few communicators.
    static constexpr size_t usual_accounts = 64;

    // One end of a channel, or one member's part in a communicator's collectives.
    struct Account {
        uint64_t name = 0;
        uint64_t weight = 0;
        uint64_t calls = 0;
        uint64_t timed_calls = 0;
        // The account that followed it last time.
        Id next = 0;
    };

    template <typename Weigh>
    void enter(uint64_t name, uint64_t time, uint64_t call, Weigh &&weigh) {
        // Loops use their accounts in the same order each time.
        Id number = accounts_[last_].next;
        if (accounts_[number].name != name) {
            const auto [found, is_new] = numbers_(name);
            number = accounts_[last_].next = found + 1;
            if (is_new) {
                accounts_.push_back({name, weigh()});
            }
        }
        accounts_[number].calls = chain(accounts_[number].calls, call);
        accounts_[number].timed_calls = chain(accounts_[number].timed_calls, time + call);
        last_ = number;
    }

    uint64_t time_of(const Pending &call) {
        time_ += has_blocked_ ? hash_factor(7) : 0;
        has_blocked_ = call.request == none;
        return time_;
    }

    int64_t ranks_;
    uint64_t epochs_ = 0;
    uint64_t time_ = 0;
    bool has_blocked_ = false;
    Balance balance_;
    Numbering numbers_{usual_accounts};
    // The first is no account.
    std::vector<Account> accounts_;
    Id last_ = 0;
};

// Enters a rank's events in a ledger as they pass, and ends them at the first doubt.
class Audited : public EventStream {
public:
    Audited(const Source &run, int64_t rank)
        : ledger(run.info().ranks), calls_(ledger, rank, run.info().ranks), stream_(run.events(rank)) {}

    const Event *next() override {
        const Event *event = stream_ && !ledger.is_in_doubt() ? stream_->next() : nullptr;
        if (event != nullptr) {
            calls_.step(*event);
        } else if (std::exchange(stream_, nullptr)) {
            calls_.end();
        }
        return event;
    }

    Ledger ledger;

private:
    RankCalls<Ledger> calls_;
    std::unique_ptr<EventStream> stream_;
};

} // namespace

Lockstep check_lockstep(const Source &run, const RankReader &read_along, const Progress &progress, Team &team) {
    std::atomic<bool> is_in_doubt = !run.info().complete;
    // By thread.
    std::vector<Balance> balances(thread_count());
    const auto enter_rank = [&](int64_t rank, size_t thread) {
        if (is_in_doubt) {
            return;
        }
        Audited events(run, rank);
        read_along(events, rank, thread);
        while (events.next() != nullptr) {
        }
        balances[thread].add(events.ledger.balance());
        if (events.ledger.is_in_doubt()) {
            is_in_doubt = true;
        }
    };
    Balance sum;
    const auto add = [&](const std::vector<Balance> &more) {
        std::for_each(more.begin(), more.end(), [&](const Balance &balance) { sum.add(balance); });
    };
    const auto report = [&](const Team::Send &send) {
        std::string bytes;
        pack_raw(bytes, balances.data(), balances.size());
        send(bytes);
    };
    team.collect([&] { team.each_rank(run.info().ranks, run.is_thread_safe(), "Reading calls", progress, enter_rank); },
                 report, [&](const std::string &bytes) { add(Unpacker(bytes).raw<std::vector<Balance>>()); });
    add(balances);
    const Lockstep found = is_in_doubt || sum.doubts > 0               ? Lockstep::given_up
                           : sum.timed == 0                            ? Lockstep::proven
                           : sum.untimed == 0 && sum.hidden_waits == 0 ? Lockstep::in_order
                                                                       : Lockstep::unproven;
    return static_cast<Lockstep>(team.announce({static_cast<char>(found)})[0]);
}

} // namespace motifdeck::extract
