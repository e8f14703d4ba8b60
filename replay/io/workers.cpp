#include "io/workers.hpp"

namespace motifdeck::io {
namespace {

constexpr size_t most_workers = 1024;
// The rank waits once it is this far ahead of a worker, which bounds the queue at about 70 MB.
constexpr int64_t most_queued_events = 1 << 18;

} // namespace

Workers::~Workers() {
    {
        const std::lock_guard lock(mutex_);
        stopping_ = true;
    }
    progress_.notify_all();
    for (auto &[number, worker] : workers_) {
        worker.wake.notify_one();
        if (worker.thread.joinable()) {
            worker.thread.join();
        }
    }
}

Workers::Worker &Workers::worker(int64_t number) {
    const auto [found, is_new] = workers_.try_emplace(number, files_, options_);
    Worker &worker = found->second;
    if (is_new) {
        if (workers_.size() > most_workers) {
            throw Error("a rank can have at most " + std::to_string(most_workers) +
                        " workers; use their numbers again");
        }
        worker.user.begin_pass(verifying_);
        worker.thread = std::thread([this, &worker] { work(worker); });
    }
    return worker;
}

std::vector<Workers::Milestone> Workers::order(const Event &event, const Worker *user) {
    if (event.op == Op::open) {
        file_of_slot_.resize(std::max<size_t>(file_of_slot_.size(), event.made + 1), none);
        file_of_slot_[event.made] = files_.facts(key_of_open(event)).changes() ? event.file : none;
    }
    const int64_t slot = event.op == Op::open ? event.made : event.handle;
    const bool renames = event.op == Op::rename;
    const bool removes = renames || event.op == Op::unlink || event.op == Op::resize || event.has(Flag::truncate);
    const bool reads = event.op == Op::read || event.op == Op::stat || event.op == Op::open;
    // A close may empty a stream's buffer.
    const bool changes = removes || event.has(Flag::create) || (!reads && event.op != Op::fstat);
    std::vector<Milestone> after;
    for (const int64_t file : {slot != none ? file_of_slot_[slot] : event.file, renames ? event.made : none}) {
        if (file == none || (user == nullptr && last_uses_.count(file) == 0)) {
            continue;
        }
        std::map<const Worker *, LastUse> &uses = last_uses_[file];
        for (const auto &[other, use] : uses) {
            if (other != user && (removes || reads)) {
                after.push_back({other, removes ? use.any : use.change});
            }
        }
        if (user != nullptr) {
            uses[user] = {user->given, changes ? user->given : uses[user].change};
        }
    }
    return after;
}

bool Workers::await(std::unique_lock<std::mutex> &lock, const std::vector<Milestone> &milestones) {
    for (const Milestone &milestone : milestones) {
        if (milestone.worker->done < milestone.events) {
            milestone.worker->wanted.insert(milestone.events);
        }
        progress_.wait(lock, [&] { return stopping_ || milestone.worker->done >= milestone.events; });
    }
    return !stopping_;
}

void Workers::await_or_throw(std::unique_lock<std::mutex> &lock, const std::vector<Milestone> &milestones) {
    if (!await(lock, milestones)) {
        throw Error(fault_);
    }
}

std::vector<Workers::Milestone> Workers::all_given(int64_t number) const {
    std::vector<Milestone> milestones;
    for (const auto &[own_number, worker] : workers_) {
        if (number == 0 || number == own_number) {
            milestones.push_back({&worker, worker.given});
        }
    }
    return milestones;
}

void Workers::hand_over(const Event &event) {
    if (event.api == Api::mpiio || event.api == Api::hdf5 || event.request != none) {
        throw Error("a worker makes only blocking calls, with api=posix or api=stdio");
    }
    Worker &to = worker(event.worker);
    std::unique_lock lock(mutex_);
    await_or_throw(lock, {{&to, to.given - most_queued_events}});
    ++to.given;
    to.tasks.push_back({event, Clock::now(), order(event, &to)});
    if (to.tasks.size() == 1) {
        to.wake.notify_one();
    }
}

void Workers::make_way(const Event &event) {
    if (workers_.empty() && event.op != Op::open) {
        return;
    }
    std::unique_lock lock(mutex_);
    await_or_throw(lock, event.op == Op::join ? all_given(event.tag) : order(event, nullptr));
}

std::map<uint32_t, WorkerTally> Workers::finish() {
    std::unique_lock lock(mutex_);
    await_or_throw(lock, all_given(0));
    last_uses_.clear();
    std::map<uint32_t, WorkerTally> totals;
    Worker *busiest = nullptr;
    int64_t longest_ns = -1;
    for (auto &[number, worker] : workers_) {
        int64_t io_ns = 0;
        for (const auto &[line, tally] : worker.tallies) {
            totals[line].bytes_read += tally.bytes_read;
            totals[line].bytes_written += tally.bytes_written;
            io_ns += tally.io_ns;
        }
        busiest = io_ns > longest_ns ? &worker : busiest;
        longest_ns = std::max(longest_ns, io_ns);
    }
    for (auto &[number, worker] : workers_) {
        for (const auto &[line, tally] : std::exchange(worker.tallies, {})) {
            totals[line].io_ns += &worker == busiest ? tally.io_ns : 0;
        }
    }
    return totals;
}

void Workers::begin_pass(bool verify) {
    verifying_ = verify;
    for (auto &[number, worker] : workers_) {
        worker.user.begin_pass(verify);
        worker.fresh = true;
    }
}

void Workers::end_pass() {
    for (auto &[number, worker] : workers_) {
        worker.user.end_pass();
    }
}

void Workers::add_reports(FileReport &report) const {
    for (const auto &[number, worker] : workers_) {
        const FileReport &own = worker.user.report();
        report.writes_synced = report.writes_synced && own.writes_synced;
        report.reads_cached = report.reads_cached || own.reads_cached;
        report.verified_bytes += own.verified_bytes;
        report.notes.insert(own.notes.begin(), own.notes.end());
    }
}

void Workers::work(Worker &worker) {
    // When the last event ended, less the time by which sleeps have overrun.
    Clock::time_point last_end;
    std::unique_lock lock(mutex_);
    for (;;) {
        worker.wake.wait(lock, [&] { return stopping_ || !worker.tasks.empty(); });
        if (stopping_) {
            return;
        }
        const Task &task = worker.tasks.front();
        const Event &event = task.event;
        const std::chrono::nanoseconds gap(verifying_ ? 0 : event.gap_ns);
        // A worker's first event of a pass, or after an exit, has its gap from the rank's last.
        const bool first = std::exchange(worker.fresh, event.op == Op::exit);
        const Clock::time_point due =
            first ? std::max(task.handed_over, last_end) + gap : std::max(task.handed_over, last_end + gap);
        if (due > Clock::now()) {
            worker.wake.wait_until(lock, due, [&] { return stopping_; });
        }
        const Clock::duration overrun = Clock::now() - due;
        if (!await(lock, task.after)) {
            return;
        }
        lock.unlock();
        const Clock::time_point start = Clock::now();
        int64_t moved = 0;
        std::string fault;
        try {
            moved = worker.user.run(event, MPI_COMM_NULL, nullptr);
        } catch (const std::exception &reason) {
            fault = "worker " + std::to_string(event.worker) + ", on line " + std::to_string(event.site) + ": " +
                    reason.what();
        }
        const Clock::time_point end = Clock::now();
        last_end = end - overrun;
        lock.lock();
        WorkerTally &tally = worker.tallies[event.site];
        tally.io_ns += std::chrono::nanoseconds(end - start).count();
        (event.op == Op::read ? tally.bytes_read : tally.bytes_written) += moved;
        if (!fault.empty() && !std::exchange(stopping_, true)) {
            fault_ = fault;
        }
        worker.tasks.pop_front();
        ++worker.done;
        if (stopping_ || worker.wanted.erase(worker.done) > 0) {
            progress_.notify_all();
        }
    }
}

} // namespace motifdeck::io
