#include "lower/lower.hpp"

#include "deck/base/random.hpp"
#include "lower/collectives.hpp"
#include "lower/rewriter.hpp"
#include "lower/storage.hpp"
#include "lower/windows.hpp"

#include <algorithm>
#include <optional>

namespace motifdeck {
namespace {

// The job's own tags below this stay as they are. Every other kind of message gets one from here up.
constexpr int64_t first_lent_tag = int64_t{1} << 24;
// Kinds of message that no program's tag can name.
enum Channel : int8_t {
    collective_channel = -1,
    put_channel = -2,
    get_channel = -3,
    post_channel = -4,
    complete_channel = -5,
    storage_channel = -6,
    round_channel = -7
};

// A tag that keeps one communicator's or window's messages apart from all others. It is a hash, as the processes of a
// parallel simulator must agree on it without a word.
int64_t lent_tag(uint64_t id, int64_t tag) { return first_lent_tag + static_cast<int64_t>(mix(id, tag) >> 34U); }

class NoEvents : public EventStream {
public:
    const Event *next() override { return nullptr; }
};

// What the ranks of one job share.
class Lowered : public Source {
public:
    Lowered(std::shared_ptr<const Source> source, LoweringRules rules, Progress progress)
        : source_(std::move(source)), rules_(std::move(rules)), progress_(std::move(progress)) {
        info_.ranks = source_->info().ranks + rules_.storage_servers;
        counted_.resize(info_.ranks);
    }

    const RunInfo &info() const override { return info_; }
    std::unique_ptr<EventStream> events(int64_t rank) const override;

    const LoweringRules &rules() const { return rules_; }
    int64_t own_ranks() const { return source_->info().ranks; }
    // In about the order of their coming, which keeps a simulator's search for a match short.
    std::vector<StorageTransfer> transfers_of_server(int64_t server) const {
        if (!storage_) {
            storage_ = survey_storage(*source_, rules_, progress_);
        }
        std::vector<StorageTransfer> transfers = storage_->read(server);
        std::stable_sort(transfers.begin(), transfers.end(), [](auto &a, auto &b) { return a.turn < b.turn; });
        return transfers;
    }
    std::vector<WindowAccess> accesses_to(int64_t rank) const {
        if (!accesses_) {
            accesses_ = survey_windows(*source_, progress_);
        }
        return accesses_->read(rank);
    }
    // A rank may be read many times, and counts once.
    void count(int64_t rank, const std::map<std::string_view, int64_t> &amounts) const {
        if (!counted_[rank]) {
            counted_[rank] = true;
            for (const auto &[what, amount] : amounts) {
                info_.omitted[std::string(what)] += amount;
            }
        }
    }

private:
    std::shared_ptr<const Source> source_;
    LoweringRules rules_;
    Progress progress_;
    mutable RunInfo info_;
    mutable std::vector<bool> counted_;
    mutable std::optional<Spool<StorageTransfer>> storage_;
    mutable std::optional<Spool<WindowAccess>> accesses_;
};

class Lowering : public Rewriter {
public:
    Lowering(const Lowered &job, std::unique_ptr<EventStream> input, int64_t rank)
        : Rewriter(std::move(input)), job_(job), rules_(job.rules()), rank_(rank), comms_(job.own_ranks()),
          storage_(rules_, rank) {}

private:
    struct OpenWindow {
        Requests as_origin;
        Requests as_target;
        std::vector<int64_t> origins;
        std::vector<int64_t> targets;
    };

    void rewrite(const Event &event) override {
        if (event.op == Op::send || event.op == Op::recv || event.op == Op::sendrecv || event.op == Op::mprobe) {
            point_to_point(event);
        } else if (event.op == Op::wait) {
            for (const int64_t slot : event.list) {
                Requests &parts = grown_to(requests_, slot);
                round_.insert(round_.end(), parts.begin(), parts.end());
                parts.clear();
            }
            finish(round_);
        } else if (event.op == Op::mrecv && event.request == none) {
            finish(grown_to(requests_, event.handle));
        } else if (event.op == Op::request_free) {
            grown_to(requests_, event.handle).clear();
        } else if (is_collective(event.op)) {
            collective(event);
        } else if (makes_comm(event.op) || event.op == Op::comm_free) {
            communicator(event);
        } else if (is_one_sided(event.op)) {
            one_sided(event);
        } else if (is_io(event.op)) {
            file_operation(event);
        } else if (event.op == Op::plugin) {
            ++amounts_["plugin_calls"];
        }
    }

