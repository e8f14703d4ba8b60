#include "importers/darshan/timeline.hpp"

#include "importers/numbers.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace motifdeck::importers::darshan {
namespace {

constexpr int64_t never = INT64_MAX;
// A time, and a strand's number to break ties.
using Turn = std::pair<int64_t, int64_t>;

// One rank's strands as one. Each is opened only when its time comes, so a million files cost no more than one.
class Braid {
public:
    Braid(const std::vector<Timeline::Entry> &entries, int64_t rank) : entries_(entries), rank_(rank) { open_due(); }

    Turn turn() const { return open_.empty() ? Turn(never, 0) : open_.front().turn(); }
    const Event &event() const { return open_.front().cursor->event; }

    void advance() {
        if (open_.size() > 1) {
            std::pop_heap(open_.begin(), open_.end());
        }
        keep_last();
        open_due();
    }

private:
    struct Open {
        std::unique_ptr<Cursor> cursor;
        int64_t number;

        Turn turn() const { return {cursor->at_ns, number}; }
        bool operator<(const Open &other) const { return turn() > other.turn(); }
    };

    void keep_last() {
        if (!open_.back().cursor->next()) {
            open_.pop_back();
        } else if (open_.size() > 1) {
            std::push_heap(open_.begin(), open_.end());
        }
    }

    void open_due() {
        for (; next_ < entries_.size() && Turn(entries_[next_].strand->start_ns(), entries_[next_].number) < turn();
             ++next_) {
            open_.push_back({entries_[next_].strand->open(rank_), entries_[next_].number});
            keep_last();
        }
    }

    const std::vector<Timeline::Entry> &entries_;
    int64_t rank_;
    size_t next_ = 0;
    std::vector<Open> open_;
};

// What both kinds of stream share: the strands, and slots that are the lowest free over all of them.
class StrandStream : public EventStream {
protected:
    StrandStream(const Timeline::Strands &strands, int64_t rank)
        : own_(strands.own, rank), joint_(strands.joint, rank) {
        comms_.open(0);
    }

    // Makes the braid's next event the current one.
    void take(Braid &braid) {
        event_ = braid.event();
        list_.assign(event_.list.begin(), event_.list.end());
        event_.list = list_;
        rename(braid.turn().second);
        braid.advance();
    }

    // Strands are numbered from 1, and a trace is 0.
    void rename(int64_t strand) {
        const int64_t base = strand << 32U;
        if (is_io(event_.op) && event_.handle != none) {
            event_.handle = event_.op == Op::close ? files_.close(base + event_.handle) : files_[base + event_.handle];
        }
        if (event_.comm != world) {
            event_.comm = event_.op == Op::comm_free ? comms_.close(base + event_.comm) : comms_[base + event_.comm];
        }
        if (event_.made != none && (event_.op == Op::open || makes_comm(event_.op))) {
            event_.made = (event_.op == Op::open ? files_ : comms_).open(base + event_.made);
        }
    }

    Braid own_;
    Braid joint_;
    Event event_;

private:
    std::vector<int64_t> list_;
    SlotMap files_;
    SlotMap comms_;
};

class AloneStream : public StrandStream {
public:
    AloneStream(const Timeline::Strands &strands, int64_t rank, int64_t end_ns)
        : StrandStream(strands, rank), end_ns_(end_ns) {}

    const Event *next() override {
        Braid &braid = own_.turn() < joint_.turn() ? own_ : joint_;
        int64_t at_ns = braid.turn().first;
        if (at_ns != never) {
            take(braid);
        } else if (end_ns_ > clock_ns_) {
            event_ = Event();
            at_ns = end_ns_;
        } else {
            return nullptr;
        }
        event_.gap_ns = std::max<int64_t>(0, at_ns - clock_ns_);
        clock_ns_ += event_.gap_ns + event_.duration_ns;
        return &event_;
    }

private:
    int64_t end_ns_;
    int64_t clock_ns_ = 0;
};

// A trace's events, with the times at which they began.
class TimedTrace {
public:
    TimedTrace(const Source &trace, int64_t rank) : events_(trace.events(rank)) {}

