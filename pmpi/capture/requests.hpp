// The program's live requests and matched messages, by handle.
#pragma once

#include "capture/handle_map.hpp"
#include "capture/mpi_library.hpp"
#include "deck/base/slots.hpp"
#include "trace/record.hpp"

#include <memory>

namespace motifdeck::pmpi {

// What each start of a persistent request records.
struct Persistent {
    trace::Record record;
    std::vector<int64_t> list;
    std::vector<int64_t> recv_list;
};

struct alignas(64) Request {
    MPI_Request handle{};
    // Where the program had the handle put; null if the request has none yet.
    const MPI_Request *address = nullptr;
    // The size that a receive was posted with, and its place in the CallQueue; none if the status has nothing to add.
    int64_t posted_bytes = none;
    int64_t place = 0;
    // By which thread it was started, and if calls are concurrent, when.
    int64_t started_ticks = 0;
    uint32_t thread = 0;
    // The next request in its bucket.
    int32_t next = trace::no_id;
    // Requests::entries when its id was last released; 0 if it has been free from the start.
    uint32_t released = 0;
    // Whether the trace has the operation's start and not yet its end.
    bool in_trace = false;
    // Whether it is in the trace, is not persistent, and has no wildcard or cancel, in a rank whose calls take turns.
    bool is_plain = false;
    bool wildcard = false;
    bool cancelling = false;
    std::unique_ptr<Persistent> persistent;
};
static_assert(sizeof(Request) == 64);

// A hash table whose buckets are queues, as MPI may give one handle to many requests that are complete from the start.
// A request takes the lowest free id, so that a loop's requests have the same ids in each round.
class Requests {
public:
    Request &operator[](int32_t id) { return requests_[id]; }
    // More than any id so far.
    int32_t end() const { return static_cast<int32_t>(requests_.size()); }

    __attribute__((always_inline)) int32_t take() {
        if (__builtin_expect(free_first_ids_ == 0, 0)) {
            return take_later_id();
        }
        const int32_t id = __builtin_ctzll(free_first_ids_);
        free_first_ids_ &= free_first_ids_ - 1;
        return id;
    }

    // An id that has been free ever since a call's entry, so that the call can be ordered there.
    int32_t take_free_since(uint32_t entry);

    __attribute__((always_inline)) Request &attach(int32_t id, const MPI_Request *address) {
        Request &request = requests_[id];
        request.handle = *address;
        request.address = address;
        enqueue(id, request);
        return request;
    }

    // The request with this handle that was put at `address`, or else the thread's oldest, or else
    // the oldest; no_id if there is none.
    __attribute__((always_inline)) int32_t find(MPI_Request handle, const MPI_Request *address, uint32_t thread) {
        const int32_t id = bucket_of(handle).first;
        if (id == trace::no_id || (requests_[id].handle == handle && requests_[id].address == address)) {
            return id;
        }
        return search(id, handle, address, thread);
    }

    // The quick way to find() and release() a plain request, if `may_end(request)` agrees. Returns its id, or no_id.
    template <class MayEnd>
    __attribute__((always_inline)) int32_t release_plain(MPI_Request handle, const MPI_Request *address,
                                                         MayEnd may_end) {
        Bucket &bucket = bucket_of(handle);
        const int32_t id = bucket.first;
        if (id == trace::no_id) {
            return id;
        }
        Request &request = requests_[id];
        const int32_t next = request.next;
        if (request.handle != handle || !request.is_plain || (next != trace::no_id && request.address != address) ||
            !may_end(request)) {
            return trace::no_id;
        }
        bucket.first = next;
        request.address = nullptr;
        request.in_trace = request.is_plain = false;
        free_id(id);
        return id;
    }

    void release(int32_t id) {
        Request &request = requests_[id];
        if (request.address != nullptr) {
            Bucket &bucket = bucket_of(request.handle);
            if (__builtin_expect(bucket.first == id, 1)) {
                bucket.first = request.next;
            } else {
                dequeue(bucket, id);
            }
        }
        request.address = nullptr;
        request.in_trace = request.is_plain = request.wildcard = request.cancelling = false;
        request.posted_bytes = none;
        request.released = entries;
        if (__builtin_expect(request.persistent != nullptr, 0)) {
            request.persistent.reset();
        }
        free_id(id);
    }

    HandleMap<int32_t> messages;
    // How many calls have marked their entry. It wraps.
    uint32_t entries = 0;

private:
    static constexpr int32_t first_ids = 64;
    struct Bucket {
        int32_t first = trace::no_id;
        // Only if there is a first.
        int32_t last = trace::no_id;
    };

    Bucket &bucket_of(MPI_Request handle) { return buckets_[handle_key(handle) * 0x9e3779b97f4a7c15U >> shift_]; }

    __attribute__((always_inline)) void enqueue(int32_t id, Request &request) {
        Bucket &bucket = bucket_of(request.handle);
        request.next = trace::no_id;
        (bucket.first == trace::no_id ? bucket.first : requests_[bucket.last].next) = id;
        bucket.last = id;
    }

    __attribute__((always_inline)) void free_id(int32_t id) {
        if (__builtin_expect(id < first_ids, 1)) {
            free_first_ids_ |= uint64_t{1} << id;
        } else {
            later_ids_.release(id - first_ids);
        }
    }

    int32_t take_later_id();
    int32_t search(int32_t id, MPI_Request handle, const MPI_Request *address, uint32_t thread);
    void dequeue(Bucket &bucket, int32_t id);

    std::vector<Request> requests_ = std::vector<Request>(first_ids);
    // Four for each request.
    std::vector<Bucket> buckets_ = std::vector<Bucket>(4 * first_ids);
    unsigned shift_ = 64 - 8;
    uint64_t free_first_ids_ = ~uint64_t{0};
    SlotPool later_ids_;
};

} // namespace motifdeck::pmpi
