// One rank's recording. Wrappers reach it through record(), which holds the rank's one lock.
#pragma once

#include "record/call.hpp"
#include "record/communicators.hpp"
#include "record/datatypes.hpp"
#include "record/lock.hpp"
#include "record/requests.hpp"
#include "record/sites.hpp"

#include <exception>
#include <string>

namespace motifdeck::trace {
class Writer;
struct Header;
} // namespace motifdeck::trace

namespace motifdeck::pmpi {

class Recorder {
public:
    // Appends a record for the current call, and ends the call's time. While MPI_Pcontrol has paused
    // the recording, only what makes or ends an object is kept. Returns whether it was.
    bool add(trace::Record &record);
    bool add(trace::Record &record, List list, List recv_list = {});
    // The same for a non-blocking call, whose completion will be recorded. Returns the request's id.
    int32_t post(trace::Record &record, const MPI_Request *request, List list, List recv_list = {});
    __attribute__((always_inline)) int32_t post(trace::Record &record, const MPI_Request *request) {
        const int32_t id = record.request = take_request();
        requests.attach(id, request);
        note_start(requests[id], record, add(record));
        return id;
    }
    // Records a start of the request with this id.
    void start(int32_t id, trace::Record &record, List list, List recv_list);
    // Keeps the record for each start of a persistent request.
    void prepare(trace::Record &record, const MPI_Request *request, List list = {}, List recv_list = {});
    // Notes a request that is no event, so that it is not taken for another with the same handle.
    void ignore(const MPI_Request *request) { requests.attach(requests.take(), request); }

    // Appends an I/O event, non-blocking if `request` is given. Thread, site and times are filled in.
    // `file` (and a rename's `made`) come from file(), and `comm` from comm(). The `made` of an open,
    // and `handle` after it, are any small number that no other open file of the rank has.
    void add_io(const Event &event, const MPI_Request *request = nullptr);
    // An event that was held back: it ended as the current call began, and took this much of the gap.
    void add_held_io(const Event &event, int64_t duration_ticks);
    // If set, it is cleared and run before the next record, to add small accesses that were held back.
    void (*release_held_io)(Recorder &) = nullptr;
    // The key of an absolute path. The reader turns equal keys into one file number on all ranks.
    int64_t file(std::string_view path);

    void omit(trace::Omitted what);
    // Null, and counted as omitted, for a communicator that reaches outside the job. Valid until
    // a communicator is made or freed.
    Communicator *comm(MPI_Comm handle) { return handle == MPI_COMM_WORLD ? &comms.world : other_comm(handle); }
    // Records that a communicator is freed, once nothing uses its id.
    void free_comm_if_unused(int32_t id);

    // The absolute path of the trace's folder.
    const std::string &folder() const { return folder_; }
    trace::Writer &writer() { return *writer_; }
    bool paused() const { return paused_; }
    void pause(bool paused);

    Datatypes datatypes;
    Communicators comms;
    Requests requests;
    // Room to build a call's lists in.
    std::vector<int64_t> list;
    std::vector<int64_t> recv_list;

    // Recording begins after MPI_Init, and ends after MPI_Finalize.
    static void begin_run(const std::string &folder, const trace::Header &header);
    void finish();
    // Gives up, with one message; the program runs on.
    void stop(const std::exception &reason);

    // Whether threads may be in MPI at the same time.
    static inline bool concurrent = false;
    // Never destroyed, as other threads and exit handlers may make calls at any time.
    static inline Recorder *instance = nullptr;

private:
    friend class Locked;

    Recorder(const std::string &folder, const trace::Header &header);
    ~Recorder();
    __attribute__((always_inline)) int32_t take_request() {
        return __builtin_expect(call_->entered, 0) ? requests.take_free_since(call_->entry) : requests.take();
    }
    static void note_start(Request &request, const trace::Record &record, bool in_trace) {
        request.in_trace = in_trace;
        request.started_ticks = this_thread.last_exit_ticks;
        request.thread = this_thread.number_plus_one;
        // A partitioned receive, which has a count, always gets all that it asked for.
        if (record.from != trace::no_id && record.count == 0) {
            request.posted_bytes = record.recv_bytes;
            request.wildcard = record.from == trace::any || record.recv_tag == trace::any;
        }
    }
    Communicator *other_comm(MPI_Comm handle);
    void name_site(uint32_t label, std::string_view name);
    void write_compute(int64_t until_ticks);
    void begin(trace::Record &record);
    void write(trace::Record &record);
    void number_thread();
    void write_polls();
    static void retire_thread(void *);

    std::unique_ptr<trace::Writer> writer_;
    std::string folder_;
    uint32_t rank_;
    Call *call_ = nullptr;
    uint32_t site_ = 0;
    bool paused_ = false;
    // Time before this is no thread's compute: the start of the recording, or the end of its last pause.
    int64_t resumed_ticks_ = 0;
    // A thread that ends leaves its number, and its clock, to a later one.
    SlotPool thread_numbers_;
    std::vector<int64_t> thread_exit_ticks_;
    // Paths and sites named lately, so that most are written once.
    std::array<int64_t, 1024> named_files_{};
    std::array<uint32_t, 4096> named_sites_{};
};

// Holds the lock for one call. It is only ever held inside a wrapper, so a signal handler cannot wait for it.
class Locked {
public:
    __attribute__((always_inline)) explicit Locked(Call &call) {
        uint32_t site = Sites::known_label(call.caller);
        if (__builtin_expect(site != 0, 1)) {
            Lock::acquire();
        } else {
            site = acquire_at_new_site(call.caller);
        }
        Recorder::instance->call_ = &call;
        Recorder::instance->site_ = site;
    }
    ~Locked() { Lock::release(); }
    Locked(const Locked &) = delete;
    Locked &operator=(const Locked &) = delete;

private:
    static uint32_t acquire_at_new_site(Caller caller);
};

// Runs `work(Recorder &)` under the lock, after the real call has returned. Lets no exception out.
template <class Work>
__attribute__((always_inline)) inline void record(Call &call, Work work) {
    const Locked locked(call);
    if (started.load(std::memory_order_relaxed)) {
        try {
            work(*Recorder::instance);
        } catch (const std::exception &reason) {
            Recorder::instance->stop(reason);
        }
    }
}

void omit(Call &call, trace::Omitted what);
// Counts a test or probe that found nothing. It takes no lock.
void poll_failed(const Call &call);

void mark_entry(Call &call);
// Call before a call that may wait or be answered: other threads' later calls are then ordered after it.
inline void may_block(Call &call) {
    if (Recorder::concurrent) {
        mark_entry(call);
    }
}

} // namespace motifdeck::pmpi
