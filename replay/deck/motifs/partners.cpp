// Exchanges between partners that lie on no grid: ring, permutation, unstructured, small_messages and exchange.
#include "deck/motifs/exchange.hpp"

#include "deck/base/random.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace motifdeck {
namespace library {
namespace {

// The rank `distance` places further round a circle of all ranks, which `key` shuffles unless it is empty.
std::string round_circle(const std::string &distance, const std::string &key) {
    if (key.empty()) {
        return "(rank+(" + distance + "))%ranks";
    }
    return "unpermute((permute(rank,ranks," + key + ")+(" + distance + "))%ranks,ranks," + key + ")";
}

Leg circle_leg(const MotifCall &call, const std::string &distance, const std::string &key) {
    const std::string to = round_circle(distance, key);
    return {{to, call.value("bytes")}, {round_circle("-(" + distance + ")", key), call.value("bytes")}, "rank<" + to};
}

std::string circle_key(const MotifCall &call) { return call.word("shuffle") == "yes" ? call.value("seed") : ""; }

std::vector<Statement> exchange_rounds(const MotifCall &call, int64_t rounds, const std::vector<Leg> &legs) {
    Exchange exchange(call);
    std::vector<Statement> body = exchange.rounds(rounds, legs);
    append(body, exchange.finish());
    return body;
}

std::vector<Statement> exchange_once(const MotifCall &call, const std::vector<Leg> &legs) {
    Exchange exchange(call);
    std::vector<Statement> body = exchange.stage(legs);
    append(body, exchange.finish());
    return body;
}

std::vector<Statement> expand_ring(const MotifCall &call) {
    const int64_t shift = call.integer("shift") % call.ranks();
    if (shift == 0 && call.word("self") == "no") {
        return exchange_once(call, {});
    }
    const auto peer = [&](int64_t distance) {
        return Message{std::to_string((call.rank() + call.ranks() + distance) % call.ranks()), call.value("bytes")};
    };
    const bool neighbors = shift == 1 || shift == -1;
    const Leg leg{peer(shift), peer(-shift), neighbors ? "rank%2==0" : "rank<" + peer(shift).peer};
    if (call.word("token") == "no" || shift == 0) {
        return exchange_once(call, {leg});
    }
    if (!neighbors) {
        call.fail("a token goes from neighbour to neighbour; give shift=1 or shift=-1");
    }
    std::vector<Statement> body;
    Exchange exchange(call);
    for (const bool sends : {call.rank() == 0, call.rank() != 0}) {
        append(body, exchange.stage({sends ? Leg{leg.out, {}} : Leg{{}, leg.in}}));
    }
    append(body, exchange.finish());
    return body;
}

std::vector<Statement> expand_permutation(const MotifCall &call) {
    return exchange_once(call, call.ranks() > 1 ? std::vector{circle_leg(call, "1", call.value("seed"))}
                                                : std::vector<Leg>());
}

std::vector<Leg> listed_links(const MotifCall &call) {
    std::vector<Leg> legs;
    for (const std::string &link : split_words(call.word("links"), ',')) {
        const std::vector<std::string> ends = split_words(link, ':');
        int64_t ranks[2] = {};
        for (size_t end = 0; end < 2; ++end) {
            const std::string &text = ends[std::min(end, ends.size() - 1)];
            const auto [stop, fault] = std::from_chars(text.data(), text.data() + text.size(), ranks[end]);
            if (ends.size() != 2 || fault != std::errc() || stop != text.data() + text.size() || ranks[end] < 0 ||
                ranks[end] >= call.ranks()) {
                call.fail("'" + link + "' in links must be two ranks below " + std::to_string(call.ranks()) +
                          ", as in 0:1");
            }
        }
        if (ranks[0] == call.rank() || ranks[1] == call.rank()) {
            const Message message{std::to_string(ranks[0] + ranks[1] - call.rank()), call.value("bytes")};
            legs.push_back({message, message, "rank<" + message.peer});
        }
    }
    return legs;
}

std::vector<Message> messages_with(const MotifCall &call, const std::vector<int64_t> &peers, int64_t each = 1) {
    std::vector<Message> messages;
    const std::string bytes = call.value("bytes");
    for (const int64_t peer : peers) {
        messages.insert(messages.end(), each, {std::to_string(peer), bytes});
    }
    return messages;
}

std::vector<Statement> exchange_with(const MotifCall &call, const std::vector<Message> &out,
                                     const std::vector<Message> &in) {
    Exchange exchange(call);
    std::vector<Statement> body = exchange.stage(out, in);
    append(body, exchange.finish());
    return body;
}

std::vector<Statement> expand_exchange(const MotifCall &call) {
    const std::vector<Message> out = messages_with(call, call.row("to"));
    return exchange_with(call, out, call.has("from") ? messages_with(call, call.row("from")) : out);
}

// The pairs at most `reach` apart round the circle are numbered. One shuffle of those numbers picks the pool, which all
// lines share, and another the line's own pairs from it. Both ends of a pair get the same answer, and a rank asks only
// about its own pairs.
std::vector<int64_t> random_neighbors(const MotifCall &call) {
    const int64_t ranks = call.ranks();
    const auto most = static_cast<double>(ranks - 1);
    const double degree = std::clamp(call.number("neighbors"), 0.0, most);
    const double pool_degree = call.has("pool") ? std::clamp(call.number("pool"), degree, most) : degree;
    const int64_t reach =
        std::min(std::max<int64_t>(call.integer("reach"), std::llround(std::ceil(pool_degree / 2))), ranks / 2);
    const int64_t pairs = ranks * reach - (2 * reach == ranks ? reach : 0);
    const int64_t pool = std::llround(pool_degree * static_cast<double>(ranks) / 2);
    const int64_t wanted = std::llround(degree * static_cast<double>(ranks) / 2);
    const int64_t seed = call.integer("seed");
    std::vector<int64_t> peers;
    for (int64_t distance = 1; distance <= reach; ++distance) {
        for (const int64_t lower : {call.rank(), (call.rank() + ranks - distance) % ranks}) {
            const int64_t pair = (distance - 1) * ranks + lower;
            const int64_t place = pair < pairs ? permute(pair, pairs, call.has("pool") ? none : seed, false) : pool;
            if (place < pool && permute(place, pool, seed, false) < wanted) {
                peers.push_back(lower == call.rank() ? (lower + distance) % ranks : lower);
            }
        }
    }
    std::sort(peers.begin(), peers.end());
    return peers;
}

// The nearest ranks on either side round the circle; an odd one is the rank opposite, where there is one.
std::vector<Statement> expand_unstructured(const MotifCall &call) {
    if (call.has("links")) {
        return exchange_once(call, listed_links(call));
    }
    if (call.has("reach")) {
        const auto both = messages_with(call, random_neighbors(call), bounded(call, "messages", 1, most_messages_each));
        return exchange_with(call, both, both);
    }
    const int64_t wanted = std::min(bounded(call, "neighbors", 0), call.ranks() - 1);
    const int64_t paired = wanted - wanted % 2;
    const std::string distance = "if(_k<" + std::to_string(paired) + ",(_k//2+1)*(1-_k%2*2),ranks//2)";
    return exchange_rounds(call, call.ranks() % 2 == 0 ? wanted : paired,
                           {circle_leg(call, distance, circle_key(call))});
}

std::vector<Statement> expand_small_messages(const MotifCall &call) {
    const int64_t partners = std::min(bounded(call, "partners", 0), call.ranks() - 1);
    const int64_t messages = bounded(call, "messages", 0, int64_t{1} << 21U);
    return exchange_rounds(call, partners * messages,
                           {circle_leg(call, "_k%" + std::to_string(partners) + "+1", circle_key(call))});
}

std::vector<MotifKey> with_exchange(std::vector<MotifKey> keys, std::string_view calls) {
    append(keys, exchange_keys(calls));
    return keys;
}

} // namespace
} // namespace library

