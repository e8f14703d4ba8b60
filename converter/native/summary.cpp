// motifdeck_native.summary. Tables cross as tuples, in the order of the records in summary.py.
#include "bindings.hpp"
#include "deck/check/dry_run.hpp"
#include "deck/events/vocabulary.hpp"
#include "deck/expand/expander.hpp"
#include "summary/columns.hpp"
#include "summary/tally.hpp"
#include "trace/record.hpp"

namespace motifdeck::summary {
namespace {

template <typename T>
py::bytes packed(const std::vector<T> &numbers) {
    return {reinterpret_cast<const char *>(numbers.data()), numbers.size() * sizeof(T)};
}

const char *family(Op op) {
    if (is_collective(op)) {
        return "collective";
    }
    if (is_one_sided(op)) {
        return "one_sided";
    }
    if (is_io(op)) {
        return "io";
    }
    return op >= Op::send && op <= Op::request_free ? "p2p" : "other";
}

py::list site_rows(const Tally &tally) {
    py::list rows;
    for (const auto &[key, t] : tally.sites) {
        const auto op = static_cast<Op>(key & 255U);
        rows.append(py::make_tuple(key >> 8U, op_info(op).name, family(op), t.calls, t.messages, t.bytes, t.compute_ns,
                                   t.mpi_ns, t.io_ns));
    }
    return rows;
}

py::list rank_rows(const Tally &tally) {
    py::list rows;
    for (const RankTotals &r : tally.ranks) {
        const Totals &t = r.totals;
        rows.append(py::make_tuple(r.rank, r.weight, t.messages, t.bytes, r.bytes_read, r.bytes_written, r.elapsed_ns,
                                   t.compute_ns, t.mpi_ns, t.io_ns));
    }
    return rows;
}

py::list file_rows(const Tally &tally) {
    const WordKey &api = op_info(Op::open).words[0];
    py::list rows;
    for (const auto &[key, f] : tally.files) {
        rows.append(py::make_tuple(key.second, api.words[static_cast<size_t>(f.api)], f.ranks, f.reads.calls,
                                   f.reads.bytes, f.writes.calls, f.writes.bytes, f.io_ns));
    }
    return rows;
}

py::dict buffer_rows(const Tally &tally) {
    py::dict rows;
    for (size_t kind = static_cast<size_t>(Memory::plain) + 1; kind < tally.buffers.size(); ++kind) {
        if (const Accesses &used = tally.buffers[kind]; used.calls > 0) {
            rows[py::str(memory_words[kind])] = py::make_tuple(used.calls, used.bytes);
        }
    }
    return rows;
}

std::vector<std::string_view> recording_note_names() {
    std::vector<std::string_view> names;
    for (const auto &[name, member] : recording_notes) {
        names.emplace_back(name);
    }
    return names;
}

std::vector<std::string_view> operation_names() {
    std::vector<std::string_view> names(op_count);
    for (size_t op = 0; op < op_count; ++op) {
        names[op] = op_info(static_cast<Op>(op)).name;
    }
    return names;
}

} // namespace
} // namespace motifdeck::summary

void motifdeck::bind_summary(py::module_ module) {
    using namespace motifdeck::summary;
    py::class_<Tally>(module, "Tally")
        .def(py::init<>())
        .def("add",
             [](Tally &tally, const Source &source, int64_t rank, int64_t first_rank, double weight, int64_t max_work,
                const py::object &progress) {
                 return tally.add(source, rank, first_rank, weight, max_work, python_progress(progress));
             })
        .def_readonly("full_work", &Tally::full_work)
        .def_readonly("shortened", &Tally::shortened)
        .def_readonly("pair_count", &Tally::pair_count)
        .def("buffers", &buffer_rows)
        .def("sites", &site_rows)
        .def("ranks", &rank_rows)
        .def("files", &file_rows)
        .def("pairs", [](const Tally &tally) { return packed(tally.pairs); })
        .def("sizes", [](const Tally &t) { return py::make_tuple(t.message_sizes, t.read_sizes, t.write_sizes); })
        .def("timeline",
             [](const Tally &t) { return py::make_tuple(t.timeline.bin_ns, t.timeline.read, t.timeline.written); });
    module.attr("event_columns") = event_columns;
    module.def("event_rows", [](const Source &source, int64_t rank, int64_t first_rank, int64_t max_events) {
        std::vector<int64_t> rows;
        append_event_rows(rows, source, rank, first_rank, max_events);
        return packed(rows);
    });
    module.attr("operation_names") = operation_names();
    module.def("dry_run", [](const Source &source, const py::object &progress) {
        dry_run(source, true, python_progress(progress));
    });
    module.attr("recording_notes") = recording_note_names();
    module.attr("trace_omissions") =
        std::vector<std::string_view>(std::begin(trace::omitted_names), std::end(trace::omitted_names));
    check_interrupt = [] {
        // Worker threads may expand decks too, but only Python's own can hear of Ctrl-C.
        if (PyGILState_Check() != 0 && PyErr_CheckSignals() != 0) {
            throw py::error_already_set();
        }
    };
}
