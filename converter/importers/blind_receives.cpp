#include "importers/blind_receives.hpp"

#include "deck/base/random.hpp"
#include "importers/channel.hpp"
#include "importers/numbers.hpp"

#include <algorithm>
#include <utility>

namespace motifdeck::importers {
namespace {

// A message, or a named receive, by its place in its channel.
struct Place {
    BlindChannel *channel = nullptr;
    size_t index = 0;
};

// What one rank's messages are, in every rehearsal.
struct Mail {
    std::map<std::tuple<int32_t, int32_t, int32_t>, BlindChannel> channels;
    // By the rank's own sends: where each goes.
    std::vector<std::pair<int64_t, BlindChannel *>> routes;
    // By the rank's own receives; null for a blind one.
    std::vector<Place> named;
    int64_t blind = 0;
};

bool is_blind(const LoggedMessage &receive) {
    return receive.comm == none && receive.state != LoggedMessage::State::dropped;
}

std::vector<Mail> sort_mail(const Log &log) {
    std::vector<Mail> mail(log.info.ranks);
    std::vector<ByNumber<int32_t>> comms_by_id(log.info.ranks);
    for (int64_t rank = 0; rank < log.info.ranks; ++rank) {
        const RankLog &own = log.ranks[rank];
        for (size_t index = 0; index < own.comms.size(); ++index) {
            comms_by_id[rank][own.comms[index].id] = static_cast<int32_t>(index);
        }
        Mail &own_mail = mail[rank];
        for (const LoggedMessage &receive : own.receives) {
            Place &place = own_mail.named.emplace_back();
            if (receive.state != LoggedMessage::State::dropped && receive.comm != none) {
                place.channel = &own_mail.channels[{receive.comm, receive.peer, receive.tag}];
                place.index = place.channel->named.size();
                place.channel->named.push_back({static_cast<int64_t>(own_mail.named.size()) - 1, receive.bytes});
            }
            own_mail.blind += is_blind(receive) ? 1 : 0;
        }
    }
    for (int64_t rank = 0; rank < log.info.ranks; ++rank) {
        for (const LoggedMessage &send : log.ranks[rank].sends) {
            auto &[to, channel] = mail[rank].routes.emplace_back();
            const Comm &comm = log.ranks[rank].comms[send.comm];
            if (comm.id == 0 || send.state == LoggedMessage::State::dropped) {
                continue;
            }
            to = comm.peers()[send.peer];
            if (const int32_t *index = look_up(comms_by_id[to], comm.id)) {
                const auto from = static_cast<int32_t>(log.ranks[to].comms[*index].peers().index(rank));
                channel = &mail[to].channels[{*index, from, send.tag}];
                channel->pattern = {0, 0, *index, from, send.tag};
                channel->sender = rank;
                channel->sends.push_back({static_cast<int64_t>(mail[rank].routes.size()) - 1, send.bytes});
            }
        }
    }
    return mail;
}

// What became of a blind receive. One without a channel is dropped.
struct Outcome {
    int64_t request;
    int64_t receive;
    const BlindChannel *channel = nullptr;
    int64_t wait = none;
};

// One rank in one rehearsal.
struct Player {
    Player(const Log &log, int64_t rank) : calls(log.spool, log.ranks[rank].threads) {}

    Spool::Merger calls;
    ByNumber<Place> named_requests;
    ByNumber<int64_t> collectives_on;

    std::deque<Place> inbox;
    // The blind receives in the order posted. Those from `decided` on are open.
    std::vector<Outcome> blind;
    size_t decided = 0;
    ByNumber<int64_t> due_at;
    // How many open ones should have completed by now.
    int64_t due = 0;
    // Blind receives beyond the messages for them; messages for each blind receive; and how far the rank lags that.
    int64_t surplus = 0;
    double share = 1;
    double owed = 0;

    // What holds it up, if `blocked`.
    bool blocked = false;
    std::vector<Place> awaited;
    int64_t wait = none;
    bool wait_has_message = false;
    uint64_t meeting = 0;
    int64_t leave_ns = 0;
};

class Rehearsal {
public:
    Rehearsal(Log &log, std::vector<Mail> &mail) : log_(log), mail_(mail) {
        for (int64_t rank = 0; rank < log.info.ranks; ++rank) {
            Player &player = players_.emplace_back(log, rank);
            int64_t messages = 0;
            for (auto &[pattern, channel] : mail[rank].channels) {
                messages += channel.reset();
            }
            player.surplus = mail[rank].blind - messages;
            player.share = static_cast<double>(messages) / static_cast<double>(std::max<int64_t>(mail[rank].blind, 1));
            ready_.push_back(rank);
        }
    }

