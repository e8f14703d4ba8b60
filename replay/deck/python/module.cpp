#include "deck/error.hpp"
#include "deck/python/bindings.hpp"

PYBIND11_MODULE(_core, module) {
    pybind11::register_exception<motifdeck::Error>(module, "Error");
    motifdeck::bind_events(module);
    motifdeck::bind_decks(module);
}
