// Calls that are no event, but may wait for other ranks. Their time must not be replayed as compute.
#include "capture/mpi/issue.hpp"

#include <tuple>

namespace motifdeck::pmpi {

MOTIFDECK_WAITING(Buffer_detach, 2)
MOTIFDECK_WAITING(Comm_set_info, 2)
MOTIFDECK_WAITING(Win_set_info, 2)
MOTIFDECK_WAITING(Open_port, 2)
MOTIFDECK_WAITING(Close_port, 1)
MOTIFDECK_WAITING(Publish_name, 3)
MOTIFDECK_WAITING(Unpublish_name, 3)
MOTIFDECK_WAITING(Lookup_name, 3)
#ifdef MOTIFDECK_HAS_LARGE_COUNT
MOTIFDECK_WAITING(Buffer_detach_c, 2)
#endif
#ifdef MOTIFDECK_HAS_MPI_4
MOTIFDECK_WAITING(Session_finalize, 1)
#endif

namespace {

// The wait for such a request is then known to be one of these calls too.
template <class... Arguments>
void on_other_request(Recorder &recorder, Arguments... arguments) {
    recorder.ignore(std::get<sizeof...(Arguments) - 1>(std::tuple(arguments...)));
}

} // namespace

#ifdef MOTIFDECK_HAS_MPI_4_1
MOTIFDECK_WAITING(Comm_detach_buffer, 3)
MOTIFDECK_WAITING(Comm_detach_buffer_c, 3)
MOTIFDECK_WAITING(Session_detach_buffer, 3)
MOTIFDECK_WAITING(Session_detach_buffer_c, 3)
MOTIFDECK_WAITING(Comm_flush_buffer, 1)
MOTIFDECK_WAITING(Session_flush_buffer, 1)
MOTIFDECK_AFTER(Buffer_iflush, 1, on_other_request)
MOTIFDECK_AFTER(Comm_iflush_buffer, 2, on_other_request)
MOTIFDECK_AFTER(Session_iflush_buffer, 2, on_other_request)

// It has no arguments, and ignores the word that is passed on.
static int on_buffer_flush(Word, Caller caller, void *next) {
    Call call(caller);
    return forward_then<false>(only_waits<>, call, reinterpret_cast<int (*)()>(next));
}
MOTIFDECK_SYMBOL(MPI_Buffer_flush, 1, watching_mpi(), on_buffer_flush)
MOTIFDECK_SYMBOL(PMPI_Buffer_flush, 1, watching_mpi(), on_buffer_flush)
#endif

} // namespace motifdeck::pmpi
