#include "tidy/one_thread.hpp"

#include "deck/comms.hpp"
#include "deck/memory_source.hpp"
#include "deck/slots.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace motifdeck::extract {
namespace {

struct TimedEvent {
    EventBuffer held;
    int64_t start_ns = 0;
    int64_t end_ns = 0;

    Event &event() { return held.events()[0]; }
};

// A rank's events with their times, and one event of lookahead.
class Timeline {
public:
    explicit Timeline(std::unique_ptr<EventStream> stream) : stream_(std::move(stream)) { read(); }

    bool ended() const { return next_.held.events().empty(); }
    int64_t next_start_ns() const { return ended() ? INT64_MAX : next_.start_ns; }
    TimedEvent take() {
        TimedEvent taken = std::move(next_);
        read();
        return taken;
    }
    // Whether another thread calls before the event just taken returns.
    bool overlaps(const TimedEvent &taken) const { return next_start_ns() < taken.end_ns; }

private:
    void read() {
        next_ = {};
        if (const Event *event = stream_->next()) {
            clocks_ns_.resize(std::max<size_t>(clocks_ns_.size(), event->thread + 1));
            next_.held.push(*event);
            next_.start_ns = clocks_ns_[event->thread] + event->gap_ns;
            next_.end_ns = clocks_ns_[event->thread] = next_.start_ns + event->duration_ns;
        }
    }

    std::unique_ptr<EventStream> stream_;
    std::vector<int64_t> clocks_ns_;
    TimedEvent next_;
};

bool is_splittable_collective(Op op) { return is_collective(op) || op == Op::comm_dup; }

using CommIds = std::unordered_set<uint64_t>;

class OneThreadStream : public EventStream {
public:
    OneThreadStream(const Source &run, int64_t rank, const CommIds &split_comms)
        : timeline_(run.events(rank)), comms_(run.info().ranks), split_comms_(split_comms) {}

    const Event *next() override {
        for (;;) {
            if (!returns_.empty() && returns_.begin()->first <= timeline_.next_start_ns()) {
                current_ = std::move(returns_.extract(returns_.begin()).mapped());
                break;
            }
            if (timeline_.ended()) {
                return nullptr;
            }
            current_ = timeline_.take();
            if (enter()) {
                break;
            }
        }
        Event &event = current_.event();
        event.thread = 0;
        return &event;
    }

private:
    // False if the whole call is put off until it returns.
    bool enter() {
        rename_requests(current_.event());
        Event &event = current_.event();
        // A thread's compute goes on while the others call, but the time that has been counted already does not.
        event.gap_ns =
            std::clamp<int64_t>(current_.start_ns - counted_ns_, 0, event.gap_ns) + std::exchange(put_off_ns_, 0);
        const bool overlaps = timeline_.overlaps(current_);
        counted_ns_ = std::max(counted_ns_, overlaps ? current_.start_ns : current_.end_ns);
        // MPI does not match a blocking collective with a non-blocking one, so all of its members must split it.
        const bool splits =
            is_splittable_collective(event.op)
                ? split_comms_.count(comms_[event.comm].id) != 0
                : overlaps && (event.op == Op::send || event.op == Op::recv || event.op == Op::sendrecv);
        comms_.follow(event);
        if (event.request == none && splits) {
            event.request = own_requests_.take();
            const std::vector<int64_t> requests = {event.request};
            Event wait;
            wait.op = Op::wait;
            wait.site = event.site;
            wait.list = requests;
            TimedEvent &later = returns_.emplace(current_.end_ns, TimedEvent())->second;
            later.held.push(wait);
            released_.emplace(current_.end_ns, event.request);
        } else if (event.request == none && overlaps && waits_for_others(event.op)) {
            put_off_ns_ = std::exchange(event.gap_ns, 0);
            const int64_t end_ns = current_.end_ns;
            returns_.emplace(end_ns, std::move(current_));
            return false;
        }
        return true;
    }

    static bool waits_for_others(Op op) {
        return op == Op::wait || op == Op::probe || op == Op::mprobe || op == Op::mrecv || makes_comm(op) ||
               is_one_sided(op);
    }

    // A slot that a put-off wait has yet to free may be taken again at once, so each request gets a name of its own.
    void rename_requests(Event &event) {
        for (; !released_.empty() && released_.begin()->first <= current_.start_ns;
             released_.erase(released_.begin())) {
            own_requests_.release(released_.begin()->second);
        }
        const auto find = [&](int64_t slot, bool ends) {
            const auto found = names_.find(slot);
            if (found == names_.end()) {
                return none;
            }
            const int64_t name = found->second;
            if (ends) {
                released_.emplace(current_.end_ns, name);
                names_.erase(found);
            }
            return name;
        };
        if (event.op == Op::wait) {
            std::vector<int64_t> names;
            for (const int64_t slot : event.list) {
                names.push_back(find(slot, true));
            }
            names.erase(std::remove(names.begin(), names.end(), none), names.end());
            Event renamed = event;
            renamed.list = names;
            EventBuffer held;
            held.push(renamed);
            current_.held = std::move(held);
        } else if (event.op == Op::mrecv || event.op == Op::pready || event.op == Op::cancel ||
                   event.op == Op::request_free) {
            event.handle =
                find(event.handle, event.op == Op::request_free || (event.op == Op::mrecv && event.request == none));
            event.request = event.request == none ? none : event.handle;
        } else if (int64_t &slot = event.op == Op::mprobe ? event.made : event.request; slot != none) {
            slot = names_[slot] = own_requests_.take();
        }
    }

    Timeline timeline_;
    Comms comms_;
    const CommIds &split_comms_;
    TimedEvent current_;
    // By time: the calls that have yet to return, and the request names that come free.
    std::multimap<int64_t, TimedEvent> returns_;
    std::multimap<int64_t, int64_t> released_;
    std::unordered_map<int64_t, int64_t> names_;
    SlotPool own_requests_;
    int64_t counted_ns_ = 0;
    int64_t put_off_ns_ = 0;
};

class OneThread : public Source {
public:
    explicit OneThread(std::shared_ptr<const Source> run) : run_(std::move(run)) {
        for (int64_t rank = 0; rank < info().ranks; ++rank) {
            Comms comms(info().ranks);
            for (Timeline timeline(run_->events(rank)); !timeline.ended();) {
                TimedEvent taken = timeline.take();
                const Event &event = taken.event();
                if (is_splittable_collective(event.op) && event.request == none && timeline.overlaps(taken)) {
                    split_comms_.insert(comms[event.comm].id);
                }
                comms.follow(event);
            }
        }
    }

    const RunInfo &info() const override { return run_->info(); }
    std::unique_ptr<EventStream> events(int64_t rank) const override {
        return std::make_unique<OneThreadStream>(*run_, rank, split_comms_);
    }

private:
    std::shared_ptr<const Source> run_;
    CommIds split_comms_;
};

} // namespace

std::shared_ptr<const Source> one_thread(std::shared_ptr<const Source> run) {
    return std::make_shared<OneThread>(std::move(run));
}

} // namespace motifdeck::extract
