#include "digest.hpp"

#include "deck/expand.hpp"
#include "deck/vocabulary.hpp"
#include "parallel.hpp"
#include "transfers.hpp"

#include <array>
#include <cstring>

namespace motifdeck::extract {
namespace {

constexpr std::array call_members = {&Event::comm,  &Event::to,      &Event::tag,    &Event::from, &Event::recv_tag,
                                     &Event::root,  &Event::request, &Event::handle, &Event::made, &Event::file,
                                     &Event::count, &Event::block,   &Event::stride};

// The parts of an event that its operation uses, as masks and factors, so that hashing takes no branch.
struct UsedParts {
    uint64_t enums = 0xff;
    uint32_t flags = 0;
    std::array<uint64_t, call_members.size()> factors{};
    uint64_t bytes_factor = 0;
    uint64_t offset_factor = 0;
    bool has_lists = false;
};

uint64_t enums_of(const Event &event) {
    static_assert(offsetof(Event, op) == 0 && offsetof(Event, flags) == sizeof(uint64_t));
    uint64_t enums = 0;
    std::memcpy(&enums, static_cast<const void *>(&event), sizeof enums);
    return enums;
}

UsedParts find_used_parts(const OpInfo &info) {
    UsedParts used;
    for (const WordKey &key : info.words) {
        for (size_t word = 0; word < key.words.size(); ++word) {
            Event event;
            key.set(event, word);
            used.enums |= enums_of(event) ^ enums_of(Event());
            used.flags |= event.flags;
        }
    }
    for (size_t at = 0; at < call_members.size(); ++at) {
        const bool named = std::any_of(info.numbers.begin(), info.numbers.end(),
                                       [&](const NumberKey &key) { return key.member == call_members[at]; });
        used.factors[at] = named || call_members[at] == &Event::request ? hash_factor(at) : 0;
    }
    for (const NumberKey &key : info.numbers) {
        used.bytes_factor |= key.role == Role::block || key.role == Role::size ? hash_factor(call_members.size()) : 0;
        used.offset_factor |= key.member == &Event::offset ? hash_factor(call_members.size() + 1) : 0;
    }
    used.has_lists = !info.lists.empty();
    return used;
}

std::array<UsedParts, op_count> used_parts_by_op() {
    std::array<UsedParts, op_count> parts;
    for (size_t index = 0; index < op_count; ++index) {
        parts[index] = find_used_parts(op_info(static_cast<Op>(index)));
    }
    return parts;
}

inline const UsedParts &used_parts(Op op) {
    static const auto table = used_parts_by_op();
    return table[static_cast<size_t>(op)];
}

uint64_t sum_words(const Event &event, const UsedParts &used) {
    // An enumeration's byte may be the highest, where a product alone would keep little of it.
    const uint64_t enums = enums_of(event) & used.enums;
    return (enums ^ (enums >> 32U)) * hash_factor(101) + (event.flags & used.flags) * hash_factor(102);
}

template <size_t... at>
uint64_t sum_numbers(const Event &event, const UsedParts &used, std::index_sequence<at...> /*members*/) {
    return ((static_cast<uint64_t>(event.*call_members[at]) * used.factors[at]) + ...);
}

uint64_t sum_lists(const Event &event) {
    uint64_t sum = 0;
    // The order of a wait's requests means nothing.
    for (size_t at = 0; at < event.list.size(); ++at) {
        sum += mix(event.op == Op::wait ? 0 : 2 * at, event.list[at]);
    }
    for (size_t at = 0; at < event.recv_list.size(); ++at) {
        sum += mix(2 * at + 1, event.recv_list[at]);
    }
    return sum;
}

bool balances(const Digest &digest) {
    uint64_t sum = 0;
    for (const RankDigest &rank : digest) {
        sum += rank.unmatched;
    }
    return sum == 0;
}

} // namespace

uint64_t hash_words(const Event &event) { return sum_words(event, used_parts(event.op)); }

uint64_t Digester::add(const Event &event) {
    const UsedParts &used = used_parts(event.op);
    const uint64_t call = sum_words(event, used) +
                          sum_numbers(event, used, std::make_index_sequence<call_members.size()>()) +
                          (used.has_lists ? sum_lists(event) : 0);
    if (makes_comm(event.op) || event.comm != comm_slot_) {
        comms_.follow(event);
        comm_slot_ = event.comm;
        comm_ = &comms_[comm_slot_];
    }
    ++digest_.events;
    digest_.compute_ns += event.gap_ns;
    gap_ns_ += event.gap_ns;
    // Plain compute is the same as a longer gap before the next call.
    if (event.op == Op::compute && event.work == Work::clock && event.count <= 1) {
        return call;
    }
    digest_.calls = chain(digest_.calls, call + event.bytes * used.bytes_factor + event.offset * used.offset_factor +
                                             (exact_ ? gap_ns_ : 0));
    gap_ns_ = 0;
    each_transfer(event, *comm_, rank_,
                  [&](int64_t peer, bool sending, int64_t bytes) { add_transfer(event, peer, sending, bytes); });
    return call;
}

void Digester::add_transfer(const Event &event, int64_t peer, bool sending, int64_t bytes) {
    const bool has_other_end = !has_owned_blocks(event.op) && !event.has(Flag::cancelled);
    if (exact_ || !has_other_end) {
        digest_.calls = mix(digest_.calls, bytes);
    }
    if (!has_other_end) {
        return;
    }
    const uint64_t id = channel_of(event, *comm_, sending);
    const uint64_t end = 2 * peer + (sending ? 1 : 0);
    const auto [number, is_new] = channel_numbers_(id + end * hash_factor(0));
    if (is_new) {
        channels_.push_back({id, peer, sending, has_messages(event.op), 0, {}});
    }
    static constexpr auto bucket_hashes = [] {
        std::array<uint64_t, 65> hashes{};
        for (size_t bucket = 0; bucket < hashes.size(); ++bucket) {
            hashes[bucket] = hash_factor(bucket);
        }
        return hashes;
    }();
    Channel &channel = channels_[number];
    channel.sizes = chain(channel.sizes, bytes);
    channel.traffic.bytes += bytes;
    channel.traffic.histogram += bucket_hashes[size_bucket(bytes)];
}

RankDigest Digester::finish() {
    for (const Channel &channel : channels_) {
        const uint64_t pair = channel.sending ? mix(rank_, channel.peer) : mix(channel.peer, rank_);
        const uint64_t sizes = mix(mix(channel.id, pair), channel.sizes);
        digest_.unmatched += channel.sending ? sizes : -sizes;
        if (!channel.is_message) {
            share_totals_ += channel.traffic.bytes * (mix(pair, channel.sending ? 1 : 0) | 1U);
        } else if (channel.sending) {
            digest_.sent[channel.peer].bytes += channel.traffic.bytes;
            digest_.sent[channel.peer].histogram += channel.traffic.histogram;
        }
    }
    digest_.calls = mix(digest_.calls, share_totals_ + (exact_ ? gap_ns_ : 0));
    return std::move(digest_);
}

Digest digest_of(const std::shared_ptr<const Deck> &deck, int64_t ranks, bool exact, const Progress &progress) {
    Digest digest(ranks);
    // Each thread has an expansion of its own, and they share only the deck.
    std::array<std::shared_ptr<Source>, most_threads> sources;
    each_rank(ranks, true, "Checking the deck", progress, [&](int64_t rank, size_t thread) {
        if (!sources[thread]) {
            sources[thread] = expand_job(deck, 0, ranks);
        }
        Digester digester(rank, ranks, exact);
        const auto stream = sources[thread]->events(rank);
        while (const Event *event = stream->next()) {
            digester.add(*event);
        }
        digest[rank] = digester.finish();
    });
    return digest;
}

std::string difference(const Digest &run, const Digest &deck) {
    for (size_t rank = 0; rank < run.size(); ++rank) {
        if (run[rank].calls != deck[rank].calls) {
            return "rank " + std::to_string(rank) + " makes other calls";
        }
        for (const auto &[peer, wanted] : run[rank].sent) {
            const RankDigest::Traffic &got = deck[rank].sent.at(peer);
            if (got.histogram != wanted.histogram || std::abs(got.bytes - wanted.bytes) > wanted.bytes / 100) {
                return "rank " + std::to_string(rank) + " sends other sizes to rank " + std::to_string(peer);
            }
        }
    }
    return balances(run) && !balances(deck) ? "a receive's size is not that of its send" : "";
}

} // namespace motifdeck::extract
