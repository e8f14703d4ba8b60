// One rank's recording. Wrappers reach it through record(), which holds the rank's one lock.
//
//   wrapper --Record--> CallQueue --in batches--> trace::Writer --blocks--> Flusher's thread --> the node's files
//
// Calls from several threads are ordered by when they began; but MPI_Pready, one-sided calls, calls that make a
// communicator, window or file handle, and all but the first request of an MPI_Startall by when they returned.
//
// During an MPI_Pcontrol pause, communicators, windows, datatypes and files are still followed. In a long, quick run of
// failed polls, or of Isends and Irecvs under 1 KiB, all are counted but only a sample is timed inside the call.
#pragma once

#include "capture/call.hpp"
#include "capture/communicators.hpp"
#include "capture/datatypes.hpp"
#include "capture/flusher.hpp"
#include "capture/lock.hpp"
#include "capture/polls.hpp"
#include "capture/queue.hpp"
#include "capture/requests.hpp"
#include "capture/sites.hpp"

#include <exception>
#include <string>

namespace motifdeck::pmpi {

class Recorder {
public:
    // Appends a record for the current call, and ends the call's time. While MPI_Pcontrol has paused
    // the recording, only what makes or ends an object is kept. Returns whether it was.
    bool add(const trace::Record &record, List list = {}, List recv_list = {}) {
        return end(stage(record, list, recv_list));
    }
    // The same for a non-blocking call, whose completion will be recorded.
    void post(const trace::Record &record, const MPI_Request *request, List list = {}, List recv_list = {});
    // Records a start of the request with this id.
    void start(int32_t id, const trace::Record &record, List list = {}, List recv_list = {});
    // Keeps the record for each start of a persistent request.
    void prepare(trace::Record record, const MPI_Request *request, List list = {}, List recv_list = {});
    // Notes a request that is no event, so that it is not taken for another with the same handle.
    void ignore(const MPI_Request *request) { requests.attach(requests.take(), request); }
    // Keeps the time of a call that is no event out of the compute. It goes to the thread's next call.
    void add_waiting();

    // The commonest calls fill in their record where it lies in the queue: begin(), and then end() in place of add(),
    // end_posted() in place of post(), or neither if there is no event. Nothing may be added in between.
    __attribute__((always_inline)) trace::Record &begin(Op op) {
        if (__builtin_expect(!this_thread.caught_up || release_held_io != nullptr || queue_.is_full(), 0)) {
            catch_up();
        }
        return fresh_record(op);
    }
    __attribute__((always_inline)) bool end(trace::Record &record) {
        if (__builtin_expect(unusual_, 0)) {
            return end_unusual(record);
        }
        push_timed(Clock::ticks());
        return true;
    }
    __attribute__((always_inline)) void end_posted(trace::Record &record, const MPI_Request *handle) {
        // Read before any store, these are known as the wrapper is compiled.
        const bool receives = awaits_status(record);
        const int64_t posted_bytes = record.recv_bytes;
        const bool wildcard = record.from == trace::any || record.recv_tag == trace::any;
        const bool may_be_brief = record.op <= Op::recv && (record.bytes | posted_bytes) < brief_bytes;
        Brief &brief = brief_[record.op == Op::send ? 0 : 1];
        if (__builtin_expect(unusual_, 0)) {
            return end_posted_unusual(record, handle);
        }
        Request &request = requests.attach(record.request = requests.take(), handle);
        request.in_trace = true;
        request.is_plain = !(receives && wildcard);
        request.thread = this_thread.number_plus_one;
        push_timed(may_be_brief ? brief_exit_ticks(brief) : Clock::ticks());
        if (receives) {
            await_status(request, posted_bytes, wildcard);
        }
    }
    // Ends a wait's record as one part of it, and begins the next.
    trace::Record &next_part(trace::Record &wait);
    // The posting of a receive that has just ended, for the caller to settle; null if it has been encoded.
    trace::Record *take_posting(const Request &request) { return queue_.take_held(request.place); }

