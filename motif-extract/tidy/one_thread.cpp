#include "tidy/one_thread.hpp"

#include "deck/base/slots.hpp"
#include "deck/events/comms.hpp"
#include "tidy/streams.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace motifdeck::extract {
namespace {

// A communicator that is being duplicated.
struct Copy {
    int64_t parent;
    int64_t made;
};

struct TimedEvent : OwnedEvent {
    int64_t start_ns = 0;
    int64_t end_ns = 0;
    // Those that a wait completes.
    std::vector<Copy> copies;
};

// A rank's events with their times, and one event of lookahead.
class Timeline {
public:
    Timeline(std::unique_ptr<EventStream> stream, Returned rule) : stream_(std::move(stream)), rule_(rule) { read(); }

    int64_t next_start_ns() const { return ended_ ? INT64_MAX : next_.start_ns; }

    bool ended() const { return ended_; }
    void take(TimedEvent &taken) {
        std::swap(taken, next_);
        read();
    }
    // Whether the call is over before the next one begins. Open MPI holds back one copy for another, which no dry run
    // shows, so a wait for a copy never goes by the rounded clock.
    bool has_returned(const TimedEvent &call) const {
        const auto is_needed = [&](const Copy &copy) {
            return next_.event.comm == copy.made ||
                   (next_.event.op == Op::comm_free && next_.event.comm == copy.parent);
        };
        return ended_ || next_.event.thread == call.event.thread ||
               (rule_ == Returned::by_the_clock && call.copies.empty() && call.end_ns <= next_.start_ns) ||
               is_needed({call.event.comm, call.event.made}) ||
               std::any_of(call.copies.begin(), call.copies.end(), is_needed);
    }

private:
    void read() {
        const Event *event = stream_->next();
        if ((ended_ = event == nullptr)) {
            return;
        }
        clocks_ns_.resize(std::max<size_t>(clocks_ns_.size(), event->thread + 1));
        next_.assign(*event);
        next_.copies.clear();
        if (event->worker != 0) {
            next_.start_ns = next_.end_ns = clocks_ns_[event->thread];
            return;
        }
        next_.start_ns = clocks_ns_[event->thread] + event->gap_ns;
        next_.end_ns = clocks_ns_[event->thread] = next_.start_ns + event->duration_ns;
    }

    std::unique_ptr<EventStream> stream_;
    Returned rule_;
    std::vector<int64_t> clocks_ns_;
    TimedEvent next_;
    bool ended_ = false;
};

bool is_splittable_collective(Op op) { return is_collective(op) || op == Op::comm_dup; }

// Stretches in which a thread computes, in order, while another makes calls.
using BusyTimes = std::vector<std::pair<int64_t, int64_t>>;

// A thread between two calls may be computing, or only waiting for the others to end. It is taken to wait if they
// make many calls and it goes on as soon as they stop; a join takes well under a millisecond.
BusyTimes busy_times(const Source &run, int64_t rank) {
    constexpr int64_t most_calls_by_helper = 16;
    constexpr int64_t longest_join_ns = 1'000'000;
    BusyTimes busy;
    std::unordered_map<uint16_t, int64_t> calls_so_far = {{0, 0}};
    int64_t calls = 0;
    int64_t last_end_ns = 0;
    TimedEvent call;
    for (Timeline timeline(run.events(rank), Returned::by_the_clock); !timeline.ended();) {
        timeline.take(call);
        const auto [before, is_first] = calls_so_far.try_emplace(call.event.thread, calls);
        const int64_t others = calls - before->second;
        if (others > 0 && call.event.worker == 0 &&
            (call.start_ns - last_end_ns > longest_join_ns ||
             (call.event.thread == 0 && others <= most_calls_by_helper))) {
            int64_t first_ns = call.start_ns - call.event.gap_ns;
            for (; !busy.empty() && busy.back().second >= first_ns; busy.pop_back()) {
                first_ns = std::min(first_ns, busy.back().first);
            }
            busy.emplace_back(first_ns, call.start_ns);
        }
        before->second = ++calls;
        last_end_ns = std::max(last_end_ns, call.end_ns);
    }
    return busy;
}

bool is_busy(const BusyTimes &busy, int64_t at_ns) {
    const auto next =
        std::partition_point(busy.begin(), busy.end(), [&](const auto &one) { return one.second <= at_ns; });
    return next != busy.end() && next->first < at_ns;
}

using CommIds = std::unordered_set<uint64_t>;

class OneThreadStream : public EventStream {
public:
    OneThreadStream(const Source &run, int64_t rank, Returned rule, const CommIds &split_comms, const BusyTimes &busy)
        : timeline_(run.events(rank), rule), busy_(busy), comms_(run.info().ranks), split_comms_(split_comms) {}

