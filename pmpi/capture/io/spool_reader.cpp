#include "capture/io/spool_reader.hpp"

#include "capture/io/file_log.hpp"

#include <csignal>
#include <unistd.h>

namespace motifdeck::pmpi {
namespace {

// Never destroyed, as exit handlers may use files.
SpoolReader *the_spool_reader = nullptr;

// Above the workers that a rank has at once, and far below what the replay can run.
constexpr size_t most_lingering = 256;

Event worker_event(Op op, int64_t worker) {
    Event event;
    event.op = op;
    event.worker = worker;
    return event;
}

} // namespace

void give_names(Recorder &recorder, Event &event, const FileName &name, const FileName &target) {
    const auto folder_of = [&](const FileName &of) {
        return of.has_folder ? recorder.file(of.folder(), of.disk) : none;
    };
    if (!name.path.empty()) {
        event.folder = folder_of(name);
        event.file = recorder.file(name.path, name.disk);
    }
    if (!target.path.empty()) {
        event.offset = folder_of(target);
        event.made = recorder.file(target.path, target.disk);
    }
}

SpoolReader &SpoolReader::instance() {
    the_spool_reader = the_spool_reader != nullptr ? the_spool_reader : new SpoolReader;
    return *the_spool_reader;
}

void SpoolReader::abandon() { the_spool_reader = nullptr; }

void SpoolReader::read(Recorder &recorder) {
    const KeptErrno kept;
    const Inside inside;
    const pid_t rank = getpid();
    Spool::take_all([&](SpooledEvent &entry) {
        Event &event = entry.event;
        if (event.op == Op::join) {
            event.tag = end_worker(recorder, static_cast<pid_t>(event.tag), entry.start_ns, entry.end_ns).worker;
            if (event.tag != 0 && entry.process == rank) {
                recorder.add_timed_io(event);
            }
        } else if (entry.process == rank) {
            // The time before MPI_Init is no part of the run, but for these calls.
            give_names(recorder, event, entry.name, entry.target);
            event.duration_ns = entry.start_ns > 0 ? entry.end_ns - entry.start_ns : 0;
            recorder.add_timed_io(event);
            // Another rank may use it as soon as MPI_Init has returned.
            if (event.op == Op::write || event.op == Op::rename) {
                recorder.want_barrier(false);
            }
        } else {
            take(recorder, entry);
        }
    });
    Spool::take_counts([&](size_t what, int64_t amount) { recorder.omit(static_cast<trace::Omitted>(what), amount); });
}

SpoolReader::Worker &SpoolReader::worker_of(Recorder &recorder, const SpooledEvent &entry) {
    if (const auto found = workers_.find(entry.process); found != workers_.end()) {
        return found->second;
    }
    // Some end with no wait that we see. Their numbers are free once they are gone.
    for (auto at = workers_.begin(); workers_.size() >= most_lingering && at != workers_.end();) {
        const pid_t process = (at++)->first;
        if (kill(process, 0) != 0) {
            retire(recorder, process, 0);
        }
    }
    Worker &worker = workers_[entry.process];
    worker.number = numbers_.take() + 1;
    const int64_t idle_ticks = std::max<int64_t>(0, Clock::ticks() - this_thread.last_exit_ticks);
    const bool in_run = this_thread.last_exit_ticks != 0 && !spooling && !recorder.finalized();
    worker.last_end_ns = in_run ? Clock::monotonic_ns() - Clock::to_ns(idle_ticks) : entry.start_ns;
    return worker;
}

void SpoolReader::take(Recorder &recorder, SpooledEvent &entry) {
    Event &event = entry.event;
    Worker &worker = worker_of(recorder, entry);
    const int64_t own_id = event.op == Op::open ? event.made : event.handle;
    if (event.op == Op::open) {
        close_file(recorder, worker, own_id);
        event.made = worker.files[own_id] = own_file_id(file_slots_.take()) + 1;
    } else if (own_id != none) {
        const auto found = worker.files.find(own_id);
        if (found == worker.files.end()) {
            return recorder.omit(trace::Omitted::unrecorded_file_calls);
        }
        event.handle = found->second;
        if (event.op == Op::close) {
            file_slots_.release(found->second / 2);
            worker.files.erase(found);
        }
    }
    const int64_t start_ns = std::max(entry.start_ns, worker.last_end_ns);
    event.worker = worker.number;
    event.gap_ns = start_ns - worker.last_end_ns;
    event.duration_ns = std::max<int64_t>(0, entry.end_ns - start_ns);
    worker.last_end_ns = start_ns + event.duration_ns;
    give_names(recorder, event, entry.name, entry.target);
    recorder.add_timed_io(event);
}

void SpoolReader::close_file(Recorder &recorder, Worker &worker, int64_t own_id) {
    if (const auto file = worker.files.extract(own_id)) {
        Event close = worker_event(Op::close, worker.number);
        close.handle = file.mapped();
        file_slots_.release(close.handle / 2);
        recorder.add_timed_io(close);
    }
}

void SpoolReader::retire(Recorder &recorder, pid_t process, int64_t gap_ns) {
    Worker &worker = workers_.at(process);
    while (!worker.files.empty()) {
        close_file(recorder, worker, worker.files.begin()->first);
    }
    Event exit = worker_event(Op::exit, worker.number);
    exit.gap_ns = gap_ns;
    recorder.add_timed_io(exit);
    numbers_.release(worker.number - 1);
    workers_.erase(process);
}

SpoolReader::Ending SpoolReader::end_worker(Recorder &recorder, pid_t child, int64_t start_ns, int64_t end_ns) {
    if (the_spool_reader == nullptr || the_spool_reader->workers_.count(child) == 0) {
        return {};
    }
    const Worker &worker = the_spool_reader->workers_.at(child);
    const Ending ending = {worker.number, worker.last_end_ns > start_ns};
    the_spool_reader->retire(recorder, child, ending.awaited ? std::max<int64_t>(0, end_ns - worker.last_end_ns) : 0);
    return ending;
}

} // namespace motifdeck::pmpi
