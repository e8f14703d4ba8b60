#include "bindings.hpp"
#include "read/trace_source.hpp"

void motifdeck::bind_trace(py::module_ module) {
    module.def("open_trace", [](const std::string &folder, const std::vector<int64_t> &ranks) {
        const motifdeck::trace::Trace trace = motifdeck::trace::open_trace(folder, ranks);
        return py::make_tuple(trace.source, trace.summary_timing, trace.unfinished_ranks);
    });
}