    void end() override {
        if (is_server()) {
            for (const StorageTransfer &served : job_.transfers_of_server(rank_ - job_.own_ranks())) {
                storage_message(served.writes ? Op::recv : Op::send, served.client, served.bytes, round_);
            }
        } else {
            move_data(storage_.flush(), round_);
        }
        finish(round_);
        if (rules_.ends_with_barrier) {
            Comm everyone;
            everyone.members = Group(job_.info().ranks);
            whole_barrier(everyone, lent_tag(0, round_channel));
        }
        job_.count(rank_, amounts_);
    }

    bool is_server() const { return rank_ >= job_.own_ranks(); }

    void storage_message(Op op, int64_t peer, int64_t bytes, Requests &into) {
        transfer(message_event(op, peer, lent_tag(0, storage_channel), bytes), &into);
    }

    void move_data(const std::vector<StorageTransfer> &transfers, Requests &into) {
        for (const StorageTransfer &each : transfers) {
            storage_message(each.writes ? Op::send : Op::recv, job_.own_ranks() + each.server, each.bytes, into);
        }
    }

    void file_operation(const Event &event) {
        if (rules_.storage_servers == 0) {
            ++amounts_["io_calls"];
            if (event.op == Op::read || event.op == Op::write) {
                amounts_[event.op == Op::read ? "io_bytes_read" : "io_bytes_written"] += event.bytes;
            }
            return;
        }
        const bool goes_on = event.worker != 0 || event.request != none;
        move_data(storage_.follow(event), event.worker != 0 ? of_workers_ : parts_of(event));
        if (!goes_on) {
            finish(event.op == Op::join ? of_workers_ : round_);
        }
    }

    // Where the parts of a call go: to its request, or to the wait that ends it.
    Requests &parts_of(const Event &event) {
        return event.request == none ? round_ : grown_to(requests_, event.request);
    }

    // Emits a message, in pieces if it is too long. It blocks unless given a list for its requests.
    void transfer(Event message, Requests *requests) {
        int64_t &bytes = message.op == Op::send ? message.bytes : message.recv_bytes;
        const int64_t peer = peer_of(message);
        const bool left_out = peer == rank_ && !rules_.self_messages;
        int64_t finish_ns = 0;
        if (peer < job_.own_ranks() && !is_server()) {
            const int64_t node_ranks = rules_.untimed_node_ranks;
            const bool untimed = peer == rank_ ? left_out : peer / node_ranks == rank_ / node_ranks;
            if (message.op == Op::send) {
                charge(rules_.send_cost.ns(bytes));
            } else {
                finish_ns = rules_.recv_cost.ns(bytes) + (untimed ? rules_.node_cost.ns(bytes) : 0);
            }
        }
        if (left_out) {
            charge(finish_ns);
            return;
        }
        int64_t left = bytes;
        do {
            left -= bytes = std::min(left, rules_.max_message_bytes);
            if (requests != nullptr) {
                requests->push_back(start(message, std::exchange(finish_ns, 0)));
            } else {
                emit(message);
                charge(std::exchange(finish_ns, 0));
            }
        } while (left > 0);
    }

    Event program_message(const Event &event, Op op, int64_t peer, int64_t tag, int64_t bytes) const {
        const bool stays = event.comm == world ? tag < first_lent_tag : kept_[event.comm] != 0;
        Event message = message_event(op, peer, stays ? tag : lent_tag(comms_[event.comm].id, tag), bytes);
        message.comm = stays ? event.comm : world;
        return message;
    }

