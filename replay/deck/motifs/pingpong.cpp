// Measurements between pairs of ranks: pingpong and bandwidth.
#include "deck/events/event.hpp"
#include "deck/motifs/families.hpp"

namespace motifdeck {
namespace library {
namespace {

// None if this rank takes no part. The lower rank of a pair begins.
int64_t measured_partner(const MotifCall &call) {
    const int64_t half = call.ranks() / 2;
    if (call.word("pairs") == "all") {
        return call.rank() < half ? call.rank() + half : call.rank() < 2 * half ? call.rank() - half : none;
    }
    if (call.ranks() == 1) {
        return none;
    }
    const int64_t root = bounded(call, "root", 0, call.ranks() - 2);
    const int64_t peer = bounded(call, "peer", root + 1, call.ranks() - 1);
    return call.rank() == root ? peer : call.rank() == peer ? root : none;
}

// The sizes that `bytes` lists, or else 0 and the powers of two.
std::vector<std::string> measured_sizes(const MotifCall &call) {
    if (call.has("bytes")) {
        return call.values("bytes");
    }
    const int64_t most = bounded(call, "max_bytes", 0);
    std::vector<std::string> sizes = {"0"};
    for (int64_t bytes = 1; bytes <= most; bytes *= 2) {
        sizes.push_back(std::to_string(bytes));
    }
    return sizes;
}

using Trip = std::vector<Statement> (*)(const MotifCall &call, int64_t partner, const std::string &bytes);

std::vector<Statement> round_trip(const MotifCall &call, int64_t partner, const std::string &bytes) {
    const Statement send = op("send").with("to", partner).with("bytes", bytes);
    const Statement recv = op("recv").with("from", partner).with("bytes", bytes);
    return call.rank() < partner ? std::vector{send, recv} : std::vector{recv, send};
}

// A window of messages, and an empty answer that keeps the sender from running ahead.
std::vector<Statement> window_trip(const MotifCall &call, int64_t partner, const std::string &bytes) {
    const bool begins = call.rank() < partner;
    const bool both = call.word("both_ways") == "yes";
    std::vector<Statement> body;
    if (both || !begins) {
        body.push_back(loop(call.value("window"), "_k", {op("irecv").with("from", partner).with("bytes", bytes)}));
    }
    if (both || begins) {
        body.push_back(loop(call.value("window"), "_k", {op("isend").with("to", partner).with("bytes", bytes)}));
    }
    body.push_back(op("wait"));
    if (!both) {
        body.push_back(op(begins ? "recv" : "send").with(begins ? "from" : "to", partner));
    }
    return body;
}

template <Trip trip>
std::vector<Statement> expand_measurement(const MotifCall &call) {
    const int64_t partner = measured_partner(call);
    std::vector<Statement> body;
    for (const std::string &bytes : partner == none ? std::vector<std::string>() : measured_sizes(call)) {
        const std::vector<Statement> once = trip(call, partner, bytes);
        append(body, call.has("repeats") ? std::vector{loop(call.value("repeats"), "_r", once)} : once);
    }
    return body;
}

} // namespace
} // namespace library

std::vector<Motif> pingpong_motifs() {
    using namespace library;
    const std::vector<MotifKey> keys = {
        {"bytes", Meaning::size, ""},     {"max_bytes", Meaning::size, "4MiB"},
        {"repeats", Meaning::count, "1"}, {"root", Meaning::peer, "0"},
        {"peer", Meaning::peer, "1"},     {"pairs", Meaning::word, "one", {"one", "all"}},
    };
    std::vector<MotifKey> windowed = keys;
    append(windowed, {{"window", Meaning::count, "64"}, {"both_ways", Meaning::word, "no", {"no", "yes"}}});
    return {
        {"pingpong", keys, expand_measurement<round_trip>},
        {"bandwidth", windowed, expand_measurement<window_trip>},
    };
}

} // namespace motifdeck
