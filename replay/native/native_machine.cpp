#include "native/native_machine.hpp"

#include "deck/base/text.hpp"
#include "workload/formatted.hpp"
#include "workload/options.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>

namespace motifdeck {
namespace {

constexpr size_t cache_line_bytes = 64;
constexpr size_t page_bytes = 4096;

// Tells the stall detector that this rank is busy, not waiting.
class AtWork {
public:
    explicit AtWork(Vitals &vitals) : vitals_(vitals) { vitals_.working.store(true, std::memory_order_relaxed); }
    AtWork(const AtWork &) = delete;
    AtWork &operator=(const AtWork &) = delete;
    ~AtWork() { vitals_.working.store(false, std::memory_order_relaxed); }

private:
    Vitals &vitals_;
};

Error no_memory_for(size_t bytes) {
    return Error("there is not enough memory for the payloads in flight, with a further " +
                 formatted(static_cast<double>(bytes) / 1e6, 7) +
                 " MB; use fewer ranks on each node, or --scale-bytes");
}

size_t available_bytes() {
    std::ifstream facts("/proc/meminfo");
    for (std::string word; facts >> word;) {
        if (size_t kib = 0; word == "MemAvailable:" && facts >> kib) {
            return kib * 1024;
        }
    }
    return SIZE_MAX;
}

bool asks_for(const std::vector<Statement> &body, const char *work) {
    return std::any_of(body.begin(), body.end(), [&](const Statement &statement) {
        const std::string *value = statement.find("work");
        return (value != nullptr && lower(*value) == work) || asks_for(statement.body, work) ||
               asks_for(statement.otherwise, work);
    });
}

} // namespace

int64_t NativeMachine::compute_until(int64_t deadline_ns) {
    const AtWork at_work(*vitals_);
    int64_t ns = clock_.now_ns();
    constexpr int64_t wake_up_ns = 100000;
    if (crowded_ && deadline_ns - ns > 2 * wake_up_ns) {
        std::this_thread::sleep_for(std::chrono::nanoseconds(deadline_ns - ns - wake_up_ns));
    }
    while (ns < deadline_ns) {
        ns = clock_.now_ns();
    }
    return ns;
}

void NativeMachine::work(Work kind, int64_t ns, int64_t threads) {
    const AtWork at_work(*vitals_);
    crew_.run(kind, ns, threads);
}

// Room to align the payload, and to remember where its allocation began. Large allocations are untouched zero pages.
char *NativeMachine::allocate(size_t bytes) {
    const size_t alignment = bytes >= page_bytes ? page_bytes : cache_line_bytes;
    auto *begin = static_cast<char *>(std::calloc(bytes + 2 * alignment, 1));
    if (begin == nullptr) {
        throw no_memory_for(bytes);
    }
    char *memory = begin + 2 * alignment - reinterpret_cast<uintptr_t>(begin) % alignment;
    std::memcpy(memory - sizeof begin, static_cast<void *>(&begin), sizeof begin);
    return memory;
}

void NativeMachine::release(char *memory, size_t /*bytes*/) {
    char *begin = nullptr;
    std::memcpy(static_cast<void *>(&begin), memory - sizeof begin, sizeof begin);
    std::free(begin);
}

void NativeMachine::commit(char *memory, size_t bytes) {
    const AtWork at_work(*vitals_);
    // The kernel promises more than it has, and would kill some process once the pages were touched. The host's other
    // ranks are filling their buffers too, so it is asked again and again.
    constexpr size_t piece = size_t{64} << 20U;
    for (size_t done = 0; done < bytes; done += piece) {
        const size_t step = std::min(piece, bytes - done);
        unchecked_bytes_ += step;
        if (unchecked_bytes_ >= piece) {
            unchecked_bytes_ = 0;
            if (available_bytes() < bytes - done + piece) {
                throw no_memory_for(bytes);
            }
        }
        std::memset(memory + done, 0, step);
    }
    vitals_->buffer_bytes += static_cast<int64_t>(bytes);
}

// A receiver on the same host would otherwise find the payload in its own cache, from the last time.
void NativeMachine::rewrite(char *memory, size_t bytes, int64_t deadline_ns) {
    volatile char *payload = memory;
    for (size_t page = 0; page + page_bytes / 4 <= bytes && clock_.now_ns() < deadline_ns; page += page_bytes) {
        for (size_t at = page; at < std::min(bytes, page + page_bytes); at += cache_line_bytes) {
            payload[at] = 0;
        }
    }
}

// One rank measures while the host's others rest, so that work slows down later if they compete.
void NativeMachine::calibrate(const Deck &deck, MPI_Comm host) {
    for (const auto &[kind, word] : {std::pair(Work::arithmetic, "arithmetic"), std::pair(Work::memory, "memory")}) {
        const auto uses = [word = word](const Job &job) { return asks_for(job.body, word); };
        if (std::any_of(deck.jobs.begin(), deck.jobs.end(), uses)) {
            double step_ns = rank_in(host) == 0 ? crew_.measure_step_ns(kind) : 0;
            MPI_Request request = MPI_REQUEST_NULL;
            MPI_Ibcast(&step_ns, 1, MPI_DOUBLE, 0, host, &request);
            idle_until(request);
            crew_.set_step_ns(kind, step_ns);
        }
    }
}

void NativeMachine::find_gpu(const Seat &seat, MPI_Comm host) {
    const std::vector<Job> &jobs = seat.deck.jobs;
    if (seat.options.host_memory || std::none_of(jobs.begin(), jobs.end(), names_gpu_memory)) {
        return;
    }
    const bool needs_one = seat.job_index != none && names_gpu_memory(jobs[seat.job_index]);
    OwnedComm sharers;
    MPI_Comm_split(host, needs_one ? 0 : MPI_UNDEFINED, 0, sharers.place());
    if (needs_one) {
        gpu_ = std::make_unique<NativeGpu>(*this, *vitals_, seat.deck.file, sharers);
    }
}

void NativeMachine::start(const Seat &seat) {
    together(seat.launch, [&] { check_file_paths(seat.deck, seat.options.files); });
    OwnedComm host;
    MPI_Comm_split_type(seat.launch, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, host.place());
    crowded_ = size_of(host) > sysconf(_SC_NPROCESSORS_ONLN);
    plugins_ = std::make_unique<Plugins>(seat);
    calibrate(seat.deck, host);
    watchdog_ = std::make_unique<Watchdog>(seat, host);
    vitals_ = &watchdog_->own();
    find_gpu(seat, host);
    files_ =
        open_files(seat.launch, seat.job, std::max<int64_t>(seat.job_index, 0), seat.io_survey, seat.options.files);
    int any_files = files_ ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &any_files, 1, MPI_INT, MPI_MAX, host);
    watchdog_->watch(files_.get(), any_files != 0);
}

