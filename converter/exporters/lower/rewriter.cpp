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
        // A forked worker's time is not the rank's.
        gap_ns_ += event->worker == 0 ? event->gap_ns : 0;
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
    for (size_t slot = 0; slot < finish_ns_.size(); ++slot) {
        if (finish_ns_[slot] != none) {
            left.push_back(static_cast<int64_t>(slot));
        }
    }
    finish(left);
    if (gap_ns_ + charged_ns_ > 0) {
        emit(Event{});
    }
    return true;
}

void Rewriter::emit(const Event &event) {
    Event &out = out_.emplace_back(event);
    out.duration_ns = std::exchange(charged_ns_, 0);
    out.gap_ns = std::exchange(gap_ns_, 0) + out.duration_ns;
    out.site = site_;
    out.request = none;
}

int64_t Rewriter::start(const Event &event, int64_t finish_ns) {
    emit(event);
    const int64_t request = out_.back().request = slots_.take();
    grown_to(finish_ns_, request) = finish_ns;
    return request;
}

void Rewriter::emit_wait(size_t requests) {
    Event wait;
    wait.op = Op::wait;
    wait.list = List(nullptr, requests);
    emit(wait);
}

void Rewriter::finish(Requests &requests) {
    size_t listed = 0;
    for (const int64_t request : requests) {
        waited_.push_back(request);
        ++listed;
        slots_.release(request);
        // A wait ends at each request with a cost, so that the cost overlaps the messages still on their way.
        if (const int64_t ns = std::exchange(finish_ns_[request], none); ns > 0) {
            emit_wait(std::exchange(listed, 0));
            charge(ns);
        }
    }
    if (listed > 0) {
        emit_wait(listed);
    }
    requests.clear();
}

} // namespace motifdeck
