#include "capture/io/spool.hpp"

#include <atomic>
#include <cerrno>
#include <cstring>
#include <pthread.h>
#include <sys/mman.h>

namespace motifdeck::pmpi {
namespace {

// About 1.4 million reads and writes. Only the part that holds entries takes memory.
constexpr uint64_t ring_bytes = uint64_t{1} << 27U;
constexpr uint64_t room_for_closes_bytes = uint64_t{1} << 22U;
constexpr uint64_t freed_at_once_bytes = uint64_t{1} << 20U;

// The fields of an Event that POSIX and stdio calls use. The two paths follow.
struct SpoolEntry {
    Op op;
    Api api;
    Access access;
    Via via;
    uint32_t flags;
    pid_t process;
    int32_t handle;
    int32_t made;
    int32_t tag;
    int64_t bytes;
    int64_t offset;
    int64_t count;
    int32_t block;
    int32_t stride;
    int64_t start_ns;
    int64_t end_ns;
    uint64_t disks[2];
    uint16_t lengths[2];
    bool has_folders[2];
};

struct Ring {
    char bytes[ring_bytes];
    pthread_mutex_t appending;
    // How many bytes have ever been appended and taken.
    std::atomic<uint64_t> head;
    std::atomic<uint64_t> tail;
    std::atomic<bool> counted;
    std::atomic<int64_t> counts[Spool::counters];

    void put(uint64_t &at, const void *data, size_t size) {
        const size_t first = std::min(size, ring_bytes - at % ring_bytes);
        std::memcpy(bytes + at % ring_bytes, data, first);
        std::memcpy(bytes, static_cast<const char *>(data) + first, size - first);
        at += size;
    }
    void get(uint64_t &at, void *data, size_t size) const {
        const size_t first = std::min(size, ring_bytes - at % ring_bytes);
        std::memcpy(data, bytes + at % ring_bytes, first);
        std::memcpy(static_cast<char *>(data) + first, bytes, size - first);
        at += size;
    }
};

std::atomic<Ring *> the_ring{nullptr};

} // namespace

bool Spool::prepare() {
    if (the_ring.load() != nullptr) {
        return true;
    }
    void *memory =
        mmap(nullptr, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
        return false;
    }
    madvise(memory, sizeof(Ring), MADV_DONTDUMP);
    // Its zeros are the right start for all else.
    auto *ring = static_cast<Ring *>(memory);
    pthread_mutexattr_t shared;
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&shared, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&ring->appending, &shared);
    pthread_mutexattr_destroy(&shared);
    if (Ring *absent = nullptr; !the_ring.compare_exchange_strong(absent, ring)) {
        munmap(memory, sizeof(Ring));
    }
    return true;
}

bool Spool::is_full() {
    const Ring *ring = the_ring.load();
    return ring != nullptr && ring->head - ring->tail > ring_bytes - room_for_closes_bytes;
}

bool Spool::append(const SpooledEvent &entry) {
    const Event &event = entry.event;
    if (!prepare() || (event.op != Op::close && is_full())) {
        return false;
    }
    const auto small = [](int64_t number) { return static_cast<int32_t>(std::min<int64_t>(number, INT32_MAX)); };
    const auto length = [](const FileName &name) { return static_cast<uint16_t>(name.path.size()); };
    const SpoolEntry packed = {event.op,
                               event.api,
                               event.access,
                               event.via,
                               event.flags,
                               entry.process,
                               small(event.handle),
                               small(event.made),
                               small(event.tag),
                               event.bytes,
                               event.offset,
                               event.count,
                               small(event.block),
                               small(event.stride),
                               entry.start_ns,
                               entry.end_ns,
                               {entry.name.disk, entry.target.disk},
                               {length(entry.name), length(entry.target)},
                               {entry.name.has_folder, entry.target.has_folder}};
    Ring &ring = *the_ring.load();
    if (pthread_mutex_lock(&ring.appending) == EOWNERDEAD) {
        pthread_mutex_consistent(&ring.appending);
    }
    uint64_t at = ring.head;
    const bool fits = at - ring.tail < ring_bytes - 2 * freed_at_once_bytes;
    if (fits) {
        ring.put(at, &packed, sizeof packed);
        ring.put(at, entry.name.path.data(), packed.lengths[0]);
        ring.put(at, entry.target.path.data(), packed.lengths[1]);
        ring.head = at;
    }
    pthread_mutex_unlock(&ring.appending);
    return fits;
}

void Spool::take_all(const std::function<void(SpooledEvent &)> &take) {
    Ring &ring = *the_ring.load();
    uint64_t at = ring.tail;
    for (const uint64_t head = ring.head; at < head; ring.tail = at) {
        const uint64_t part = at / freed_at_once_bytes;
        SpoolEntry packed;
        ring.get(at, &packed, sizeof packed);
        SpooledEvent entry;
        for (const int which : {0, 1}) {
            FileName &name = which == 0 ? entry.name : entry.target;
            name = {std::string(packed.lengths[which], '\0'), packed.disks[which], packed.has_folders[which]};
            ring.get(at, name.path.data(), name.path.size());
        }
        Event &event = entry.event;
        event.op = packed.op;
        event.api = packed.api;
        event.access = packed.access;
        event.via = packed.via;
        event.flags = packed.flags;
        event.handle = packed.handle;
        event.made = packed.made;
        event.tag = packed.tag;
        event.bytes = packed.bytes;
        event.offset = packed.offset;
        event.count = packed.count;
        event.block = packed.block;
        event.stride = packed.stride;
        entry.process = packed.process;
        entry.start_ns = packed.start_ns;
        entry.end_ns = packed.end_ns;
        take(entry);
        if (at / freed_at_once_bytes != part) {
            madvise(ring.bytes + part * freed_at_once_bytes % ring_bytes, freed_at_once_bytes, MADV_REMOVE);
        }
    }
}

void Spool::count(size_t counter, int64_t amount) {
    if (prepare()) {
        the_ring.load()->counts[counter] += amount;
        the_ring.load()->counted = true;
    }
}

void Spool::take_counts(const std::function<void(size_t, int64_t)> &take) {
    Ring &ring = *the_ring.load();
    if (!ring.counted.exchange(false)) {
        return;
    }
    for (size_t counter = 0; counter < counters; ++counter) {
        if (const int64_t amount = ring.counts[counter].exchange(0)) {
            take(counter, amount);
        }
    }
}

bool Spool::has_news() {
    const Ring *ring = the_ring.load();
    return ring != nullptr && (ring->head != ring->tail || ring->counted);
}

} // namespace motifdeck::pmpi