    // Appends an I/O event, non-blocking if `request` is given. Thread, site and times are filled in.
    // Files and folders come from file(), and `comm` from comm(). The `made` of an open,
    // and `handle` after it, are any small number that no other open file of the rank has.
    void add_io(const Event &event, const MPI_Request *request = nullptr);
    // An event that was held back: it ended as the current call began, and took this much of the gap.
    void add_held_io(const Event &event, int64_t duration_ticks);
    // An event with times of its own, which are no part of any thread's.
    void add_timed_io(const Event &event);
    // If set, it is cleared and run before the next record. It may use the two above, and set this again.
    void (*release_held_io)(Recorder &) = nullptr;
    // The key of an absolute path. The reader turns equal keys into one file number on all ranks.
    // `disk` tells apart the same path on different nodes' own disks.
    int64_t file(std::string_view path, uint64_t disk = 0);

    // File calls rely on the order that MPI_Init or MPI_Finalize gives the ranks, so all get a barrier there.
    void want_barrier(bool at_finalize) { note(trace::Note::barrier, at_finalize ? 1 : 0); }
    void add_implied_barrier(bool at_finalize);

    void note(trace::Note kind, uint64_t first = 0, uint64_t second = 0, std::string_view text = {});
    void omit(trace::Omitted what, int64_t amount = 1);
    // The key of a large communicator's members; see Writer::group().
    int64_t group(List members) { return writer_.group(members); }
    // Null, and counted as omitted, for a communicator that reaches outside the job. Valid until
    // a communicator is made or freed.
    Communicator *comm(MPI_Comm handle) { return handle == MPI_COMM_WORLD ? &comms.world : other_comm(handle); }
    // Records that a communicator is freed, once nothing uses its id.
    void free_comm_if_unused(int32_t id);
    // Marks where the current call began; see may_block().
    void enter();

    const Call &call() const { return *call_; }
    // The absolute path of the trace's folder.
    static const std::string &folder();
    bool paused() const { return paused_; }
    void pause(bool paused);
    bool finalized() const { return finalized_; }

    // Recording begins after MPI_Init. The trace is whole after MPI_Finalize, but file calls may follow.
    static void begin_run(const RankInStep &rank);
    void finish();
    // Gives up, with one message; the program runs on.
    void stop(const std::exception &reason);
    // For the Flusher's thread. It takes the lock.
    Flush take_flush(bool closing);
    // Has the last of the trace written. Call it without the lock.
    void close(int patience_s);

    // Whether threads may be in MPI at the same time.
    static inline bool concurrent = false;
    // Never destroyed, as other threads and exit handlers may make calls at any time.
    static inline Recorder *instance = nullptr;

private:
    friend class Locked;

    // A small Isend or Irecv has nothing to wait for, and often takes no longer than a few readings of the clock.
    // After a streak of such, most are taken to last as long as the last that was timed.
    struct Brief {
        int32_t untimed_left = 0;
        int32_t streak = 0;
        int64_t ticks = 0;
    };
    static constexpr int64_t brief_bytes = 1024;
    // Not a constant, as copying it is quicker than the code that makes a new one.
    alignas(16) static inline trace::Record blank_record;

    explicit Recorder(const RankInStep &rank);

    __attribute__((always_inline)) trace::Record &fresh_record(Op op) {
        trace::Record &record = *new (queue_.next_slot()) trace::Record(blank_record);
        record.op = op;
        record.site = site_;
        record.thread = this_thread.number_plus_one - 1;
        return record;
    }
    // The clock is read last, so that the recorder's own work counts as part of the call and not as compute.
    __attribute__((always_inline)) void push_timed(int64_t now_ticks) {
        const int64_t since = this_thread.last_exit_ticks;
        const int64_t entry = std::max(call_->entry_ticks - Clock::reading_ticks(), since);
        const int64_t exit = this_thread.last_exit_ticks = std::max(now_ticks, entry);
        queue_.push(entry - since, exit - entry);
    }
    __attribute__((always_inline)) int64_t brief_exit_ticks(Brief &brief) {
        return --brief.untimed_left >= 0 ? call_->entry_ticks + brief.ticks : time_brief(brief);
    }
    // A partitioned receive, which has a count, always gets all that it asked for.
    __attribute__((always_inline)) static bool awaits_status(const trace::Record &record) {
        return record.op <= Op::sendrecv && record.from != trace::no_id && record.count == 0;
    }
    __attribute__((always_inline)) void await_status(Request &request, int64_t posted_bytes, bool wildcard) {
        request.posted_bytes = posted_bytes;
        request.wildcard = wildcard;
        request.place = queue_.hold_last();
    }

