#include "model/tape_writer.hpp"

#include "deck/base/error.hpp"
#include "deck/base/slots.hpp"
#include "deck/events/vocabulary.hpp"
#include "model/legs.hpp"

#include <array>
#include <cstring>
#include <numeric>

namespace motifdeck::extract {
namespace {

// Longer ones are kept call by call. An all-to-all of messages on 100,000 ranks has 200,000 calls.
constexpr size_t longest_burst = size_t{1} << 20U;
// Further away than any rank. It must not be -1 plus a high power of two, or two sums of products would be equal.
constexpr int64_t no_peer = 0x3000'0000;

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

uint64_t hash_list(List list) { return list.group() != nullptr ? list.group()->hash() : hash_of(list); }

// Names the messages that go from any rank to the one at `offset` from it, and stay in order.
uint64_t channel_at(int64_t offset, const Comm &comm, int64_t tag) { return mix(mix(comm.id, tag), offset); }

} // namespace

// One for each thread. It remembers what it has looked up, so that the store is seldom locked.
class TapeMaker::Writer {
public:
    Writer(TapeStore &store, int64_t ranks) : store_(store), ranks_(ranks), comms_(ranks) {}

    // The result lasts until the next call.
    RankTape &read(EventStream &events, int64_t rank) {
        rank_ = rank;
        comms_ = Comms(ranks_);
        static_cast<RankTotals &>(own_) = {};
        own_.entries.clear();
        requests_.clear();
        live_requests_ = 0;
        while (const Event *event = events.next()) {
            own_.compute_ns += event->gap_ns;
            if (event->op == Op::compute) {
                own_.tail_ns += event->gap_ns;
                continue;
            }
            ++own_.calls;
            if (const Known &known = look_up(*event); known.is_posted) {
                add_posted(*event, known);
            } else {
                add(known, write_numbers(*event, known));
                comms_.follow(*event);
            }
        }
        give_up_burst();
        finish();
        return own_;
    }

private:
    struct Request {
        uint64_t essence = 0;
        // The burst that may wait for it.
        uint64_t burst = 0;
    };
    // The present rank's end of a channel.
    struct Flow {
        uint64_t channel;
        // Of the receiver from the sender.
        int64_t offset;
        bool sends;
        // A hash of its sizes in order; 0 before the first.
        uint64_t sizes = 0;
        int64_t bytes = 0;
        uint64_t histogram = 0;
    };
    // An action, with what most calls need of it in one place.
    struct Known {
        uint64_t hash = 0;
        // The one that followed it last time.
        Known *next = this;
        const Action *action = nullptr;
        uint64_t essence = 0;
        int64_t to_offset = 0;
        // Null if it sends or receives no message.
        Flow *out = nullptr;
        Flow *in = nullptr;
        // Whether it is a plain Isend or Irecv.
        bool is_posted = false;
    };

    const Known &look_up(const Event &event) {
        uint64_t words = 0;
        std::memcpy(&words, static_cast<const void *>(&event), sizeof words);
        const Comm &comm = comms_[event.comm];
        uint64_t hash = chain(words, event.flags | uint64_t{event.site} << 32U);
        hash += (static_cast<uint64_t>(event.memory) | static_cast<uint64_t>(event.recv_memory) << 8U |
                 static_cast<uint64_t>(event.via) << 16U | static_cast<uint64_t>(event.hint) << 24U |
                 static_cast<uint64_t>(event.hint_word) << 32U) *
                hash_factor(1);
        hash += (event.to == none ? no_peer : event.to - rank_) * hash_factor(2) + event.request * hash_factor(3) +
                (event.from == none ? no_peer : event.from - rank_) * hash_factor(4) + comm.id;
        // The products do not wait for each other, as a chain's would.
        const uint64_t *factor = member_factors.data();
        for (const auto member : numbers_of[static_cast<size_t>(event.op)].fixed) {
            hash += event.*member * *factor++;
        }
        uint64_t waited = 0;
        if (event.op == Op::wait) {
            for (const int64_t slot : event.list) {
                waited += static_cast<size_t>(slot) < requests_.size() ? requests_[slot].essence : 0;
                hash += chain(5, slot) * hash_factor(5);
            }
            hash += waited + (static_cast<int64_t>(event.list.size()) == live_requests_ ? 1 : 0);
        } else if (event.op > Op::sendrecv && !has_shares(event.op) && event.list.size() + event.recv_list.size() > 0) {
            hash += mix(hash_list(event.list), hash_list(event.recv_list));
        }
        // One communicator looks different from each side, and from each place in a graph.
        if (comm.remote.size() > 0 || is_neighbor(event.op)) {
            hash += mix(comm.members[0], mix(hash_of(comm.destinations), hash_of(comm.sources)));
        }
        hash = chain(hash, 0);
        if (last_->next->hash != hash) {
            const auto known = actions_.find(hash);
            last_->next = known != actions_.end() ? known->second : learn(event, hash, waited);
        }
        return *(last_ = last_->next);
    }

