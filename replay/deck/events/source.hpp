// One run, from a trace, a log or a deck's job, as a stream of events for each rank.
#pragma once

#include "deck/events/event.hpp"

#include <functional>
#include <map>
#include <memory>
#include <string>

namespace motifdeck {

// Events that follow each other, and come so many times over.
struct EventBatch {
    const Event *begin = nullptr;
    const Event *end = nullptr;
    int64_t times = 1;
};

class EventStream {
public:
    virtual ~EventStream() = default;
    // The next event, valid with its lists until the following call; null at the end. Throws Error.
    virtual const Event *next() = 0;
    // How many events of the whole run the last one stands for; not 1 only under ExpandOptions::loop_cap.
    virtual double weight() const { return 1; }
    // In place of `next`: one or more events, valid until the following call; none at the end.
    virtual EventBatch next_batch() {
        const Event *event = next();
        return {event, event != nullptr ? event + 1 : nullptr, 1};
    }
};

struct RunInfo {
    int64_t ranks = 0;
    // False if a rank ended early or recording was switched off in places: events may then lack
    // their partners, and requests may never complete.
    bool complete = true;
    // 0 if unknown.
    int64_t ranks_per_node = 0;
    int64_t threads_per_rank = 0;
    int64_t ranks_per_gpu = 0;
    // What the events leave out, with how many times: a call that cannot be replayed
    // ("MPI_Comm_spawn") or a fault ("missing_ranks"). Keys reach the deck, so each is an identifier
    // from motifdeck's own source, never text from the input.
    std::map<std::string, int64_t> omitted;
};

// The numbers of a RunInfo that a deck keeps in [NOTE].
constexpr std::pair<const char *, int64_t RunInfo::*> recording_notes[] = {
    {"ranks_per_node", &RunInfo::ranks_per_node},
    {"threads_per_rank", &RunInfo::threads_per_rank},
    {"ranks_per_gpu", &RunInfo::ranks_per_gpu},
};

class Source {
public:
    virtual ~Source() = default;
    virtual const RunInfo &info() const = 0;
    // A fresh pass over one rank, its threads merged in order of entry. Any number may be open at
    // once, and each keeps what it needs alive only while the source lives.
    virtual std::unique_ptr<EventStream> events(int64_t rank) const = 0;
    // Whether different threads may each make and read streams of their own.
    virtual bool is_thread_safe() const { return false; }
    // The owner's private names, for reports on a trace; empty if there is none.
    virtual std::string site_name(uint32_t /*site*/) const { return {}; }
    virtual std::string file_name(int64_t /*file*/) const { return {}; }
};

// Reports long work: `done` of `total` units in the named stage. It may throw to cancel the work.
using Progress = std::function<void(const std::string &stage, int64_t done, int64_t total)>;

} // namespace motifdeck
