// A moving cut across all ranks of a run, from which recognition looks ahead.
#pragma once

#include "deck/comms.hpp"
#include "deck/source.hpp"

#include <deque>
#include <unordered_map>

namespace motifdeck::extract::recognise {

// The most events that one instance of a motif covers on one rank.
constexpr size_t longest_instance = 16384;

constexpr bool is_transfer(Op op) { return op == Op::send || op == Op::recv || op == Op::sendrecv; }

class Front {
public:
    explicit Front(const Source &run);

    int64_t ranks() const { return static_cast<int64_t>(ranks_.size()); }
    // The event `ahead` places after the cut; null after the end, or further than an instance reaches.
    // It stays valid until the next call.
    const Event *peek(int64_t rank, size_t ahead) {
        Rank &state = ranks_[rank];
        return state.at + ahead < state.window.size() || fill(state, ahead) ? &state.window[state.at + ahead] : nullptr;
    }
    // The next `count` events in a row, or null.
    const Event *next(int64_t rank, size_t count) { return peek(rank, count - 1) != nullptr ? peek(rank, 0) : nullptr; }
    const Comm &comm(int64_t rank, int64_t slot) const { return ranks_[rank].comms[slot]; }
    // The events before the cut, on one rank and on all.
    int64_t position(int64_t rank) const { return ranks_[rank].position; }
    int64_t passed() const { return passed_; }

    // Moves past one rank's part of something that holds both ends of its messages.
    void advance(int64_t rank, size_t count);
    // Moves past one event, and later past the other ends of its messages.
    void skip(int64_t rank);
    // Moves each rank to where a motif could begin, and returns the ranks that are there. The others wait at
    // a collective of all ranks, or have ended, or have reached the position `limit`.
    const std::vector<int64_t> &settle(int64_t limit);
    // Once no rank is ready, moves past the collective. False if there is none.
    bool pass_collective(int64_t limit);

private:
    struct Rank {
        std::unique_ptr<EventStream> stream;
        Comms comms;
        std::vector<Event> window = {};
        // For the events of the window, in order.
        std::deque<std::vector<int64_t>> lists = {};
        size_t at = 0;
        int64_t position = 0;
    };

    bool fill(Rank &state, size_t ahead);
    bool owed(int64_t rank, const Event &event) const;
    bool joins_all(int64_t rank, const Event &event) const;

    std::vector<Rank> ranks_;
    // For each channel, the sends skipped less the receives skipped, unless that is 0.
    std::unordered_map<uint64_t, int64_t> balance_;
    std::vector<int64_t> ready_;
    int64_t passed_ = 0;
};

} // namespace motifdeck::extract::recognise