    void point_to_point(const Event &event) {
        Requests *parts = &parts_of(event);
        if (event.op == Op::mprobe) {
            parts = &grown_to(requests_, event.made);
        }
        const bool blocks = event.request == none && event.op != Op::mprobe;
        if (event.receives()) {
            transfer(program_message(event, Op::recv, event.from, event.recv_tag, event.recv_bytes),
                     blocks && !event.sends() ? nullptr : parts);
        }
        if (event.sends()) {
            Event send = program_message(event, Op::send, event.to, event.tag, event.bytes);
            if (event.mode == Mode::synchronous) {
                send.mode = event.mode;
            }
            if (event.count > 0) {
                ++amounts_["partitioned_sends"];
            }
            if ((event.has(Flag::detached) || event.mode == Mode::buffered) && event.bytes >= rules_.eager_bytes) {
                Requests never_awaited;
                transfer(send, &never_awaited);
            } else {
                transfer(send, blocks ? nullptr : parts);
            }
        }
        finish(round_);
    }

    bool runs_itself(const Event &event) const {
        const Comm &comm = comms_[event.comm];
        const bool as_world = comm.members.hash() == comms_[world].members.hash();
        return rules_.collectives && !is_neighbor(event.op) && event.request == none && (kept_[event.comm] || as_world);
    }

    void collective(const Event &event) {
        const Comm &comm = comms_[event.comm];
        if (comm.members.size() == 1 && comm.remote.size() == 0 && !is_neighbor(event.op)) {
            return;
        }
        if (runs_itself(event)) {
            Event plain = event;
            plain.comm = kept_[event.comm] ? event.comm : world;
            plain.layout = Layout::contiguous;
            plain.block = 0;
            plain.flags = 0;
            emit(plain);
            return;
        }
        if (event.op == Op::allreduce || event.op == Op::reduce) {
            charge(rules_.reduce_cost.ns(event.bytes));
        }
        schedule(event, comm, lent_tag(comm.id, collective_channel));
        if (event.request == none) {
            ++amounts_["collectives"];
            return;
        }
        // Nothing would drive later rounds, and ranks may wait in different orders, so all start now.
        ++amounts_["nonblocking_collectives"];
        while (transfers_at_ < transfers_.size()) {
            next_transfer(parts_of(event));
        }
    }

    void schedule(const Event &event, const Comm &comm, int64_t tag) {
        transfers_ = collective_transfers(event, comm, rank_);
        transfers_at_ = 0;
        transfers_tag_ = tag;
    }

    void whole_barrier(const Comm &comm, int64_t tag) {
        Event barrier;
        barrier.op = Op::barrier;
        for (schedule(barrier, comm, tag); resume();) {
        }
    }

    bool next_transfer(Requests &requests) {
        const CollectiveTransfer &next = transfers_[transfers_at_++];
        Event message = message_event(next.op, next.peer, transfers_tag_, next.bytes);
        message.set(Flag::collective);
        const bool is_whole_round = &requests == &round_ && next.ends_round && round_.empty();
        transfer(message, is_whole_round ? nullptr : &requests);
        return next.ends_round;
    }

    bool resume() override {
        if (transfers_at_ == transfers_.size()) {
            return false;
        }
        if (next_transfer(round_)) {
            finish(round_);
        }
        return true;
    }

    void communicator(const Event &event) {
        const bool stays = rules_.collectives && kept_[event.comm] && event.request == none &&
                           event.op != Op::comm_inter && event.op != Op::comm_merge;
        if (stays) {
            Event plain = event;
            if (event.op == Op::comm_graph) {
                plain.op = Op::comm_dup;
                plain.list = plain.recv_list = List();
            }
            emit(plain);
        }
        if (event.op != Op::comm_free && event.made != none) {
            grown_to(kept_, event.made) = stays ? 1 : 0;
        }
        comms_.follow(event);
    }

    void window_message(const WindowEpoch &window, Channel channel, Op op, int64_t peer, int64_t bytes,
                        Requests &into) {
        transfer(message_event(op, peer, lent_tag(window.id, channel), bytes), &into);
    }

