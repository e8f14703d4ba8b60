// A call's blocking, non-blocking and persistent forms differ only in their last arguments, so one
// handler serves all three by passing those arguments on to these.
#pragma once

#include "capture/wrap.hpp"

namespace motifdeck::pmpi {

using trace::no_id;
using trace::Record;

inline void issue(Recorder &recorder, Record &record, List list, List recv_list) {
    recorder.add(record, list, recv_list);
}
inline void issue(Recorder &recorder, Record &record, List list, List recv_list, const MPI_Request *request) {
    recorder.post(record, request, list, recv_list);
}
inline void issue(Recorder &recorder, Record &record, List list, List recv_list, MPI_Info /*info*/,
                  const MPI_Request *request) {
    recorder.prepare(record, request, list, recv_list);
}

// The same for a record from Recorder::begin().
MOTIFDECK_INLINE inline void issue_begun(Recorder &recorder, Record &record) { recorder.end(record); }
MOTIFDECK_INLINE inline void issue_begun(Recorder &recorder, Record &record, const MPI_Request *request) {
    recorder.end_posted(record, request);
}
inline void issue_begun(Recorder &recorder, Record &record, MPI_Info /*info*/, const MPI_Request *request) {
    recorder.prepare(record, request);
}

// For a call that is no event.
inline void skip(Recorder & /*recorder*/) {}
inline void skip(Recorder &recorder, const MPI_Request *request) { recorder.ignore(request); }
inline void skip(Recorder &recorder, MPI_Info /*info*/, const MPI_Request *request) { recorder.ignore(request); }

inline int64_t received_bytes(const MPI_Status &status) {
#ifdef MOTIFDECK_OPEN_MPI
    return static_cast<int64_t>(status._ucount);
#else
    MPI_Count bytes = 0;
    mpi.Get_elements_x(&status, MPI_BYTE, &bytes);
    return std::max<int64_t>(bytes, 0);
#endif
}

// For a call that leaves no record, and so needs no site.
inline Call &without_site(Call &call) {
    call.caller = {nullptr, nullptr};
    return call;
}

// Records the end of every receive that the program has left posted.
void settle_receives(Call &call);

} // namespace motifdeck::pmpi
