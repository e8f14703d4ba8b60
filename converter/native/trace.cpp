#include "bindings.hpp"
#include "read/trace_source.hpp"

void motifdeck::bind_trace(py::module_ module) {
    using trace::StepSurvey;
    using trace::Trace;
    py::class_<Trace>(module, "Trace")
        .def_readonly("source", &Trace::source)
        .def_readonly("summary_timing", &Trace::summary_timing)
        .def_readonly("unfinished_ranks", &Trace::unfinished_ranks)
        .def_readonly("found_ranks", &Trace::found_ranks);
    py::class_<StepSurvey>(module, "StepSurvey")
        .def_property_readonly("ranks", [](const StepSurvey &survey) { return survey.header.ranks; })
        .def_property_readonly("started_ms", [](const StepSurvey &survey) { return survey.header.started_ms; })
        .def_property_readonly("program", [](const StepSurvey &survey) { return py::bytes(survey.header.program); })
        .def_property_readonly("launch", [](const StepSurvey &survey) { return py::bytes(survey.header.launch); })
        .def_readonly("found_ranks", &StepSurvey::found_ranks);
    module.def("open_step", trace::open_step);
    module.def("open_version_1", trace::open_version_1);
    module.def("survey_step", trace::survey_step);
}
