#include "columns.hpp"

#include "rank_state.hpp"

namespace motifdeck::summary {

void append_event_rows(std::vector<int64_t> &rows, const Source &source, int64_t rank, int64_t first_rank,
                       int64_t max_events) {
    const auto numbered = [&](int64_t peer) { return peer == none ? none : first_rank + peer; };
    RankState state(source.info().ranks);
    const auto stream = source.events(rank);
    for (int64_t count = 0; count < max_events; ++count) {
        const Event *event = stream->next();
        if (event == nullptr) {
            break;
        }
        const auto start_ns = static_cast<int64_t>(std::min(state.follow(*event, 1), 9e18));
        const std::array<int64_t, event_columns.size()> row = {
            numbered(rank),
            event->thread,
            static_cast<int64_t>(event->op),
            event->site,
            start_ns,
            event->gap_ns,
            event->duration_ns,
            event->comm,
            numbered(event->to),
            event->to == none ? event->recv_tag : event->tag,
            static_cast<int64_t>(std::min(state.bytes(*event), 9e18)),
            numbered(event->from),
            event->receives() ? event->recv_bytes : 0,
            numbered(event->root),
            event->request,
            is_io(event->op) ? state.file(*event).file : none,
            event->offset,
        };
        rows.insert(rows.end(), row.begin(), row.end());
    }
}

} // namespace motifdeck::summary
