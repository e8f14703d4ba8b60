#include "capture/requests.hpp"

namespace motifdeck::pmpi {

__attribute__((noinline)) int32_t Requests::take_later_id() {
    const auto id = static_cast<int32_t>(first_ids + later_ids_.take());
    if (id == end()) {
        requests_.resize(2 * requests_.size());
        const std::vector<Bucket> old = std::exchange(buckets_, std::vector<Bucket>(2 * buckets_.size()));
        --shift_;
        for (const Bucket &bucket : old) {
            for (int32_t next = bucket.first; next != trace::no_id;) {
                const int32_t moved = std::exchange(next, requests_[next].next);
                enqueue(moved, requests_[moved]);
            }
        }
    }
    return id;
}

__attribute__((noinline)) int32_t Requests::take_free_since(uint32_t entry) {
    std::vector<int32_t> too_fresh;
    int32_t id = take();
    for (; requests_[id].released != 0 && requests_[id].released - entry <= entries - entry; id = take()) {
        too_fresh.push_back(id);
    }
    for (const int32_t other : too_fresh) {
        free_id(other);
    }
    return id;
}

__attribute__((noinline)) int32_t Requests::search(int32_t id, MPI_Request handle, const MPI_Request *address,
                                                   uint32_t thread) {
    // Keeps long queues of one handle linear in time.
    int tries_left = 64;
    int32_t oldest = trace::no_id;
    int32_t own = trace::no_id;
    for (; tries_left > 0 && id != trace::no_id; id = requests_[id].next) {
        const Request &request = requests_[id];
        if (request.handle == handle) {
            if (request.address == address) {
                return id;
            }
            oldest = oldest == trace::no_id ? id : oldest;
            own = own == trace::no_id && request.thread == thread ? id : own;
            --tries_left;
        }
    }
    return own != trace::no_id ? own : oldest;
}

__attribute__((noinline)) void Requests::dequeue(Bucket &bucket, int32_t id) {
    int32_t before = bucket.first;
    while (requests_[before].next != id) {
        before = requests_[before].next;
    }
    requests_[before].next = requests_[id].next;
    bucket.last = bucket.last == id ? before : bucket.last;
}

} // namespace motifdeck::pmpi
