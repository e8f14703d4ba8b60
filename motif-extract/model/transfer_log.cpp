#include "model/transfer_log.hpp"

#include "deck/base/slots.hpp"

#include <tuple>

namespace motifdeck::extract {

Id TransferLog::open(Id side) {
    grown_to(open_, static_cast<int64_t>(open_sides_.size())).clear();
    open_sides_.push_back(side);
    return open_of_[side] = static_cast<Id>(open_sides_.size() - 1);
}

Id TransferLog::store(const std::vector<Repeated> &transfers) {
    uint64_t hash = 0;
    for (const Repeated &run : transfers) {
        hash = chain(hash, run.bytes + (run.key | uint64_t{run.channel} << 32U) * hash_factor(1) +
                               run.times * hash_factor(2));
    }
    const auto [number, is_new] = end_numbers_(hash);
    if (is_new) {
        packer_.make_room(4 * transfers.size());
        int64_t last_bytes = 0;
        for (const Repeated &run : transfers) {
            packer_.add(run.key);
            packer_.add(run.channel);
            packer_.add(run.bytes - std::exchange(last_bytes, run.bytes));
            packer_.add(run.times);
        }
        packer_.move_to(ends_.emplace_back());
    }
    return number + 1;
}

void TransferLog::end_rank(int64_t rank) {
    std::sort(open_sides_.begin(), open_sides_.end());
    const auto own = static_cast<int32_t>(rank);
    for (const Id side : open_sides_) {
        const Id end = store(open_[std::exchange(open_of_[side], no_id)]);
        const auto peer = static_cast<int32_t>(side / 2);
        side % 2 == 1 ? pairs_.push_back({own, peer, end}) : received_.push_back({peer, own, end});
    }
    open_sides_.clear();
}

void TransferLog::finish() {
    const auto is_before = [](const PairLabel &a, const PairLabel &b) {
        return std::tie(a.src, a.dst) < std::tie(b.src, b.dst);
    };
    std::sort(received_.begin(), received_.end(), is_before);
    std::deque<PairLabel> sent = std::exchange(pairs_, {});
    // Most pairs have only the sender's end, which then needs no hash.
    std::vector<Id> by_sent(ends_.size(), no_id);
    ByHash<Id> by_both;
    auto receive = received_.cbegin();
    while (!sent.empty() || receive != received_.cend()) {
        const bool is_sent = !sent.empty() && (receive == received_.cend() || !is_before(*receive, sent[0]));
        const bool is_received = receive != received_.cend() && (!is_sent || !is_before(sent[0], *receive));
        PairLabel pair = is_sent ? sent[0] : *receive;
        const std::pair<Id, Id> ends = {is_sent ? pair.number : 0, is_received ? receive++->number : 0};
        if (is_sent) {
            sent.pop_front();
        }
        Id &history =
            is_received ? by_both.try_emplace(mix(ends.first, ends.second), no_id).first.value() : by_sent[ends.first];
        if (history == no_id) {
            history = static_cast<Id>(histories_.size());
            histories_.push_back(ends);
        }
        pair.number = history;
        pairs_.push_back(pair);
    }
    received_ = {};
}

void TransferLog::read(Id history, Transfers &sent, Transfers &received) const {
    const auto unpack = [&](Id end, Transfers &transfers) {
        transfers.clear();
        int64_t bytes = 0;
        for (Unpacker from(ends_[end]); !from.done();) {
            const Transfer transfer{static_cast<Id>(from.next()), static_cast<Id>(from.next()), bytes += from.next()};
            transfers.insert(transfers.end(), from.next(), transfer);
        }
    };
    unpack(histories_[history].first, sent);
    unpack(histories_[history].second, received);
}

} // namespace motifdeck::extract
