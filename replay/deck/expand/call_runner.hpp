// Turns a Call into its event, each time that it runs.
#pragma once

#include "deck/events/comms.hpp"
#include "deck/expand/named_slots.hpp"
#include "deck/expand/program.hpp"

namespace motifdeck {

class CallRunner {
public:
    CallRunner(const Program &program, Evaluator &evaluate);

    // Fills in all of the call's event but its gap. False if it gives no event this time. Throws Error,
    // without a place.
    bool run(CompiledCall &call);
    // Takes the next slot for a communicator made before the timed phase.
    void set_up(Event &event);
    bool has_requests() const { return requests_.live() > 0; }
    // From now on a name that is still in flight passes to the new request, as its wait may have been left out.
    void allow_reused_requests() { reuses_requests_ = true; }

private:
    void apply(const Setting &setting, Event &event);
    int64_t find(const Setting &name, bool in_motif);
    NamedSlots &slots_for(Role role);
    bool run_wait(CompiledCall &call);
    void run_message(CompiledCall &call);
    void run_collective(CompiledCall &call);
    void fill_shares(CompiledCall &call);
    void fill_ranks(const std::vector<const ValueNode *> &items, std::vector<int64_t> &ranks, List &list);
    void run_other(CompiledCall &call);
    int64_t new_request(const CompiledCall &call, const ValueNode *name);
    void require_peer(const Event &event, int64_t rank, const char *key) const;

    int64_t rank_;
    int64_t ranks_;
    Evaluator &evaluate_;
    Comms comms_;
    NamedSlots comm_slots_;
    NamedSlots requests_;
    NamedSlots windows_;
    NamedSlots files_;
    // Request slots whose message has been probed, and cannot be waited for until it is received.
    std::vector<int64_t> probed_;
    bool reuses_requests_ = false;
};

} // namespace motifdeck
