#include "lower/collectives.hpp"

namespace motifdeck {
namespace {

// From these sizes up, MPI libraries choose algorithms that save bandwidth rather than rounds.
constexpr int64_t long_allreduce_bytes = 16384;
constexpr int64_t long_allgather_bytes = 1024;
constexpr int64_t long_bcast_bytes = 524288;
// MPICH's defaults for a block of an all-to-all: Bruck's algorithm up to the first, on 8 ranks or more; up to the
// second, and for the vector forms, batches of exchanges at once; and above it, one exchange at a time.
constexpr int64_t short_alltoall_bytes = 256;
constexpr int64_t medium_alltoall_bytes = 32768;
constexpr int64_t alltoall_batch = 32;

// Algorithms within one group, whose members they name by place.
class Schedule {
public:
    Schedule(const Group &group, int64_t rank) : group_(group), size_(group.size()), me_(group.index(rank)) {}

    std::vector<CollectiveTransfer> take() {
        end_round();
        return std::move(transfers_);
    }
    void add(Op op, int64_t rank, int64_t bytes) {
        if (rank != none && bytes != none) {
            transfers_.push_back({op, false, rank, bytes});
        }
    }
    void end_round() {
        if (!transfers_.empty()) {
            transfers_.back().ends_round = true;
        }
    }

    void barrier() {
        for (int64_t step = 1; step < size_; step *= 2) {
            exchange(me_ - step, 0, me_ + step, 0);
        }
    }

    void bcast(int64_t root, int64_t bytes) {
        const int64_t span = subtree(root);
        if (me_ != root) {
            alone(Op::recv, me_ - span, bytes);
        }
        for (int64_t step = span / 2; step > 0; step /= 2) {
            if (wrap(me_ - root) + step < size_) {
                alone(Op::send, me_ + step, bytes);
            }
        }
    }

    // The root scatters one block to each member, and the blocks then go round a ring that ends before it.
    void long_bcast(int64_t root, int64_t bytes) {
        const auto block = [&](int64_t place) { return (bytes + wrap(place)) / size_; };
        if (me_ != root) {
            alone(Op::recv, root, block(me_));
        }
        for (int64_t step = 1; me_ == root && step < size_; ++step) {
            alone(Op::send, me_ + step, block(me_ + step));
        }
        for (int64_t step = 1; step < size_; ++step) {
            exchange(me_ - 1, me_ == root ? none : block(me_ - step), me_ + 1,
                     wrap(me_ + 1) == root ? none : block(me_ - step + 1));
        }
    }

    void reduce(int64_t root, int64_t bytes) {
        const int64_t span = subtree(root);
        for (int64_t step = 1; step < span && wrap(me_ - root) + step < size_; step *= 2) {
            alone(Op::recv, me_ + step, bytes);
        }
        if (me_ != root) {
            alone(Op::send, me_ - span, bytes);
        }
    }

    // Members beyond the largest power of two work through a partner within it.
    void allreduce(int64_t bytes) {
        const int64_t core = int64_t{1} << (63 - __builtin_clzll(size_));
        if (me_ >= core) {
            alone(Op::send, me_ - core, bytes);
            alone(Op::recv, me_ - core, bytes);
            return;
        }
        if (me_ + core < size_) {
            alone(Op::recv, me_ + core, bytes);
        }
        const bool halves = bytes >= long_allreduce_bytes;
        const auto swap = [&](int64_t step) {
            const int64_t part = halves ? (bytes + 2 * step - 1) / (2 * step) : bytes;
            exchange(me_ ^ step, part, me_ ^ step, part);
        };
        for (int64_t step = 1; step < core; step *= 2) {
            swap(step);
        }
        for (int64_t step = core / 2; halves && step > 0; step /= 2) {
            swap(step);
        }
        if (me_ + core < size_) {
            alone(Op::send, me_ + core, bytes);
        }
    }

    void scan(int64_t bytes) {
        for (int64_t step = 1; step < size_; step *= 2) {
            exchange(me_ - step, me_ >= step ? bytes : none, me_ + step, me_ + step < size_ ? bytes : none);
        }
    }

    void short_allgather(int64_t bytes) {
        for (int64_t step = 1; step < size_; step *= 2) {
            const int64_t part = bytes * std::min(step, size_ - step);
            exchange(me_ + step, part, me_ - step, part);
        }
    }

    // In each round, a member passes on the blocks whose distance to go has that round's bit.
    void short_alltoall(int64_t bytes) {
        for (int64_t step = 1; step < size_; step *= 2) {
            const int64_t blocks = size_ / (2 * step) * step + std::max<int64_t>(size_ % (2 * step) - step, 0);
            exchange(me_ - step, blocks * bytes, me_ + step, blocks * bytes);
        }
    }

    template <class Block>
    void ring(Block block) {
        for (int64_t step = 1; step < size_; ++step) {
            exchange(me_ - 1, block(wrap(me_ - step)), me_ + 1, block(wrap(me_ - step + 1)));
        }
    }

    template <class From, class To>
    void pairwise(From from, To to, int64_t batch) {
        for (int64_t first = 1; first < size_; first += batch) {
            const int64_t end = std::min(first + batch, size_);
            for (int64_t step = first; step < end; ++step) {
                add(Op::recv, group_[wrap(me_ - step)], from(wrap(me_ - step)));
            }
            for (int64_t step = first; step < end; ++step) {
                add(Op::send, group_[wrap(me_ + step)], to(wrap(me_ + step)));
            }
            end_round();
        }
    }

private:
    int64_t wrap(int64_t place) const { return (place % size_ + size_) % size_; }
    // The places that this member's branch of a binomial tree spans.
    int64_t subtree(int64_t root) const {
        int64_t span = 1;
        while (span < size_ && (wrap(me_ - root) & span) == 0) {
            span *= 2;
        }
        return span;
    }
    void alone(Op op, int64_t place, int64_t bytes) {
        add(op, group_[wrap(place)], bytes);
        end_round();
    }
    void exchange(int64_t from, int64_t recv_bytes, int64_t to, int64_t bytes) {
        add(Op::recv, group_[wrap(from)], recv_bytes);
        alone(Op::send, to, bytes);
    }

