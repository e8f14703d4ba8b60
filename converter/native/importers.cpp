#include "bindings.hpp"
#include "deck/base/error.hpp"
#include "importers/darshan/timeline.hpp"
#include "importers/dumpi/dumpi.hpp"
#include "importers/otf2/otf2.hpp"

#include <algorithm>

namespace motifdeck::importers::darshan {
namespace {

// A rank, the bytes of its read and write segments, and its syncs.
using UserFields = std::tuple<int64_t, std::string_view, std::string_view, int64_t>;

std::vector<Segment> to_segments(std::string_view bytes) {
    std::vector<Segment> segments(bytes.size() / sizeof(Segment));
    std::copy_n(bytes.data(), segments.size() * sizeof(Segment), reinterpret_cast<char *>(segments.data()));
    return segments;
}

void add_traced(Timeline &timeline, int64_t number, int64_t folder, bool mpiio, bool dsync, bool together,
                std::array<int64_t, 2> collective_calls, const std::vector<UserFields> &users) {
    TracedFile file{{}, {}, together, collective_calls, {}};
    file.open.op = Op::open;
    file.open.file = number;
    file.open.folder = folder;
    file.open.api = mpiio ? Api::mpiio : Api::posix;
    file.sync.op = Op::sync;
    if (dsync) {
        file.sync.set(Flag::dsync);
    }
    for (const auto &[rank, reads, writes, syncs] : users) {
        file.users.push_back({rank, {to_segments(reads), to_segments(writes)}, syncs});
    }
    timeline.add_file(file);
}

void add_counted(Timeline &timeline, std::shared_ptr<Source> calls, const std::vector<int64_t> &ranks, bool joint,
                 const std::string &timed, std::vector<std::pair<double, int64_t>> clock, int64_t busy_ns) {
    const auto strand = std::make_shared<Counted>();
    strand->calls = std::move(calls);
    strand->timed = timed == "all"          ? Counted::Timed::all
                    : timed == "collective" ? Counted::Timed::collective_accesses
                                            : Counted::Timed::independent_accesses;
    strand->clock = std::move(clock);
    strand->busy_ns = busy_ns;
    timeline.add(strand, ranks, joint);
}

} // namespace
} // namespace motifdeck::importers::darshan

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
    using importers::darshan::Timeline;
    py::class_<Timeline>(module, "Timeline")
        .def(py::init<int64_t>())
        .def("add_barrier", &Timeline::add_barrier)
        .def("add_traced", &importers::darshan::add_traced)
        .def("add_counted", &importers::darshan::add_counted)
        .def("finish", &Timeline::finish);
}
