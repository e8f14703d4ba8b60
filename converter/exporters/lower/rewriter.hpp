// A stream that turns each event of another into any number of its own.
#pragma once

#include "deck/base/slots.hpp"
#include "lower/passes.hpp"

#include <utility>

namespace motifdeck {

class Rewriter : public EventStream {
public:
    explicit Rewriter(std::unique_ptr<EventStream> input) : input_(std::move(input)) {}
    const Event *next() final;
    double weight() const final { return weight_; }

protected:
    using Requests = std::vector<int64_t>;

    // The event's gap is not lost if nothing is emitted: it goes to the next event that is.
    virtual void rewrite(const Event &event) = 0;
    // Emits more for the last event, if there is more. It keeps a long rewrite out of memory.
    virtual bool resume() { return false; }
    virtual void end() {}

    void emit(const Event &event);
    // Adds a cost of the platform to the next event's gap.
    void charge(int64_t ns) { charged_ns_ += ns; }
    // Emits the event as non-blocking, and returns its request. `finish_ns` is charged once that has been waited for.
    int64_t start(const Event &event, int64_t finish_ns = 0);
    // Emits a wait for the requests, if there are any, and clears them. Those never finished are waited
    // for at the end of the stream.
    void finish(Requests &requests);

private:
    static constexpr int most_silent = 1 << 20;

    bool refill();
    void emit_wait(size_t requests);

    std::unique_ptr<EventStream> input_;
    std::vector<Event> out_;
    size_t at_ = 0;
    // The lists of the waits in `out_`, end to end.
    Requests waited_;
    size_t waited_at_ = 0;
    SlotPool slots_;
    // By slot, or none if it is free.
    std::vector<int64_t> finish_ns_;
    int64_t gap_ns_ = 0;
    int64_t charged_ns_ = 0;
    uint32_t site_ = 0;
    double weight_ = 1;
    int silent_ = 0;
};

} // namespace motifdeck
