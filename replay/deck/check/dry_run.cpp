#include "deck/check/dry_run.hpp"

#include "deck/check/matcher.hpp"

#include <utility>

namespace motifdeck {
namespace {

// A window or an open file.
struct Handle {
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

struct Rank {
    Rank(const Source &run, int64_t rank) : stream(run.events(rank)), comms(run.info().ranks) {}

    std::unique_ptr<EventStream> stream;
    Comms comms;
    std::vector<uint8_t> lost_comms;
    std::vector<Handle> windows;
    std::vector<Handle> files;
    int64_t index = none;
    int64_t clock_ns = 0;
};

class DryRun {
public:
    DryRun(const Source &run, bool strict) : matcher_(run.info(), strict, [this](const Pending &call) { lose(call); }) {
        for (int64_t rank = 0; rank < run.info().ranks; ++rank) {
            ranks_.emplace_back(run, rank);
        }
    }

    Findings run(const Progress &progress) {
        int64_t turns = 0;
        do {
            for (int64_t rank = none; (rank = matcher_.next_rank()) != none;) {
                take_turn(rank);
                if (++turns % 65536 == 0 && progress) {
                    progress("matching messages", ended_, static_cast<int64_t>(ranks_.size()));
                }
            }
        } while (matcher_.break_stall());
        return std::move(matcher_).findings();
    }

private:
    using Kind = Pending::Kind;

    // Turns are short, so that no rank runs far ahead and piles up unmatched calls.
    void take_turn(int64_t number) {
        constexpr int longest_turn = 256;
        Rank &rank = ranks_[number];
        for (int turn = 0; turn < longest_turn && !matcher_.is_blocked(number) && rank.stream; ++turn) {
            if (const Event *event = rank.stream->next()) {
                step(rank, number, *event);
            } else {
                rank.stream.reset();
                ++ended_;
                matcher_.end(number);
                for (Handle &window : rank.windows) {
                    lose_window(window);
                }
            }
        }
        matcher_.wake(number);
    }

    void step(Rank &rank, int64_t number, const Event &event) {
        rank.clock_ns = static_cast<int64_t>(static_cast<uint64_t>(rank.clock_ns) + event.gap_ns + event.duration_ns);
        ++rank.index;
        if (event.op == Op::wait) {
            return matcher_.wait(number, event.list);
        }
        Pending call;
        call.op = event.op;
        call.site = event.site;
        call.rank = number;
        call.index = rank.index;
        call.end_ns = rank.clock_ns;
        call.request = event.request;
        if (const int64_t slot = event.op == Op::mprobe ? event.made : event.request; slot != none) {
            matcher_.start_request(call, slot);
        }
        if (makes_comm(event.op)) {
            make_comm(rank, call, event);
        } else if (is_one_sided(event.op)) {
            use_window(rank, call, event);
        } else if (is_io(event.op)) {
            use_file(rank, call, event);
        } else if (is_lost(rank, event.comm)) {
            drop(call, "is on a communicator that was not made");
        } else if (is_collective(event.op)) {
            matcher_.arrive(call, event, rank.comms[event.comm], 0);
        } else if (event.op >= Op::send && event.op <= Op::mprobe) {
            matcher_.exchange(call, event, rank.comms[event.comm].id);
        }
    }

    static bool is_lost(const Rank &rank, int64_t comm) {
        return static_cast<size_t>(comm) < rank.lost_comms.size() && rank.lost_comms[comm] != 0;
    }

    void make_comm(Rank &rank, Pending &call, const Event &event) {
        const bool lost = is_lost(rank, event.comm);
        const Comm parent = rank.comms[event.comm];
        rank.comms.follow(event);
        if ((call.slot = event.made) != none) {
            grown_to(rank.lost_comms, event.made) = 0;
        }
        if (lost) {
            drop(call, "is on a communicator that was not made");
        } else if (event.op != Op::comm_group && event.op != Op::comm_inter) {
            matcher_.arrive(call, event, parent, 0);
        } else if (event.made != none) {
            matcher_.arrive(call, event, rank.comms[event.made], 0);
        }
    }

    void use_file(Rank &rank, Pending &call, const Event &event) {
        const bool opens = event.op == Op::open;
        if ((call.slot = opens ? event.made : event.handle) == none) {
            return;
        }
        Handle &file = grown_to(rank.files, call.slot);
        if (opens) {
            file = Handle();
            file.collective = event.api == Api::mpiio || event.api == Api::hdf5;
            file.usable = !is_lost(rank, event.comm);
            file.comm = rank.comms[event.comm];
        }
        const bool moves = event.op == Op::read || event.op == Op::write;
        if (!file.usable) {
            drop(call, "is on a file that was not opened");
        } else if (file.collective && (moves ? event.has(Flag::collective) : !event.has(Flag::local))) {
            matcher_.arrive(call, event, file.comm, 1);
        }
    }

    void use_window(Rank &rank, Pending &call, const Event &event) {
        call.slot = event.op == Op::win_create ? event.made : event.handle;
        Handle &window = grown_to(rank.windows, call.slot);
        if (event.op == Op::win_create) {
            window = Handle();
            window.usable = !is_lost(rank, event.comm);
            window.comm = rank.comms[event.comm];
        }
        settle_epochs(window);
        if (!window.usable || !in_epoch(window, event.op)) {
            return matcher_.note_drop(call, window.usable ? "is outside the epoch that it needs" : "has no window");
        }
        const bool access = event.op >= Op::put && event.op <= Op::get_accumulate;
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
    static void settle_epochs(Handle &window) {
        if (std::exchange(window.closing, false) && !window.accessing && !window.exposed) {
            window.unclosed.clear();
        }
    }

    static bool in_epoch(const Handle &window, Op op) {
        if (op >= Op::put && op <= Op::get_accumulate) {
            return window.fenced || window.accessing || window.locks > 0;
        }
        return op == Op::unlock || op == Op::flush ? window.locks > 0
               : op == Op::win_complete            ? window.accessing
                                                   : op != Op::win_wait || window.exposed;
    }

    // A post tells each origin that it may start, and a complete tells each target that its wait may end.
    void signal(Handle &window, Pending &call, const Event &event) {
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

    void lose_window(Handle &window) {
        settle_epochs(window);
        window.usable = false;
        for (const Pending &call : std::exchange(window.unclosed, {})) {
            matcher_.note_drop(call, "is in an epoch that never closes");
        }
    }

    void drop(const Pending &call, const std::string &why) {
        matcher_.note_drop(call, why);
        lose(call);
    }

    // What a dropped call would have made, or kept usable, goes with it.
    void lose(const Pending &call) {
        Rank &rank = ranks_[call.rank];
        if (makes_comm(call.op) && call.slot != none) {
            rank.lost_comms[call.slot] = 1;
        } else if (is_one_sided(call.op) && !call.released) {
            rank.windows[call.slot].closing = false;
            lose_window(rank.windows[call.slot]);
        } else if (call.op == Op::open) {
            rank.files[call.slot].usable = false;
        }
    }

    Matcher matcher_;
    std::deque<Rank> ranks_;
    int64_t ended_ = 0;
};

} // namespace

Findings dry_run(const Source &run, bool strict, const Progress &progress) { return DryRun(run, strict).run(progress); }

} // namespace motifdeck
