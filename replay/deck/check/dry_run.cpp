#include "deck/check/dry_run.hpp"

#include "deck/check/agreement.hpp"
#include "deck/check/pending.hpp"
#include "deck/comms.hpp"
#include "deck/vocabulary.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace motifdeck {
namespace {

template <typename T>
T &grown_to(std::vector<T> &items, int64_t index) {
    items.resize(std::max<size_t>(items.size(), index + 1));
    return items[index];
}

struct Request {
    // The event that holds the slot now.
    int64_t index = none;
    int open = 0;
    bool awaited = false;
};

// A window or an open file.
struct Handle {
    bool usable = false;
    bool collective = false;
    Comm comm;
    // A window's epochs.
    bool fenced = false;
    bool accessing = false;
    bool exposed = false;
    int64_t locks = 0;
    std::vector<int64_t> targets;
    std::vector<int64_t> origins;
    // The calls of the fence or post epochs that are still open. They are lost if those never close.
    std::vector<Pending> unclosed;
    bool closing = false;
};

struct Rank {
    Rank(const Source &run, int64_t rank) : stream(run.events(rank)), comms(run.info().ranks) {}

    std::unique_ptr<EventStream> stream;
    Comms comms;
    std::vector<uint8_t> lost_comms;
    std::vector<Request> requests;
    std::vector<Handle> windows;
    std::vector<Handle> files;
    int64_t index = none;
    int64_t clock_ns = 0;
    // How many calls or requests it waits for.
    int64_t blocked = 0;
    bool scheduled = true;
};

class DryRun {
public:
    DryRun(const Source &run, bool strict) : strict_(strict), with_sizes_(strict || !run.info().complete) {
        findings_.amendments.resize(run.info().ranks);
        for (int64_t rank = 0; rank < run.info().ranks; ++rank) {
            ranks_.emplace_back(run, rank);
            ready_.push_back(rank);
        }
    }

    Findings run(const Progress &progress) {
        int64_t turns = 0;
        do {
            for (; !ready_.empty(); ready_.pop_front()) {
                take_turn(ready_.front());
                if (++turns % 65536 == 0 && progress) {
                    progress("matching messages", ended_, static_cast<int64_t>(ranks_.size()));
                }
            }
        } while (break_stall());
        for (auto &[key, channel] : channels_) {
            findings_.matches[key] = std::move(channel.matches);
        }
        return std::move(findings_);
    }

private:
    using Kind = Pending::Kind;

    // Turns are short, so that no rank runs far ahead and piles up unmatched calls.
    void take_turn(int64_t number) {
        constexpr int longest_turn = 256;
        Rank &rank = ranks_[number];
        for (int turn = 0; turn < longest_turn && rank.blocked == 0 && rank.stream; ++turn) {
            if (const Event *event = rank.stream->next()) {
                step(rank, number, *event);
            } else {
                rank.stream.reset();
                ++ended_;
                for (Handle &window : rank.windows) {
                    lose_window(window);
                }
            }
        }
        rank.scheduled = false;
        wake(number);
    }

    void wake(int64_t number) {
        Rank &rank = ranks_[number];
        if (rank.blocked == 0 && rank.stream && !rank.scheduled) {
            rank.scheduled = true;
            ready_.push_back(number);
        }
    }

    void step(Rank &rank, int64_t number, const Event &event) {
        rank.clock_ns = static_cast<int64_t>(static_cast<uint64_t>(rank.clock_ns) + event.gap_ns + event.duration_ns);
        ++rank.index;
        if (event.op == Op::wait) {
            for (const int64_t slot : event.list) {
                Request &request = grown_to(rank.requests, slot);
                rank.blocked += request.open > 0 && !std::exchange(request.awaited, true) ? 1 : 0;
            }
            return;
        }
        Pending call;
        call.op = event.op;
        call.site = event.site;
        call.rank = number;
        call.index = rank.index;
        call.end_ns = rank.clock_ns;
        call.request = event.request;
        if (const int64_t slot = event.op == Op::mprobe ? event.made : event.request; slot != none) {
            grown_to(rank.requests, slot) = {rank.index};
        }
        if (makes_comm(event.op)) {
            make_comm(rank, call, event);
        } else if (is_one_sided(event.op)) {
            use_window(rank, call, event);
        } else if (is_io(event.op)) {
            use_file(rank, call, event);
        } else if (is_lost(rank, event.comm)) {
            drop(call, "is on a communicator that was not made");
        } else if (is_collective(event.op)) {
            arrive(call, event, rank.comms[event.comm], 0);
        } else if (event.op >= Op::send && event.op <= Op::mprobe) {
            exchange(call, event, rank.comms[event.comm].id);
        }
    }

