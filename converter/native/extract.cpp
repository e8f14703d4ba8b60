#include "bindings.hpp"
#include "convert.hpp"
#include "deck/error.hpp"
#include "tidy/tidy.hpp"

namespace motifdeck::extract {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;
// A line's kind, name and keys.
using Line = std::tuple<int, std::string, Pairs>;

std::vector<Arg> to_args(const Pairs &pairs) {
    std::vector<Arg> args;
    for (const auto &[key, value] : pairs) {
        args.push_back({key, value});
    }
    return args;
}

py::dict convert_source(const std::shared_ptr<Source> &source, bool exact, const std::vector<Line> &hints,
                        const Pairs &notes, const std::string &comment, const py::object &progress) {
    ConvertOptions options{exact, {}, to_args(notes), comment};
    for (const auto &[kind, head, args] : hints) {
        Statement &hint = options.hints.emplace_back();
        hint.kind = static_cast<Kind>(kind);
        hint.head = head;
        hint.args = to_args(args);
    }
    const Conversion done = convert(source, options, python_progress(progress));
    py::list shapes;
    for (const Statement &shape : done.shapes) {
        py::dict args;
        for (const Arg &arg : shape.args) {
            args[py::str(arg.key)] = arg.value;
        }
        shapes.append(py::make_tuple(static_cast<int>(shape.kind), shape.head, args));
    }
    using namespace py::literals;
    return py::dict("text"_a = done.text, "ranks"_a = done.run.ranks, "events"_a = done.events,
                    "omitted"_a = done.run.omitted, "messages"_a = done.messages, "bytes"_a = done.bytes,
                    "motif_messages"_a = done.motif_messages, "motif_bytes"_a = done.motif_bytes, "shapes"_a = shapes,
                    "fallbacks"_a = done.fallbacks);
}

} // namespace
} // namespace motifdeck::extract

void motifdeck::bind_extract(py::module_ module) {
    using namespace extract;
    module.def("convert", &convert_source);
    module.def("tidy", [](const std::shared_ptr<Source> &source, const py::object &progress) {
        return tidy(source, python_progress(progress));
    });
}
