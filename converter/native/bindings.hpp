// What every part of the Python module includes.
#pragma once

#include "deck/events/source.hpp"
#include "deck/syntax/deck.hpp"

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace motifdeck {

namespace py = pybind11;

// Reports to a Python callable or None, and lets Ctrl-C stop the work. Call it with the GIL held.
inline Progress python_progress(const py::object &callback) {
    return [callback](const std::string &stage, int64_t done, int64_t total) {
        if (PyErr_CheckSignals() != 0) {
            throw py::error_already_set();
        }
        if (!callback.is_none()) {
            callback(stage, done, total);
        }
    };
}

py::dict args_out(const std::vector<Arg> &args);

void bind_events(py::module_ &module);
void bind_decks(py::module_ &module);
void bind_trace(py::module_ module);
void bind_importers(py::module_ module);
void bind_extract(py::module_ module);
void bind_exporters(py::module_ module);
void bind_summary(py::module_ module);

} // namespace motifdeck
