// Takes out of a run the order that the machine chose, so that what the program does again looks the same again.
//
//   Seen at a call site                                      Becomes
//   Waits or blocking receives in a row, in varying order    The same, in order of posting or of sender
//   A test that succeeds where a wait would come later       Part of that wait
//   An Iprobe that only ever leads to more tests             Nothing: it is there to drive MPI's progress
//   Sends as tests succeed, each tag once for each peer      One conversation for each tag, in turn
//   Sends as tests succeed, as many each way as received     One burst, with the sends completed at its end
#pragma once

#include "deck/events/source.hpp"

#include <unordered_map>
#include <unordered_set>

namespace motifdeck::extract {

using Sites = std::unordered_set<uint32_t>;

// The call sites at which chance shows.
struct Chances {
    // Those of the first row above, and all in the bursts of the last two.
    Sites varying;
    Sites reactive;
    // Where requests are posted that a test may complete, and a wait; and where a program spins on a test.
    std::unordered_map<uint32_t, Sites> tested_at;
    Sites waited;
    Sites spinning;
    // Where an Iprobe finds a message, and where the next call is then something other than a test.
    Sites probing;
    Sites heeded;

    static constexpr Sites Chances::*site_sets[] = {&Chances::varying,  &Chances::reactive, &Chances::waited,
                                                    &Chances::spinning, &Chances::probing,  &Chances::heeded};
    void merge(const Chances &other);
    // The tests of the second row.
    Sites lucky_tests() const;
    bool ignores_probes(uint32_t site) const { return probing.count(site) != 0 && heeded.count(site) == 0; }
    bool has_any() const {
        return !varying.empty() || !reactive.empty() || !lucky_tests().empty() || probing.size() > heeded.size();
    }
};

class ChanceWatcher {
public:
    // Null at the rank's end.
    void follow(const Event *event);

    Chances chances;

private:
    void follow_probes(const Event *event);
    void end_row();

    struct Request {
        uint32_t site = 0;
        int64_t serial = 0;
    };
    std::vector<Request> requests_;
    int64_t posted_ = 0;
    int64_t open_ = 0;
    bool has_spun_ = false;
    // The site of the last call, if that was an Iprobe.
    uint32_t probed_at_ = 0;
    uint64_t last_waited_ = 0;
    // The calls in a row from one site: hashes of their order, and of which they are.
    uint32_t row_site_ = 0;
    int64_t row_calls_ = 0;
    uint64_t row_order_ = 0;
    uint64_t row_set_ = 0;
    std::unordered_map<uint64_t, uint64_t> orders_;
    // The burst so far.
    std::vector<uint32_t> burst_sites_;
    int reactions_ = 0;
    bool has_tested_ = false;
};

std::shared_ptr<const Source> without_machine_order(std::shared_ptr<const Source> run, const Chances &chances);

} // namespace motifdeck::extract