    bool next() {
        if ((event = events_->next()) == nullptr) {
            return false;
        }
        clocks_ns_.resize(std::max<size_t>(clocks_ns_.size(), event->thread + 1));
        at_ns = clocks_ns_[event->thread] + event->gap_ns;
        clocks_ns_[event->thread] = at_ns + event->duration_ns;
        return true;
    }
    // Whether all ranks meet in this event.
    bool meets() const { return is_collective(event->op) && event->comm == world && event->request == none; }

    const Event *event = nullptr;
    int64_t at_ns = 0;

private:
    std::unique_ptr<EventStream> events_;
    std::vector<int64_t> clocks_ns_;
};

class WovenStream : public StrandStream {
public:
    // Each collective of all ranks releases the joint calls up to its time in `meetings_ns`.
    WovenStream(const Timeline::Strands &strands, int64_t rank, const Source &trace,
                const std::vector<int64_t> &meetings_ns, const std::vector<Turn> &barriers)
        : StrandStream(strands, rank), passed_(strands.joint, rank), trace_(trace, rank), meetings_ns_(meetings_ns),
          barriers_(barriers) {}

    const Event *next() override {
        if (std::exchange(given_, false)) {
            fetch();
        }
        while (barrier_ < barriers_.size() && barriers_[barrier_] < joint_.turn()) {
            ++barrier_;
        }
        const Turn barrier = barrier_ < barriers_.size() ? barriers_[barrier_] : Turn(never, 0);
        const bool own_is_due =
            own_.turn() < barrier && (own_.turn().first <= own_until_ns_ || barrier.first <= joint_until_ns_);
        const bool joint_is_due = joint_.turn().first <= joint_until_ns_;
        if (joint_is_due && (!own_is_due || joint_.turn() < own_.turn())) {
            take(joint_);
        } else if (own_is_due) {
            const int64_t at_ns = own_.turn().first;
            take(own_);
            event_.gap_ns = std::clamp<int64_t>(at_ns - (own_until_ns_ - gap_ns_), 0, gap_ns_);
            gap_ns_ -= event_.gap_ns;
            deduct(event_.duration_ns);
        } else if (trace_.event == nullptr) {
            return nullptr;
        } else {
            event_ = *trace_.event;
            event_.gap_ns = event_.thread == 0 ? gap_ns_ : event_.gap_ns;
            rename(0);
            given_ = true;
        }
        return &event_;
    }

private:
    void fetch() {
        gap_ns_ = 0;
        if (!trace_.next()) {
            own_until_ns_ = joint_until_ns_ = never - 1;
            return;
        }
        own_until_ns_ = trace_.at_ns;
        joint_until_ns_ = trace_.meets() && met_ < meetings_ns_.size() ? meetings_ns_[met_++] : none;
        gap_ns_ = trace_.event->thread == 0 ? trace_.event->gap_ns : 0;
        deduct(0);
        for (; passed_.turn().first <= trace_.at_ns; passed_.advance()) {
            deduct(passed_.event().duration_ns);
        }
    }

    // The trace took this time in file calls for compute.
    void deduct(int64_t io_ns) {
        owed_ns_ += io_ns;
        const int64_t paid_ns = std::min(owed_ns_, gap_ns_);
        owed_ns_ -= paid_ns;
        gap_ns_ -= paid_ns;
    }