    static bool is_lost(const Rank &rank, int64_t comm) {
        return static_cast<size_t>(comm) < rank.lost_comms.size() && rank.lost_comms[comm] != 0;
    }

    void exchange(Pending &call, const Event &event, uint64_t comm) {
        const ChannelKey::Kind kind = ChannelKey::kind_of(event);
        if (event.receives() || (event.op == Op::probe && event.from != none)) {
            call.kind = event.op == Op::probe ? Kind::probe : Kind::receive;
            call.bytes = event.recv_bytes;
            post(call, {comm, event.from, call.rank, kind}, event.recv_tag);
        }
        if (event.sends()) {
            const auto &buffered = findings_.buffered_bytes;
            const auto site = buffered.empty() ? buffered.end() : buffered.find(event.site);
            call.kind = Kind::send;
            call.bytes = event.bytes;
            call.may_leave = event.mode != Mode::synchronous;
            call.released = event.has(Flag::detached) || event.mode == Mode::buffered || event.count > 0 ||
                            (call.may_leave && site != buffered.end() && event.bytes <= site->second);
            post(call, {comm, call.rank, event.to, kind}, event.tag);
        }
    }

    void post(Pending &call, const ChannelKey &key, int64_t tag) {
        Channel &channel = channels_[key];
        const bool sends = call.kind == Kind::send;
        call.channel = &channel;
        call.peer = sends ? key.dst : key.src;
        call.tag = tag;
        call.place = sends ? channel.sent++ : call.kind == Kind::probe ? channel.posted : channel.posted++;
        PendingQueue &queue = channel.queue(tag);
        if (sends && !queue.empty() && queue.front()->kind == Kind::probe) {
            Pending &probe = *queue.front();
            match(call, probe);
            queue.remove(probe);
            finish(probe);
        }
        Pending *other = queue.front();
        if (other == nullptr || (other->kind == Kind::send) == sends) {
            return queue.push(hold(call));
        }
        sends ? match(call, *other) : match(*other, call);
        if (call.kind != Kind::probe) {
            queue.remove(*other);
            channel.tidy(tag);
            finish(*other);
        }
    }

    void match(const Pending &send, const Pending &receive) {
        if (receive.kind == Kind::probe) {
            if (send.place != receive.place) {
                amend(receive).probed = send.place;
            }
            return;
        }
        send.channel->note_match(send.place, receive.place);
        if (send.bytes != receive.bytes && strict_) {
            throw Mismatch(receive.site, "rank " + std::to_string(receive.rank) + " expects " +
                                             std::to_string(receive.bytes) + " bytes here, but rank " +
                                             std::to_string(send.rank) + " sends " + std::to_string(send.bytes) +
                                             " on line " + std::to_string(send.site) + "; give both the same size");
        }
        if (send.bytes != receive.bytes) {
            amend(receive).recv_bytes = send.bytes;
        }
    }

