#include "model/tape_store.hpp"

#include "model/legs.hpp"

#include <map>
#include <tuple>

namespace motifdeck::extract {
namespace {

void describe(Burst &burst) {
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
        if (at + 1 == burst.actions.size() || group_of(burst.actions[at + 1]->event) != group_of(event)) {
            burst.essence = chain(burst.essence, mix(std::exchange(group, 0), static_cast<uint64_t>(group_of(event))));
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
    burst.marks = leg_marks(burst);
    if (const Action &first = *burst.actions[0]; burst.is == Burst::Is::collective && first.comm.members.size() > 1) {
        const Op op = first.event.op;
        const auto members = static_cast<double>(first.comm.members.size());
        const bool to_each = op == Op::alltoall || op == Op::allgather || op == Op::gather || op == Op::scatter;
        burst.hops = std::log2(members);
        burst.copies = to_each ? members - 1 : has_shares(op) ? 1 : burst.hops;
    }
}

void pack_group(std::string &bytes, const Group &group) {
    std::vector<int64_t> ranks(group.is_consecutive() ? 0 : group.size());
    for (size_t at = 0; at < ranks.size(); ++at) {
        ranks[at] = group[static_cast<int64_t>(at)];
    }
    pack_all(bytes, ranks);
    pack_all(bytes, std::array{group[0], group.size()});
}

Group unpack_group(Unpacker &from) {
    const std::vector<int64_t> ranks = from.all();
    const std::vector<int64_t> range = from.all();
    return ranks.empty() ? Group(range[0], range[1]) : Group(List(ranks));
}

} // namespace

const Action &TapeStore::add_action(Action action) {
    const std::lock_guard lock(mutex_);
    const Action *&stored = actions_[action.hash];
    return *(stored = stored != nullptr ? stored : &tape_.actions.emplace_back(std::move(action)));
}

const Burst &TapeStore::add_burst(Burst::Is is, const std::vector<const Action *> &actions) {
    const std::lock_guard lock(mutex_);
    const auto [stored, is_new] =
        bursts_.try_emplace(burst_hash(is, actions.data(), actions.size()), static_cast<Id>(tape_.bursts.size()));
    if (is_new) {
        Burst &burst = tape_.bursts.emplace_back();
        burst.is = is;
        burst.number = stored->second;
        burst.actions = actions;
        describe(burst);
    }
    return tape_.bursts[stored->second];
}

Tape TapeStore::take() {
    for (const RankTape &rank : tape_.ranks) {
        tape_.messages += rank.messages;
        for (const RankTape::Traffic &traffic : rank.sent) {
            tape_.bytes += traffic.bytes;
        }
    }
    return std::move(tape_);
}

std::string TapeStore::packed_bursts() const {
    std::string bytes;
    pack(bytes, none);
    pack(bytes, static_cast<int64_t>(tape_.actions.size()));
    for (const Action &action : tape_.actions) {
        pack_raw(bytes, static_cast<const ActionFacts *>(&action), 1);
        for (const auto *list : {&action.list, &action.recv_list, &action.comm.destinations, &action.comm.sources}) {
            pack_all(bytes, *list);
        }
        pack(bytes, static_cast<int64_t>(action.comm.id));
        pack_group(bytes, action.comm.members);
        pack_group(bytes, action.comm.remote);
    }
    pack(bytes, static_cast<int64_t>(tape_.bursts.size()));
    for (const Burst &burst : tape_.bursts) {
        pack(bytes, static_cast<int64_t>(burst.is));
        std::vector<uint64_t> hashes(burst.actions.size());
        std::transform(burst.actions.begin(), burst.actions.end(), hashes.begin(),
                       [](const Action *action) { return action->hash; });
        pack_all(bytes, hashes);
    }
    return bytes;
}

void TapeStore::send(const Team::Send &send) {
    // Small enough to stay in the cache, and for the leader to unpack one piece while the next is packed.
    constexpr size_t piece_bytes = size_t{1} << 20U;
    send(packed_bursts());
    std::string bytes;
    for (int64_t rank = 0; rank < tape_.size(); ++rank) {
        if (const RankTape &own = tape_.ranks[rank]; std::exchange(is_unsent_[rank], 0) != 0) {
            pack(bytes, rank);
            pack_raw(bytes, static_cast<const RankTotals *>(&own), 1);
            pack_raw(bytes, own.entries.data(), own.entries.size());
            pack_raw(bytes, own.numbers.data(), own.numbers.size());
            pack_raw(bytes, own.legs.data(), own.legs.size());
            pack_raw(bytes, own.sent.data(), own.sent.size());
        }
        if (bytes.size() >= piece_bytes || rank + 1 == tape_.size()) {
            send(bytes);
            bytes.clear();
        }
    }
}

void TapeStore::add_bursts(Unpacker &from) {
    for (int64_t left = from.next(); left > 0; --left) {
        Action action;
        static_cast<ActionFacts &>(action) = from.raw<std::vector<ActionFacts>>()[0];
        for (auto *list : {&action.list, &action.recv_list, &action.comm.destinations, &action.comm.sources}) {
            *list = from.all();
        }
        action.comm.id = from.next();
        action.comm.members = unpack_group(from);
        action.comm.remote = unpack_group(from);
        add_action(std::move(action));
    }
    sent_bursts_.resize(from.next());
    for (Id &burst : sent_bursts_) {
        const auto is = static_cast<Burst::Is>(from.next());
        std::vector<const Action *> actions;
        for (const int64_t hash : from.all()) {
            actions.push_back(actions_.at(hash));
        }
        burst = add_burst(is, actions).number;
    }
}

void TapeStore::receive(const std::string &piece) {
    for (Unpacker from(piece); !from.done();) {
        const int64_t rank = from.next();
        if (rank == none) {
            add_bursts(from);
            continue;
        }
        RankTape &own = tape_.ranks[rank];
        static_cast<RankTotals &>(own) = from.raw<std::vector<RankTotals>>()[0];
        own.entries = from.raw<std::vector<TapeEntry>>();
        own.numbers = from.raw<std::string>();
        own.legs = from.raw<std::string>();
        own.sent = from.raw<std::vector<RankTape::Traffic>>();
        for (TapeEntry &entry : own.entries) {
            entry.burst = sent_bursts_[entry.burst];
        }
    }
}

} // namespace motifdeck::extract
