#include "workload/time_limit.hpp"

#include "deck/base/limits.hpp"
#include "deck/check/dry_run.hpp"
#include "deck/expand/scope.hpp"
#include "deck/syntax/keys.hpp"

#include <algorithm>
#include <utility>

namespace motifdeck {
namespace {

// A poll of this many tests, which no deck could mean, marks the end of an iteration.
constexpr int64_t mark_count = max_number - 1;

class LoopMarker {
public:
    LoopMarker(const Deck &deck, size_t job, int64_t ranks, const ExpandOptions &options, Statement mark)
        : deck_(std::make_shared<Deck>(deck)), names_(deck.jobs[job], deck.file, options.set), scope_(names_, 0, ranks),
          mark_(std::move(mark)) {
        mark_loops(deck_->jobs[job].body);
    }

    std::shared_ptr<const Deck> deck() const { return deck_; }

private:
    bool is_same_on_all_ranks(const std::string &value) {
        try {
            return scope_.value(value, {})->constant() && !scope_.used_rank();
        } catch (const Error &) {
            // It names the index of a loop round it.
            return false;
        }
    }

    void mark_loops(std::vector<Statement> &body) {
        for (Statement &statement : body) {
            make_loop_of_iterations(statement);
            const bool has_formula = statement.kind == Kind::loop || statement.kind == Kind::when;
            if (statement.kind == Kind::phase ||
                (has_formula && statement.find("value") == nullptr && is_same_on_all_ranks(statement.head))) {
                mark_loops(statement.body);
                mark_loops(statement.otherwise);
                if (statement.kind == Kind::loop) {
                    statement.body.emplace_back(mark_).line = statement.line;
                }
            }
        }
    }

    // `iterations=n` on a line means a [LOOP] n round it.
    static void make_loop_of_iterations(Statement &line) {
        const std::string *iterations = line.find("iterations");
        if (iterations == nullptr || line.kind == Kind::procedure || line.find("on") != nullptr ||
            line.find("if") != nullptr) {
            return;
        }
        Statement loop{Kind::loop, *iterations, {}, {line}, {}, "", line.line};
        std::vector<Arg> &args = loop.body[0].args;
        args.erase(std::find_if(args.begin(), args.end(), [](const Arg &arg) { return arg.key == "iterations"; }));
        line = std::move(loop);
    }

    std::shared_ptr<Deck> deck_;
    JobNames names_;
    Scope scope_;
    Statement mark_;
};

Statement operation(const std::string &name) { return {Kind::op, name, {}, {}, {}, "", 0}; }

// A motif or a collective ends where it stands, whatever follows.
bool has_loose_operations(const std::vector<Statement> &body) {
    return std::any_of(body.begin(), body.end(), [](const Statement &statement) {
        const bool is_line = statement.kind == Kind::op || statement.kind == Kind::motif;
        const Callee callee = is_line ? find_callee(statement.kind, statement.head) : Callee{};
        const Op op = callee.motif == nullptr ? callee.name.op : Op::compute;
        return (op != Op::compute && !is_collective(op) && !is_io(op)) || has_loose_operations(statement.body) ||
               has_loose_operations(statement.otherwise);
    });
}

} // namespace

bool can_stop_between_iterations(const Deck &deck, size_t job, int64_t ranks, const ExpandOptions &options) {
    if (!has_loose_operations(deck.jobs[job].body)) {
        return true;
    }
    // The dry run holds every rank in memory.
    constexpr int64_t most_ranks_tried = 4096;
    if (ranks > most_ranks_tried) {
        return false;
    }
    // It can, if a barrier there would neither hang nor need MPI to buffer more sends.
    ExpandOptions briefly = options;
    briefly.loop_cap = 4;
    const auto buffered_sends = [&](const char *mark) {
        const auto marked = LoopMarker(deck, job, ranks, options, operation(mark)).deck();
        return dry_run(*expand_job(marked, job, ranks, briefly), true, {}).buffered_bytes.size();
    };
    try {
        return buffered_sends("barrier") <= buffered_sends("poll");
    } catch (const Error &) {
        return false;
    }
}

std::shared_ptr<const Deck> with_stopping_points(const Deck &deck, size_t job, int64_t ranks,
                                                 const ExpandOptions &options) {
    return LoopMarker(deck, job, ranks, options, operation("poll").with("count", mark_count)).deck();
}

class TimeLimit::Stream : public EventStream {
public:
    Stream(TimeLimit &limit, std::unique_ptr<EventStream> events) : limit_(limit), events_(std::move(events)) {}

    const Event *next() override {
        while (const Event *event = limit_.cut_ ? nullptr : events_->next()) {
            if (event->op != Op::poll || event->count != mark_count) {
                const bool is_point = is_collective(event->op) && event->comm == world && event->request == none;
                return is_point && limit_.stops_at(0) ? nullptr : event;
            }
            // The mark may have taken the gap that was waiting for the next event.
            if (!limit_.stops_at(event->site) && event->gap_ns > 0) {
                gap_.gap_ns = event->gap_ns;
                gap_.site = event->site;
                return &gap_;
            }
        }
        return nullptr;
    }

private:
    TimeLimit &limit_;
    std::unique_ptr<EventStream> events_;
    Event gap_;
};

TimeLimit::TimeLimit(Machine &machine, MPI_Comm job, int64_t deadline_ns)
    : machine_(machine), deadline_ns_(deadline_ns) {
    MPI_Comm_dup(job, comm_.place());
}

std::unique_ptr<EventStream> TimeLimit::limited(std::unique_ptr<EventStream> events) {
    return std::make_unique<Stream>(*this, std::move(events));
}

bool TimeLimit::stops_at(uint32_t loop_line) {
    Spacing &spacing = spacings_[loop_line];
    if (--spacing.points_to_vote > 0) {
        return false;
    }
    if (voted_at_ != nullptr) {
        MPI_Wait(&vote_, MPI_STATUS_IGNORE);
        const auto [time_is_up, interval_ns] = ballot_;
        if (time_is_up != 0) {
            return cut_ = true;
        }
        // Collectives may be quick in one phase and slow in the next, and the limit is missed by up to two strides.
        const int64_t longest_stride = voted_at_ == &spacings_[0] ? 1024 : int64_t{1} << 20U;
        constexpr int64_t wanted_ns = 100000000;
        int64_t &stride = voted_at_->stride;
        stride = interval_ns < wanted_ns / 2   ? std::min(stride * 2, longest_stride)
                 : interval_ns > wanted_ns * 2 ? std::max<int64_t>(stride / 2, 1)
                                               : stride;
    }
    const int64_t now_ns = machine_.now_ns();
    ballot_ = {now_ns >= deadline_ns_ ? 1 : 0, now_ns - std::exchange(spacing.voted_ns, now_ns)};
    MPI_Iallreduce(MPI_IN_PLACE, ballot_.data(), ballot_.size(), MPI_INT64_T, MPI_MAX, comm_, &vote_);
    voted_at_ = &spacing;
    spacing.points_to_vote = spacing.stride;
    return false;
}

} // namespace motifdeck
