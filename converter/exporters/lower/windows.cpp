#include "lower/windows.hpp"

#include "deck/base/random.hpp"

namespace motifdeck {

const WindowEpoch &WindowEpochs::follow(const Event &event, const Comms &comms) {
    if (event.op == Op::win_create) {
        const Comm &comm = comms[event.comm];
        const uint64_t id = mix(comm.id, ++made_on_comm_[comm.id]);
        return grown_to(slots_, event.made) = {id, id, comm};
    }
    WindowEpoch &window = slots_.at(event.handle);
    if (event.op == Op::fence) {
        window.epoch = mix(window.epoch, 1);
    }
    return window;
}

Spool<WindowAccess> survey_windows(const Source &source, const Progress &progress) {
    const int64_t ranks = source.info().ranks;
    Spool<WindowAccess> accesses(ranks);
    for (int32_t rank = 0; rank < ranks; ++rank) {
        Comms comms(ranks);
        WindowEpochs windows;
        for_each_event(source, rank, progress, "Matching one-sided calls", [&](const Event &event) {
            if (is_one_sided(event.op)) {
                const WindowEpoch &window = windows.follow(event, comms);
                if (is_remote_access(event.op)) {
                    accesses.add(event.to, {window.epoch, event.bytes, rank, event.op});
                }
            }
            comms.follow(event);
        });
    }
    return accesses;
}

} // namespace motifdeck
