#include "model/tape.hpp"

#include "deck/check/pending.hpp"
#include "deck/error.hpp"
#include "deck/vocabulary.hpp"
#include "parallel.hpp"
#include "transfers.hpp"

#include <array>
#include <cstring>
#include <mutex>

namespace motifdeck::extract {
namespace {

// Longer ones are kept call by call. An all-to-all of messages on 100,000 ranks has 200,000 calls.
constexpr size_t longest_burst = size_t{1} << 20U;
// Further away than any rank. It must not be -1 plus a high power of two, or two sums of products would be equal.
constexpr int64_t no_peer = 0x3000'0000;

using Member = int64_t Event::*;

// Where an operation's numbers go: on the tape, or in the action.
struct Members {
    std::vector<Member> on_tape;
    std::vector<Member> fixed;
};

const std::array<Members, op_count> members_of = [] {
    std::array<Members, op_count> all;
    for (size_t op = 0; op < op_count; ++op) {
        for (const NumberKey &key : op_info(static_cast<Op>(op)).numbers) {
            if (key.role == Role::shares) {
                all[op].on_tape = {&Event::bytes, &Event::recv_bytes};
            } else if ((key.role >= Role::sent && key.role <= Role::size) || key.member == &Event::offset ||
                       key.names_file) {
                all[op].on_tape.push_back(key.member);
            } else if (key.role != Role::time && key.member != &Event::to && key.member != &Event::from) {
                all[op].fixed.push_back(key.member);
            }
        }
    }
    return all;
}();

bool is_message_call(const Event &event) {
    return event.op >= Op::send && event.op <= Op::probe && event.count == 0 && !event.has(Flag::cancelled);
}

// The operation and its words. In `essence`, those of a message that a motif need not keep are left out.
uint64_t hash_words(const Event &event, bool essence) {
    uint64_t hash = mix(static_cast<uint64_t>(event.op), event.request != none ? 1 : 0);
    for (const WordKey &key : op_info(event.op).words) {
        const bool may_change = event.op <= Op::wait && (key.name == "layout" || key.name == "polled");
        hash = mix(hash, essence && may_change ? 0 : key.get(event));
    }
    return hash;
}

void describe(Burst &burst) {
    // Calls of one sort in a row form a group, in which order does not count.
    const auto sort_of = [](const Event &event) {
        return event.request != none ? Op::compute : event.op == Op::probe ? Op::recv : event.op;
    };
    std::map<std::tuple<int64_t, uint64_t, int64_t, bool>, int64_t> uses;
    uint64_t group = 0;
    uint64_t messages = 0;
    int reactions = 0;
    bool has_tested = false;
    for (size_t at = 0; at < burst.actions.size(); ++at) {
        const Action &action = *burst.actions[at];
        const Event &event = action.event;
        burst.identity = chain(burst.identity, action.identity);
        group += action.essence;
        if (at + 1 == burst.actions.size() || sort_of(burst.actions[at + 1]->event) != sort_of(event)) {
            burst.essence = chain(burst.essence, mix(std::exchange(group, 0), static_cast<uint64_t>(sort_of(event))));
        }
        if (event.sends()) {
            ++uses[{action.to_offset, action.comm.id, event.tag, true}];
            messages += mix(action.to_offset, 1);
            reactions += std::exchange(has_tested, false) ? 1 : 0;
        }
        if (event.receives()) {
            --uses[{action.from_offset, action.comm.id, event.recv_tag, false}];
            messages += mix(action.from_offset, 2);
        }
        has_tested = has_tested || (event.op == Op::wait && event.has(Flag::polled));
    }
    for (const auto &[channel, sent] : uses) {
        burst.uses.push_back({std::get<0>(channel), std::get<1>(channel), std::get<2>(channel), sent});
        (sent > 0 ? burst.sends : burst.receives) = true;
    }
    burst.is_reactive = reactions >= 2;
    burst.essence = burst.is_reactive ? messages : burst.essence;
}

// What the threads share.
struct Store {
    Tape tape;
    ByHash<const Action *> actions;
    ByHash<Id> bursts;
    std::mutex mutex;
};

// One for each thread. It remembers what it has looked up, so that the store is seldom locked.
class TapeWriter {
public:
    TapeWriter(Store &store, int64_t ranks) : store_(store), comms_(ranks), traffic_of_(ranks, no_id) {}