    // The target's half of every access in the epoch that starts here.
    void expose(const WindowEpoch &window, OpenWindow &open) {
        if (!accesses_) {
            accesses_.emplace();
            for (const WindowAccess &access : job_.accesses_to(rank_)) {
                (*accesses_)[access.epoch].push_back(access);
            }
        }
        for (const WindowAccess &access : (*accesses_)[window.epoch]) {
            if (writes_to_target(access.op)) {
                window_message(window, put_channel, Op::recv, access.origin, access.bytes, open.as_target);
            }
            if (reads_from_target(access.op)) {
                window_message(window, get_channel, Op::send, access.origin, access.bytes, open.as_target);
            }
        }
        accesses_->erase(window.epoch);
    }

    void one_sided(const Event &event) {
        const WindowEpoch &window = windows_.follow(event, comms_);
        OpenWindow &open = grown_to(open_windows_, event.op == Op::win_create ? event.made : event.handle);
        const auto signal = [&](Channel channel, Op op, const std::vector<int64_t> &peers, Requests &into) {
            for (const int64_t peer : peers) {
                window_message(window, channel, op, peer, 0, into);
            }
        };
        if (is_remote_access(event.op)) {
            ++amounts_["one_sided_calls"];
            amounts_["one_sided_bytes"] += event.bytes;
            Requests &parts = event.request == none ? open.as_origin : parts_of(event);
            if (writes_to_target(event.op)) {
                window_message(window, put_channel, Op::send, event.to, event.bytes, parts);
            }
            if (reads_from_target(event.op)) {
                window_message(window, get_channel, Op::recv, event.to, event.bytes, parts);
            }
        } else if (event.op == Op::fence || event.op == Op::win_free) {
            finish(open.as_origin);
            finish(open.as_target);
            whole_barrier(window.comm, lent_tag(window.id, collective_channel));
        } else if (event.op == Op::unlock || event.op == Op::flush) {
            finish(open.as_origin);
        } else if (event.op == Op::win_post) {
            open.origins.assign(event.list.begin(), event.list.end());
            signal(post_channel, Op::send, open.origins, open.as_target);
        } else if (event.op == Op::win_start) {
            open.targets.assign(event.list.begin(), event.list.end());
            signal(post_channel, Op::recv, open.targets, open.as_origin);
        } else if (event.op == Op::win_complete) {
            finish(open.as_origin);
            signal(complete_channel, Op::send, open.targets, open.as_target);
        } else if (event.op == Op::win_wait) {
            signal(complete_channel, Op::recv, open.origins, round_);
            finish(round_);
        }
        if (event.op == Op::win_create || event.op == Op::fence) {
            expose(window, open);
        }
    }

    const Lowered &job_;
    const LoweringRules &rules_;
    int64_t rank_;
    std::map<std::string_view, int64_t> amounts_;

    Comms comms_;
    // By slot, whether the target has the communicator too.
    std::vector<char> kept_{1};
    // By the input's slot, the requests that stand for it.
    std::vector<Requests> requests_;
    Requests round_;

    std::vector<CollectiveTransfer> transfers_;
    size_t transfers_at_ = 0;
    int64_t transfers_tag_ = 0;

    StorageClient storage_;
    Requests of_workers_;

    WindowEpochs windows_;
    std::vector<OpenWindow> open_windows_;
    std::optional<std::unordered_map<uint64_t, std::vector<WindowAccess>>> accesses_;
};

std::unique_ptr<EventStream> Lowered::events(int64_t rank) const {
    return std::make_unique<Lowering>(*this, rank < own_ranks() ? source_->events(rank) : std::make_unique<NoEvents>(),
                                      rank);
}

} // namespace

std::shared_ptr<Source> lower(std::shared_ptr<const Source> source, const LoweringRules &rules,
                              const Progress &progress) {
    return std::make_shared<Lowered>(std::move(source), rules, progress);
}

} // namespace motifdeck
