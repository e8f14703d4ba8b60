#include "capture/io/file_log.hpp"

#include "capture/io/spool_reader.hpp"

#include <unistd.h>

namespace motifdeck::pmpi {
namespace {

static_assert(trace::omitted_names.size() <= Spool::counters);

std::mutex spool_lock;
pid_t own_process = 0;
void (*release_held_runs)(FileLog &) = nullptr;
// Children that have been forked and not yet waited for.
int64_t live_children = 0;
std::atomic<int64_t> helper_programs{0};

void add_after_mpi(Recorder &recorder, const Event &event) {
    recorder.add_timed_io(event);
    // It may rely on what other ranks did before MPI_Finalize.
    if (event.op == Op::read || event.op == Op::unlink || event.op == Op::rename) {
        recorder.want_barrier(true);
    }
}

} // namespace

std::mutex &FileLog::spool_mutex() { return spool_lock; }

int64_t FileLog::generation() { return own_process; }

void FileLog::begin_process() {
    new (&spool_lock) std::mutex;
    own_process = getpid();
    release_held_runs = nullptr;
    live_children = 0;
    helper_programs = 0;
    SpoolReader::abandon();
}

bool in_vfork_child() { return own_process != getpid(); }

void count_helper_program() {
    // One that searches for the program tries several times.
    static std::atomic<pid_t> last_child{0};
    if (!in_vfork_child()) {
        Spool::count(static_cast<size_t>(trace::Omitted::helper_programs), 1);
    } else if (last_child.exchange(getpid()) != getpid()) {
        ++helper_programs;
    }
}

bool FileLog::spool(const Event &event, const FileName &name, const FileName &target, int64_t start_ns,
                    int64_t end_ns) {
    const bool kept = Spool::append({event, name, target, own_process, start_ns, end_ns});
    if (!kept) {
        omit(trace::Omitted::unrecorded_file_calls);
    }
    return kept;
}

bool FileLog::add(Event event, const FileName &name, const FileName &target, const MPI_Request *request) {
    catch_up();
    if (recorder_ == nullptr) {
        return spool(event, name, target, entry_ns_, Clock::monotonic_ns());
    }
    give_names(*recorder_, event, name, target);
    if (call_ != nullptr && recorder_->finalized()) {
        event.duration_ns = Clock::to_ns(elapsed());
        call_->entry_ticks = Clock::ticks();
        add_after_mpi(*recorder_, event);
    } else {
        recorder_->add_io(event, request);
    }
    return true;
}

void FileLog::add_held(Event event, int64_t duration, const FileName &name) {
    catch_up();
    if (recorder_ == nullptr) {
        spool(event, name, {}, entry_ns_ - duration, entry_ns_);
        return;
    }
    give_names(*recorder_, event, name, {});
    if (recorder_->finalized()) {
        event.duration_ns = Clock::to_ns(duration);
        add_after_mpi(*recorder_, event);
    } else {
        recorder_->add_held_io(event, duration);
    }
}

int64_t FileLog::elapsed() const {
    return std::max<int64_t>(0, recorder_ != nullptr ? Clock::ticks() - call_->entry_ticks
                                                     : Clock::monotonic_ns() - entry_ns_);
}

void FileLog::hold(void (*release)(FileLog &)) {
    release_held_runs = release;
    watch_for_news();
}

void FileLog::watch_for_news() {
    if (recorder_ != nullptr && (live_children > 0 || release_held_runs != nullptr)) {
        recorder_->release_held_io = [](Recorder &recorder) {
            FileLog log(recorder);
            log.catch_up();
            log.watch_for_news();
        };
    }
}

void FileLog::omit(trace::Omitted what, int64_t amount) {
    if (recorder_ != nullptr) {
        recorder_->omit(what, amount);
    } else {
        Spool::count(static_cast<size_t>(what), amount);
    }
}

bool FileLog::paused() const { return recorder_ != nullptr ? recorder_->paused() : Spool::is_full(); }

void FileLog::catch_up() {
    if (recorder_ != nullptr && Spool::has_news()) {
        SpoolReader::instance().read(*recorder_);
    }
    if (release_held_runs != nullptr) {
        std::exchange(release_held_runs, nullptr)(*this);
    }
    if (helper_programs.load(std::memory_order_relaxed) != 0) {
        omit(trace::Omitted::helper_programs, helper_programs.exchange(0));
    }
}

void FileLog::forked() {
    ++live_children;
    watch_for_news();
}

void FileLog::reaped(pid_t child, int64_t entry_ns) {
    --live_children;
    Event join;
    join.op = Op::join;
    if (recorder_ == nullptr) {
        join.tag = child;
        spool(join, {}, {}, entry_ns, Clock::monotonic_ns());
        return;
    }
    if (Spool::has_news()) {
        catch_up();
    }
    const SpoolReader::Ending ending = SpoolReader::end_worker(*recorder_, child, entry_ns, Clock::monotonic_ns());
    if (ending.worker != 0) {
        // A wait for a worker that had done with its files is compute.
        call_->entry_ticks = ending.awaited ? call_->entry_ticks : Clock::ticks();
        join.tag = ending.worker;
        add(join);
    }
}

} // namespace motifdeck::pmpi
