// Turns one rank's events into what they ask of other ranks, and hands that to a matcher.
#pragma once

#include "deck/check/pending.hpp"
#include "deck/events/comms.hpp"

#include <utility>

namespace motifdeck {

template <typename AnyMatcher>
class RankCalls {
public:
    RankCalls(AnyMatcher &matcher, int64_t rank, int64_t ranks) : matcher_(matcher), rank_(rank), comms_(ranks) {}

    void step(const Event &event, int64_t end_ns = 0) {
        ++index_;
        if (event.op == Op::wait) {
            return matcher_.wait(rank_, event.list);
        }
        // Copying a blank is several times quicker than the code that makes one.
        Pending call = blank_;
        call.op = event.op;
        call.site = event.site;
        call.rank = rank_;
        call.index = index_;
        call.end_ns = end_ns;
        call.request = event.request;
        if (const int64_t slot = event.op == Op::mprobe ? event.made : event.request; slot != none) {
            matcher_.start_request(call, slot);
        }
        if (makes_comm(event.op)) {
            make_comm(call, event);
        } else if (is_one_sided(event.op)) {
            use_window(call, event);
        } else if (is_io(event.op)) {
            use_file(call, event);
        } else if (is_lost(event.comm)) {
            drop(call, "is on a communicator that was not made");
        } else if (is_collective(event.op)) {
            matcher_.arrive(call, event, comms_[event.comm], 0);
        } else if (event.op >= Op::send && event.op <= Op::mprobe) {
            matcher_.exchange(call, event, comms_[event.comm].id);
        }
    }

    void end() {
        for (Shared &window : windows_) {
            lose_window(window);
        }
    }

    // What a dropped call would have made, or kept usable, goes with it.
    void lose(const Pending &call) {
        if (makes_comm(call.op) && call.slot != none) {
            lost_comms_[call.slot] = 1;
        } else if (is_one_sided(call.op) && !call.released) {
            windows_[call.slot].closing = false;
            lose_window(windows_[call.slot]);
        } else if (call.op == Op::open) {
            files_[call.slot].usable = false;
        }
    }

private:
    using Kind = Pending::Kind;

    // A window or an open file.
    struct Shared {
        bool usable = false;
        bool collective = false;
        Comm comm;
        // A window's epochs.
        bool fenced = false;
        bool accessing = false;
        bool exposed = false;
        int64_t locks = 0;
        std::vector<int64_t> targets;
        std::vector<int64_t> origins;
        // The calls of the fence or post epochs that are still open. They are lost if those never close.
        std::vector<Pending> unclosed;
        bool closing = false;
    };

    bool is_lost(int64_t comm) const {
        return static_cast<size_t>(comm) < lost_comms_.size() && lost_comms_[comm] != 0;
    }

    __attribute__((noinline)) void make_comm(Pending &call, const Event &event) {
        const bool lost = is_lost(event.comm);
        const Comm parent = comms_[event.comm];
        comms_.follow(event);
        if ((call.slot = event.made) != none) {
            grown_to(lost_comms_, event.made) = 0;
        }
        if (lost) {
            drop(call, "is on a communicator that was not made");
        } else if (event.op != Op::comm_group && event.op != Op::comm_inter) {
            matcher_.arrive(call, event, parent, 0);
        } else if (event.made != none) {
            matcher_.arrive(call, event, comms_[event.made], 0);
        }
    }

    __attribute__((noinline)) void use_file(Pending &call, const Event &event) {
        const bool opens = event.op == Op::open;
        if ((call.slot = opens ? event.made : event.handle) == none) {
            return;
        }
        Shared &file = grown_to(files_, call.slot);
        if (opens) {
            file = Shared();
            file.collective = event.api == Api::mpiio || event.api == Api::hdf5;
            file.usable = !is_lost(event.comm);
            file.comm = comms_[event.comm];
        }
        const bool moves = event.op == Op::read || event.op == Op::write;
        if (!file.usable) {
            drop(call, "is on a file that was not opened");
        } else if (file.collective && (moves ? event.has(Flag::collective) : !event.has(Flag::local))) {
            matcher_.arrive(call, event, file.comm, 1);
        }
    }

    __attribute__((noinline)) void use_window(Pending &call, const Event &event) {
        call.slot = event.op == Op::win_create ? event.made : event.handle;
        Shared &window = grown_to(windows_, call.slot);
        if (event.op == Op::win_create) {
            window = Shared();
            window.usable = !is_lost(event.comm);
            window.comm = comms_[event.comm];
        }
        settle_epochs(window);
        if (!window.usable || !in_epoch(window, event.op)) {
            return matcher_.note_drop(call, window.usable ? "is outside the epoch that it needs" : "has no window");
        }
        const bool access = is_remote_access(event.op);
        if (access && window.comm.members.index(event.to) == none) {
            return matcher_.note_drop(call, "has a target that does not share its window");
        }
        if (event.op >= Op::win_post || (access && window.locks == 0)) {
            window.unclosed.push_back(call);
        }
        window.locks += static_cast<int>(event.op == Op::lock) - static_cast<int>(event.op == Op::unlock);
        window.fenced = window.fenced || event.op == Op::fence;
        window.closing = event.op == Op::fence || event.op == Op::win_complete || event.op == Op::win_wait;
        if (event.op == Op::win_create || event.op == Op::win_free || event.op == Op::fence) {
            matcher_.arrive(call, event, window.comm, 2);
        } else if (event.op >= Op::win_post) {
            signal(window, call, event);
        }
    }

    // The call that was closing an epoch has returned, or the window would be lost.
    static void settle_epochs(Shared &window) {
        if (std::exchange(window.closing, false) && !window.accessing && !window.exposed) {
            window.unclosed.clear();
        }
    }

    static bool in_epoch(const Shared &window, Op op) {
        if (is_remote_access(op)) {
            return window.fenced || window.accessing || window.locks > 0;
        }
        return op == Op::unlock || op == Op::flush ? window.locks > 0
               : op == Op::win_complete            ? window.accessing
                                                   : op != Op::win_wait || window.exposed;
    }

    // A post tells each origin that it may start, and a complete tells each target that its wait may end.
    void signal(Shared &window, Pending &call, const Event &event) {
        const bool opens = event.op == Op::win_post || event.op == Op::win_start;
        const bool target = event.op == Op::win_post || event.op == Op::win_wait;
        std::vector<int64_t> &peers = target ? window.origins : window.targets;
        (target ? window.exposed : window.accessing) = opens;
        if (opens) {
            peers.assign(event.list.begin(), event.list.end());
        }
        const ChannelKey::Kind kind = opens ? ChannelKey::Kind::exposure : ChannelKey::Kind::completion;
        call.released = opens == target;
        call.kind = call.released ? Kind::send : Kind::receive;
        for (const int64_t peer : peers) {
            matcher_.post(
                call, {window.comm.id, call.released ? call.rank : peer, call.released ? peer : call.rank, kind}, 0);
        }
    }

    void lose_window(Shared &window) {
        settle_epochs(window);
        window.usable = false;
        for (const Pending &call : std::exchange(window.unclosed, {})) {
            matcher_.note_drop(call, "is in an epoch that never closes");
        }
    }

    __attribute__((noinline)) void drop(const Pending &call, const std::string &why) {
        matcher_.note_drop(call, why);
        lose(call);
    }

    AnyMatcher &matcher_;
    int64_t rank_;
    int64_t index_ = none;
    Pending blank_;
    Comms comms_;
    std::vector<uint8_t> lost_comms_;
    std::vector<Shared> windows_;
    std::vector<Shared> files_;
};

} // namespace motifdeck
