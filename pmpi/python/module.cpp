#include "deck/python/bindings.hpp"
#include "read/trace_source.hpp"

PYBIND11_MODULE(_trace, module) {
    namespace py = pybind11;
    py::module_::import("motifdeck_deck");
    module.def("open_trace", [](const std::string &folder, const std::vector<int64_t> &ranks) {
        const motifdeck::trace::Trace trace = motifdeck::trace::open_trace(folder, ranks);
        return py::make_tuple(trace.source, trace.summary_timing, trace.unfinished_ranks);
    });
}