    const Event *next() override {
        const auto returned = std::find_if(in_progress_.begin(), in_progress_.end(),
                                           [&](const TimedEvent &call) { return timeline_.has_returned(call); });
        if (returned != in_progress_.end()) {
            current_ = std::move(*returned);
            in_progress_.erase(returned);
            current_.event.comm = world;
            if (is_busy(busy_, current_.start_ns)) {
                current_.event.gap_ns =
                    std::max<int64_t>(std::min(current_.end_ns, timeline_.next_start_ns()) - counted_ns_, 0);
                counted_ns_ += current_.event.gap_ns;
            }
        } else if (!timeline_.ended()) {
            timeline_.take(current_);
            enter();
        } else {
            return nullptr;
        }
        Event &event = current_.event;
        event.thread = 0;
        if (event.op == Op::wait) {
            event.list = current_.list;
            for (const int64_t name : current_.list) {
                request_names_.release(name);
            }
        }
        return &event;
    }

private:
    void enter() {
        Event &event = current_.event;
        if (event.worker != 0) {
            return;
        }
        rename_requests();
        note_copies();
        // A thread computes while the others call, so time that has been counted already is not counted again.
        const bool is_beside_compute = is_busy(busy_, current_.start_ns);
        event.gap_ns =
            std::clamp<int64_t>(current_.start_ns - counted_ns_, 0, is_beside_compute ? INT64_MAX : event.gap_ns);
        const bool overlaps = is_beside_compute || !timeline_.has_returned(current_);
        counted_ns_ = std::max(counted_ns_, overlaps ? current_.start_ns : current_.end_ns);
        // MPI does not match a blocking collective with a non-blocking one, so all of its members must split it.
        const bool splits = is_splittable_collective(event.op)
                                ? split_comms_.count(comms_[event.comm].id) != 0
                                : overlaps && event.op >= Op::send && event.op <= Op::sendrecv;
        comms_.follow(event);
        if (splits && event.request == none) {
            event.request = request_names_.take();
            current_.copies.assign(event.op == Op::comm_dup ? 1 : 0, {event.comm, event.made});
            wait_later({event.request});
        } else if (overlaps && (event.op == Op::wait || event.op == Op::probe)) {
            // A probe is not put off, as another thread may take its message; the receive will wait for it.
            if (event.op == Op::wait) {
                wait_later(current_.list);
            }
            const int64_t gap_ns = event.gap_ns;
            event = Event();
            event.gap_ns = gap_ns;
        }
    }

    void note_copies() {
        const Event &event = current_.event;
        if (event.op == Op::comm_dup && event.request != none) {
            copies_[event.request] = {event.comm, event.made};
        }
        for (size_t at = 0; event.op == Op::wait && at < current_.list.size(); ++at) {
            if (const auto copy = copies_.extract(current_.list[at])) {
                current_.copies.push_back(copy.mapped());
            }
        }
    }