    // `salt` keeps apart the collectives of a communicator, of its windows and of its files.
    void arrive(Pending &call, const Event &event, const Comm &comm, uint64_t salt) {
        Meeting &meeting = meetings_[comm.id + salt];
        const bool own_side_first = comm.remote.size() == 0 || comm.members[0] < comm.remote[0];
        if (meeting.ranks.empty()) {
            for (const Group *side :
                 {own_side_first ? &comm.members : &comm.remote, own_side_first ? &comm.remote : &comm.members}) {
                for (int64_t place = 0; place < side->size(); ++place) {
                    meeting.ranks.push_back((*side)[place]);
                }
            }
            meeting.queues.resize(meeting.ranks.size());
        }
        call.kind = Kind::collective;
        call.meeting = &meeting;
        call.place = comm.members.index(call.rank);
        if (call.place == none) {
            return drop(call, "is on a communicator that does not hold it");
        }
        call.place += own_side_first ? 0 : comm.remote.size();
        call.signature = collective_signature(event, comm, with_sizes_);
        call.balance = with_sizes_ ? collective_balance(event, comm, call.rank) : 0;
        call.may_leave = may_leave_early(event, call.rank);
        meeting.arrived += meeting.queues[call.place].empty() ? 1 : 0;
        meeting.queues[call.place].push(hold(call));
        while (meeting.arrived == meeting.ranks.size()) {
            meet(meeting);
        }
    }

    void meet(Meeting &meeting) {
        Pending *earliest = meeting.queues[0].front();
        const Pending *first = earliest;
        const Pending *odd = nullptr;
        uint64_t balance = 0;
        for (const PendingQueue &queue : meeting.queues) {
            odd = odd == nullptr && queue.front()->signature != first->signature ? queue.front() : odd;
            earliest = queue.front()->end_ns < earliest->end_ns ? queue.front() : earliest;
            balance += queue.front()->balance;
        }
        if (odd != nullptr) {
            return give_up(strict_ ? *meeting.queues[odd->place].front() : *earliest,
                           "differs in kind, root or size from rank " + std::to_string(first->rank) + "'s " +
                               std::string(op_info(first->op).name) + " on line " + std::to_string(first->site));
        }
        if (balance != 0) {
            return give_up(*earliest, "has sizes or members that the other ranks do not agree with");
        }
        for (PendingQueue &queue : meeting.queues) {
            Pending &call = *queue.front();
            leave_queue(call);
            finish(call);
        }
    }

    void make_comm(Rank &rank, Pending &call, const Event &event) {
        const bool lost = is_lost(rank, event.comm);
        const Comm parent = rank.comms[event.comm];
        rank.comms.follow(event);
        if ((call.slot = event.made) != none) {
            grown_to(rank.lost_comms, event.made) = 0;
        }
        if (lost) {
            drop(call, "is on a communicator that was not made");
        } else if (event.op != Op::comm_group && event.op != Op::comm_inter) {
            arrive(call, event, parent, 0);
        } else if (event.made != none) {
            arrive(call, event, rank.comms[event.made], 0);
        }
    }

    void use_file(Rank &rank, Pending &call, const Event &event) {
        const bool opens = event.op == Op::open;
        if ((call.slot = opens ? event.made : event.handle) == none) {
            return;
        }
        Handle &file = grown_to(rank.files, call.slot);
        if (opens) {
            file = Handle();
            file.collective = event.api == Api::mpiio || event.api == Api::hdf5;
            file.usable = !is_lost(rank, event.comm);
            file.comm = rank.comms[event.comm];
        }
        const bool moves = event.op == Op::read || event.op == Op::write;
        if (!file.usable) {
            drop(call, "is on a file that was not opened");
        } else if (file.collective && (moves ? event.has(Flag::collective) : !event.has(Flag::local))) {
            arrive(call, event, file.comm, 1);
        }
    }

    void use_window(Rank &rank, Pending &call, const Event &event) {
        call.slot = event.op == Op::win_create ? event.made : event.handle;
        Handle &window = grown_to(rank.windows, call.slot);
        if (event.op == Op::win_create) {
            window = Handle();
            window.usable = !is_lost(rank, event.comm);
            window.comm = rank.comms[event.comm];
        }
        settle_epochs(window);
        if (!window.usable || !in_epoch(window, event.op)) {
            return note_drop(call, window.usable ? "is outside the epoch that it needs" : "has no window");
        }
        const bool access = event.op >= Op::put && event.op <= Op::get_accumulate;
        if (event.op >= Op::win_post || (access && window.locks == 0)) {
            window.unclosed.push_back(call);
        }
        window.locks += static_cast<int>(event.op == Op::lock) - static_cast<int>(event.op == Op::unlock);
        window.fenced = window.fenced || event.op == Op::fence;
        window.closing = event.op == Op::fence || event.op == Op::win_complete || event.op == Op::win_wait;
        if (event.op == Op::win_create || event.op == Op::win_free || event.op == Op::fence) {
            arrive(call, event, window.comm, 2);
        } else if (event.op >= Op::win_post) {
            signal(window, call, event);
        }
    }