    // The joint calls again, at their own times.
    Braid passed_;
    TimedTrace trace_;
    const std::vector<int64_t> &meetings_ns_;
    size_t met_ = 0;
    const std::vector<Turn> &barriers_;
    // The first that is still to come.
    size_t barrier_ = 0;
    bool given_ = true;
    int64_t own_until_ns_ = 0;
    int64_t joint_until_ns_ = 0;
    // What is left of the compute before the trace's event.
    int64_t gap_ns_ = 0;
    int64_t owed_ns_ = 0;
};

class TimelineSource : public Source {
public:
    TimelineSource(std::vector<Timeline::Strands> ranks, std::vector<Turn> barriers, int64_t end_ns,
                   std::shared_ptr<Source> trace)
        : ranks_(std::move(ranks)), barriers_(std::move(barriers)), end_ns_(end_ns), trace_(std::move(trace)) {
        info_.ranks = static_cast<int64_t>(ranks_.size());
        if (trace_) {
            info_ = trace_->info();
            std::sort(barriers_.begin(), barriers_.end());
            find_meetings();
        }
    }

    const RunInfo &info() const override { return info_; }
    bool is_thread_safe() const override { return !trace_ || trace_->is_thread_safe(); }
    std::unique_ptr<EventStream> events(int64_t rank) const override {
        if (trace_) {
            return std::make_unique<WovenStream>(ranks_.at(rank), rank, *trace_, meetings_ns_, barriers_);
        }
        return std::make_unique<AloneStream>(ranks_.at(rank), rank, end_ns_);
    }

private:
    // By rank 0's clock.
    void find_meetings() {
        auto barrier = barriers_.begin();
        int64_t left_ns = 0;
        const auto keep_nearer_barriers = [&](int64_t next_ns) {
            for (; barrier != barriers_.end() && barrier->first <= next_ns; ++barrier) {
                if (!meetings_ns_.empty() && barrier->first - left_ns < next_ns - barrier->first) {
                    meetings_ns_.back() = barrier->first;
                }
            }
        };
        TimedTrace first(*trace_, 0);
        while (first.next()) {
            if (first.meets()) {
                keep_nearer_barriers(first.at_ns);
                meetings_ns_.push_back(first.at_ns);
                left_ns = first.at_ns + first.event->duration_ns;
            }
        }
        keep_nearer_barriers(first.at_ns);
    }

    std::vector<Timeline::Strands> ranks_;
    std::vector<Turn> barriers_;
    int64_t end_ns_;
    std::shared_ptr<Source> trace_;
    RunInfo info_;
    std::vector<int64_t> meetings_ns_;
};

} // namespace

void Timeline::add(const std::shared_ptr<const Strand> &strand, const std::vector<int64_t> &ranks, bool joint) {
    ++added_;
    for (const int64_t rank : ranks) {
        (joint ? ranks_.at(rank).joint : ranks_.at(rank).own).push_back({strand, added_});
    }
}

void Timeline::add_barrier(int64_t at_ns) {
    std::vector<int64_t> all(ranks_.size());
    std::iota(all.begin(), all.end(), 0);
    add(std::make_shared<Barrier>(at_ns), all, true);
    barriers_.emplace_back(at_ns, added_);
}

void Timeline::add_file(const TracedFile &file) {
    for (const std::shared_ptr<Traced> &strand : strands_of(file, static_cast<int64_t>(ranks_.size()))) {
        add(strand, {strand->rank}, file.together);
        traced_.push_back(strand.get());
    }
}

std::shared_ptr<Source> Timeline::finish(int64_t end_ns, std::shared_ptr<Source> trace) {
    for (const int64_t at_ns : barriers_for(std::exchange(traced_, {}))) {
        add_barrier(at_ns);
    }
    for (Strands &strands : ranks_) {
        for (std::vector<Entry> *entries : {&strands.own, &strands.joint}) {
            std::stable_sort(entries->begin(), entries->end(), [](const Entry &a, const Entry &b) {
                return a.strand->start_ns() < b.strand->start_ns();
            });
        }
    }
    return std::make_shared<TimelineSource>(std::exchange(ranks_, {}), std::exchange(barriers_, {}), end_ns,
                                            std::move(trace));
}

} // namespace motifdeck::importers::darshan
