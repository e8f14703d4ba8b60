// A foreign log as read, before it is a run. A format's reader gives each rank's calls to a RankWriter;
// `make_source` then works out what no one rank's log says, and turns the calls into events.
//
// A call is an Event, except that:
// - `comm`, and `made` in a creation, index RankLog::comms, and peers and roots are ranks of that communicator;
// - a receive's source and tag may be `any`, and its size is only an upper bound;
// - a scatterv has its own size in `bytes`;
// - requests and open files are numbered in order of creation, and their numbers are never reused;
// - a point-to-point call's `handle` and `made` index RankLog::sends and RankLog::receives;
// - a wait's `handle`, if it has one, leads to more requests in RankLog::completions.
//
// A request that is never completed is freed as soon as it starts.
#pragma once

#include "deck/events/comms.hpp"
#include "deck/events/source.hpp"
#include "importers/numbers.hpp"
#include "importers/spool.hpp"

#include <deque>

namespace motifdeck::importers {

constexpr int64_t any = -2;
// Every rank's second communicator, after `world`.
constexpr int64_t self = 1;
// The deck language's limits.
constexpr int64_t most_ranks = int64_t{1} << 24;
constexpr int64_t most_bytes = int64_t{1} << 40;
constexpr int64_t most_offset = int64_t{1} << 53;

// One end of a point-to-point message.
struct LoggedMessage {
    enum class State : uint8_t {
        done,
        unfinished,      // the log never completes its request
        maybe_cancelled, // the log does not say whether MPI_Cancel succeeded
        dropped,
    };

    int64_t enter_ns = 0;
    int64_t bytes = 0;
    // In a receive that the log never describes, none.
    int32_t comm = 0;
    int32_t peer = 0;
    int32_t tag = 0;
    State state = State::done;
};

// A communicator as one rank has it. Its id is 0 if the log does not tell its members.
struct LocalComm : Comm {
    int64_t calls = 0;
    int64_t collectives = 0;

    void count(Op op) {
        ++calls;
        collectives += is_collective(op) && op != Op::barrier ? 1 : 0;
    }
};

struct RankLog {
    std::vector<LocalComm> comms = std::vector<LocalComm>(2);
    // Creations that the log lacks, which come before its calls.
    std::vector<Event> opening;
    std::deque<Spool::Lane> threads;
    // When MPI_Init returned, which is the nearest that ranks have to a common moment.
    int64_t origin_ns = 0;
    std::deque<LoggedMessage> sends;
    std::deque<LoggedMessage> receives;
    // What became of each send, once `sends` has been matched and emptied.
    std::vector<LoggedMessage::State> send_states;
    // If the log does not say what its waits complete: by request, the wait that WaitGuess gives it. These become
    // `completions`, the sorted pairs of a wait and a request.
    std::vector<int64_t> guessed_waits;
    std::vector<std::pair<int64_t, int64_t>> completions;
    // By send, where a guess has changed its tag.
    ByNumber<int32_t> new_tags;
};

struct Log {
    // For messages.
    std::string path;
    RunInfo info;
    Spool spool;
    std::deque<RankLog> ranks;
    int64_t calls = 0;
    // Whether a source of `any` may also stand for MPI_PROC_NULL.
    bool any_may_be_null = false;
    // Whether its waits may leave out their requests, and its non-blocking receives their messages.
    bool hides_completions = false;
    std::unordered_map<std::string, int64_t> file_numbers;
    // Fills in a call that the reader could not describe when it met it: a collective with a `handle`, or a read,
    // write or sync with a `made`. The vectors are for its lists. False drops the call.
    std::function<bool(int64_t rank, Event &call, std::vector<int64_t> &list, std::vector<int64_t> &recv_list)> amend;

    void omit(const char *what, int64_t times = 1) {
        if (times > 0) {
            info.omitted[what] += times;
        }
    }
    // For what leaves other calls without their partners.
    void lose(const char *what, int64_t times = 1) {
        omit(what, times);
        info.complete = info.complete && times == 0;
    }
    // Sets the number of ranks, of which `found` have a file. Throws Error if most have none.
    void set_ranks(int64_t count, int64_t found);
    int64_t file_number(const std::string &name) {
        return file_numbers.try_emplace(name, file_numbers.size()).first->second;
    }
};

// Communicator ids from here on are the reader's to give.
constexpr uint64_t first_comm_id = 3;

// Throws Error for a log that has nothing to replay or contradicts itself.
std::shared_ptr<Source> make_source(std::unique_ptr<Log> log);

[[noreturn]] void damaged_file(const std::string &path, const std::string &cause);

// Runs `work`, and reports an Error from it as damage to this file.
template <typename Work>
void reading(const std::string &path, const Work &work) {
    try {
        work();
    } catch (const SpoolError &) {
        throw;
    } catch (const Error &error) {
        damaged_file(path, error.what());
    }
}

// For a log that gives a reduction's size and not its type: the usual type that divides `bytes`.
Type likely_type(int64_t bytes, Reduce reduce);

// Follows a rank's accesses to one open file.
struct OpenFile {
    int64_t handle = none;
    int64_t last_end = 0;

    // Throws Error, without a place, for an absurd size or offset.
    Event access(Op op, int64_t offset, int64_t bytes);
    Event call(Op op) const;
};

} // namespace motifdeck::importers
