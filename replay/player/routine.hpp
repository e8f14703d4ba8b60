// A loop's iteration that comes again and again, with its messages worked out once.
//
// Finding a message's buffer, communicator and request takes about a fifth as long as the quickest MPI calls do. For a
// repeated batch that is done before the first round. The batch is cut into *stretches*, each of which the pacer sees
// as one event: a stretch ends at a gap, at another entry of the results, or at an event that the player runs itself.
//
//     irecv  irecv  send(gap)  send  wait  allreduce
//     \__________/  \___________________/  the player's
#pragma once

#include "player/rig.hpp"

namespace motifdeck {

class PointToPoint;

class Routine {
public:
    Routine(Rig &rig, const PointToPoint &messages) : rig_(rig), messages_(messages) {}

    // False if the batch uses requests in other ways than standard sends, receives and waits, or is too large to gain.
    bool prepare(const EventBatch &batch);

    // Runs the prepared batch; `run_other` is for the events that are in no stretch.
    template <class Run>
    void run(int64_t times, const Run &run_other) {
        if (const Stretch &first = stretches_[0];
            stretches_.size() == 1 && first.calls > 0 && first.event->gap_ns == 0) {
            run_stretch(first, times);
        } else {
            for (; times > 0; --times) {
                for (const Stretch &stretch : stretches_) {
                    stretch.calls > 0 ? run_stretch(stretch, 1) : run_other(*stretch.event);
                }
            }
        }
        buffers_.clear();
    }

private:
    enum class Form : uint8_t { send, isend, recv, irecv, wait, waitall };
    struct ReadyCall {
        Form form;
        Op op;
        uint32_t line;
        // Of bytes, or of requests.
        int count;
        int peer;
        int tag;
        MPI_Comm comm;
        char *data;
        MPI_Request *request;
    };
    struct Stretch {
        // Its first.
        const Event *event;
        size_t first_call;
        // 0 for an event that the player runs.
        int64_t calls = 0;
        int64_t messages = 0;
        int64_t message_bytes = 0;
        // What the first call sends, if anything.
        const PoolBlock *payload = nullptr;
    };

    void add_message(const Event &event);
    void add_wait(const Event &event);
    void run_stretch(const Stretch &stretch, int64_t times);

    Rig &rig_;
    const PointToPoint &messages_;
    std::vector<ReadyCall> calls_;
    std::vector<Stretch> stretches_;
    std::vector<Buffer> buffers_;
    // In the order of the waits, so that each wait's lie together.
    std::vector<MPI_Request> requests_;
    // The call that each request slot is held by, while preparing.
    std::map<int64_t, size_t> in_flight_;
};

} // namespace motifdeck