    const Group &group_;
    int64_t size_;
    int64_t me_;
    std::vector<CollectiveTransfer> transfers_;
};

// The bytes that a rank exchanges with the peer at each place. A vector collective skips empty blocks (none).
struct Blocks {
    const Event &event;

    static int64_t unless_empty(int64_t bytes) { return bytes > 0 ? bytes : none; }
    int64_t to(int64_t place) const {
        switch (event.op) {
        case Op::scatterv:
        case Op::alltoallv:
        case Op::alltoallw:
        case Op::neighbor_alltoallv:
            return unless_empty(event.list[place]);
        case Op::reduce_scatter:
            return unless_empty(event.recv_list[place]);
        case Op::gatherv:
        case Op::allgatherv:
        case Op::neighbor_allgatherv:
            return unless_empty(event.bytes);
        default:
            return event.bytes;
        }
    }
    int64_t from(int64_t place) const {
        switch (event.op) {
        case Op::gatherv:
        case Op::allgatherv:
        case Op::alltoallv:
        case Op::alltoallw:
        case Op::neighbor_allgatherv:
        case Op::neighbor_alltoallv:
            return unless_empty(event.recv_list[place]);
        case Op::scatterv:
            return unless_empty(event.recv_bytes);
        case Op::reduce_scatter:
            return unless_empty(event.bytes);
        default:
            return event.bytes;
        }
    }
};

template <class From, class To>
void all_at_once(Schedule &schedule, const Blocks &blocks, const From &sources, const To &destinations) {
    for (int64_t place = 0; place < static_cast<int64_t>(sources.size()); ++place) {
        schedule.add(Op::recv, sources[place], blocks.from(place));
    }
    for (int64_t place = 0; place < static_cast<int64_t>(destinations.size()); ++place) {
        schedule.add(Op::send, destinations[place], blocks.to(place));
    }
}

void direct_with_root(Schedule &schedule, const Blocks &blocks, const Group &peers, int64_t rank) {
    const Op op = blocks.event.op;
    const bool outward = op == Op::bcast || op == Op::scatter || op == Op::scatterv;
    const bool is_root = blocks.event.root == rank;
    const auto add = [&](int64_t peer, int64_t place) {
        const bool sends = outward == is_root;
        schedule.add(sends ? Op::send : Op::recv, peer, sends ? blocks.to(place) : blocks.from(place));
    };
    if (!is_root) {
        add(blocks.event.root, 0);
        return;
    }
    for (int64_t place = 0; place < peers.size(); ++place) {
        if (peers[place] != rank) {
            add(peers[place], place);
        }
    }
}

void between_groups(Schedule &schedule, const Event &event, const Comm &comm, int64_t rank) {
    if (event.op != Op::barrier && event.op != Op::allreduce) {
        all_at_once(schedule, Blocks{event}, comm.remote, comm.remote);
        return;
    }
    schedule.reduce(0, event.bytes);
    if (rank == comm.members[0]) {
        schedule.add(Op::recv, comm.remote[0], event.bytes);
        schedule.add(Op::send, comm.remote[0], event.bytes);
        schedule.end_round();
    }
    schedule.bcast(0, event.bytes);
}

} // namespace

std::vector<CollectiveTransfer> collective_transfers(const Event &event, const Comm &comm, int64_t rank) {
    Schedule schedule(comm.members, rank);
    const Blocks blocks{event};
    const auto from = [&](int64_t place) { return blocks.from(place); };
    const Op op = event.op;
    const bool inter = comm.remote.size() > 0;
    if (is_neighbor(op)) {
        all_at_once(schedule, blocks, comm.sources, comm.destinations);
    } else if (op == Op::gather || op == Op::gatherv || op == Op::scatter || op == Op::scatterv ||
               (inter && (op == Op::bcast || op == Op::reduce))) {
        direct_with_root(schedule, blocks, comm.peers(), rank);
    } else if (inter) {
        between_groups(schedule, event, comm, rank);
    } else if (op == Op::barrier) {
        schedule.barrier();
    } else if (op == Op::bcast && event.bytes >= long_bcast_bytes && comm.members.size() > 2) {
        schedule.long_bcast(comm.members.index(event.root), event.bytes);
    } else if (op == Op::bcast) {
        schedule.bcast(comm.members.index(event.root), event.bytes);
    } else if (op == Op::reduce) {
        schedule.reduce(comm.members.index(event.root), event.bytes);
    } else if (op == Op::allreduce) {
        schedule.allreduce(event.bytes);
    } else if (op == Op::scan || op == Op::exscan) {
        schedule.scan(event.bytes);
    } else if (op == Op::allgather && event.bytes < long_allgather_bytes) {
        schedule.short_allgather(event.bytes);
    } else if (op == Op::allgather || op == Op::allgatherv) {
        schedule.ring(from);
    } else if (op == Op::alltoall && event.bytes <= short_alltoall_bytes && comm.members.size() >= 8) {
        schedule.short_alltoall(event.bytes);
    } else {
        const bool batched =
            op == Op::alltoallv || op == Op::alltoallw || (op == Op::alltoall && event.bytes <= medium_alltoall_bytes);
        schedule.pairwise(
            from, [&](int64_t place) { return blocks.to(place); }, batched ? alltoall_batch : 1);
    }
    return schedule.take();
}

} // namespace motifdeck
