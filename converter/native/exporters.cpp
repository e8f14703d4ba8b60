#include "bindings.hpp"
#include "deck/vocabulary.hpp"
#include "lower/lower.hpp"
#include "write/writers.hpp"

namespace motifdeck {
namespace {

using Events = std::shared_ptr<Source>;

Events lower_run(const Events &source, const std::vector<std::string> &collectives, bool communicators,
                 bool messages_on_communicators, bool self_messages, int64_t eager_bytes, int64_t max_message_bytes,
                 int64_t max_collective_bytes, const py::object &progress) {
    Abilities abilities{{},          communicators,     messages_on_communicators, self_messages,
                        eager_bytes, max_message_bytes, max_collective_bytes};
    for (const std::string &name : collectives) {
        abilities.collectives.push_back(find_op(name).value().op);
    }
    return lower(source, abilities, python_progress(progress));
}

// A survey's events stand for more, as its loops are cut short. Reading ends after `most_read`.
double count_events(const Source &source, int64_t rank, int64_t most_read) {
    double count = 0;
    for (const auto stream = source.events(rank); most_read-- > 0 && stream->next() != nullptr;) {
        count += stream->weight();
    }
    return count;
}

template <auto write>
void write_to(const Source &source, const std::string &path, const py::object &progress) {
    write(source, path, python_progress(progress));
}

} // namespace
} // namespace motifdeck

void motifdeck::bind_exporters(py::module_ module) {
    module.def("lower", &lower_run);
    module.def("with_blocking_receives", [](const Events &lowered, int64_t eager_bytes, const py::object &progress) {
        return with_blocking_receives(lowered, eager_bytes, python_progress(progress));
    });
    module.def("with_receives_in_send_order", [](const Events &lowered, const py::object &progress) {
        return with_receives_in_send_order(lowered, python_progress(progress));
    });
    module.def("side_by_side", [](const std::vector<Events> &jobs, int64_t ranks) {
        return side_by_side({jobs.begin(), jobs.end()}, ranks);
    });
    module.def("repeated", [](const Events &source, int64_t rounds) { return repeated(source, rounds); });
    module.def("count_events", &count_events);

    module.def("write_goal", &write_to<write_goal>);
    module.def("write_actions", &write_to<write_actions>);
    module.def("write_dumpi", &write_to<write_dumpi>);
    module.def("append_flows",
               [](const Source &source, const std::string &path, const std::string &label,
                  const std::vector<int64_t> &ends, int64_t elephant_bytes, const py::object &progress) {
                   append_flows(source, path, label, ends, elephant_bytes, python_progress(progress));
               });
    module.def("write_otf2", [](const Source &source, const std::string &folder, const std::string &reader,
                                int64_t ranks_per_node, double latency_ns, double bytes_per_ns,
                                const py::object &progress) {
        const Otf2Reader kind = reader == "ember"    ? Otf2Reader::ember
                                : reader == "tracer" ? Otf2Reader::tracer
                                                     : Otf2Reader::viewer;
        write_otf2(source, folder, {kind, ranks_per_node, latency_ns, bytes_per_ns}, python_progress(progress));
    });
}