    // Returns the channels on which blind receives took messages that named ones should have had.
    std::vector<BlindChannel *> play() {
        while (!ready_.empty() || break_stall()) {
            for (const int64_t rank : std::exchange(ready_, {})) {
                run(rank);
            }
            // Ranks that do the same send to the same side first, so each receiver hears from its sides in one order.
            std::stable_sort(sent_.begin(), sent_.end(), [](const Sent &a, const Sent &b) { return a.turn < b.turn; });
            for (const Sent &sent : std::exchange(sent_, {})) {
                players_[sent.to].inbox.push_back({sent.channel, sent.channel->arrived++});
                stirred_.push_back(sent.to);
            }
            for (const int64_t rank : std::exchange(stirred_, {})) {
                if (players_[rank].blocked && settle(rank, false)) {
                    ready_.push_back(rank);
                }
            }
        }
        for (int64_t rank = 0; rank < log_.info.ranks; ++rank) {
            Player &player = players_[rank];
            player.wait = none;
            while (player.decided < player.blind.size() && receive(player)) {
            }
            for (auto &[pattern, channel] : mail_[rank].channels) {
                if (channel.is_mixed() && !channel.reserved && !channel.is_in_order()) {
                    robbed_.push_back(&channel);
                }
            }
        }
        return robbed_;
    }

    // Writes the outcomes into the log.
    void keep() const {
        for (int64_t rank = 0; rank < log_.info.ranks; ++rank) {
            RankLog &own = log_.ranks[rank];
            int64_t placed = 0;
            for (const auto &[request, index, channel, wait] : players_[rank].blind) {
                LoggedMessage &receive = own.receives[index];
                own.guessed_waits[request] = wait;
                receive.state = wait == none ? LoggedMessage::State::unfinished : LoggedMessage::State::done;
                if (channel == nullptr) {
                    receive.state = LoggedMessage::State::dropped;
                    continue;
                }
                receive.comm = channel->pattern.comm;
                receive.peer = channel->pattern.peer;
                receive.tag = channel->pattern.tag;
                ++placed;
            }
            log_.omit("irecv_senders_assumed", placed);
            log_.omit("receives_taken_as_proc_null", mail_[rank].blind - placed);
        }
    }

private:
    struct Sent {
        // Its place among its sender's messages of this round.
        int64_t turn;
        int64_t to;
        BlindChannel *channel;
    };

    // Takes the rank to its next blocking call. One that follows another without a post between is of the same round.
    void run(int64_t rank) {
        Player &player = players_[rank];
        int64_t turn = 0;
        while (const Spool::Reader *reader = player.calls.next()) {
            const Event &call = reader->call;
            if (call.op == Op::send || call.op == Op::recv || call.op == Op::sendrecv) {
                post(rank, call, turn++);
            } else if (call.op == Op::wait) {
                enter_wait(player, call);
            } else if (is_collective(call.op) && call.request == none) {
                enter_collective(rank, call);
            }
            if (player.awaited.empty() && player.wait == none && player.meeting == 0) {
                continue;
            }
            player.blocked = true;
            player.leave_ns = reader->enter_ns + call.duration_ns;
            if (turn > 0 || !settle(rank, false)) {
                return stirred_.push_back(rank);
            }
        }
    }

    void post(int64_t rank, const Event &call, int64_t turn) {
        Player &player = players_[rank];
        RankLog &own = log_.ranks[rank];
        const int64_t wait = call.request == none ? none : own.guessed_waits[call.request];
        if (call.handle != none) {
            if (const auto [to, channel] = mail_[rank].routes[call.handle]; channel != nullptr) {
                sent_.push_back({turn, to, channel});
            }
            if (wait != none && own.sends[call.handle].state == LoggedMessage::State::unfinished) {
                own.sends[call.handle].state = LoggedMessage::State::done;
            }
        }
        if (call.made == none) {
            return;
        }
        if (is_blind(own.receives[call.made])) {
            player.blind.push_back({call.request, call.made});
            ++player.due_at[wait];
        } else if (const Place place = mail_[rank].named[call.made]; place.channel != nullptr && call.request != none) {
            player.named_requests[call.request] = place;
        } else if (place.channel != nullptr) {
            player.awaited.push_back(place);
        }
    }

    static void enter_wait(Player &player, const Event &call) {
        for (const int64_t request : call.list) {
            if (const Place *place = look_up(player.named_requests, request)) {
                player.awaited.push_back(*place);
                player.named_requests.erase(request);
            }
        }
        if (call.handle == none) {
            return;
        }
        const int64_t newly_due = player.due_at[call.handle];
        player.due_at.erase(call.handle);
        player.due += newly_due;
        player.owed += player.share * static_cast<double>(newly_due);
        player.wait = player.due > 0 ? call.handle : none;
        player.wait_has_message = false;
    }

    void enter_collective(int64_t rank, const Event &call) {
        const Comm &comm = log_.ranks[rank].comms[call.comm];
        if (comm.id == 0 || comm.remote.size() > 0 || comm.members.size() < 2) {
            return;
        }
        const uint64_t key = mix(comm.id, players_[rank].collectives_on[call.comm]++) | 1U;
        players_[rank].meeting = key;
        if (++arrivals_[key] < comm.members.size()) {
            return;
        }
        arrivals_.erase(key);
        for (int64_t place = 0; place < comm.members.size(); ++place) {
            if (Player &member = players_[comm.members[place]]; member.meeting == key) {
                member.meeting = 0;
                stirred_.push_back(comm.members[place]);
            }
        }
    }

