// Operations in flight: those in a deck's request slots, and those that nothing will wait for.
#pragma once

#include "player/buffers.hpp"
#include "player/check.hpp"
#include "player/datatypes.hpp"
#include "player/verifier.hpp"

#include <utility>

namespace motifdeck {

// A persistent or partitioned request, which outlives each start.
struct Restartable {
    Restartable() = default;
    Restartable(const Restartable &) = delete;
    Restartable &operator=(const Restartable &) = delete;
    ~Restartable();

    MPI_Request request = MPI_REQUEST_NULL;
    std::shared_ptr<PoolBlock> out;
    std::shared_ptr<PoolBlock> in;
    int partitions = 0;
    uint64_t starts = 0;
};

// What only some operations need.
struct TransferDetails {
    std::shared_ptr<Restartable> restartable;
    uint64_t start_number = 0;
    // The send half of an isendrecv.
    MPI_Request second = MPI_REQUEST_NULL;
    bool must_cancel = false;
    bool is_file = false;

    // From an mprobe.
    MPI_Message message = MPI_MESSAGE_NULL;
    Event probed;

    // A partitioned send: which partitions are ready, and how many are not.
    std::vector<bool> readied;
    int64_t unready = 0;
    // If set, partitions are only counted, and this sends the message when all are ready.
    std::function<void(MPI_Request &)> send_whole;

    // MPI reads these until a non-blocking vector collective completes.
    VectorShape out_blocks;
    VectorShape in_blocks;
    std::vector<MPI_Datatype> types;

    std::vector<Expected> expected;
};

struct Transfer {
    MPI_Request request = MPI_REQUEST_NULL;
    uint32_t line = 0;
    Buffer out;
    Buffer in;
    std::unique_ptr<TransferDetails> details;

    TransferDetails &detail() { return *(details ? details : details = std::make_unique<TransferDetails>()); }
    void start(const std::shared_ptr<Restartable> &restartable);
    void mark_ready(int64_t first, int64_t count);
    void cancel();
};

class Requests {
public:
    explicit Requests(Machine &machine) : machine_(machine) {}

    // Valid until another slot is asked for.
    Transfer &operator[](int64_t slot) {
        if (static_cast<size_t>(slot) >= slot_count_) {
            grow(slot);
        }
        return slots_[slot];
    }

    // Chooses the slots for the next `wait`. Returns whether one is a file's.
    bool choose(List slots) {
        if (slots.size() > handles_.size()) {
            handles_.resize(slots.size());
        }
        bool has_file = false;
        MPI_Request *handle = handles_.data();
        for (const int64_t slot : slots) {
            Transfer &transfer = (*this)[slot];
            if (transfer.details) {
                has_file |= prepare_details(transfer);
            }
            *handle++ = transfer.request;
        }
        return has_file;
    }
    void wait(List slots, bool polled) {
        const auto count = static_cast<int>(slots.size());
        if (polled) {
            poll(count);
        } else {
            check_mpi(count == 1 ? MPI_Wait(handles_.data(), MPI_STATUS_IGNORE)
                                 : MPI_Waitall(count, handles_.data(), MPI_STATUSES_IGNORE));
        }
        for (const int64_t slot : slots) {
            finish(slots_[slot], slot);
        }
    }
    // Waits for an operation, if it has not yet ended, and returns its buffers.
    void complete(Transfer &transfer);

    // The operation goes on by itself.
    void detach(Transfer &&transfer);
    void release(int64_t slot);
    // Takes back the buffers of detached operations that have ended.
    void reap();
    // Completes everything, telling the stall detector which line it is waiting for.
    void drain();
    // In its place, when the job has stopped part-way: gives up on what does not end soon.
    void abandon();

    int64_t verified_bytes() const { return verified_bytes_; }

private:
    void grow(int64_t slot);
    static bool prepare_details(Transfer &transfer);
    void poll(int count);
    void finish(Transfer &transfer, int64_t slot) {
        transfer.request = MPI_REQUEST_NULL;
        if (transfer.details) {
            finish_details(transfer, slot);
        }
        if (transfer.out || transfer.in) {
            transfer.out.reset();
            transfer.in.reset();
        }
    }
    void finish_details(Transfer &transfer, int64_t slot);
    void complete(Transfer &transfer, int64_t slot);

    Machine &machine_;
    std::vector<Transfer> slots_;
    size_t slot_count_ = 0;
    std::vector<MPI_Request> handles_;
    std::vector<Transfer> detached_;
    size_t next_reap_ = 1;
    int64_t verified_bytes_ = 0;
};

} // namespace motifdeck
