#include "bindings.hpp"
#include "deck/error.hpp"
#include "importers/dumpi/dumpi.hpp"
#include "importers/otf2/otf2.hpp"

void motifdeck::bind_importers(py::module_ module) {
    module.def("read_dumpi", [](const std::string &path, int64_t ranks, const std::map<int64_t, std::string> &files,
                                const py::object &progress) {
        return importers::dumpi::read(path, ranks, files, python_progress(progress));
    });
    module.def("read_otf2",
               [](const std::string &anchor, [[maybe_unused]] const py::object &progress) -> std::shared_ptr<Source> {
#ifdef MOTIFDECK_OTF2
                   return importers::otf2::read(anchor, python_progress(progress));
#else
                   throw Error(anchor + ": this motifdeck was built without OTF2; install OTF2 3 (libotf2-trace-dev on "
                                        "Debian and Ubuntu), put its otf2-config on PATH, and install motifdeck again");
#endif
               });
}
