#include "native/watchdog.hpp"

#include "together.hpp"
#include "workload/options.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <random>

namespace motifdeck {
namespace {

using namespace std::chrono_literals;

constexpr std::array<int, 3> stop_signals = {SIGHUP, SIGINT, SIGTERM};

// Wakes the thread.
int alarm_bell = -1;
std::atomic<int> caught_signal{0};

void on_stop_signal(int number) {
    caught_signal = number;
    eventfd_write(alarm_bell, 1);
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

} // namespace

Watchdog::Watchdog(const Seat &seat, MPI_Comm host) : count_(size_of(host)), own_(rank_in(host)) {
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
    if (seat.job_index != none && seat.options.stall_seconds != 0.0) {
        make_detector(seat);
    }
    if (seat.shows_progress) {
        progress_ = std::make_unique<ProgressLines>(seat.options.progress_seconds);
    }
}

void Watchdog::make_detector(const Seat &seat) {
    std::vector<const Vitals *> ranks;
    for (size_t index = 0; index < count_; ++index) {
        if (all_[index].job == seat.job_index) {
            ranks.push_back(&all_[index]);
        }
    }
    std::sort(ranks.begin(), ranks.end(), [](auto *a, auto *b) { return a->job_rank < b->job_rank; });
    const bool watches = ranks[0] == &own();
    std::unique_ptr<HostLine> line;
    if (static_cast<int>(ranks.size()) < size_of(seat.job)) {
        OwnedComm hosts;
        MPI_Comm_split(seat.job, watches ? 0 : MPI_UNDEFINED, 0, hosts.place());
        line = watches ? std::make_unique<HostLine>(hosts, own().job_rank) : nullptr;
    }
    if (watches) {
        detector_ = std::make_unique<StallDetector>(seat, std::move(ranks), std::move(line));
    }
}

Watchdog::~Watchdog() {
    for (const int number : stop_signals) {
        if (catches_signals_ && std::signal(number, SIG_DFL) == SIG_IGN) {
            std::signal(number, SIG_IGN);
        }
    }
    if (thread_.joinable()) {
        closing_ = true;
        eventfd_write(alarm_bell, 1);
        thread_.join();
    }
    close(alarm_bell);
    munmap(all_, count_ * sizeof(Vitals));
}

void Watchdog::watch(Files *files, bool catch_signals) {
    files_ = files;
    catches_signals_ = catch_signals;
    alarm_bell = eventfd(0, EFD_CLOEXEC);
    for (const int number : stop_signals) {
        // A signal that nohup has turned off stays off.
        if (catch_signals && std::signal(number, on_stop_signal) == SIG_IGN) {
            std::signal(number, SIG_IGN);
        }
    }
    if (catch_signals || detector_ || progress_) {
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

void Watchdog::run() {
    using Steady = std::chrono::steady_clock;
    constexpr auto tick = std::chrono::milliseconds(static_cast<int>(tick_seconds * 1000));
    std::array<pollfd, 2> sources = {{{alarm_bell, POLLIN, 0}, {detector_ ? detector_->descriptor() : -1, POLLIN, 0}}};
    for (auto next_tick = Steady::now() + tick; !closing_ && caught_signal == 0;) {
        std::optional<std::string> fault;
        if (const auto wait = std::chrono::ceil<std::chrono::milliseconds>(next_tick - Steady::now()); wait <= 0ms) {
            next_tick = Steady::now() + tick;
            fault = detector_ ? detector_->tick() : std::nullopt;
            if (progress_) {
                progress_->tick(own().pulse);
            }
        } else if (poll(sources.data(), sources.size(), detector_ || progress_ ? static_cast<int>(wait.count()) : -1) >
                       0 &&
                   sources[1].revents != 0) {
            fault = detector_->listen();
        }
        if (fault) {
            fail(*fault);
        }
    }
    if (caught_signal != 0) {
        stop_for_signal();
    }
}

} // namespace motifdeck
