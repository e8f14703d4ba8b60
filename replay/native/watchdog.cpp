#include "native/watchdog.hpp"

#include "deck/vocabulary.hpp"
#include "together.hpp"
#include "workload/formatted.hpp"
#include "workload/options.hpp"

#include <fcntl.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <random>

namespace motifdeck {
namespace {

using namespace std::chrono_literals;

constexpr auto tick = 250ms;
constexpr std::array<int, 3> stop_signals = {SIGHUP, SIGINT, SIGTERM};

sem_t alarm_bell;
std::atomic<int> caught_signal{0};

void on_stop_signal(int number) {
    caught_signal = number;
    sem_post(&alarm_bell);
}

// Zeroed memory that all ranks of the host share, or MAP_FAILED on all of them.
void *map_shared(size_t bytes, MPI_Comm host) {
    const bool leads = rank_in(host) == 0;
    std::string name = "/motifdeck-" + std::to_string(getpid()) + "-" + std::to_string(std::random_device()());
    int file = leads ? shm_open(name.c_str(), O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR) : -1;
    const bool sized = !leads || posix_fallocate(file, 0, static_cast<off_t>(bytes)) == 0;
    broadcast(name, 0, host);
    file = leads ? file : shm_open(name.c_str(), O_RDWR, 0);
    void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    int mapped = sized && memory != MAP_FAILED ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &mapped, 1, MPI_INT, MPI_MIN, host);
    if (file >= 0) {
        close(file);
        shm_unlink(name.c_str());
    }
    if (mapped == 0 && memory != MAP_FAILED) {
        munmap(memory, bytes);
    }
    return mapped != 0 ? memory : MAP_FAILED;
}

bool is_at_work(const Vitals &rank) {
    const Op op = pulse_op(rank.pulse);
    return rank.working || is_io(op) || op == Op::plugin;
}

} // namespace