    // The call that was closing an epoch has returned, or the window would be lost.
    static void settle_epochs(Handle &window) {
        if (std::exchange(window.closing, false) && !window.accessing && !window.exposed) {
            window.unclosed.clear();
        }
    }

    static bool in_epoch(const Handle &window, Op op) {
        if (op >= Op::put && op <= Op::get_accumulate) {
            return window.fenced || window.accessing || window.locks > 0;
        }
        return op == Op::unlock || op == Op::flush ? window.locks > 0
               : op == Op::win_complete            ? window.accessing
                                                   : op != Op::win_wait || window.exposed;
    }

    // A post tells each origin that it may start, and a complete tells each target that its wait may end.
    void signal(Handle &window, Pending &call, const Event &event) {
        const bool opens = event.op == Op::win_post || event.op == Op::win_start;
        const bool target = event.op == Op::win_post || event.op == Op::win_wait;
        std::vector<int64_t> &peers = target ? window.origins : window.targets;
        (target ? window.exposed : window.accessing) = opens;
        if (opens) {
            peers.assign(event.list.begin(), event.list.end());
        }
        const ChannelKey::Kind kind = opens ? ChannelKey::Kind::exposure : ChannelKey::Kind::completion;
        call.released = opens == target;
        call.kind = call.released ? Kind::send : Kind::receive;
        for (const int64_t peer : peers) {
            post(call, {window.comm.id, call.released ? call.rank : peer, call.released ? peer : call.rank, kind}, 0);
        }
    }

    void lose_window(Handle &window) {
        settle_epochs(window);
        window.usable = false;
        for (const Pending &call : std::exchange(window.unclosed, {})) {
            note_drop(call, "is in an epoch that never closes");
        }
    }

    Pending &hold(const Pending &call) {
        Rank &rank = ranks_[call.rank];
        if (!call.released) {
            call.request == none ? ++rank.blocked : ++rank.requests[call.request].open;
        }
        return pool_.add(call);
    }

    bool holds_up_rank(const Pending &call) const {
        const Request *request = call.request == none ? nullptr : &ranks_[call.rank].requests[call.request];
        return !call.released && (request == nullptr || (request->index == call.index && request->awaited));
    }

    void release(Pending &call) {
        Rank &rank = ranks_[call.rank];
        if (std::exchange(call.released, true)) {
            return;
        }
        if (call.request == none) {
            --rank.blocked;
        } else if (Request &request = rank.requests[call.request]; request.index == call.index) {
            rank.blocked -= --request.open == 0 && request.awaited ? 1 : 0;
        }
        wake(call.rank);
    }

    void finish(Pending &call) {
        release(call);
        pool_.remove(call);
    }

    static void leave_queue(Pending &call) {
        call.queue->remove(call);
        if (call.meeting != nullptr) {
            call.meeting->arrived -= call.queue->empty() ? 1 : 0;
        } else {
            call.channel->tidy(call.tag);
        }
    }

    Amendment &amend(const Pending &call) { return findings_.amendments[call.rank][call.index]; }

    void note_drop(const Pending &call, const std::string &why) {
        if (strict_) {
            const bool receives = call.op == Op::sendrecv && call.kind == Kind::receive;
            const std::string peer = call.peer == none
                                         ? ""
                                         : (call.kind == Kind::send ? " to rank " : " from rank ") +
                                               std::to_string(call.peer) + " with tag " + std::to_string(call.tag);
            throw Mismatch(call.site, "rank " + std::to_string(call.rank) + "'s " +
                                          std::string(receives ? "receive" : op_info(call.op).name) + peer + " " + why);
        }
        Amendment &amendment = amend(call);
        const bool half = call.op == Op::sendrecv && call.kind != Kind::unused;
        bool &dropped = !half                     ? amendment.dropped
                        : call.kind == Kind::send ? amendment.send_dropped
                                                  : amendment.receive_dropped;
        findings_.dropped_events += std::exchange(dropped, true) ? 0 : 1;
    }

