// A rank's forked workers, replayed as threads that make no MPI call.
//
// The rank hands each worker's event over as it meets it in its stream, and goes on. A worker sleeps through its own
// gaps. The program's pipes and queues are not in the deck, so what they ensured is kept file by file instead: no read
// overtakes an earlier write, and no use of a name overtakes anything earlier.
#pragma once

#include "io/file_user.hpp"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <thread>

namespace motifdeck::io {

class Workers {
public:
    Workers(JobFiles &files, const FileOptions &options) : files_(files), options_(options) {}
    ~Workers();
    Workers(const Workers &) = delete;
    Workers &operator=(const Workers &) = delete;

    // All are for the rank's thread. These three throw the Error that a worker has met.
    void hand_over(const Event &event);
    // Waits for whatever must come before an event of the rank's own.
    void make_way(const Event &event);
    std::map<uint32_t, WorkerTally> finish();

    // Only after finish().
    void begin_pass(bool verify);
    void end_pass();
    void add_reports(FileReport &report) const;

private:
    using Clock = std::chrono::steady_clock;
    struct Worker;

    // The moment when a worker has done so many events.
    struct Milestone {
        const Worker *worker;
        int64_t events;
    };
    struct Task {
        Event event;
        Clock::time_point handed_over;
        std::vector<Milestone> after;
    };
    struct Worker {
        Worker(JobFiles &files, const FileOptions &options) : user(files, options) {}

        FileUser user;
        std::deque<Task> tasks;
        int64_t given = 0;
        int64_t done = 0;
        // The values of `done` that someone waits for.
        mutable std::set<int64_t> wanted;
        bool fresh = true;
        std::map<uint32_t, WorkerTally> tallies;
        std::condition_variable wake;
        std::thread thread;
    };
    // A worker's last event on one file, and its last change to it.
    struct LastUse {
        int64_t any = 0;
        int64_t change = 0;
    };

    Worker &worker(int64_t number);
    // Notes the event, by `user` (null for the rank), and returns what it must follow.
    std::vector<Milestone> order(const Event &event, const Worker *user);
    // Returns false if the workers are to stop.
    bool await(std::unique_lock<std::mutex> &lock, const std::vector<Milestone> &milestones);
    void await_or_throw(std::unique_lock<std::mutex> &lock, const std::vector<Milestone> &milestones);
    std::vector<Milestone> all_given(int64_t number) const;
    void work(Worker &worker);

    JobFiles &files_;
    const FileOptions &options_;
    bool verifying_ = false;
    std::map<int64_t, Worker> workers_;
    std::vector<int64_t> file_of_slot_;
    std::unordered_map<int64_t, std::map<const Worker *, LastUse>> last_uses_;

    std::mutex mutex_;
    std::condition_variable progress_;
    bool stopping_ = false;
    std::string fault_;
};

} // namespace motifdeck::io