    void read(const Source &run, int64_t rank) {
        rank_ = rank;
        comms_ = Comms(run.info().ranks);
        own_ = RankTape();
        requests_.clear();
        live_requests_ = 0;
        int64_t messages = 0;
        const auto stream = run.events(rank);
        while (const Event *event = stream->next()) {
            own_.compute_ns += event->gap_ns;
            if (event->op == Op::compute) {
                own_.tail_ns += event->gap_ns;
                continue;
            }
            const Action &action = action_of(*event);
            write_numbers(*event, action);
            messages += event->sends() ? 1 : 0;
            add(action);
            comms_.follow(*event);
        }
        give_up_burst();
        finish(messages);
    }

private:
    struct Request {
        uint64_t essence = 0;
        // The burst that may wait for it.
        uint64_t burst = 0;
    };

    const Action &action_of(const Event &event) {
        uint64_t words = 0;
        std::memcpy(&words, static_cast<const void *>(&event), sizeof words);
        uint64_t hash = chain(words, event.flags | uint64_t{event.site} << 32U);
        hash += (static_cast<uint64_t>(event.memory) | static_cast<uint64_t>(event.recv_memory) << 8U |
                 static_cast<uint64_t>(event.via) << 16U | static_cast<uint64_t>(event.hint) << 24U |
                 static_cast<uint64_t>(event.hint_word) << 32U) *
                hash_factor(1);
        hash += (event.to == none ? no_peer : event.to - rank_) * hash_factor(2) + event.request * hash_factor(3) +
                (event.from == none ? no_peer : event.from - rank_) * hash_factor(4) + comms_[event.comm].id;
        for (const Member member : members_of[static_cast<size_t>(event.op)].fixed) {
            hash = chain(hash, event.*member);
        }
        uint64_t waited = 0;
        if (event.op == Op::wait) {
            for (const int64_t slot : event.list) {
                waited += grown_to(requests_, slot).essence;
                hash += mix(slot, 5);
            }
            hash += waited + (static_cast<int64_t>(event.list.size()) == live_requests_ ? 1 : 0);
        } else if (!has_shares(event.op) && event.list.size() + event.recv_list.size() > 0) {
            hash += mix(hash_of(event.list), hash_of(event.recv_list));
        }
        // One communicator looks different from each side, and from each place in a graph.
        if (const Comm &comm = comms_[event.comm]; comm.remote.size() > 0 || is_neighbor(event.op)) {
            hash += mix(comm.members[0], mix(hash_of(comm.destinations), hash_of(comm.sources)));
        }
        const Action *&known = actions_[chain(hash, 0)];
        if (known == nullptr) {
            const std::lock_guard lock(store_.mutex);
            const Action *&stored = store_.actions[chain(hash, 0)];
            known = stored = stored != nullptr ? stored : &new_action(event, waited);
        }
        return *known;
    }

