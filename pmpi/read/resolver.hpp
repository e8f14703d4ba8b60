// Holds calls back until the rest of the trace has settled them: an unsettled receive gets what its
// completion showed, and a thread's blocking call moves to where it was entered.
#pragma once

#include "read/decoder.hpp"

namespace motifdeck::trace {

class Resolver {
public:
    explicit Resolver(const RankTrace &rank) : decoder_(rank), holds_all_(rank.cancels) {}

    // Valid until the next call; null at the end. Throws Damage.
    RecordedCall *next();

private:
    static constexpr int64_t nowhere = -1;
    // The next call of this thread is already in its place.
    static constexpr int64_t placed_ahead = -2;
    enum class State : uint8_t { ready, pending, empty };
    struct Held {
        RecordedCall call;
        State state = State::ready;
    };

    Held &at(int64_t place) { return ring_[place & mask_]; }
    void grow();
    bool decode(RecordedCall &call);
    bool read();
    void take_in();
    RecordedCall *next_held();
    bool awaits_completion(const Record &record) const;
    void complete(const RecordedCall &call, const std::vector<Completion> &completions);
    void hold(std::vector<int64_t> &places, size_t index, int64_t place);
    bool settle_entry(int64_t place, RecordedCall &call);
    void scout();

    Decoder decoder_;
    bool holds_all_;
    bool ended_ = false;
    // The calls from place `first_` up to `end_`.
    std::vector<Held> ring_ = std::vector<Held>(1);
    int64_t mask_ = 0;
    int64_t first_ = 0;
    int64_t end_ = 0;
    // How many calls may wait behind a pending one, and how many have been read twice because of that.
    int64_t window_ = 512;
    int64_t scouted_ = 0;

    int64_t pending_ = 0;
    // The places of pending calls, by request and by thread.
    std::vector<int64_t> posted_;
    std::vector<int64_t> entries_;
};

} // namespace motifdeck::trace