    __attribute__((noinline)) Known *learn(const Event &event, uint64_t hash, uint64_t waited) {
        const Action &action = store_.add_action(new_action(event, hash, waited));
        const auto flow = [&](uint64_t channel, int64_t offset, bool sends) {
            const auto [number, is_new] = flow_numbers_(channel + (sends ? 1 : 0));
            return is_new ? &flows_.emplace_back(Flow{channel, offset, sends}) : &flows_[number];
        };
        Known &known = known_.emplace_back();
        known.hash = hash;
        known.action = &action;
        known.essence = action.essence;
        known.to_offset = action.to_offset;
        known.out = event.sends() ? flow(action.out_channel, action.to_offset, true) : nullptr;
        known.in = event.receives() ? flow(action.in_channel, -action.from_offset, false) : nullptr;
        known.is_posted = event.op <= Op::recv && is_message_call(event) && event.request != none;
        return actions_[hash] = &known;
    }

    Action new_action(const Event &event, uint64_t hash, uint64_t waited) {
        if (event.op == Op::plugin) {
            throw Error("a plugin's calls are not known until it runs; record its replay, and convert that trace");
        }
        Action action;
        action.hash = hash;
        for (const auto member : numbers_of[static_cast<size_t>(event.op)].on_tape) {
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
        action.out_channel = channel_at(action.to_offset, action.comm, event.tag);
        action.in_channel = channel_at(-action.from_offset, action.comm, event.recv_tag);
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
        for (const auto member : numbers_of[static_cast<size_t>(event.op)].fixed) {
            numbers = mix(numbers, event.*member);
        }
        action.kind = hash_words(event, false);
        action.identity = mix(mix(action.kind, peers), mix(numbers, event.request));
        action.essence = event.op == Op::wait
                             ? waited
                             : mix(mix(hash_words(event, true), peers), is_message_call(event) ? 0 : numbers);
        return action;
    }

    // The same as write_numbers and add, for the commonest calls.
    void add_posted(const Event &event, const Known &known) {
        if (pending_.size() == longest_burst) {
            return add(known, write_numbers(event, known));
        }
        pending_.push_back(known.action);
        LegCall &call = pending_calls_.emplace_back();
        call.gap_ns = event.gap_ns + std::exchange(own_.tail_ns, 0);
        call.sent = event.bytes;
        numbers_.make_room(2);
        numbers_.add(call.gap_ns);
        numbers_.add(event.op == Op::send ? event.bytes : event.recv_bytes);
        note_messages(event, known);
        open_request(event.request, known.essence);
        ++live_requests_;
    }

    void open_request(int64_t slot, uint64_t essence) {
        Request &request = grown_to(requests_, slot);
        request.essence = essence;
        request.burst = burst_serial_;
        ++open_;
    }

    __attribute__((always_inline)) void note_messages(const Event &event, const Known &known) {
        sizes_ += event.op == Op::wait ? 0 : static_cast<uint32_t>(chain(known.to_offset, event.bytes));
        if (known.out != nullptr) {
            note(*known.out, event.bytes);
            known.out->bytes += event.bytes;
            known.out->histogram += chain(0, size_bucket(event.bytes));
            bytes_ += event.bytes;
            ++own_.messages;
        }
        if (known.in != nullptr) {
            note(*known.in, event.recv_bytes);
        }
    }

    LegCall write_numbers(const Event &event, const Known &known) {
        const Action &action = *known.action;
        const int64_t gap_ns = event.gap_ns + (event.worker == 0 ? std::exchange(own_.tail_ns, 0) : 0);
        const int64_t own_ns = event.worker == 0 ? gap_ns : 0;
        note_messages(event, known);
        const bool has_lists = has_shares(event.op);
        numbers_.make_room(3 + action.numbers + (has_lists ? event.list.size() + event.recv_list.size() : 0));
        numbers_.add(gap_ns);
        for (const auto member : numbers_of[static_cast<size_t>(event.op)].on_tape) {
            numbers_.add(event.*member);
            if (!has_messages(event.op) && !has_lists) {
                own_.kept = chain(own_.kept, event.*member);
            }
        }
        if (!has_lists) {
            return {own_ns, action.sent_at != none ? event.bytes : 0};
        }
        for (const List list : {event.list, event.recv_list}) {
            numbers_.add(static_cast<int64_t>(list.size()));
            std::for_each(list.begin(), list.end(), [&](int64_t bytes) { numbers_.add(bytes); });
        }
        each_share(event, action.comm, rank_, [&](int64_t peer, bool sending, int64_t bytes) {
            share_totals_ += mix(peer, sending ? 1 : 0) * bytes;
        });
        const int64_t sent = std::accumulate(event.list.begin(), event.list.end(), event.bytes);
        sizes_ += static_cast<uint32_t>(chain(sent, event.recv_bytes));
        return {own_ns, sent};
    }

    void note(Flow &flow, int64_t bytes) {
        if (flow.sizes == 0) {
            used_flows_.push_back(&flow);
        }
        flow.sizes = chain(flow.sizes, bytes);
    }

    void add(const Known &known, const LegCall &call) {
        const Action &action = *known.action;
        const Event &event = action.event;
        bool belongs = is_message_call(event);
        if (event.op == Op::wait) {
            belongs = std::all_of(action.list.begin(), action.list.end(), [&](int64_t slot) {
                return static_cast<size_t>(slot) < requests_.size() && requests_[slot].burst == burst_serial_;
            });
            live_requests_ -= static_cast<int64_t>(action.list.size());
            open_ -= static_cast<int64_t>(action.list.size());
        } else if (event.op == Op::request_free || (event.op == Op::mrecv && event.request == none)) {
            --live_requests_;
        } else if (const int64_t slot = event.op == Op::mprobe ? event.made : event.request; slot != none) {
            live_requests_ += event.op == Op::mrecv ? 0 : 1;
            open_request(slot, action.essence);
        }
        if (!belongs || pending_.size() == longest_burst) {
            give_up_burst();
            const bool is_step = is_joint(event.op) && action.comm.remote.size() == 0;
            return end_burst(is_step ? Burst::Is::collective : Burst::Is::local, &known.action, &call, 1);
        }
        pending_.push_back(&action);
        pending_calls_.push_back(call);
        if (open_ == 0 && event.op != Op::probe) {
            end_burst(Burst::Is::messages, pending_.data(), pending_calls_.data(), pending_.size());
            pending_.clear();
            pending_calls_.clear();
        }
    }

    void give_up_burst() {
        for (size_t at = 0; at < pending_.size(); ++at) {
            end_burst(Burst::Is::local, &pending_[at], &pending_calls_[at], 1);
        }
        pending_.clear();
        pending_calls_.clear();
    }

    void end_burst(Burst::Is is, const Action *const *actions, const LegCall *calls, size_t count) {
        const uint64_t hash = burst_hash(is, actions, count);
        auto known = bursts_.find(hash);
        known = known != bursts_.end() ? known
                                       : bursts_.emplace(hash, &store_.add_burst(is, {actions, actions + count})).first;
        const Burst &burst = *known->second;
        legs_.add(burst, calls);
        own_.entries.push_back({burst.number, std::exchange(sizes_, 0), static_cast<float>(std::exchange(bytes_, 0))});
        own_.bursts_hash = chain(own_.bursts_hash, hash);
        own_.identity = chain(own_.identity, burst.identity);
        own_.essence = chain(own_.essence, burst.essence);
        open_ = 0;
        ++burst_serial_;
    }

    void finish() {
        std::sort(used_flows_.begin(), used_flows_.end(), [](Flow *a, Flow *b) { return a->offset < b->offset; });
        own_.sent.clear();
        for (Flow *flow : used_flows_) {
            const int64_t sender = flow->sends ? rank_ : rank_ - flow->offset;
            const uint64_t sizes = mix(mix(flow->channel, sender), std::exchange(flow->sizes, 0));
            own_.balance += flow->sends ? sizes : -sizes;
            if (flow->sends) {
                if (own_.sent.empty() || own_.sent.back().peer != rank_ + flow->offset) {
                    own_.sent.push_back({rank_ + flow->offset, 0, 0});
                }
                own_.sent.back().bytes += std::exchange(flow->bytes, 0);
                own_.sent.back().histogram += std::exchange(flow->histogram, 0);
            }
        }
        used_flows_.clear();
        own_.kept += std::exchange(share_totals_, 0);
        numbers_.move_to(own_.numbers);
        legs_.finish(own_.tail_ns, own_.legs);
    }

    TapeStore &store_;
    int64_t ranks_;
    // The first is no action.
    std::deque<Known> known_ = std::deque<Known>(1);
    ByHash<Known *> actions_;
    Known *last_ = &known_[0];
    ByHash<const Burst *> bursts_;
    Numbering flow_numbers_;
    std::deque<Flow> flows_;

    int64_t rank_ = 0;
    Comms comms_;
    RankTape own_;
    Packer numbers_;
    LegWriter legs_;
    std::vector<Flow *> used_flows_;
    uint64_t share_totals_ = 0;
    // By slot.
    std::vector<Request> requests_;
    int64_t live_requests_ = 0;

    // The burst so far.
    std::vector<const Action *> pending_;
    std::vector<LegCall> pending_calls_;
    int64_t open_ = 0;
    uint32_t sizes_ = 0;
    int64_t bytes_ = 0;
    uint64_t burst_serial_ = 1;
};

TapeMaker::TapeMaker(int64_t ranks, Trim trim) : ranks_(ranks), trim_(std::move(trim)) { forget_all(); }
TapeMaker::~TapeMaker() = default;

void TapeMaker::forget_all() {
    writers_.clear();
    writers_.resize(thread_count());
    store_ = std::make_unique<TapeStore>(ranks_);
}

void TapeMaker::read(EventStream &events, int64_t rank, size_t thread) {
    if (!writers_[thread]) {
        writers_[thread] = std::make_unique<Writer>(*store_, ranks_);
    }
    RankTape &own = writers_[thread]->read(events, rank);
    if (trim_) {
        trim_(rank, own);
    }
    store_->set_rank(rank, own);
}

void TapeMaker::collect(Team &team, const std::function<void()> &work) {
    team.collect(
        work, [&](const Team::Send &send) { store_->send(send); },
        [&](const std::string &piece) { store_->receive(piece); });
}

const Tape *TapeMaker::gathered(Team &team) {
    collect(team, [] {});
    for (int64_t rank = 0; rank < ranks_; ++rank) {
        if (!store_->has_rank(rank)) {
            return nullptr;
        }
    }
    return team.leads() ? &store_->so_far() : nullptr;
}

Tape TapeMaker::finish(const Source &run, const Progress &progress, Team &team) {
    const auto read_rank = [&](int64_t rank, size_t thread) {
        if (!store_->has_rank(rank)) {
            read(*run.events(rank), rank, thread);
        }
    };
    collect(team, [&] { team.each_rank(ranks_, run.is_thread_safe(), "Reading calls", progress, read_rank); });
    return take();
}

Tape read_tape(const Source &run, const std::vector<int64_t> *only) {
    const int64_t ranks = run.info().ranks;
    TapeMaker maker(ranks);
    for (int64_t at = 0; at < (only != nullptr ? static_cast<int64_t>(only->size()) : ranks); ++at) {
        const int64_t rank = only != nullptr ? (*only)[at] : at;
        maker.read(*run.events(rank), rank, 0);
    }
    return maker.take();
}

} // namespace motifdeck::extract
