// All that the engine asks of the machine besides MPI. native/ and io/ provide it. The rest of the engine has no
// threads, signals or mutable globals.
#pragma once

#include "deck/syntax/deck.hpp"
#include "files.hpp"

#include <atomic>
#include <cstdio>

namespace motifdeck {

struct Options;

inline void complain(const std::string &message) { std::fprintf(stderr, "motifdeck-replay: %s\n", message.c_str()); }

// What one rank is doing, for the stall detector: a count of events in 24 bits, the operation in 8, and the line in 32.
// It changes with every event, and is 0 between passes.
using Pulse = std::atomic<uint64_t>;
// `beats` holds the count, in its place.
inline uint64_t next_pulse(uint64_t &beats, Op op, uint32_t line) {
    return (beats += uint64_t{1} << 40U) + (static_cast<uint64_t>(op) << 32U) + line;
}
// The count wraps round, so only its change over a short time means anything.
constexpr uint64_t events_between(uint64_t earlier, uint64_t later) {
    return ((later >> 40U) - (earlier >> 40U)) & ((uint64_t{1} << 24U) - 1);
}
// Of a rank that has run its events, and waits for the rest of its job.
constexpr uint64_t finished_pulse = static_cast<uint64_t>(Op::barrier) << 32U;
constexpr Op pulse_op(uint64_t pulse) { return static_cast<Op>((pulse >> 32U) & 0xffU); }
constexpr uint32_t pulse_line(uint64_t pulse) { return static_cast<uint32_t>(pulse); }

// One rank's place in a launch.
struct Seat {
    const Options &options;
    const Deck &deck;
    MPI_Comm launch;
    // MPI_COMM_NULL, none and null on a rank that has no job.
    MPI_Comm job;
    int64_t job_index;
    // The job expanded with `only_io`.
    std::shared_ptr<const Source> io_survey;
    // True on at most one rank.
    bool shows_progress;
};

// Memory that a GPU's driver hands out: any kind but plain. All but `release` throw Error.
class Gpu {
public:
    virtual ~Gpu() = default;

    virtual char *allocate(size_t bytes, Memory memory) = 0;
    virtual void release(char *data, Memory memory) noexcept = 0;
    // Fills device or managed memory with zeros, from the GPU.
    virtual void commit(char *data, size_t bytes) = 0;
    // Between any two kinds of memory. It has ended when it returns.
    virtual void copy(char *to, const char *from, size_t bytes) = 0;
};

// The GPU whose memory a rank used, for the results.
struct GpuReport {
    // Empty if it used none.
    std::string driver;
    std::string name;
    int64_t ranks_per_gpu = 0;
};

// Where a rank is in the whole replay.
struct Stage {
    // From 0.
    int64_t pass = 0;
    int64_t passes = 0;
    // About what the rank does in a pass; 0 if unknown.
    double events = 0;
    double compute_seconds = 0;
    double seconds_to_limit = 0;
};

// Each rank has its own.
class Machine {
public:
    virtual ~Machine() = default;

    virtual int64_t now_ns() = 0;
    // Computes until the clock reads `deadline_ns`, and returns the time then.
    virtual int64_t compute_until(int64_t deadline_ns) = 0;
    // Does the work that takes each thread `ns` on a quiet machine.
    virtual void work(Work /*kind*/, int64_t ns, int64_t /*threads*/) { compute_until(now_ns() + ns); }
    // Says, before the timed phase, that such work is coming.
    virtual void expect_work(Work /*kind*/, int64_t /*threads*/) {}

    // Memory for payloads. It reads as zeros, and costs little until `commit` makes a part of it real. Throws Error.
    virtual char *allocate(size_t bytes) = 0;
    virtual void release(char *memory, size_t bytes) = 0;
    virtual void commit(char * /*memory*/, size_t /*bytes*/) {}
    // Writes to a payload that is about to be sent, as a program would have, but stops at the deadline.
    virtual void rewrite(char * /*memory*/, size_t /*bytes*/, int64_t /*deadline_ns*/) {}
    // Null if all payloads are to lie in plain memory.
    virtual Gpu *gpu() { return nullptr; }
    virtual GpuReport gpu_report() const { return {}; }

    // Collective over the launch: called once before the first pass, and once after the last.
    virtual void start(const Seat & /*seat*/) {}
    virtual void stop() {}
    // Collective over the job: called before and after each of its passes, untimed.
    virtual void begin_pass() {}
    virtual void end_pass() {}
    // Called before each pass of the launch, on the one rank that shows progress.
    virtual void announce(const Stage & /*stage*/) {}

    // Null if I/O events are to be counted but not run.
    virtual Files *files() { return nullptr; }
    virtual void run_plugin(uint32_t /*line*/) {}
    virtual Pulse &pulse() { return pulse_; }
    // Sentences for the results, asked for after the last pass.
    virtual std::set<std::string> notes() const { return {}; }

    // Whether ranks on one host count as nodes of their own when the launch has no other host.
    virtual bool splits_single_host() const { return true; }
    // Completes a request on a rank that has nothing else to do.
    virtual void idle_until(MPI_Request &request) { MPI_Wait(&request, MPI_STATUS_IGNORE); }
    // Reports a fault that only this rank knows of, and ends the launch.
    virtual void fail(const std::string &message) {
        complain(message);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }

private:
    Pulse pulse_{0};
};

// The whole of motifdeck-replay, between MPI_Init and MPI_Finalize. Returns the exit status.
int replay(const std::vector<std::string> &arguments, Machine &machine);

} // namespace motifdeck
