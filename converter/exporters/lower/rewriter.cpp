#include "lower/rewriter.hpp"

namespace motifdeck {

const Event *Rewriter::next() {
    while (at_ == out_.size()) {
        out_.clear();
        waited_.clear();
        at_ = waited_at_ = 0;
        if (!refill()) {
            return nullptr;
        }
    }
    Event &event = out_[at_++];
    if (event.op == Op::wait) {
        event.list = List(&waited_[waited_at_], event.list.size());
        waited_at_ += event.list.size();
    }
    return &event;
}

bool Rewriter::refill() {
    if (resume()) {
        return true;
    }
    if (!input_) {
        return false;
    }
    if (const Event *event = input_->next()) {
        gap_ns_ += event->gap_ns;
        site_ = event->site;
        weight_ = input_->weight();
        rewrite(*event);
        // A long stretch with nothing to emit still lets its reader report progress, and be cancelled.
        silent_ = out_.empty() ? silent_ + 1 : 0;
        if (silent_ == most_silent) {
            silent_ = 0;
            emit(Event{});
        }
        return true;
    }
    input_.reset();
    weight_ = 1;
    end();
    Requests left;
    for (size_t slot = 0; slot < in_flight_.size(); ++slot) {
        if (in_flight_[slot] != 0) {
            left.push_back(static_cast<int64_t>(slot));
        }
    }
    finish(left);
    if (gap_ns_ > 0) {
        emit(Event{});
    }
    return true;
}

void Rewriter::emit(const Event &event) {
    Event &out = out_.emplace_back(event);
    out.gap_ns = std::exchange(gap_ns_, 0);
    out.site = site_;
    out.request = none;
}

int64_t Rewriter::start(const Event &event) {
    emit(event);
    const int64_t request = out_.back().request = slots_.take();
    at_slot(in_flight_, request) = 1;
    return request;
}

void Rewriter::finish(Requests &requests) {
    if (requests.empty()) {
        return;
    }
    Event wait;
    wait.op = Op::wait;
    wait.list = List(nullptr, requests.size());
    emit(wait);
    for (const int64_t request : requests) {
        waited_.push_back(request);
        slots_.release(request);
        in_flight_[request] = 0;
    }
    requests.clear();
}

} // namespace motifdeck
