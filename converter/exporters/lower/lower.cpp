#include "lower/lower.hpp"

#include "lower/collectives.hpp"
#include "lower/rewriter.hpp"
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
    complete_channel = -5
};

// What the ranks of one job share.
class Lowered : public Source {
public:
    Lowered(std::shared_ptr<const Source> source, Abilities abilities, Progress progress)
        : source_(std::move(source)), abilities_(std::move(abilities)), progress_(std::move(progress)),
          counted_(source_->info().ranks) {
        info_.ranks = source_->info().ranks;
    }

    const RunInfo &info() const override { return info_; }
    std::unique_ptr<EventStream> events(int64_t rank) const override;

    const Abilities &abilities() const { return abilities_; }
    // A tag that keeps one communicator's or window's messages apart from all others.
    int64_t lent_tag(uint64_t id, int64_t tag) const {
        return tags_.try_emplace({id, tag}, first_lent_tag + static_cast<int64_t>(tags_.size())).first->second;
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
    Abilities abilities_;
    Progress progress_;
    mutable RunInfo info_;
    mutable std::vector<bool> counted_;
    mutable std::map<std::pair<uint64_t, int64_t>, int64_t> tags_;
    mutable std::optional<Spool<WindowAccess>> accesses_;
};

class Lowering : public Rewriter {
public:
    Lowering(const Lowered &job, std::unique_ptr<EventStream> input, int64_t rank)
        : Rewriter(std::move(input)), job_(job), can_(job.abilities()), rank_(rank), comms_(job.info().ranks) {}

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
                Requests &parts = at_slot(requests_, slot);
                round_.insert(round_.end(), parts.begin(), parts.end());
                parts.clear();
            }
            finish(round_);
        } else if (event.op == Op::mrecv && event.request == none) {
            finish(at_slot(requests_, event.handle));
        } else if (event.op == Op::request_free) {
            at_slot(requests_, event.handle).clear();
        } else if (is_collective(event.op)) {
            collective(event);
        } else if (makes_comm(event.op) || event.op == Op::comm_free) {
            communicator(event);
        } else if (is_one_sided(event.op)) {
            one_sided(event);
        } else if (is_io(event.op)) {
            ++amounts_["io_calls"];
            if (event.op == Op::read || event.op == Op::write) {
                amounts_[event.op == Op::read ? "io_bytes_read" : "io_bytes_written"] += event.bytes;
            }
        } else if (event.op == Op::plugin) {
            ++amounts_["plugin_calls"];
        }
    }

    void end() override { job_.count(rank_, amounts_); }

    // Where the parts of a call go: to its request, or to the wait that ends it.
    Requests &parts_of(const Event &event) {
        return event.request == none ? round_ : at_slot(requests_, event.request);
    }

    // Emits a message, in pieces if it is too long. It blocks unless given a list for its requests.
    void transfer(Event message, Requests *requests) {
        int64_t &bytes = message.op == Op::send ? message.bytes : message.recv_bytes;
        if (peer_of(message) == rank_ && !can_.self_messages) {
            amounts_["self_messages"] += message.op == Op::send ? 1 : 0;
            return;
        }
        int64_t left = bytes;
        do {
            left -= bytes = std::min(left, can_.max_message_bytes);
            if (requests != nullptr) {
                requests->push_back(start(message));
            } else {
                emit(message);
            }
        } while (left > 0);
    }

    Event program_message(const Event &event, Op op, int64_t peer, int64_t tag, int64_t bytes) const {
        const bool stays =
            event.comm == world ? tag < first_lent_tag : kept_[event.comm] && can_.messages_on_communicators;
        Event message = message_event(op, peer, stays ? tag : job_.lent_tag(comms_[event.comm].id, tag), bytes);
        message.comm = stays ? event.comm : world;
        return message;
    }

    void point_to_point(const Event &event) {
        Requests *parts = &parts_of(event);
        if (event.op == Op::mprobe) {
            parts = &at_slot(requests_, event.made);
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
            if ((event.has(Flag::detached) || event.mode == Mode::buffered) && event.bytes >= can_.eager_bytes) {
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
        const bool has_blocks = event.op >= Op::gather;
        return event.request == none && (kept_[event.comm] || as_world) &&
               event.bytes <= can_.max_collective_bytes / (has_blocks ? comm.members.size() : 1) &&
               std::find(can_.collectives.begin(), can_.collectives.end(), event.op) != can_.collectives.end();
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
        schedule(event, comm, comm.id);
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

    void schedule(const Event &event, const Comm &comm, uint64_t id) {
        transfers_ = collective_transfers(event, comm, rank_);
        transfers_at_ = 0;
        transfers_tag_ = job_.lent_tag(id, collective_channel);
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
        const bool stays = can_.communicators && kept_[event.comm] && event.request == none &&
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
            at_slot(kept_, event.made) = stays ? 1 : 0;
        }
        comms_.follow(event);
    }

    void window_message(const WindowEpoch &window, Channel channel, Op op, int64_t peer, int64_t bytes,
                        Requests &into) {
        transfer(message_event(op, peer, job_.lent_tag(window.id, channel), bytes), &into);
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
        OpenWindow &open = at_slot(open_windows_, event.op == Op::win_create ? event.made : event.handle);
        const auto signal = [&](Channel channel, Op op, const std::vector<int64_t> &peers, Requests &into) {
            for (const int64_t peer : peers) {
                window_message(window, channel, op, peer, 0, into);
            }
        };
        if (writes_to_target(event.op) || reads_from_target(event.op)) {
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
            Event barrier;
            barrier.op = Op::barrier;
            for (schedule(barrier, window.comm, window.id); resume();) {
            }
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
    const Abilities &can_;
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

    WindowEpochs windows_;
    std::vector<OpenWindow> open_windows_;
    std::optional<std::unordered_map<uint64_t, std::vector<WindowAccess>>> accesses_;
};

std::unique_ptr<EventStream> Lowered::events(int64_t rank) const {
    return std::make_unique<Lowering>(*this, source_->events(rank), rank);
}

} // namespace

std::shared_ptr<Source> lower(std::shared_ptr<const Source> source, const Abilities &abilities,
                              const Progress &progress) {
    return std::make_shared<Lowered>(std::move(source), abilities, progress);
}

} // namespace motifdeck
