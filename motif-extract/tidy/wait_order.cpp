#include "tidy/wait_order.hpp"

#include "deck/random.hpp"

#include <algorithm>

namespace motifdeck::extract {

void PostingOrder::follow(const Event &event) {
    if (event.request != none) {
        places_.resize(std::max<size_t>(places_.size(), event.request + 1));
        places_[event.request] = posted_++;
    }
}

void WaitWatcher::follow(const Event *event) {
    if (event != nullptr && (event->op == Op::poll || event->op == Op::compute)) {
        return;
    }
    const bool waits = event != nullptr && event->op == Op::wait && event->site != 0;
    if (requests_ > 0 && (!waits || event->site != site_)) {
        if (requests_ > 1 && orders_.try_emplace(mix(site_, requests_), order_).first->second != order_) {
            varying_.insert(site_);
        }
        requests_ = 0;
        order_ = 0;
    }
    if (!waits) {
        return event == nullptr ? void() : posted_.follow(*event);
    }
    // A lone Waitall has one order, whatever its requests: count how they fall across waits, and nothing else.
    int64_t earliest = INT64_MAX;
    for (const int64_t slot : event->list) {
        earliest = std::min(earliest, posted_.of(slot));
    }
    first_ = requests_ == 0 ? earliest : first_;
    site_ = event->site;
    requests_ += static_cast<int64_t>(event->list.size());
    order_ = mix(mix(order_, event->list.size()), earliest - first_);
}

namespace {

class OrderedWaits : public EventStream {
public:
    OrderedWaits(std::unique_ptr<EventStream> stream, const Sites &sites) : stream_(std::move(stream)), sites_(sites) {}

    const Event *next() override {
        if (served_ == slots_.size()) {
            const Event *event = has_ahead_ ? ahead_ : stream_->next();
            has_ahead_ = false;
            if (event == nullptr || event->op != Op::wait || sites_.count(event->site) == 0) {
                return event == nullptr ? nullptr : (posted_.follow(*event), event);
            }
            gather(event);
        }
        wait_.list = List(&slots_[served_], 1);
        std::tie(wait_.gap_ns, wait_.duration_ns) = times_ns_[served_++];
        return &wait_;
    }

private:
    void gather(const Event *first) {
        wait_ = *first;
        slots_.clear();
        times_ns_.clear();
        served_ = 0;
        for (ahead_ = first; ahead_ != nullptr && ahead_->op == Op::wait && ahead_->site == wait_.site;
             ahead_ = stream_->next()) {
            slots_.insert(slots_.end(), ahead_->list.begin(), ahead_->list.end());
            times_ns_.emplace_back(ahead_->gap_ns, ahead_->duration_ns);
            times_ns_.resize(slots_.size());
        }
        has_ahead_ = true;
        std::sort(slots_.begin(), slots_.end(), [&](int64_t a, int64_t b) { return posted_.of(a) < posted_.of(b); });
    }

    std::unique_ptr<EventStream> stream_;
    const Sites &sites_;
    PostingOrder posted_;
    Event wait_;
    std::vector<int64_t> slots_;
    // The gap and the duration of each, which stay in their places.
    std::vector<std::pair<int64_t, int64_t>> times_ns_;
    size_t served_ = 0;
    // The event after the run.
    const Event *ahead_ = nullptr;
    bool has_ahead_ = false;
};

} // namespace

std::unique_ptr<EventStream> wait_in_posting_order(std::unique_ptr<EventStream> stream, const Sites &sites) {
    return sites.empty() ? std::move(stream) : std::make_unique<OrderedWaits>(std::move(stream), sites);
}

} // namespace motifdeck::extract
