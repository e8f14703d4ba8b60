// motifdeck_native.extract: the converter, and the models that `fit` works on.
#include "bindings.hpp"
#include "convert.hpp"
#include "emit/writer.hpp"
#include "model/critical_path.hpp"
#include "model/sketch.hpp"
#include "tidy/one_thread.hpp"
#include "tidy/tidy.hpp"

namespace motifdeck::extract {
namespace {

using AnySource = std::shared_ptr<Source>;

py::dict convert_source(const AnySource &source, bool exact, bool io, int64_t from_ns, std::optional<int64_t> to_ns,
                        const std::vector<std::pair<std::string, std::string>> &notes, const std::string &comment,
                        const py::object &progress, Team &team) {
    ConvertOptions options{exact, io, from_ns, to_ns.value_or(INT64_MAX), {}, comment};
    for (const auto &[key, value] : notes) {
        options.notes.push_back({key, value});
    }
    const Conversion done = convert(source, options, python_progress(progress), team);
    using namespace py::literals;
    return py::dict("text"_a = done.text, "ranks"_a = done.run.ranks, "events"_a = done.events,
                    "omitted"_a = done.run.omitted, "messages"_a = done.messages, "bytes"_a = done.bytes,
                    "motif_messages"_a = done.motif_messages, "motif_bytes"_a = done.motif_bytes,
                    "fallbacks"_a = done.fallbacks);
}

Tape tidied_tape(const AnySource &source, const Progress &progress, Team &team) {
    TapeMaker maker(source->info().ranks);
    return maker.finish(*tidy(source, false, progress, team, &maker), progress, team);
}

using Numbers = std::vector<int64_t>;
// A motif's name and keys, and the call sites that it has in another run.
using GivenHint = std::tuple<std::string, std::map<std::string, std::string>, std::vector<uint32_t>>;

template <typename Number>
py::bytes raw_bytes(const std::vector<Number> &numbers) {
    return {reinterpret_cast<const char *>(numbers.data()), numbers.size() * sizeof(Number)};
}

py::list grids_of(const Tape &tape) {
    py::list grids;
    for (const GridFit &fit : find_grids(tape)) {
        grids.append(py::make_tuple(fit.placement.grid.extents, fit.placement.members, fit.share, fit.directions));
    }
    return grids;
}

py::list nodes_out(const std::vector<extract::Node> &nodes) {
    py::list result;
    for (const Node &node : nodes) {
        result.append(
            py::make_tuple(static_cast<int>(node.is), node.number, nodes_out(node.body), nodes_out(node.otherwise)));
    }
    return result;
}

// In the order of the records in fit/runs.py.
py::tuple sketch_out(const Tape &tape, const Numbers &extents, const Numbers &members,
                     const std::vector<GivenHint> &given, bool fold, const py::object &progress) {
    std::vector<StepHint> hints;
    for (const auto &[head, args, sites] : given) {
        hints.push_back({{motif_line(head)}, sites});
        std::for_each(args.begin(), args.end(),
                      [&](const auto &arg) { hints.back().line.line.with(arg.first, arg.second); });
    }
    const auto grid = extents.empty() ? std::nullopt : std::optional(Placement(extents, members));
    const Sketch sketch = sketch_of(tape, grid, hints, fold, python_progress(progress));
    py::list activities;
    for (const Activity &activity : sketch.activities) {
        py::list items;
        for (const Name::Item &item : activity.items) {
            items.append(py::make_tuple(item.key, item.place));
        }
        activities.append(py::make_tuple(static_cast<int>(activity.is), static_cast<int>(activity.line.kind),
                                         activity.line.head, args_out(activity.line.args), activity.sites,
                                         activity.hints, raw_bytes(activity.ranks), raw_bytes(activity.rows), items,
                                         activity.inner_keys, activity.time_uses));
    }
    py::list sizes;
    std::for_each(sketch.sizes.begin(), sketch.sizes.end(), [&](const auto &own) { sizes.append(raw_bytes(own)); });
    py::list occurrences;
    for (const Occurrence &one : sketch.occurrences) {
        occurrences.append(py::make_tuple(one.activity, one.sizes, one.is_extra, one.repeats, one.times_ns,
                                          one.slowest_ns, static_cast<int>(one.line), static_cast<int>(one.again)));
    }
    return py::make_tuple(activities, sizes, occurrences, sketch.compute_ns, sketch.tail_ns, sketch.idle_hints,
                          sketch.calls_left_out, sketch.neighborhood, nodes_out(sketch.tree));
}

} // namespace
} // namespace motifdeck::extract

void motifdeck::bind_extract(py::module_ module) {
    using namespace extract;
    py::register_exception<Dismissed>(module, "Dismissed");
    py::class_<Team>(module, "Team")
        .def(py::init<>())
        .def(py::init<const std::string &, const std::string &>())
        .def_property_readonly("size", &Team::size)
        .def_property_readonly("leads", &Team::leads)
        .def("disband", &Team::disband);
    module.def("convert", &convert_source);
    module.def("tidy", [](const AnySource &source, bool exact, const py::object &progress) {
        Team alone;
        return tidy(source, exact, python_progress(progress), alone);
    });
    py::class_<Tape>(module, "Tape")
        .def(py::init([](const AnySource &source, const py::object &callback, Team &team) {
            return tidied_tape(source, python_progress(callback), team);
        }))
        .def("grids", &grids_of)
        .def("sketch", &sketch_out);
    module.def("time_text", &time_text);
    module.def("shortest_period",
               [](const std::vector<double> &values) { return shortest_period(values.data(), values.size()); });
    module.def("factorings", [](int64_t ranks, size_t axes) { return factorings(ranks, axes, 1); });
    module.def("with_procedures", [](const std::string &text) {
        Deck deck = parse_deck(text, "the deck");
        make_procedures(deck.jobs.at(0).body);
        return print_deck(deck);
    });
    module.def("has_threads", [](const AnySource &source) { return has_threads(*source); });
    module.def("critical_path", [](const AnySource &source, const py::object &callback) {
        const Progress progress = python_progress(callback);
        Team alone;
        const CriticalPath path = critical_path(tidied_tape(source, progress, alone), {}, progress);
        return std::pair(path.ideal_ns, path.slow_ns);
    });
}
