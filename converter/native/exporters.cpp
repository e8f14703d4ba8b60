#include "bindings.hpp"
#include "lower/lower.hpp"
#include "write/flows.hpp"
#include "write/timeline.hpp"
#include "write/writers.hpp"

namespace motifdeck {
namespace {

using Events = std::shared_ptr<Source>;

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
    module.def("lower", [](const Events &source, const std::string &rules, const py::object &progress) {
        return lower(source, LoweringRules::parse(rules), python_progress(progress));
    });
    module.def("with_receives_in_send_order", [](const Events &lowered, const py::object &progress) {
        return with_receives_in_send_order(lowered, python_progress(progress));
    });
    module.def("side_by_side", [](const std::vector<Events> &jobs) {
        return side_by_side({jobs.begin(), jobs.end()});
    });
    module.def("repeated", [](const Events &source, int64_t rounds) { return repeated(source, rounds); });
    module.def("count_events", &count_events);
    module.def("ideal_time",
               [](const Source &source, double latency_ns, double bytes_per_ns, const py::object &progress) {
                   return ideal_time(source, latency_ns, bytes_per_ns, python_progress(progress));
               });
    module.def("flows", [](const Source &source, const std::vector<int64_t> &ends, int64_t long_bytes,
                           const py::object &progress) {
        std::vector<std::array<int64_t, 5>> flows;
        for_each_flow(source, ends, long_bytes, python_progress(progress), [&](const Flow &flow) {
            flows.push_back({flow.source, flow.destination, flow.messages, flow.bytes, flow.bytes_of_long});
        });
        return flows;
    });

    module.def("write_goal", &write_to<write_goal>);
    module.def("write_actions", &write_to<write_actions>);
    module.def("write_dumpi", &write_to<write_dumpi>);
    module.def("append_flows",
               [](const Source &source, const std::string &path, const std::string &label,
                  const std::vector<int64_t> &ends, int64_t elephant_bytes, const py::object &progress) {
                   append_flows(source, path, label, ends, elephant_bytes, python_progress(progress));
               });
    module.def("write_otf2", [](const Source &source, const std::string &folder, int64_t ranks_per_node,
                                double latency_ns, double bytes_per_ns, const py::object &progress) {
        write_otf2(source, folder, {ranks_per_node, latency_ns, bytes_per_ns}, python_progress(progress));
    });
}
