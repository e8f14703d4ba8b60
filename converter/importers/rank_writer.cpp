#include "importers/rank_writer.hpp"

#include "deck/base/error.hpp"

#include <algorithm>
#include <utility>

namespace motifdeck::importers {

// Counts the time up to `time_ns` as compute. A clock that steps back stands still.
RankWriter::Thread &RankWriter::reach(uint16_t thread, int64_t time_ns) {
    if (thread >= threads_.size()) {
        threads_.resize(thread + 1);
    }
    Thread &state = threads_[thread];
    if (state.since_ns != none && time_ns > state.since_ns) {
        state.gap_ns += time_ns - state.since_ns;
    }
    state.since_ns = std::max(state.since_ns, time_ns);
    return state;
}

void RankWriter::begin(Span span) {
    Thread &thread = reach(span.thread, span.leave_ns);
    thread.gap_ns = thread.polled_ns = 0;
    rank_.origin_ns = span.leave_ns;
}

void RankWriter::skip(Span span) {
    Thread &thread = reach(span.thread, span.enter_ns);
    thread.since_ns = std::max(thread.since_ns, span.leave_ns);
}

void RankWriter::poll(Span span) {
    Thread &thread = reach(span.thread, span.leave_ns);
    ++thread.polls;
    thread.polled_ns = thread.gap_ns;
}

RankWriter::Request RankWriter::write(Event &call, Span span) {
    if (call.bytes < 0 || call.bytes > most_bytes || call.recv_bytes < 0 || call.recv_bytes > most_bytes) {
        throw Error("a call's size is negative or above 1 TiB");
    }
    Thread &thread = reach(span.thread, span.enter_ns);
    const int64_t enter_ns = thread.since_ns;
    if (thread.lane == nullptr) {
        thread.lane = &rank_.threads.emplace_back();
    }
    if (thread.polls > 0) {
        Event polls;
        polls.op = Op::poll;
        polls.count = std::exchange(thread.polls, 0);
        polls.gap_ns = thread.polled_ns;
        thread.gap_ns -= thread.polled_ns;
        log_.spool.write(*thread.lane, polls, enter_ns);
    }
    call.gap_ns = std::exchange(thread.gap_ns, 0);
    thread.since_ns = std::max(enter_ns, span.leave_ns);
    call.duration_ns = thread.since_ns - enter_ns;

    Request request;
    const auto comm = static_cast<int32_t>(call.comm);
    const auto state = call.request == none ? LoggedMessage::State::done : LoggedMessage::State::unfinished;
    if (call.sends()) {
        call.handle = static_cast<int64_t>(rank_.sends.size());
        request.message = &rank_.sends.emplace_back(LoggedMessage{
            enter_ns, call.bytes, comm, static_cast<int32_t>(call.to), static_cast<int32_t>(call.tag), state});
    }
    if (call.receives()) {
        call.made = static_cast<int64_t>(rank_.receives.size());
        request.message =
            &rank_.receives.emplace_back(LoggedMessage{enter_ns, call.recv_bytes, comm, static_cast<int32_t>(call.from),
                                                       static_cast<int32_t>(call.recv_tag), state});
        request.receives = true;
        call.from = none;
        call.recv_tag = call.recv_bytes = 0;
    }
    if (call.comm == none) {
        call.comm = world;
    }
    rank_.comms[call.comm].count(call.op);
    log_.calls += call.op == Op::compute ? 0 : 1;
    log_.spool.write(*thread.lane, call, enter_ns);
    return request;
}

void RankWriter::add(Event call, Span span) { write(call, span); }

void RankWriter::start(Event call, Span span, uint64_t key) {
    if (log_.hides_completions) {
        // Whatever was at this address has ended unseen.
        land(key);
        guess_.post(key);
    }
    call.request = requests_++;
    Flight flight{write(call, span)};
    flight.request.number = call.request;
    int64_t index = free_flight_;
    if (index == none) {
        index = static_cast<int64_t>(flights_.size());
        flights_.push_back(flight);
    } else {
        free_flight_ = std::exchange(flights_[index], flight).next;
    }
    Queue &queue = in_flight_[key];
    (queue.last == none ? queue.first : flights_[queue.last].next) = index;
    queue.last = index;
}

RankWriter::Request *RankWriter::find(uint64_t key) {
    const Queue *queue = look_up(in_flight_, key);
    return queue == nullptr ? nullptr : &flights_[queue->first].request;
}

RankWriter::Request *RankWriter::land(uint64_t key) {
    Queue *queue = look_up(in_flight_, key);
    if (queue == nullptr) {
        return nullptr;
    }
    const int64_t index = queue->first;
    Flight &flight = flights_[index];
    queue->first = flight.next;
    if (flight.next == none) {
        in_flight_.erase(key);
    }
    flight.next = std::exchange(free_flight_, index);
    return &flight.request;
}

RankWriter::Request *RankWriter::complete(uint64_t key) {
    Request *request = land(key);
    if (request == nullptr) {
        return nullptr;
    }
    if (request->message != nullptr && request->message->state == LoggedMessage::State::unfinished) {
        request->message->state = LoggedMessage::State::done;
    }
    if (log_.hides_completions) {
        guess_.state(request->number);
    }
    completed_.push_back(request->number);
    return request;
}

void RankWriter::guess_wait(Completes completes, bool polled, Span span) {
    Event call;
    call.op = Op::wait;
    call.list = completed_;
    call.handle = guess_.wait(completes == Completes::oldest && !completed_.empty() ? Completes::unknown : completes);
    if (polled) {
        call.set(Flag::polled);
    }
    write(call, span);
    completed_.clear();
}

void RankWriter::wait(Op op, bool polled, Span span) {
    if (completed_.empty()) {
        return polled ? poll(span) : skip(span);
    }
    Event call;
    call.op = op;
    if (op == Op::request_free && completed_.size() == 1) {
        call.handle = completed_[0];
    } else {
        call.op = Op::wait;
        call.list = completed_;
    }
    if (polled) {
        call.set(Flag::polled);
    }
    write(call, span);
    completed_.clear();
}

void RankWriter::end(Span span) {
    const Thread &thread = reach(span.thread, span.enter_ns);
    if (thread.gap_ns > 0 || thread.polls > 0) {
        add(Event(), {span.thread, span.enter_ns, span.enter_ns});
    }
}

void RankWriter::finish() {
    rank_.guessed_waits = guess_.finish();
    for (Spool::Lane &lane : rank_.threads) {
        log_.spool.close(lane);
    }
    log_.info.threads_per_rank = std::max(log_.info.threads_per_rank, static_cast<int64_t>(rank_.threads.size()));
}

int64_t RankWriter::new_comm() {
    rank_.comms.emplace_back();
    return static_cast<int64_t>(rank_.comms.size()) - 1;
}

} // namespace motifdeck::importers
