// A motif line that has been checked against a run.
#pragma once

#include "recognise/front.hpp"
#include "recognise/pattern.hpp"

namespace motifdeck::extract::recognise {

class Line {
public:
    // The candidate with the communicators, layouts and modes of the events at the front, if its expansion
    // gives those events on every rank.
    static std::optional<Line> verify(Candidate candidate, Front &front);

    // The events in one instance, over all ranks.
    size_t events() const { return events_; }
    const Pattern &pattern(int64_t rank) const { return patterns_[rank]; }
    bool is_at(Front &front) const;
    // Call for each instance, before moving past it.
    void observe(Front &front);

    const Statement &statement() const { return candidate_.line; }
    // They name `back_bytes` only if some instance had different sizes in opposite directions.
    std::vector<EventBindings> bindings(int64_t rank) const;
    // Makes `back_bytes` stay, whatever the instances show.
    void keep_back_bytes() { lopsided_ = true; }

private:
    Candidate candidate_;
    std::vector<Binding> bindings_;
    std::vector<Pattern> patterns_;
    size_t events_ = 0;
    bool lopsided_ = false;
};

} // namespace motifdeck::extract::recognise
