#include "model/tape.hpp"

#include "deck/base/error.hpp"
#include "deck/base/slots.hpp"
#include "deck/events/vocabulary.hpp"
#include "model/tape_store.hpp"

#include <array>
#include <cstring>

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

constexpr auto member_factors = [] {
    std::array<uint64_t, 16> factors{};
    for (size_t at = 0; at < factors.size(); ++at) {
        factors[at] = hash_factor(10 + at);
    }
    return factors;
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

// A rank's numbers. Each call makes room for its own at once, as a check for each byte would cost more than the byte.
class NumberWriter {
public:
    void make_room(size_t numbers) {
        constexpr size_t longest_number = trace::max_varint_bytes;
        if (const size_t used = at_ - bytes_.data(); used + longest_number * numbers > bytes_.size()) {
            bytes_.resize(2 * (used + longest_number * numbers));
            at_ = bytes_.data() + used;
        }
    }
    void add(int64_t number) {
        struct {
            char *at;
            void push_back(char byte) { *at++ = byte; }
        } place{at_};
        pack(place, number);
        at_ = place.at;
    }
    std::string take() { return {bytes_.data(), std::exchange(at_, bytes_.data())}; }

private:
    std::vector<char> bytes_;
    char *at_ = nullptr;
};

// One for each thread. It remembers what it has looked up, so that the store is seldom locked.
class TapeWriter {
public:
    TapeWriter(TapeStore &store, int64_t ranks) : store_(store), comms_(ranks), traffic_of_(ranks, no_id) {}

    void read(const Source &run, int64_t rank) {
        rank_ = rank;
        comms_ = Comms(run.info().ranks);
        own_ = RankTape();
        requests_.clear();
        live_requests_ = 0;
        const auto stream = run.events(rank);
        while (const Event *event = stream->next()) {
            own_.compute_ns += event->gap_ns;
            if (event->op == Op::compute) {
                own_.tail_ns += event->gap_ns;
                continue;
            }
            const Action &action = action_of(*event);
            write_numbers(*event, action);
            own_.messages += event->sends() ? 1 : 0;
            add(action);
            comms_.follow(*event);
        }
        give_up_burst();
        finish();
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
        // The products do not wait for each other, as a chain's would.
        const uint64_t *factor = member_factors.data();
        for (const Member member : members_of[static_cast<size_t>(event.op)].fixed) {
            hash += event.*member * *factor++;
        }
        uint64_t waited = 0;
        if (event.op == Op::wait) {
            for (const int64_t slot : event.list) {
                waited += grown_to(requests_, slot).essence;
                hash += chain(5, slot) * hash_factor(5);
            }
            hash += waited + (static_cast<int64_t>(event.list.size()) == live_requests_ ? 1 : 0);
        } else if (!has_shares(event.op) && event.list.size() + event.recv_list.size() > 0) {
            hash += mix(hash_of(event.list), hash_of(event.recv_list));
        }
        // One communicator looks different from each side, and from each place in a graph.
        if (const Comm &comm = comms_[event.comm]; comm.remote.size() > 0 || is_neighbor(event.op)) {
            hash += mix(comm.members[0], mix(hash_of(comm.destinations), hash_of(comm.sources)));
        }
        hash = chain(hash, 0);
        const auto known = actions_.find(hash);
        return known != actions_.end() ? *known->second
                                       : *(actions_[hash] = &store_.add_action(new_action(event, hash, waited)));
    }

    __attribute__((noinline)) Action new_action(const Event &event, uint64_t hash, uint64_t waited) {
        if (event.op == Op::plugin) {
            throw Error("a plugin's calls are not known until it runs; record its replay, and convert that trace");
        }
        Action action;
        action.hash = hash;
        for (const Member member : members_of[static_cast<size_t>(event.op)].on_tape) {
            action.sent_at = member == &Event::bytes ? action.numbers : action.sent_at;
            action.received_at = member == &Event::recv_bytes ? action.numbers : action.received_at;
            ++action.numbers;
        }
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
        numbers_.make_room(3 + action.numbers + event.list.size() + event.recv_list.size());
        numbers_.add(event.gap_ns + (event.worker == 0 ? std::exchange(own_.tail_ns, 0) : 0));
        for (const Member member : members_of[static_cast<size_t>(event.op)].on_tape) {
            numbers_.add(event.*member);
            if (!has_messages(event.op) && !has_shares(event.op)) {
                own_.kept = chain(own_.kept, event.*member);
            }
        }
        if (has_shares(event.op)) {
            for (const List list : {event.list, event.recv_list}) {
                numbers_.add(static_cast<int64_t>(list.size()));
                std::for_each(list.begin(), list.end(), [&](int64_t bytes) { numbers_.add(bytes); });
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
            bytes_ += event.bytes;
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
            pending_.push_back(&action);
            return end_burst(is_joint && action.comm.remote.size() == 0 ? Burst::Is::collective : Burst::Is::local);
        }
        pending_.push_back(&action);
        if (open_ == 0 && event.op != Op::probe) {
            end_burst(Burst::Is::messages);
        }
    }

    void give_up_burst() {
        if (pending_.empty()) {
            return;
        }
        for (const Action *action : std::exchange(pending_, {})) {
            pending_.push_back(action);
            end_burst(Burst::Is::local);
        }
    }

    void end_burst(Burst::Is is) {
        const auto [known, is_new] = bursts_.try_emplace(burst_hash(is, pending_));
        if (is_new) {
            known.value() = store_.add_burst(is, pending_);
        }
        own_.entries.push_back({known->second, std::exchange(sizes_, 0), static_cast<float>(std::exchange(bytes_, 0))});
        pending_.clear();
        open_ = 0;
        ++burst_serial_;
    }

    void finish() {
        for (const RankTape::Traffic &traffic : own_.sent) {
            traffic_of_[traffic.peer] = no_id;
        }
        std::sort(own_.sent.begin(), own_.sent.end(), [](const auto &a, const auto &b) { return a.peer < b.peer; });
        own_.kept += std::exchange(share_totals_, 0);
        own_.numbers = numbers_.take();
        own_.entries.shrink_to_fit();
        own_.sent.shrink_to_fit();
        store_.add_rank(rank_, std::move(own_));
    }

    TapeStore &store_;
    ByHash<const Action *> actions_;
    ByHash<Id> bursts_;

    int64_t rank_ = 0;
    Comms comms_;
    RankTape own_;
    NumberWriter numbers_;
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
    int64_t bytes_ = 0;
    uint64_t burst_serial_ = 1;
};

} // namespace

Tape read_tape(const Source &run, const Progress &progress, Team &team) {
    const int64_t ranks = run.info().ranks;
    TapeStore store(ranks);
    std::vector<std::unique_ptr<TapeWriter>> writers(thread_count());
    const auto read_rank = [&](int64_t rank, size_t thread) {
        if (!writers[thread]) {
            writers[thread] = std::make_unique<TapeWriter>(store, ranks);
        }
        writers[thread]->read(run, rank);
    };
    team.collect([&] { team.each_rank(ranks, run.is_thread_safe(), "Reading calls", progress, read_rank); },
                 [&] { return store.packed(); }, [&](const std::string &other) { store.add_packed(other); });
    return store.take();
}

Tape read_tape(const Source &run, const std::vector<int64_t> *only) {
    const int64_t ranks = run.info().ranks;
    TapeStore store(ranks);
    TapeWriter writer(store, ranks);
    for (int64_t at = 0; at < (only != nullptr ? static_cast<int64_t>(only->size()) : ranks); ++at) {
        writer.read(run, only != nullptr ? (*only)[at] : at);
    }
    return store.take();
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