    // Drops the call, and what it would have made.
    void drop(const Pending &call, const std::string &why) {
        note_drop(call, why);
        Rank &rank = ranks_[call.rank];
        if (makes_comm(call.op) && call.slot != none) {
            rank.lost_comms[call.slot] = 1;
        } else if (is_one_sided(call.op) && !call.released) {
            rank.windows[call.slot].closing = false;
            lose_window(rank.windows[call.slot]);
        } else if (call.op == Op::open) {
            rank.files[call.slot].usable = false;
        }
    }

    void give_up(Pending &call, const std::string &why) {
        drop(call, why);
        leave_queue(call);
        finish(call);
    }

    bool is_hopeless(const Pending &call) {
        Meeting *meeting = call.meeting;
        if (meeting == nullptr) {
            return !ranks_[call.peer].stream;
        }
        if (std::exchange(meeting->looked_at, stalls_) != stalls_) {
            for (size_t place = 0; place < meeting->ranks.size() && !meeting->deserted; ++place) {
                meeting->deserted = meeting->queues[place].empty() && !ranks_[meeting->ranks[place]].stream;
            }
        }
        return meeting->deserted;
    }

    // False once there is nothing left to do.
    bool break_stall() {
        ++stalls_;
        // Small sends are the likeliest to have been buffered. Of the rest, the call that returned first cannot
        // have been waiting for any of the others.
        const auto order = [](const Pending &call) {
            const int step = !call.may_leave ? 2 : call.kind == Kind::send ? 0 : 1;
            return std::tuple(step, step == 0 ? call.bytes : call.end_ns, call.rank, call.index);
        };
        Pending *chosen = nullptr;
        std::vector<Pending *> hopeless;
        for (Pending &call : pool_.all()) {
            if (call.kind != Kind::unused && is_hopeless(call)) {
                hopeless.push_back(&call);
            } else if (call.kind != Kind::unused && holds_up_rank(call)) {
                chosen = chosen == nullptr || order(call) < order(*chosen) ? &call : chosen;
            }
        }
        for (Pending *call : hopeless) {
            give_up(*call, call->meeting != nullptr ? "is never joined by all the others" : "has no partner");
        }
        if (!hopeless.empty() || chosen == nullptr) {
            return !hopeless.empty();
        }
        if (!chosen->may_leave) {
            give_up(*chosen, "waits for ever: the ranks wait for each other");
        } else if (chosen->kind == Kind::send) {
            // Every send of the site up to a usual eager limit is treated alike, so that loops stay loops.
            constexpr int64_t usual_eager_bytes = 65536;
            int64_t &limit = findings_.buffered_bytes[chosen->site];
            limit = std::max({limit, 2 * chosen->bytes, usual_eager_bytes});
            release_alike(*chosen, limit);
        } else {
            release_alike(*chosen, 0);
        }
        return true;
    }

    void release_alike(const Pending &chosen, int64_t bytes) {
        for (Pending &call : pool_.all()) {
            if (call.kind == chosen.kind && call.may_leave && call.site == chosen.site && call.bytes <= bytes) {
                release(call);
            }
        }
    }

    bool strict_;
    bool with_sizes_;
    std::deque<Rank> ranks_;
    std::deque<int64_t> ready_;
    int64_t ended_ = 0;
    int64_t stalls_ = 0;
    PendingPool pool_;
    std::unordered_map<ChannelKey, Channel, ChannelKey::Hash> channels_;
    std::unordered_map<uint64_t, Meeting> meetings_;
    Findings findings_;
};

} // namespace

Findings dry_run(const Source &run, bool strict, const Progress &progress) { return DryRun(run, strict).run(progress); }

} // namespace motifdeck
