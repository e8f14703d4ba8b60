// Turns the spool's entries into events of the rank's trace. Use it only under the recorder's lock.
#pragma once

#include "capture/io/spool.hpp"
#include "capture/recorder.hpp"
#include "deck/base/slots.hpp"

#include <map>

namespace motifdeck::pmpi {

// Fills in the numbers of the event's files and folders.
void give_names(Recorder &recorder, Event &event, const FileName &name, const FileName &target);

// A process gives its open files even ids. The rank gives odd ones to those of its workers.
constexpr int64_t own_file_id(int64_t slot) { return 2 * slot; }

class SpoolReader {
public:
    static SpoolReader &instance();
    // In a forked child.
    static void abandon();

    void read(Recorder &recorder);

    struct Ending {
        // 0 if the child used no file.
        int64_t worker = 0;
        // Whether it still used files while the wait for it, from `start_ns` to `end_ns`, went on.
        bool awaited = false;
    };
    static Ending end_worker(Recorder &recorder, pid_t child, int64_t start_ns, int64_t end_ns);

private:
    struct Worker {
        int64_t number = 0;
        int64_t last_end_ns = 0;
        // The rank's ids of its open files, by its own.
        std::map<int64_t, int64_t> files;
    };

    void take(Recorder &recorder, SpooledEvent &entry);
    Worker &worker_of(Recorder &recorder, const SpooledEvent &entry);
    void close_file(Recorder &recorder, Worker &worker, int64_t own_id);
    void retire(Recorder &recorder, pid_t process, int64_t gap_ns);

    std::map<pid_t, Worker> workers_;
    SlotPool numbers_;
    SlotPool file_slots_;
};

} // namespace motifdeck::pmpi