void NativeMachine::stop() {
    vitals_ = &unwatched_;
    gpu_.reset();
    watchdog_.reset();
    files_.reset();
    plugins_.reset();
}

std::set<std::string> NativeMachine::notes() const {
    std::set<std::string> notes;
    if (crowded_) {
        notes.insert("A host has more ranks than processors, so the times mean little.");
    }
    if (watchdog_->is_blind_to_other_hosts()) {
        notes.insert("The hosts cannot reach each other by UDP, so each could judge a stall only by its own ranks.");
    }
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0 && crew_.most_threads() > CPU_COUNT(&allowed)) {
        notes.insert("A rank computed on more threads than it has processors; check the launcher's binding.");
    }
    return notes;
}

void NativeMachine::idle_until(MPI_Request &request) {
    // Spinning would take a share of the core, and of the power budget, from ranks that are being timed.
    const int64_t begin_ns = clock_.now_ns();
    constexpr int64_t spin_ns = 200000;
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done == 0;) {
        if (clock_.now_ns() - begin_ns > spin_ns) {
            std::this_thread::sleep_for(std::chrono::microseconds(200));
        }
    }
}

void NativeMachine::fail(const std::string &message) {
    if (watchdog_) {
        watchdog_->fail(message);
    }
    Machine::fail(message);
}

} // namespace motifdeck
