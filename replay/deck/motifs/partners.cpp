// Exchanges between partners that lie on no grid: ring, permutation, unstructured and small_messages.
#include "deck/motifs/exchange.hpp"

#include <charconv>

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

// The nearest ranks on either side round the circle; an odd one is the rank opposite, where there is one.
std::vector<Statement> expand_unstructured(const MotifCall &call) {
    if (call.has("links")) {
        return exchange_once(call, listed_links(call));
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
         with_exchange({bytes, {"neighbors", Meaning::count, "6"}, shuffle, seed, {"links", Meaning::phrase, "", {}}},
                       posted),
         expand_unstructured},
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