    // Gives the oldest blind receive the earliest free message, if one has arrived.
    static bool receive(Player &player) {
        Outcome &outcome = player.blind[player.decided];
        for (; outcome.channel == nullptr && !player.inbox.empty(); player.inbox.pop_front()) {
            if (const auto [channel, index] = player.inbox.front(); channel->take(index, outcome.receive)) {
                outcome.channel = channel;
                outcome.wait = player.wait;
                ++player.decided;
            }
        }
        return outcome.channel != nullptr;
    }

    // Does what can be done for a blocked rank; true if it may go on, as it always may if `forced`.
    bool settle(int64_t rank, bool forced) {
        Player &player = players_[rank];
        while (!player.awaited.empty() && player.awaited.back().channel->serve(player.awaited.back().index)) {
            player.awaited.pop_back();
        }
        if (player.wait != none) {
            for (; player.due > 0 && receive(player); --player.due) {
                player.owed -= 1;
                player.wait_has_message = true;
            }
            player.owed = forced ? std::min(player.owed, 0.0) : player.owed;
            // Its share is rounded to whole messages.
            for (; player.due > 0 && player.surplus > 0 && player.owed <= 0.5; --player.due, --player.surplus) {
                ++player.decided;
            }
            player.wait = forced || player.due == 0 ? none : player.wait;
        }
        if (forced) {
            player.awaited.clear();
            player.meeting = 0;
        }
        player.blocked = !player.awaited.empty() || player.wait != none || player.meeting != 0;
        return !player.blocked;
    }

    // Lets the ranks go on that are likeliest to wait in vain; false if all have ended. Ranks that do the same are let
    // go together, so that they stay alike.
    bool break_stall() {
        const auto doubt = [](const Player &player) {
            return !player.blocked           ? 0
                   : player.wait == none     ? 1
                   : player.wait_has_message ? 4
                   : player.surplus > 0      ? 3
                                             : 2;
        };
        const auto first = std::min_element(players_.begin(), players_.end(), [&](const Player &a, const Player &b) {
            return std::pair(-doubt(a), a.leave_ns) < std::pair(-doubt(b), b.leave_ns);
        });
        const int most = doubt(*first);
        for (int64_t rank = 0; rank < log_.info.ranks && most == 1; ++rank) {
            for (const Place &place : players_[rank].awaited) {
                if (place.channel->is_mixed() && !place.channel->reserved) {
                    robbed_.push_back(place.channel);
                }
            }
        }
        for (int64_t rank = 0; rank < log_.info.ranks && most > 0; ++rank) {
            if (most > 2 ? doubt(players_[rank]) == most : rank == first - players_.begin()) {
                settle(rank, true);
                ready_.push_back(rank);
            }
        }
        return most > 0;
    }

    Log &log_;
    std::vector<Mail> &mail_;
    std::deque<Player> players_;
    std::vector<int64_t> ready_;
    // Blocked ranks for which something may have changed in this round.
    std::vector<int64_t> stirred_;
    std::vector<Sent> sent_;
    ByNumber<int64_t> arrivals_;
    std::vector<BlindChannel *> robbed_;
};

// With a tag of their own, a channel's named receives and their messages pair whatever the blind ones do.
void set_apart(Log &log, int64_t rank, const BlindChannel &channel) {
    const int32_t tag = channel.pattern.tag ^ (1 << 30);
    for (size_t place = 0; place < channel.named.size(); ++place) {
        log.ranks[rank].receives[channel.named[place].index].tag = tag;
        RankLog &sender = log.ranks[channel.sender];
        sender.sends[channel.send_for(place).index].tag = sender.new_tags[channel.send_for(place).index] = tag;
    }
}

} // namespace

void place_blind_receives(Log &log) {
    std::vector<Mail> mail = sort_mail(log);
    // Reserving one channel may upset another. After this many tries all are reserved, which bounds the time.
    constexpr int careful_tries = 3;
    for (int tries = 1;; ++tries) {
        Rehearsal rehearsal(log, mail);
        const std::vector<BlindChannel *> robbed = rehearsal.play();
        if (robbed.empty()) {
            rehearsal.keep();
            break;
        }
        for (BlindChannel *channel : robbed) {
            channel->reserved = true;
        }
        for (int64_t rank = 0; rank < log.info.ranks && tries == careful_tries; ++rank) {
            for (auto &[pattern, channel] : mail[rank].channels) {
                channel.reserved = channel.is_mixed();
            }
        }
    }
    for (int64_t rank = 0; rank < log.info.ranks; ++rank) {
        for (const auto &[pattern, channel] : mail[rank].channels) {
            if (channel.reserved) {
                set_apart(log, rank, channel);
            }
        }
    }
    for (RankLog &rank : log.ranks) {
        const std::vector<int64_t> waits = std::exchange(rank.guessed_waits, {});
        for (size_t request = 0; request < waits.size(); ++request) {
            if (waits[request] != none) {
                rank.completions.emplace_back(waits[request], request);
            }
        }
        std::sort(rank.completions.begin(), rank.completions.end());
    }
}

} // namespace motifdeck::importers
