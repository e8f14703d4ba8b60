#include "model/tape.hpp"

#include "deck/events/vocabulary.hpp"

namespace motifdeck::extract {

const std::array<EventNumbers, op_count> numbers_of = [] {
    std::array<EventNumbers, op_count> all;
    for (size_t op = 0; op < op_count; ++op) {
        for (const NumberKey &key : op_info(static_cast<Op>(op)).numbers) {
            if (key.role == Role::shares) {
                all[op].on_tape = {&Event::bytes, &Event::recv_bytes};
            } else if ((key.role >= Role::sent && key.role <= Role::size) || key.member == &Event::offset ||
                       key.names_file) {
                all[op].on_tape.push_back(key.member);
            } else if (key.role != Role::time && key.member != &Event::to && key.member != &Event::from) {
                all[op].fixed.push_back(key.member);
            }
        }
    }
    return all;
}();

const Event &TapeReader::event(const Action &action) {
    event_ = action.event;
    event_.to = event_.to == none ? none : rank_ + action.to_offset;
    event_.from = event_.from == none ? none : rank_ + action.from_offset;
    event_.gap_ns = from_.next();
    for (const auto member : numbers_of[static_cast<size_t>(event_.op)].on_tape) {
        event_.*member = from_.next();
    }
    const bool on_tape = has_shares(event_.op);
    for (std::vector<int64_t> *list : {&list_, &recv_list_}) {
        list->resize(on_tape ? from_.next() : 0);
        std::generate(list->begin(), list->end(), [&] { return from_.next(); });
    }
    event_.list = on_tape ? list_ : action.list;
    event_.recv_list = on_tape ? recv_list_ : action.recv_list;
    return event_;
}

} // namespace motifdeck::extract
