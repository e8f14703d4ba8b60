// The thread that writes a rank's trace, so that the program never waits for the file system or meets its faults.
// Each second it takes the sealed blocks and a draft of the rest, which is what a killed or hung job leaves behind.
#pragma once

#include "capture/step.hpp"

#include <atomic>
#include <deque>
#include <pthread.h>

namespace motifdeck::pmpi {

// How long the program waits for a file system that takes nothing: in MPI_Finalize or MPI_Abort, and as it exits.
constexpr int brief_patience_s = 2;
constexpr int exit_patience_s = 30;

struct Flush {
    std::deque<std::string> sealed;
    // Empty if nothing has changed.
    std::string draft;
    // Whether nothing more will come, and if so, whether the rank ended well, or why recording stopped.
    bool last = false;
    bool finished = false;
    std::string failure;
};

class Recorder;

class Flusher {
public:
    Flusher(Recorder &recorder, RankInStep rank) : recorder_(recorder), rank_(std::move(rank)) {}
    void start();

    // Asks for a flush now.
    uint32_t wake();
    // The same, and waits for it. Returns false once the file system has taken nothing for `patience_s`.
    bool flush(int patience_s);
    // The same for the last flush, after which the thread is gone.
    bool close(int patience_s);

    int64_t written_bytes() const { return written_bytes_.load(std::memory_order_relaxed); }

private:
    void run();
    void write_until_closed(const std::string &folder, bool keeps_files_open);

    Recorder &recorder_;
    RankInStep rank_;
    pthread_t thread_{};
    bool has_files_ = false;
    // Flushes that have been asked for, and those of them that are done.
    std::atomic<uint32_t> asked_{0};
    std::atomic<uint32_t> served_{0};
    std::atomic<bool> closing_{false};
    std::atomic<bool> joined_{false};
    std::atomic<int64_t> written_bytes_{0};
};

} // namespace motifdeck::pmpi