    const Action &new_action(const Event &event, uint64_t waited) {
        if (event.op == Op::plugin) {
            throw Error("a plugin's calls are not known until it runs; record its replay, and convert that trace");
        }
        Action &action = store_.tape.actions.emplace_back();
        action.event = event;
        action.event.list = action.event.recv_list = List();
        action.event.to = std::min<int64_t>(event.to, 0);
        action.event.from = std::min<int64_t>(event.from, 0);
        action.to_offset = event.to == none ? 0 : event.to - rank_;
        action.from_offset = event.from == none ? 0 : event.from - rank_;
        action.comm = comms_[event.comm];
        action.waits_for_all = event.op == Op::wait && static_cast<int64_t>(event.list.size()) == live_requests_;
        if (!has_shares(event.op)) {
            action.list.assign(event.list.begin(), event.list.end());
            action.recv_list.assign(event.recv_list.begin(), event.recv_list.end());
        }
        if (event.op == Op::wait) {
            std::sort(action.list.begin(), action.list.end());
        }
        const uint64_t peers = mix(mix(action.to_offset, action.event.to), mix(action.from_offset, action.event.from));
        uint64_t numbers = mix(hash_of(action.list), hash_of(action.recv_list));
        for (const Member member : members_of[static_cast<size_t>(event.op)].fixed) {
            numbers = mix(numbers, event.*member);
        }
        action.kind = hash_words(event, false);
        action.identity = mix(mix(action.kind, peers), mix(numbers, event.request));
        action.essence = event.op == Op::wait
                             ? waited
                             : mix(mix(hash_words(event, true), peers), is_message_call(event) ? 0 : numbers);
        return action;
    }

    void write_numbers(const Event &event, const Action &action) {
        ++own_.calls;
        pack(own_.numbers, event.gap_ns + (event.worker == 0 ? std::exchange(own_.tail_ns, 0) : 0));
        for (const Member member : members_of[static_cast<size_t>(event.op)].on_tape) {
            pack(own_.numbers, event.*member);
            if (!has_messages(event.op) && !has_shares(event.op)) {
                own_.kept = chain(own_.kept, event.*member);
            }
        }
        if (has_shares(event.op)) {
            for (const List list : {event.list, event.recv_list}) {
                pack(own_.numbers, static_cast<int64_t>(list.size()));
                std::for_each(list.begin(), list.end(), [&](int64_t bytes) { pack(own_.numbers, bytes); });
            }
            each_share(event, action.comm, rank_, [&](int64_t peer, bool sending, int64_t bytes) {
                share_totals_ += mix(peer, sending ? 1 : 0) * bytes;
            });
        }
        sizes_ += event.op == Op::wait ? 0 : static_cast<uint32_t>(chain(action.to_offset, event.bytes));
        if (event.sends()) {
            Id &place = traffic_of_.at(event.to);
            if (place == no_id) {
                place = static_cast<Id>(own_.sent.size());
                own_.sent.push_back({event.to, 0, 0});
            }
            own_.sent[place].bytes += event.bytes;
            own_.sent[place].histogram += chain(0, size_bucket(event.bytes));
        }
    }

    void add(const Action &action) {
        const Event &event = action.event;
        bool belongs = is_message_call(event);
        if (event.op == Op::wait) {
            belongs = std::all_of(action.list.begin(), action.list.end(),
                                  [&](int64_t slot) { return requests_[slot].burst == burst_serial_; });
            live_requests_ -= static_cast<int64_t>(action.list.size());
            open_ -= static_cast<int64_t>(action.list.size());
        } else if (event.op == Op::request_free || (event.op == Op::mrecv && event.request == none)) {
            --live_requests_;
        } else if (const int64_t slot = event.op == Op::mprobe ? event.made : event.request; slot != none) {
            live_requests_ += event.op == Op::mrecv ? 0 : 1;
            grown_to(requests_, slot) = {action.essence, burst_serial_};
            ++open_;
        }
        if (!belongs || pending_.size() == longest_burst) {
            give_up_burst();
            const bool is_joint = is_collective(event.op) || event.op == Op::comm_dup || event.op == Op::comm_split ||
                                  event.op == Op::comm_graph;
            pending_ = {&action};
            return end_burst(is_joint && action.comm.remote.size() == 0 ? Burst::Is::collective : Burst::Is::local);
        }
        pending_.push_back(&action);
        if (open_ == 0 && event.op != Op::probe) {
            end_burst(Burst::Is::messages);
        }
    }