    void note_start(Request &request, const trace::Record &record, bool in_trace);
    void end_posted_unusual(trace::Record &record, const MPI_Request *handle);
    trace::Record &stage(const trace::Record &record, List list, List recv_list);
    bool end_unusual(trace::Record &record);
    int64_t time_brief(Brief &brief);
    bool keeps(Op op) const;
    void catch_up();
    void push(const trace::Record &record, List list, int64_t gap_ticks, int64_t duration_ticks);
    void push_lists(List list, List recv_list);
    void push_polls();
    void push_compute();
    void drain(bool all);
    void check_backlog();
    int64_t compute_start_ticks() const { return std::max(this_thread.last_exit_ticks, resumed_ticks_); }
    Communicator *other_comm(MPI_Comm handle);
    void name_site(uint32_t label, std::string_view name);
    void number_thread();
    static void retire_thread(void *);

    // What every call uses comes first, and shares cache lines.
    Call *call_ = nullptr;
    uint32_t site_ = 0;
    // Whether calls are concurrent, or the recording has been paused.
    bool unusual_;
    bool paused_ = false;
    bool finalized_ = false;
    CallQueue queue_;
    std::array<Brief, 2> brief_;

public:
    Datatypes datatypes;
    Requests requests;
    Communicators comms;
    // Room to build a call's lists in.
    std::vector<int64_t> list;
    std::vector<int64_t> recv_list;
    Flusher flusher;

private:
    trace::Writer writer_;
    uint32_t rank_;
    // Time before this is no thread's compute: the start of the recording, or the end of its last pause.
    int64_t resumed_ticks_ = 0;
    // A thread that ends leaves its number, and its clock, to a later one.
    SlotPool thread_numbers_;
    std::vector<int64_t> thread_exit_ticks_;
    uint32_t finalizing_thread_ = 0;
    // Paths and sites named lately, so that most are written once.
    std::array<int64_t, 1024> named_files_{};
    std::array<uint32_t, 4096> named_sites_{};
    // How far the recording had come at the last draft, and at the last look at the backlog.
    uint64_t drafted_ = 0;
    int64_t checked_bytes_ = 0;
    std::array<char, 256> failure_{};
};

// Holds the lock for one call. It is only ever held inside a wrapper, so a signal handler cannot wait for it.
class Locked {
public:
    __attribute__((always_inline)) Locked(Recorder &recorder, Call &call) {
        uint32_t site = 0;
        if (__builtin_expect(Sites::find_at_once(call.caller, site), 1)) {
            Lock::acquire();
        } else {
            site = acquire_at_rare_site(call.caller);
        }
        recorder.call_ = &call;
        recorder.site_ = site;
    }
    __attribute__((always_inline)) ~Locked() { Lock::release(); }
    Locked(const Locked &) = delete;
    Locked &operator=(const Locked &) = delete;

private:
    static uint32_t acquire_at_rare_site(Caller caller);
};

// Runs `work(Recorder &)` under the lock, after the real call has returned. Lets no exception out.
// Only once recording has begun.
template <class Work>
__attribute__((always_inline)) inline void record(Call &call, Work work) {
    Recorder &recorder = *Recorder::instance;
    const Locked locked(recorder, call);
    if (started.load(std::memory_order_relaxed)) {
        try {
            work(recorder);
        } catch (const std::exception &reason) {
            recorder.stop(reason);
        }
    }
}

void omit(Call &call, trace::Omitted what);

void mark_entry(Call &call);
// Call before a call that may wait or be answered: other threads' later calls are then ordered after it.
__attribute__((always_inline)) inline void may_block(Call &call) {
    if (__builtin_expect(Recorder::concurrent, 0)) {
        mark_entry(call);
    }
}

} // namespace motifdeck::pmpi
