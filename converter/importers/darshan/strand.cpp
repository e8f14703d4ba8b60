#include "importers/darshan/strand.hpp"

#include <algorithm>
#include <utility>

namespace motifdeck::importers::darshan {
namespace {

class CountedCursor : public Cursor {
public:
    CountedCursor(const Counted &strand, int64_t rank) : strand_(strand), calls_(strand.calls->events(rank)) {
        const std::unique_ptr<EventStream> ahead = strand.calls->events(rank);
        while (const Event *call = ahead->next()) {
            timed_calls_ += is_timed(*call) ? 1 : 0;
        }
        at_ns = strand.start_ns();
    }

    bool next() override {
        const Event *call = calls_->next();
        if (call == nullptr) {
            return false;
        }
        event = *call;
        event.site = 0;
        if (is_timed(event)) {
            at_ns = std::max(at_ns, time_at((done_++ + 0.5) / timed_calls_));
            event.duration_ns = static_cast<int64_t>(static_cast<double>(strand_.busy_ns) / timed_calls_);
        }
        return true;
    }

private:
    bool is_timed(const Event &call) const {
        return strand_.timed == Counted::Timed::all ||
               ((call.op == Op::read || call.op == Op::write) &&
                call.has(Flag::collective) == (strand_.timed == Counted::Timed::collective_accesses));
    }

    int64_t time_at(double share) {
        while (point_ + 1 < strand_.clock.size() && strand_.clock[point_].first < share) {
            ++point_;
        }
        const auto [low, low_ns] = strand_.clock[point_ - 1];
        const auto [high, high_ns] = strand_.clock[point_];
        const double part = high > low ? (share - low) / (high - low) : 0;
        return low_ns + static_cast<int64_t>(part * static_cast<double>(high_ns - low_ns));
    }

    const Counted &strand_;
    std::unique_ptr<EventStream> calls_;
    double timed_calls_ = 0;
    double done_ = 0;
    size_t point_ = 1;
};

class BarrierCursor : public Cursor {
public:
    explicit BarrierCursor(int64_t time_ns) {
        event.op = Op::barrier;
        at_ns = time_ns;
    }
    bool next() override { return !std::exchange(given_, true); }

private:
    bool given_ = false;
};

} // namespace

std::unique_ptr<Cursor> Counted::open(int64_t rank) const { return std::make_unique<CountedCursor>(*this, rank); }

std::unique_ptr<Cursor> Barrier::open(int64_t /*rank*/) const { return std::make_unique<BarrierCursor>(at_ns); }

} // namespace motifdeck::importers::darshan
