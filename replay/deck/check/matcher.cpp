#include "deck/check/matcher.hpp"

#include "deck/check/agreement.hpp"
#include "deck/events/vocabulary.hpp"

#include <tuple>
#include <utility>

namespace motifdeck {

Matcher::Matcher(const RunInfo &run, bool strict, Stopwatch *stopwatch, std::function<void(const Pending &)> on_lost)
    : strict_(strict), with_sizes_(strict || !run.complete), stopwatch_(stopwatch), on_lost_(std::move(on_lost)),
      ranks_(run.ranks) {
    findings_.amendments.resize(run.ranks);
    for (int64_t rank = 0; rank < run.ranks; ++rank) {
        wake(rank);
    }
}

Findings Matcher::findings() && {
    for (auto &[key, channel] : channels_) {
        findings_.matches[key] = std::move(channel.matches);
    }
    return std::move(findings_);
}

int64_t Matcher::next_rank() {
    while (!ready_.empty()) {
        const int64_t rank = ready_.front();
        ready_.pop_front();
        ranks_[rank].scheduled = false;
        if (!ranks_[rank].ended && !is_blocked(rank)) {
            return rank;
        }
    }
    return none;
}

void Matcher::wait(int64_t number, List slots) {
    RankState &rank = ranks_[number];
    for (const int64_t slot : slots) {
        Request &request = grown_to(rank.requests, slot);
        rank.blocked += request.open > 0 && !std::exchange(request.awaited, true) ? 1 : 0;
    }
}

void Matcher::wake(int64_t number) {
    RankState &rank = ranks_[number];
    if (rank.blocked == 0 && !rank.ended && !rank.scheduled) {
        rank.scheduled = true;
        ready_.push_back(number);
    }
}

void Matcher::exchange(Pending &call, const Event &event, uint64_t comm) {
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

Channel &Matcher::channel_for(int64_t rank, const ChannelKey &key) {
    Channel *first = nullptr;
    Channel **&next = ranks_[rank].next_channel;
    Channel *&expected = next != nullptr ? *next : first;
    if (expected == nullptr || !(expected->key == key)) {
        expected = &channels_[key];
        expected->key = key;
    }
    next = rank == key.src ? &expected->next_of_sender : &expected->next_of_receiver;
    return *expected;
}

void Matcher::post(Pending &call, const ChannelKey &key, int64_t tag) {
    Channel &channel = channel_for(call.rank, key);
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

void Matcher::match(const Pending &send, const Pending &receive) {
    if (receive.kind == Kind::probe) {
        if (send.place != receive.place) {
            amend(receive).probed = send.place;
        }
        return;
    }
    send.channel->note_match(send.place, receive.place);
    if (stopwatch_ != nullptr) {
        stopwatch_->hold_until(receive.rank, receive.request, send.end_ns);
    }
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

void Matcher::arrive(Pending &call, const Event &event, const Comm &comm, uint64_t salt) {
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
        return note_drop(call, "is on a communicator that does not hold it");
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

void Matcher::meet(Meeting &meeting) {
    Pending *earliest = meeting.queues[0].front();
    const Pending *first = earliest;
    const Pending *odd = nullptr;
    uint64_t balance = 0;
    int64_t latest_ns = 0;
    for (const PendingQueue &queue : meeting.queues) {
        odd = odd == nullptr && queue.front()->signature != first->signature ? queue.front() : odd;
        earliest = queue.front()->end_ns < earliest->end_ns ? queue.front() : earliest;
        balance += queue.front()->balance;
        latest_ns = std::max(latest_ns, queue.front()->end_ns);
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
        if (stopwatch_ != nullptr && !call.released) {
            stopwatch_->hold_until(call.rank, call.request, latest_ns);
        }
        leave_queue(call);
        finish(call);
    }
}

Pending &Matcher::hold(const Pending &call) {
    RankState &rank = ranks_[call.rank];
    if (!call.released) {
        call.request == none ? ++rank.blocked : ++rank.requests[call.request].open;
    }
    return pool_.add(call);
}

bool Matcher::holds_up_rank(const Pending &call) const {
    const Request *request = call.request == none ? nullptr : &ranks_[call.rank].requests[call.request];
    return !call.released && (request == nullptr || (request->index == call.index && request->awaited));
}

void Matcher::release(Pending &call) {
    RankState &rank = ranks_[call.rank];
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

void Matcher::finish(Pending &call) {
    release(call);
    pool_.remove(call);
}

void Matcher::leave_queue(Pending &call) {
    call.queue->remove(call);
    if (call.meeting != nullptr) {
        call.meeting->arrived -= call.queue->empty() ? 1 : 0;
    } else {
        call.channel->tidy(call.tag);
    }
}

Amendment &Matcher::amend(const Pending &call) { return findings_.amendments[call.rank][call.index]; }

void Matcher::note_drop(const Pending &call, const std::string &why) {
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

void Matcher::give_up(Pending &call, const std::string &why) {
    note_drop(call, why);
    on_lost_(call);
    leave_queue(call);
    finish(call);
}

bool Matcher::is_hopeless(const Pending &call) {
    Meeting *meeting = call.meeting;
    if (meeting == nullptr) {
        return ranks_[call.peer].ended;
    }
    if (std::exchange(meeting->looked_at, stalls_) != stalls_) {
        for (size_t place = 0; place < meeting->ranks.size() && !meeting->deserted; ++place) {
            meeting->deserted = meeting->queues[place].empty() && ranks_[meeting->ranks[place]].ended;
        }
    }
    return meeting->deserted;
}

bool Matcher::break_stall() {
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

void Matcher::release_alike(const Pending &chosen, int64_t bytes) {
    for (Pending &call : pool_.all()) {
        if (call.kind == chosen.kind && call.may_leave && call.site == chosen.site && call.bytes <= bytes) {
            release(call);
        }
    }
}

} // namespace motifdeck