Watchdog::Watchdog(const Seat &seat, MPI_Comm host)
    : deck_file_(seat.deck.file), stall_seconds_(seat.options.stall_seconds), count_(size_of(host)),
      own_(rank_in(host)) {
    void *memory = map_shared(count_ * sizeof(Vitals), host);
    if (memory == MAP_FAILED) {
        // Each rank then watches itself, as if it had the host to itself.
        count_ = 1;
        own_ = 0;
        memory = mmap(nullptr, sizeof(Vitals), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    if (memory == MAP_FAILED) {
        throw std::bad_alloc();
    }
    all_ = static_cast<Vitals *>(memory);
    own().job = seat.job_index;
    own().job_rank = seat.job_index == none ? none : rank_in(seat.job);
    MPI_Barrier(host);
    for (size_t index = 0; index < count_ && seat.job_index != none; ++index) {
        if (all_[index].job == seat.job_index) {
            watched_.push_back(&all_[index]);
        }
    }
    std::sort(watched_.begin(), watched_.end(), [](auto *a, auto *b) { return a->job_rank < b->job_rank; });
    if (watched_.empty() || watched_[0] != &own() || stall_seconds_ == 0.0) {
        watched_.clear();
        return;
    }
    sees_whole_job_ = static_cast<int>(watched_.size()) == size_of(seat.job);
    of_job_ = seat.deck.jobs.size() > 1 ? " of job " + seat.deck.jobs[seat.job_index].name : "";
}

Watchdog::~Watchdog() {
    for (const int number : stop_signals) {
        if (catches_signals_ && std::signal(number, SIG_DFL) == SIG_IGN) {
            std::signal(number, SIG_IGN);
        }
    }
    if (thread_.joinable()) {
        closing_ = true;
        sem_post(&alarm_bell);
        thread_.join();
    }
    munmap(all_, count_ * sizeof(Vitals));
}

void Watchdog::watch(Files *files, bool catch_signals) {
    files_ = files;
    catches_signals_ = catch_signals;
    sem_init(&alarm_bell, 0, 0);
    for (const int number : stop_signals) {
        // A signal that nohup has turned off stays off.
        if (catch_signals && std::signal(number, on_stop_signal) == SIG_IGN) {
            std::signal(number, SIG_IGN);
        }
    }
    if (catch_signals || !watched_.empty()) {
        thread_ = std::thread([this] { run(); });
    }
}

void Watchdog::fail(const std::string &message) {
    if (all_[0].failed.exchange(true)) {
        // The rank that came first is about to end the launch.
        std::this_thread::sleep_for(5s);
    } else {
        complain(message);
    }
    if (files_ != nullptr) {
        files_->abandon();
    }
    MPI_Abort(MPI_COMM_WORLD, 1);
}

bool Watchdog::sleep_a_tick() const {
    if (watched_.empty()) {
        sem_wait(&alarm_bell);
    } else {
        const std::chrono::nanoseconds until = std::chrono::system_clock::now().time_since_epoch() + tick;
        const timespec moment{static_cast<time_t>(until / 1s), static_cast<long>((until % 1s).count())};
        sem_timedwait(&alarm_bell, &moment);
    }
    return !closing_ && caught_signal == 0;
}

void Watchdog::stop_for_signal() const {
    if (files_ != nullptr) {
        files_->abandon();
    } else {
        // A launcher kills the other ranks outright as soon as one has gone.
        std::this_thread::sleep_for(500ms);
    }
    std::signal(caught_signal, SIG_DFL);
    std::raise(caught_signal);
}

double Watchdog::patience_seconds() const {
    // One call may be moving all the payloads, slowly.
    constexpr double slowest_bytes_per_second = 20e6;
    double seconds = sees_whole_job_ ? 20 : 1800;
    for (const Vitals *rank : watched_) {
        seconds += static_cast<double>(rank->buffer_bytes) / slowest_bytes_per_second;
    }
    return stall_seconds_.value_or(seconds);
}

std::string Watchdog::stall_message(double seconds) const {
    constexpr size_t most_named = 8;
    std::string first;
    std::string others;
    size_t waiting = 0;
    for (const Vitals *rank : watched_) {
        const uint64_t pulse = rank->pulse;
        const std::string line = std::to_string(pulse_line(pulse));
        const std::string who = "rank " + std::to_string(rank->job_rank);
        const std::string call(op_info(pulse_op(pulse)).name);
        if (pulse != 0 && waiting++ == 0) {
            first = deck_file_ + ":" + line + ": the replay has stalled: " + who + of_job_ + " has waited " +
                    formatted(seconds, 4) + " s in " + call;
        } else if (pulse != 0 && waiting <= most_named) {
            others += ", " + who + " in " + call + " at line " + line;
        }
    }
    return first + others + (waiting > most_named ? ", and " + counted(waiting - most_named, "more rank") : "") +
           ". Check that these operations have partners, and add detached=yes to a send that must not block. "
           "If the machine is only slow, raise --stall-timeout.";
}

void Watchdog::run() {
    std::vector<uint64_t> last(watched_.size());
    // Ticks are counted, not timed, so that a launch that was suspended is not taken for a stalled one.
    double still_seconds = 0;
    while (sleep_a_tick()) {
        bool moved = false;
        bool waiting = false;
        for (size_t index = 0; index < watched_.size(); ++index) {
            const uint64_t pulse = watched_[index]->pulse;
            moved |= pulse != last[index] || is_at_work(*watched_[index]);
            waiting |= pulse != 0;
            last[index] = pulse;
        }
        still_seconds = waiting && !moved ? still_seconds + std::chrono::duration<double>(tick).count() : 0;
        if (still_seconds > 0 && still_seconds >= patience_seconds()) {
            fail(stall_message(still_seconds));
        }
    }
    if (caught_signal != 0) {
        stop_for_signal();
    }
}

} // namespace motifdeck
