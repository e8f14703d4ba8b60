#include "read/resolver.hpp"

#include <utility>

namespace motifdeck::trace {
namespace {

constexpr int64_t max_window = 1 << 16;
constexpr size_t max_idle_list = 256;

} // namespace

void Resolver::grow() {
    std::vector<Held> larger(ring_.size() * 2);
    for (int64_t place = first_; place < end_; ++place) {
        larger[place & (mask_ * 2 + 1)] = std::move(at(place));
    }
    ring_ = std::move(larger);
    mask_ = mask_ * 2 + 1;
}

inline bool Resolver::awaits_completion(const Record &record) const {
    return (holds_all_ || (record.marks & mark::unsettled) != 0) && record.request != no_id && record.op >= Op::send &&
           record.op <= Op::sendrecv;
}

inline void Resolver::complete(const RecordedCall &call, const std::vector<Completion> &completions) {
    if (pending_ == 0 || !ends_requests(call.record.op)) {
        return;
    }
    const auto is_held = [&](size_t request) { return request < posted_.size() && posted_[request] != nowhere; };
    for (const Completion &completion : completions) {
        if (is_held(completion.request)) {
            settle(at(posted_[completion.request]).call.record, completion);
        }
    }
    for (const int64_t request : call.list) {
        if (is_held(request)) {
            at(std::exchange(posted_[request], nowhere)).state = State::ready;
            --pending_;
        }
    }
}

inline void Resolver::hold(std::vector<int64_t> &places, size_t index, int64_t place) {
    if (index >= places.size()) {
        places.resize(index + 1, nowhere);
    }
    if (places[index] != nowhere) {
        throw Damage("a request is started twice");
    }
    places[index] = place;
    at(place).state = State::pending;
    ++pending_;
}

// Settles an entry mark by its thread's next call, and returns whether that call took its place.
bool Resolver::settle_entry(int64_t place, RecordedCall &call) {
    Held &held = at(place);
    const bool moves = (call.record.marks & mark::entered) != 0;
    held.state = moves ? State::ready : State::empty;
    --pending_;
    if (moves) {
        std::swap(held.call, call);
        if (awaits_completion(held.call.record)) {
            hold(posted_, held.call.record.request, place);
        }
    }
    return moves;
}

inline bool Resolver::decode(RecordedCall &call) {
    ended_ = ended_ || !decoder_.next(call);
    return !ended_;
}

bool Resolver::read() {
    if (end_ - first_ > mask_) {
        grow();
    }
    if (!decode(at(end_).call)) {
        return false;
    }
    take_in();
    return true;
}

// For the call that has just been decoded into the place after the last.
void Resolver::take_in() {
    Held &held = at(end_);
    complete(held.call, decoder_.completions());
    const Record &record = held.call.record;
    if (record.thread < entries_.size() && entries_[record.thread] != nowhere && (record.marks & mark::apart) == 0) {
        const int64_t place = std::exchange(entries_[record.thread], nowhere);
        if (place == placed_ahead || settle_entry(place, held.call)) {
            return;
        }
    }
    held.state = State::ready;
    const bool is_entry = (record.marks & mark::entry) != 0;
    if (is_entry || awaits_completion(record)) {
        hold(is_entry ? entries_ : posted_, is_entry ? record.thread : record.request, end_);
    }
    ++end_;
}

// Settles every pending call by reading on with a second decoder, so that a receive that stays posted
// all through the run does not hold the run in memory.
void Resolver::scout() {
    Decoder ahead = decoder_;
    RecordedCall call;
    while (pending_ > 0 && !ended_ && ahead.next(call)) {
        ++scouted_;
        complete(call, ahead.completions());
        const uint32_t thread = call.record.thread;
        if (thread < entries_.size() && entries_[thread] >= 0 && (call.record.marks & mark::apart) == 0) {
            entries_[thread] = settle_entry(entries_[thread], call) ? placed_ahead : nowhere;
        }
    }
    // The trace ends before these do.
    for (std::vector<int64_t> *places : {&posted_, &entries_}) {
        for (int64_t &place : *places) {
            if (place >= 0) {
                at(std::exchange(place, nowhere)).state = places == &posted_ ? State::ready : State::empty;
            }
        }
    }
    pending_ = 0;
    if (scouted_ > end_ && window_ < max_window && first_ > 0) {
        window_ *= 2;
    }
}

RecordedCall *Resolver::next() {
    // Usually nothing is held, and the next call is settled as it stands.
    if (first_ == end_ && entries_.empty()) {
        RecordedCall &call = at(end_).call;
        if (!decode(call)) {
            return nullptr;
        }
        if ((call.record.marks & mark::entry) == 0 && !awaits_completion(call.record)) {
            return &call;
        }
        take_in();
    }
    return next_held();
}

__attribute__((noinline)) RecordedCall *Resolver::next_held() {
    // A large ring must not keep a long list in each of its places.
    if (mask_ >= 64 && first_ > 0 && end_ - first_ <= mask_) {
        RecordedCall &last = at(first_ - 1).call;
        if (last.list.capacity() + last.recv_list.capacity() > max_idle_list) {
            last = RecordedCall();
        }
    }
    for (;;) {
        if (first_ == end_) {
            if (!read()) {
                return nullptr;
            }
            continue;
        }
        Held &held = at(first_);
        if (held.state != State::pending) {
            ++first_;
            if (held.state == State::ready) {
                return &held.call;
            }
        } else if (end_ - first_ >= window_ || !read()) {
            scout();
        }
    }
}

} // namespace motifdeck::trace
