// Takes one rank's calls from a reader, keeping their times and following their requests.
#pragma once

#include "importers/log.hpp"
#include "importers/numbers.hpp"
#include "importers/wait_guess.hpp"

namespace motifdeck::importers {

// When a call ran, and on which of the log's threads.
struct Span {
    uint16_t thread = 0;
    int64_t enter_ns = 0;
    int64_t leave_ns = 0;
};

class RankWriter {
public:
    // An operation in flight, with its message if it has one.
    struct Request {
        int64_t number = none;
        LoggedMessage *message = nullptr;
        bool receives = false;
    };

    RankWriter(Log &log, int64_t rank) : log_(log), rank_(log.ranks[rank]) {}

    // MPI_Init returned, or the log starts: the thread's compute counts from here.
    void begin(Span span);
    // These throw Error, without a place, for an absurd size.
    void add(Event call, Span span);
    // A non-blocking call. `key` is the log's name for the request; several in flight may share one.
    void start(Event call, Span span, uint64_t key);
    // The oldest request in flight with that key, or null.
    Request *find(uint64_t key);
    // The same, which the next `wait` then lists. It stays valid until the next `start`.
    Request *complete(uint64_t key);
    // Writes the completions so far as an Op::wait or Op::request_free. With none, the call is a
    // failed poll if `polled`, and is otherwise left out.
    void wait(Op op, bool polled, Span span);
    // A wait or test in a log that hides its completions. The guess adds to those so far.
    void guess_wait(Completes completes, bool polled, Span span);
    void poll(Span span);
    // Time that is neither compute nor a call to replay.
    void skip(Span span);
    // The thread's compute ends at `span.enter_ns`.
    void end(Span span);
    void finish();

    // A new index into RankLog::comms.
    int64_t new_comm();
    int64_t new_file() { return files_++; }

private:
    struct Thread {
        Spool::Lane *lane = nullptr;
        int64_t since_ns = none;
        int64_t gap_ns = 0;
        int64_t polls = 0;
        // The gap up to the end of the latest of those polls.
        int64_t polled_ns = 0;
    };
    struct Flight {
        Request request;
        int64_t next = none;
    };

    // The requests with one key, as places in `flights_`.
    struct Queue {
        int64_t first = none;
        int64_t last = none;
    };

    Thread &reach(uint16_t thread, int64_t time_ns);
    Request write(Event &call, Span span);
    // Ends the oldest request in flight with that key; null if there is none.
    Request *land(uint64_t key);

    Log &log_;
    RankLog &rank_;
    std::vector<Thread> threads_;
    int64_t requests_ = 0;
    int64_t files_ = 0;
    ByNumber<Queue> in_flight_;
    std::vector<Flight> flights_;
    int64_t free_flight_ = none;
    std::vector<int64_t> completed_;
    WaitGuess guess_;
};

} // namespace motifdeck::importers
