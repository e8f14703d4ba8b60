#include "deck/expand/call_runner.hpp"

#include "deck/base/error.hpp"
#include "deck/base/limits.hpp"

#include <algorithm>

namespace motifdeck {
namespace {

int64_t round_up(int64_t bytes, int64_t unit) { return (bytes + unit - 1) / unit * unit; }

bool reduces(Op op) {
    return (op >= Op::reduce && op <= Op::exscan) || op == Op::reduce_scatter || op == Op::reduce_scatter_block ||
           op == Op::accumulate || op == Op::get_accumulate;
}

// A reduction works on whole elements. With no type given, it takes the widest that keeps its size.
void fit_elements(CompiledCall &call) {
    Event &event = call.event;
    if (call.default_type) {
        event.type = event.bytes % 8 == 0 ? Type::float64 : event.bytes % 4 == 0 ? Type::float32 : Type::int8;
    } else {
        event.bytes = round_up(event.bytes, type_bytes(event.type));
    }
}

} // namespace

CallRunner::CallRunner(const Program &program, Evaluator &evaluate)
    : rank_(program.rank), ranks_(program.expansion.ranks), evaluate_(evaluate), comms_(ranks_) {
    comm_slots_.make(false, world);
}

void CallRunner::set_up(Event &event) {
    event.made = comm_slots_.make(false, none);
    comms_.follow(event);
}

bool CallRunner::run(CompiledCall &call) {
    Event &event = call.event;
    if (event.op == Op::wait) {
        return run_wait(call);
    }
    for (const Setting &setting : call.settings) {
        event.recv_tag = call.copies_tag ? event.tag : event.recv_tag;
        apply(setting, event);
    }
    if (call.copies_tag) {
        event.recv_tag = event.from == none ? 0 : event.tag;
    }
    const bool message = event.op >= Op::send && event.op <= Op::mprobe;
    if ((message || is_remote_access(event.op)) && event.to == none && event.from == none &&
        !event.has(Flag::cancelled)) {
        return false;
    }
    for (const Setting &name : call.names) {
        event.*name.key->member = find(name, call.in_motif);
    }
    if (message) {
        run_message(call);
    } else if (is_collective(event.op)) {
        run_collective(call);
    } else {
        run_other(call);
    }
    if (call.nonblocking) {
        event.request = event.op == Op::mrecv ? event.handle : new_request(call, call.request);
    }
    return true;
}

inline void CallRunner::apply(const Setting &setting, Event &event) {
    const NumberKey &key = *setting.key;
    const bool sends = key.role == Role::sent;
    if (!sends && key.role != Role::received) {
        event.*key.member = whole(evaluate_(*setting.value), key, ranks_);
    } else if ((sends ? event.to : event.from) == none && !event.has(Flag::cancelled)) {
        event.*key.member = 0;
    } else {
        const double bytes = evaluate_(*setting.value, sends ? rank_ : event.from, sends ? event.to : rank_,
                                       sends ? event.tag : event.recv_tag);
        event.*key.member = whole(bytes, key.name, 0, max_bytes);
    }
}

NamedSlots &CallRunner::slots_for(Role role) {
    return role == Role::comm      ? comm_slots_
           : role == Role::request ? requests_
           : role == Role::window  ? windows_
                                   : files_;
}

int64_t CallRunner::find(const Setting &name, bool in_motif) {
    const int64_t wanted = whole(evaluate_(*name.value), *name.key, ranks_);
    const NamedSlots &slots = slots_for(name.key->role);
    int64_t slot = slots.find(in_motif, wanted);
    slot = slot == none && name.key->role != Role::request ? slots.find(false, wanted) : slot;
    if (slot == none) {
        throw Error("rank " + std::to_string(rank_) + " has no " + std::string(name.key->name) + " " +
                    std::to_string(wanted) + " here: no earlier line made it, or it has ended");
    }
    return slot;
}

inline int64_t CallRunner::new_request(const CompiledCall &call, const ValueNode *name) {
    const int64_t wanted = name == nullptr ? none : whole(evaluate_(*name), "request", 0, max_slots - 1);
    if (wanted != none && requests_.find(call.in_motif, wanted) != none && !reuses_requests_) {
        throw Error("request " + std::to_string(wanted) + " is still in flight; wait for it first");
    }
    if (requests_.live() == max_slots) {
        throw Error("more than " + std::to_string(max_slots) + " requests are in flight; is a wait missing?");
    }
    return requests_.make(call.in_motif, wanted);
}

bool CallRunner::run_wait(CompiledCall &call) {
    std::vector<int64_t> &slots = call.list;
    slots.clear();
    if (call.items.empty()) {
        requests_.list(call.in_motif, slots);
    } else {
        for (size_t at = 0; at < call.items.size(); ++at) {
            const int64_t first = whole(evaluate_(*call.items[at]), "requests", none, max_slots - 1);
            const int64_t span =
                call.recv_items.empty() ? 1 : whole(evaluate_(*call.recv_items[at]), "spans", 0, max_slots);
            for (int64_t name = first; first != none && name < first + span; ++name) {
                if (const int64_t slot = requests_.find(call.in_motif, name); slot != none) {
                    slots.push_back(slot);
                }
            }
        }
        std::sort(slots.begin(), slots.end());
        slots.erase(std::unique(slots.begin(), slots.end()), slots.end());
    }
    for (const int64_t slot : probed_) {
        slots.erase(std::remove(slots.begin(), slots.end(), slot), slots.end());
    }
    for (const int64_t slot : slots) {
        requests_.release(slot);
    }
    call.event.list = slots;
    return !slots.empty();
}

void CallRunner::require_peer(const Event &event, int64_t rank, const char *key) const {
    if (event.comm != world && rank != none && comms_[event.comm].peers().index(rank) == none) {
        throw Error(std::string(key) + " is rank " + std::to_string(rank) + ", which is not in that communicator");
    }
}

inline void CallRunner::run_message(CompiledCall &call) {
    Event &event = call.event;
    require_peer(event, event.to, "to");
    require_peer(event, event.from, "from");
    if (event.count > 0) {
        event.bytes = round_up(event.bytes, event.count);
        event.recv_bytes = round_up(event.recv_bytes, event.count);
    }
    if (event.op == Op::mprobe) {
        event.made = probed_.emplace_back(new_request(call, call.made.value));
    }
}

void CallRunner::run_collective(CompiledCall &call) {
    Event &event = call.event;
    if (call.grid_comm != nullptr) {
        event.comm = *call.grid_comm;
    }
    if (call.default_root) {
        event.root = comms_[event.comm].members[0];
    } else if (event.root == none) {
        if (has_root(event.op) && comms_[event.comm].remote.size() == 0) {
            throw Error("root is none, which only an inter-communicator allows");
        }
    } else if (event.root != rank_) {
        require_peer(event, event.root, "root");
    }
    if (call.sent_share != nullptr) {
        fill_shares(call);
    } else if (reduces(event.op)) {
        fit_elements(call);
    }
}

void CallRunner::fill_shares(CompiledCall &call) {
    Event &event = call.event;
    const Comm &comm = comms_[event.comm];
    const int64_t unit = reduces(event.op) ? type_bytes(event.type) : 1;
    const auto share = [&](const ValueNode *view, int64_t src, int64_t dst) {
        return round_up(whole(evaluate_(*view, src, dst, -event.site - int64_t{1}), "bytes", 0, max_bytes), unit);
    };
    // Where a rank's block is the same for all who get it, there is no receiver to name.
    const bool by_owner =
        event.op == Op::allgatherv || event.op == Op::reduce_scatter || event.op == Op::neighbor_allgatherv;
    const auto fill = [&](std::vector<int64_t> &list, const auto &peers, bool sending) {
        list.resize(peers.size());
        for (size_t at = 0; at < list.size(); ++at) {
            if (!by_owner) {
                list[at] =
                    sending ? share(call.sent_share, rank_, peers[at]) : share(call.received_share, peers[at], rank_);
                continue;
            }
            // Each block is evaluated once, though a neighbour may be listed twice.
            size_t first = is_neighbor(event.op) ? 0 : at;
            while (peers[first] != peers[at]) {
                ++first;
            }
            list[at] = peers[at] == rank_ ? event.bytes
                       : first < at       ? list[first]
                                          : share(call.received_share, peers[at], none);
        }
        return List(list);
    };
    const auto fill_sent = [&] {
        return is_neighbor(event.op) ? fill(call.list, comm.destinations, true) : fill(call.list, comm.peers(), true);
    };
    const auto fill_received = [&] {
        return is_neighbor(event.op)
                   ? fill(call.recv_list, comm.sources, false)
                   : fill(call.recv_list, event.op == Op::reduce_scatter ? comm.members : comm.peers(), false);
    };
    const bool is_root = event.root == rank_;
    // On an inter-communicator, the root's group has no blocks of its own.
    const bool has_block = event.root != none && (!is_root || comm.remote.size() == 0);
    if (event.op == Op::gatherv) {
        event.bytes = has_block ? share(call.sent_share, rank_, event.root) : 0;
        event.recv_list = is_root ? fill_received() : List();
    } else if (event.op == Op::scatterv) {
        event.recv_bytes = has_block ? share(call.received_share, event.root, rank_) : 0;
        event.list = is_root ? fill_sent() : List();
    } else {
        event.bytes = by_owner ? share(call.sent_share, rank_, none) : 0;
        event.list = by_owner ? List() : fill_sent();
        event.recv_list = fill_received();
    }
}

void CallRunner::fill_ranks(const std::vector<const ValueNode *> &items, std::vector<int64_t> &ranks, List &list) {
    ranks.clear();
    for (const ValueNode *item : items) {
        if (const int64_t rank = whole(evaluate_(*item), "a rank", none, ranks_ - 1); rank != none) {
            ranks.push_back(rank);
        }
    }
    list = items.empty() ? list : ranks;
}

void CallRunner::run_other(CompiledCall &call) {
    Event &event = call.event;
    fill_ranks(call.items, call.list, event.list);
    fill_ranks(call.recv_items, call.recv_list, event.recv_list);
    if (call.made.key != nullptr) {
        const NumberKey &key = *call.made.key;
        const int64_t name = whole(evaluate_(*call.made.value), key, ranks_);
        if (key.role == Role::comm && name == world) {
            throw Error("communicator 0 is the whole job; give the new one another number");
        }
        event.made = slots_for(key.role).make(call.in_motif, name);
        comms_.follow(event);
    }
    switch (event.op) {
    case Op::mrecv:
        if (const auto found = std::find(probed_.begin(), probed_.end(), event.handle); found != probed_.end()) {
            probed_.erase(found);
            return call.nonblocking ? void() : requests_.release(event.handle);
        }
        throw Error("that message does not come from an mprobe");
    case Op::request_free:
        return requests_.release(event.handle);
    case Op::comm_free:
        return event.comm != world ? comm_slots_.release(event.comm) : throw Error("communicator 0 cannot be freed");
    case Op::win_free:
        return windows_.release(event.handle);
    case Op::close:
        return files_.release(event.handle);
    case Op::read:
    case Op::write:
        whole(static_cast<double>(event.bytes), "bytes", 0, max_bytes);
        return;
    default:
        return reduces(event.op) ? fit_elements(call) : void();
    }
}

} // namespace motifdeck