std::vector<Motif> partner_motifs() {
    using namespace library;
    const MotifKey bytes{"bytes", Meaning::size, "1KiB"};
    const MotifKey seed{"seed", Meaning::number, "0"};
    const MotifKey shuffle{"shuffle", Meaning::word, "yes", {"no", "yes"}};
    const std::string_view posted = "irecv,isend,wait";
    return {
        {"ring",
         with_exchange({bytes,
                        {"shift", Meaning::number, "1"},
                        {"token", Meaning::word, "no", {"no", "yes"}},
                        {"self", Meaning::word, "no", {"no", "yes"}}},
                       "sendrecv"),
         expand_ring},
        {"permutation", with_exchange({bytes, seed}, "sendrecv"), expand_permutation},
        {"unstructured",
         with_exchange({bytes,
                        {"neighbors", Meaning::count, "6"},
                        shuffle,
                        seed,
                        {"links", Meaning::phrase, "", {}},
                        {"reach", Meaning::count, ""},
                        {"pool", Meaning::count, ""},
                        {"messages", Meaning::count, "1"}},
                       posted),
         expand_unstructured},
        {"exchange", with_exchange({bytes, {"to", Meaning::peer, ""}, {"from", Meaning::peer, ""}}, posted),
         expand_exchange},
        {"small_messages",
         with_exchange({{"bytes", Meaning::size, "8"},
                        {"partners", Meaning::count, "8"},
                        {"messages", Meaning::count, "16"},
                        shuffle,
                        seed},
                       posted),
         expand_small_messages},
    };
}

} // namespace motifdeck
