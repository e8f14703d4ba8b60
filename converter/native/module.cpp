// motifdeck_native, the one extension module. Each file beside this one binds a part, as a submodule.
#include "bindings.hpp"
#include "deck/base/error.hpp"

PYBIND11_MODULE(motifdeck_native, module) {
    using namespace motifdeck;
    py::module_ deck = module.def_submodule("deck");
    py::register_exception<Error>(deck, "Error");
    bind_events(deck);
    bind_decks(deck);
    bind_trace(module.def_submodule("trace"));
    bind_importers(module.def_submodule("importers"));
    bind_extract(module.def_submodule("extract"));
    bind_exporters(module.def_submodule("exporters"));
    bind_summary(module.def_submodule("summary"));
}
