// How a code posts and completes a set of messages: the key `calls` and its companions (docs/motifs.md).
#pragma once

#include "deck/motifs/families.hpp"

#include <optional>

namespace motifdeck::library {

enum class PassCall : uint8_t {
    counts,
    probe,
    irecv,
    recv,
    isend,
    send,
    sendrecv,
    evenodd,
    wait,
    wait_recv,
    wait_send,
    wait_recvs,
    wait_sends,
};

// The calls of a pass are made for one partner after another; passes follow one another.
struct Pass {
    std::vector<PassCall> calls;
    // The places of its partners.
    size_t first = 0;
    size_t end = SIZE_MAX;

    bool serves(size_t partner) const { return partner >= first && partner < end; }
};
// Throws Error, without a place.
std::vector<Pass> parse_calls(std::string_view text);

constexpr bool call_sends(PassCall call) { return call >= PassCall::isend && call <= PassCall::evenodd; }
constexpr bool call_receives(PassCall call) {
    return call == PassCall::irecv || call == PassCall::recv || call == PassCall::sendrecv || call == PassCall::evenodd;
}
constexpr bool call_waits(PassCall call) { return call >= PassCall::wait; }

// To one neighbour in one exchange. Each is a statement of the expansion.
constexpr int64_t most_messages_each = 1024;

// One side of a leg. All are values for a plain operation.
struct Message {
    // Empty if there is no such message.
    std::string peer;
    std::string bytes;
    // Its item in the line's lists `comm`, `layout` and `block`.
    size_t kind = 0;
    int64_t tag = 0;
};

// A send, and the receive that goes with it.
struct Leg {
    Message out;
    Message in;
    // For `evenodd`: whether the send comes first.
    std::string sends_first = "1";
};

// calls, tag, comm and the rest, with this default for the first.
std::vector<MotifKey> exchange_keys(std::string_view calls);

// Writes a line's messages in its style, one stage after another. A stage leaves no request open.
class Exchange {
public:
    explicit Exchange(const MotifCall &call);

    const std::vector<Pass> &passes() const { return passes_; }
    // Whether some pass is for only some of the partners.
    bool takes_turns() const;
    // For each of this many legs, its turn among the sends, or among the receives.
    std::vector<int64_t> turns(size_t legs, bool sends) const;
    // Passes `first` to `end` - 1 of a stage, or all.
    std::vector<Statement> stage(const std::vector<Leg> &legs, size_t first = 0, size_t end = SIZE_MAX);
    // A stage with these legs for each `_k` from 0 to `rounds` - 1.
    std::vector<Statement> rounds(int64_t rounds, const std::vector<Leg> &legs);
    // A stage that sends `out` and receives `in`, taking them in pairs as far as both go.
    std::vector<Statement> stage(const std::vector<Message> &out, const std::vector<Message> &in);
    // The compute of `overlap`, if no wait has taken it.
    std::vector<Statement> finish();
    // One send or receive, with the line's words.
    Statement transfer(const char *name, const Message &message, bool sends) const;

private:
    // The legs of a stage, or of each round.
    struct Legs {
        const std::vector<Leg> &list;
        // 0 if there is no loop.
        int64_t rounds;
    };
    std::vector<Statement> write(const Legs &legs, size_t first, size_t end);
    void write_call(PassCall call, const Legs &legs, size_t index, std::vector<Statement> &body);
    void take_before_send(bool is_due, Statement &send);
    void write_wait(const std::string &requests, bool looped, std::vector<Statement> &body);
    void write_wait_for_side(const Pass &pass, const Legs &legs, std::vector<Statement> &body);
    Statement both_ways(const Leg &leg, bool counts) const;
    std::string tag(const Message &message) const;
    void add_layout(Statement &statement, const Message &message, bool sends) const;
    void pass_on(Statement &statement, const char *key) const;

    const MotifCall &call_;
    std::vector<Pass> passes_;
    std::vector<std::string> comms_, blocks_, layouts_, recv_layouts_;
    std::optional<std::string> before_send_;
    std::optional<std::string> overlap_;
    bool posted_ = false;
};

} // namespace motifdeck::library