    void wait_later(std::vector<int64_t> requests) {
        TimedEvent &later = in_progress_.emplace_back();
        later.event.op = Op::wait;
        later.event.site = current_.event.site;
        later.event.thread = current_.event.thread;
        later.copies = current_.copies;
        later.event.comm = current_.event.comm;
        later.start_ns = current_.start_ns;
        later.list = std::move(requests);
        later.end_ns = current_.end_ns;
    }

    // A slot that a put-off wait has yet to free may be taken again at once, so each request gets a name of its own.
    void rename_requests() {
        Event &event = current_.event;
        const auto name_of = [&](int64_t slot, bool ends) {
            const auto found = names_.find(slot);
            const int64_t name = found == names_.end() ? none : found->second;
            names_.erase(ends ? slot : none);
            return name;
        };
        if (event.op == Op::wait) {
            std::vector<int64_t> &list = current_.list;
            std::transform(list.begin(), list.end(), list.begin(), [&](int64_t slot) { return name_of(slot, true); });
            list.erase(std::remove(list.begin(), list.end(), none), list.end());
        } else if (event.op == Op::mrecv || event.op == Op::pready || event.op == Op::cancel ||
                   event.op == Op::request_free) {
            const bool ends = event.op == Op::request_free || (event.op == Op::mrecv && event.request == none);
            event.handle = name_of(event.handle, ends);
            event.request = event.request == none ? none : event.handle;
            if (ends && event.handle != none) {
                request_names_.release(event.handle);
            }
        } else if (int64_t &slot = event.op == Op::mprobe ? event.made : event.request; slot != none) {
            const int64_t name = request_names_.take();
            names_[std::exchange(slot, name)] = name;
        }
    }

    Timeline timeline_;
    const BusyTimes &busy_;
    Comms comms_;
    const CommIds &split_comms_;
    TimedEvent current_;
    // A wait for each call that has yet to return.
    std::vector<TimedEvent> in_progress_;
    std::unordered_map<int64_t, int64_t> names_;
    // By request.
    std::unordered_map<int64_t, Copy> copies_;
    SlotPool request_names_;
    int64_t counted_ns_ = 0;
};

class OneThread : public Source {
public:
    OneThread(std::shared_ptr<const Source> run, Returned rule) : run_(std::move(run)), rule_(rule) {
        TimedEvent taken;
        for (int64_t rank = 0; rank < run_->info().ranks; ++rank) {
            Comms comms(run_->info().ranks);
            const BusyTimes &busy = busy_.emplace_back(busy_times(*run_, rank));
            for (Timeline timeline(run_->events(rank), rule); !timeline.ended(); comms.follow(taken.event)) {
                timeline.take(taken);
                if (is_splittable_collective(taken.event.op) && taken.event.request == none &&
                    (!timeline.has_returned(taken) || is_busy(busy, taken.start_ns))) {
                    split_comms_.insert(comms[taken.event.comm].id);
                }
            }
        }
    }

    const RunInfo &info() const override { return run_->info(); }
    bool is_thread_safe() const override { return run_->is_thread_safe(); }
    std::unique_ptr<EventStream> events(int64_t rank) const override {
        return std::make_unique<OneThreadStream>(*run_, rank, rule_, split_comms_, busy_[rank]);
    }

private:
    std::shared_ptr<const Source> run_;
    Returned rule_;
    CommIds split_comms_;
    std::vector<BusyTimes> busy_;
};

} // namespace

bool has_threads(const Source &run) {
    // In most hybrid codes only one thread calls MPI.
    for (int64_t rank = 0; run.info().threads_per_rank > 1 && rank < run.info().ranks; ++rank) {
        const std::unique_ptr<EventStream> stream = run.events(rank);
        while (const Event *event = stream->next()) {
            if (event->thread != 0) {
                return true;
            }
        }
    }
    return false;
}

std::shared_ptr<const Source> one_thread(std::shared_ptr<const Source> run, Returned rule) {
    return std::make_shared<OneThread>(std::move(run), rule);
}

} // namespace motifdeck::extract
