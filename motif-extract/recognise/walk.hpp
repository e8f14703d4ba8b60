// A quick test of call styles against events, which narrows the search before any line is expanded.
#pragma once

#include "deck/motifs/exchange.hpp"
#include "recognise/front.hpp"

namespace motifdeck::extract::recognise {

// A value of the key `calls`.
struct Style {
    std::string text;
    std::vector<library::Pass> passes;
    // Whether it completes its receives before it sends, as a wavefront does.
    bool sweeps;

    bool has(library::Call call) const;
};

// The styles that are tried, the plainest first.
const std::vector<Style> &styles();

// One send and the receive that goes with it. Either peer may be none.
struct Partners {
    int64_t to;
    int64_t from;
    bool sends_first;
};

// Follows one rank's events from the front. After a step that fails, it is of no further use.
class Walk {
public:
    Walk(Front &front, int64_t rank) : front_(&front), rank_(rank) {}

    size_t events() const { return at_; }
    // A cheap look at the first of the calls that add_leg would make.
    bool could_add_leg(const library::Pass &pass, const Partners &partners) const;
    // Makes one pass's calls for a further leg of the stage.
    bool add_leg(const library::Pass &pass, const Partners &partners);
    // Makes the passes after the first, and ends the stage.
    bool finish_stage(const std::vector<library::Pass> &passes);
    bool stage(const std::vector<library::Pass> &passes, const std::vector<Partners> &legs);

private:
    struct OpenLeg {
        Partners partners;
        int64_t send_request = none;
        int64_t recv_request = none;
    };

    bool call(library::Call call, OpenLeg &leg);
    bool transfer(Op op, int64_t to, int64_t from, int64_t *request);
    bool wait(OpenLeg *first, size_t legs, bool sends, bool receives);

    Front *front_;
    int64_t rank_;
    size_t at_ = 0;
    std::vector<OpenLeg> legs_;
    // No leg before this one has a request open.
    size_t first_open_ = 0;
};

} // namespace motifdeck::extract::recognise
