// The program's live requests and matched messages, by handle.
#pragma once

#include "deck/slots.hpp"
#include "record/handle_map.hpp"
#include "trace/record.hpp"

#include <memory>
#include <mpi.h>

namespace motifdeck::pmpi {

// What each start of a persistent request records.
struct Persistent {
    trace::Record record;
    std::vector<int64_t> list;
    std::vector<int64_t> recv_list;
};

struct alignas(64) Request {
    MPI_Request handle = MPI_REQUEST_NULL;
    // Where the program had the handle put.
    const MPI_Request *address = nullptr;
    // The size that a receive was posted with; none if the status has nothing to add.
    int64_t posted_bytes = none;
    // When and by which thread it was started.
    int64_t started_ticks = 0;
    uint32_t thread = 0;
    // The next request with the same handle.
    int32_t next = trace::no_id;
    // Requests::entries when its id was last released.
    uint32_t released = 0;
    // Whether the trace has the operation's start and not yet its end.
    bool in_trace = false;
    bool wildcard = false;
    bool cancelling = false;
    std::unique_ptr<Persistent> persistent;
};

// MPI may give one handle to many requests that are complete from the start, so each handle has a queue.
class Requests {
public:
    Request &operator[](int32_t id) { return requests_[id]; }
    // One more than the highest id so far.
    int32_t end() const { return static_cast<int32_t>(requests_.size()); }

    __attribute__((always_inline)) int32_t take() {
        const auto id = static_cast<size_t>(ids_.take());
        if (id == requests_.size()) {
            requests_.emplace_back();
        }
        return static_cast<int32_t>(id);
    }

    // An id that has been free ever since a call's entry, so that the call can be ordered there.
    __attribute__((noinline)) int32_t take_free_since(uint32_t entry) {
        std::vector<int32_t> too_fresh;
        const int32_t first_new = end();
        int32_t id = take();
        for (; id < first_new && requests_[id].released - entry <= entries - entry; id = take()) {
            too_fresh.push_back(id);
        }
        for (const int32_t other : too_fresh) {
            ids_.release(other);
        }
        return id;
    }

    __attribute__((always_inline)) void attach(int32_t id, const MPI_Request *address) {
        requests_[id].handle = *address;
        requests_[id].address = address;
        Queue &queue = queues_[handle_key(*address)];
        (queue.first == trace::no_id ? queue.first : requests_[queue.last].next) = id;
        queue.last = id;
    }

    // The request with this handle that was put at `address`, or else the thread's oldest, or else
    // the oldest; no_id if there is none.
    int32_t find(MPI_Request handle, const MPI_Request *address, uint32_t thread) {
        const Queue *queue = queues_.find(handle_key(handle));
        if (queue == nullptr) {
            return trace::no_id;
        }
        if (queue->first == queue->last) {
            return queue->first;
        }
        int32_t id = queue->first;
        int32_t own = trace::no_id;
        for (int tries = 0; tries < search_limit && id != trace::no_id; ++tries, id = requests_[id].next) {
            if (requests_[id].address == address) {
                return id;
            }
            own = own == trace::no_id && requests_[id].thread == thread ? id : own;
        }
        return own != trace::no_id ? own : queue->first;
    }

    __attribute__((always_inline)) void release(int32_t id) {
        Request &request = requests_[id];
        if (request.address != nullptr) {
            detach(id);
        }
        request = Request();
        request.released = entries;
        ids_.release(id);
    }

    HandleMap<int32_t> messages;
    // How many calls have marked their entry. It wraps.
    uint32_t entries = 0;

private:
    // Keeps long queues linear in time.
    static constexpr int search_limit = 64;
    struct Queue {
        int32_t first = trace::no_id;
        int32_t last = trace::no_id;
    };

    __attribute__((always_inline)) void detach(int32_t id) {
        Queue &queue = *queues_.find(handle_key(requests_[id].handle));
        if (queue.first == queue.last) {
            queues_.erase_found(&queue);
        } else if (queue.first == id) {
            queue.first = requests_[id].next;
        } else {
            int32_t before = queue.first;
            while (requests_[before].next != id) {
                before = requests_[before].next;
            }
            requests_[before].next = requests_[id].next;
            queue.last = queue.last == id ? before : queue.last;
        }
    }

    std::vector<Request> requests_;
    SlotPool ids_;
    HandleMap<Queue> queues_;
};

} // namespace motifdeck::pmpi