    void give_up_burst() {
        for (const Action *action : std::exchange(pending_, {})) {
            pending_ = {action};
            end_burst(Burst::Is::local);
        }
    }

    void end_burst(Burst::Is is) {
        uint64_t hash = static_cast<uint64_t>(is);
        for (const Action *action : pending_) {
            hash = chain(hash, reinterpret_cast<uintptr_t>(action));
        }
        const auto [known, is_new] = bursts_.try_emplace(hash);
        if (is_new) {
            const std::lock_guard lock(store_.mutex);
            const auto [stored, is_first] = store_.bursts.try_emplace(hash, static_cast<Id>(store_.tape.bursts.size()));
            if (is_first) {
                Burst &burst = store_.tape.bursts.emplace_back();
                burst.is = is;
                burst.number = stored->second;
                burst.actions = pending_;
                describe(burst);
            }
            known.value() = stored->second;
        }
        own_.entries.push_back({known->second, std::exchange(sizes_, 0)});
        pending_.clear();
        open_ = 0;
        ++burst_serial_;
    }

    void finish(int64_t messages) {
        int64_t bytes = 0;
        for (const RankTape::Traffic &traffic : own_.sent) {
            traffic_of_[traffic.peer] = no_id;
            bytes += traffic.bytes;
        }
        std::sort(own_.sent.begin(), own_.sent.end(), [](const auto &a, const auto &b) { return a.peer < b.peer; });
        own_.kept += std::exchange(share_totals_, 0);
        own_.numbers.shrink_to_fit();
        own_.entries.shrink_to_fit();
        const std::lock_guard lock(store_.mutex);
        store_.tape.messages += messages;
        store_.tape.bytes += bytes;
        store_.tape.ranks[rank_] = std::move(own_);
    }

    Store &store_;
    ByHash<const Action *> actions_;
    ByHash<Id> bursts_;

    int64_t rank_ = 0;
    Comms comms_;
    RankTape own_;
    // By peer: its place in own_.sent.
    std::vector<Id> traffic_of_;
    uint64_t share_totals_ = 0;
    // By slot.
    std::vector<Request> requests_;
    int64_t live_requests_ = 0;

    // The burst so far.
    std::vector<const Action *> pending_;
    int64_t open_ = 0;
    uint32_t sizes_ = 0;
    uint64_t burst_serial_ = 1;
};

} // namespace

Tape read_tape(const Source &run, const Progress &progress, const std::vector<int64_t> *only) {
    Store store;
    const int64_t ranks = run.info().ranks;
    store.tape.ranks.resize(ranks);
    std::vector<std::unique_ptr<TapeWriter>> writers(only != nullptr ? 1 : thread_count());
    each_rank(only != nullptr ? static_cast<int64_t>(only->size()) : ranks, only == nullptr && run.is_thread_safe(),
              "Reading calls", progress, [&](int64_t at, size_t thread) {
                  if (!writers[thread]) {
                      writers[thread] = std::make_unique<TapeWriter>(store, ranks);
                  }
                  writers[thread]->read(run, only != nullptr ? (*only)[at] : at);
              });
    return std::move(store.tape);
}

const Event &TapeReader::event(const Action &action) {
    event_ = action.event;
    event_.to = event_.to == none ? none : rank_ + action.to_offset;
    event_.from = event_.from == none ? none : rank_ + action.from_offset;
    event_.gap_ns = from_.next();
    for (const Member member : members_of[static_cast<size_t>(event_.op)].on_tape) {
        event_.*member = from_.next();
    }
    const bool on_tape = has_shares(event_.op);
    for (std::vector<int64_t> *list : {&list_, &recv_list_}) {
        list->resize(on_tape ? from_.next() : 0);
        std::generate(list->begin(), list->end(), [&] { return from_.next(); });
    }
    event_.list = on_tape ? list_ : action.list;
    event_.recv_list = on_tape ? recv_list_ : action.recv_list;
    return event_;
}

} // namespace motifdeck::extract
