#include "version.hpp"
#include "workload/formatted.hpp"
#include "workload/results.hpp"

#include <algorithm>
#include <cmath>

namespace motifdeck {
namespace {

// A JSON value, as text.
struct Json {
    Json() : text("null") {}
    Json(bool value) : text(value ? "true" : "false") {}
    Json(std::optional<bool> value) : Json(value ? Json(*value) : Json()) {}
    Json(int value) : text(std::to_string(value)) {}
    Json(int64_t value) : text(std::to_string(value)) {}
    Json(double value) : text(std::isfinite(value) ? formatted(value, 12) : "null") {}
    Json(const char *value) : Json(std::string(value)) {}
    Json(const std::string &value) : text("\"") {
        for (const char letter : value) {
            if (letter == '"' || letter == '\\' || static_cast<unsigned char>(letter) < ' ') {
                text += {'\\', 'u', '0', '0', "0123456789abcdef"[letter / 16], "0123456789abcdef"[letter % 16]};
            } else {
                text += letter;
            }
        }
        text += '"';
    }

    std::string text;
};

// On one line if that is short, and otherwise with each item indented on a line of its own.
Json enclosed(char open, const std::vector<std::string> &items, char close) {
    std::string flat;
    std::string tall;
    for (const std::string &item : items) {
        flat += (flat.empty() ? "" : ", ") + item;
        tall += tall.empty() ? "\n  " : ",\n  ";
        for (const char letter : item) {
            tall += letter == '\n' ? "\n  " : std::string(1, letter);
        }
    }
    Json json;
    json.text = open + (flat.size() <= 90 && flat.find('\n') == std::string::npos ? flat : tall + "\n") + close;
    return json;
}

using JsonFields = std::vector<std::pair<std::string, Json>>;

Json object(const JsonFields &fields) {
    std::vector<std::string> items;
    for (const auto &[key, value] : fields) {
        items.push_back(Json(key).text + ": " + value.text);
    }
    return enclosed('{', items, '}');
}

template <class Items, class Convert>
Json array(const Items &items, const Convert &convert) {
    std::vector<std::string> texts(items.size());
    std::transform(items.begin(), items.end(), texts.begin(),
                   [&](const auto &item) { return Json(convert(item)).text; });
    return enclosed('[', texts, ']');
}

template <class Items>
Json array(const Items &items) {
    return array(items, [](const auto &item) { return item; });
}

Json samples_json(const Samples &samples) {
    if (samples.values.empty()) {
        return {};
    }
    return object({{"min", samples.percentile(0)},
                   {"q1", samples.percentile(25)},
                   {"median", samples.median()},
                   {"q3", samples.percentile(75)},
                   {"p99", samples.percentile(99)},
                   {"max", samples.percentile(100)},
                   {"samples", array(samples.values)}});
}

JsonFields spreads(const Figures &figures) {
    const auto spread = [](const Spread &over) {
        return object({{"min", over.min}, {"mean", over.mean}, {"max", over.max}});
    };
    return {{"seconds", spread(figures.seconds)},
            {"compute_seconds", spread(figures.compute_seconds)},
            {"mpi_seconds", spread(figures.mpi_seconds)},
            {"io_seconds", spread(figures.io_seconds)}};
}

Json size_json(const std::pair<const int64_t, SizeTally> &size) {
    const auto &[bytes, tally] = size;
    const double latency = in_seconds(tally.ns) / static_cast<double>(tally.messages);
    return object({{"bytes", bytes},
                   {"messages", tally.messages},
                   {"latency_seconds", latency},
                   {"bandwidth", bandwidth(bytes, latency)}});
}

Json section_json(const SectionResult &result) {
    const Figures &figures = result.figures;
    JsonFields fields = {{"name", result.section.name},
                         {"motif", result.section.motif},
                         {"line", result.section.line},
                         {"ranks", figures.ranks},
                         {"calls", figures.sum.calls},
                         {"messages", figures.sum.messages},
                         {"bytes", figures.sum.bytes()},
                         {"bandwidth", bandwidth(figures.sum.bytes(), figures.most_seconds_outside_compute)}};
    const JsonFields times = spreads(figures);
    fields.insert(fields.end(), times.begin(), times.end());
    if (!result.sizes.empty()) {
        fields.emplace_back("sizes", array(result.sizes, size_json));
    }
    return object(fields);
}

Json gpu_json(const GpuReport &gpu) {
    return gpu.driver.empty()
               ? Json()
               : object({{"driver", gpu.driver}, {"name", gpu.name}, {"ranks_per_gpu", gpu.ranks_per_gpu}});
}

Json trust_json(const Trust &trust) {
    JsonFields assumed;
    for (const auto &[word, sentence] : trust.assumed) {
        assumed.emplace_back(word, std::string(sentence));
    }
    return object({{"checked", array(trust.checked)},
                   {"expected_error", trust.expected_error},
                   {"axes_undecided", trust.axes_undecided},
                   {"assumed", object(assumed)}});
}

Json job_json(const JobResult &job) {
    const Figures &figures = job.figures;
    const SectionTally &sum = figures.sum;
    return object({
        {"name", job.name},
        {"ranks", figures.ranks},
        {"congestor", job.congestor},
        {"placement", object({{"ranks", RankSet(job.place.ranks).text()},
                              {"nodes", RankSet(job.place.nodes).text()},
                              {"ranks_per_node", job.place.most_on_one_host}})},
        {"gpu", gpu_json(job.gpu)},
        {"fit", job.trust ? trust_json(*job.trust) : Json()},
        {"seconds", figures.seconds.max},
        {"compute_seconds", figures.compute_seconds.mean},
        {"mpi_seconds", figures.mpi_seconds.mean},
        {"io_seconds", figures.io_seconds.mean},
        {"over_ranks", object(spreads(figures))},
        {"p2p", object({{"messages", sum.messages}, {"bytes", sum.message_bytes}})},
        {"collectives", object({{"calls", sum.collectives}, {"bytes", sum.collective_bytes}})},
        {"one_sided", object({{"calls", sum.one_sided}, {"bytes", sum.one_sided_bytes}})},
        {"io", object({{"bytes_read", sum.bytes_read},
                       {"bytes_written", sum.bytes_written},
                       {"bandwidth", bandwidth(sum.bytes_read + sum.bytes_written, figures.most_seconds_in_files)}})},
        {"bytes", sum.bytes()},
        {"bandwidth", bandwidth(sum.bytes(), figures.seconds.max)},
        {"rounds", job.rounds},
        {"together", samples_json(job.together)},
        {"alone", samples_json(job.alone)},
        {"congestion_impact", samples_json(job.impact)},
        {"motifs", array(job.sections, section_json)},
    });
}

Json overrides_json(const Options &options) {
    std::map<std::string, Json> set;
    for (const Arg &arg : options.expand.set) {
        set[arg.key] = arg.value;
    }
    const auto scale_json = [](const Scale &scale) {
        return object({{"phase", scale.phase},
                       {"compute", scale.compute},
                       {"bytes", scale.bytes},
                       {"iterations", scale.iterations}});
    };
    return object({{"set", object({set.begin(), set.end()})},
                   {"scales", array(options.expand.scales, scale_json)},
                   {"plugins", array(options.plugins, [](const Arg &plugin) { return plugin.key; })},
                   {"host_memory", options.host_memory},
                   {"hints", object({options.files.hints.begin(), options.files.hints.end()})},
                   {"deck_hints", !options.files.ignore_deck_hints}});
}

} // namespace

std::string results_json(const Results &results, const Options &options, const Launch &launch) {
    const Json verified =
        object({{"payload_bytes", results.verified_payload_bytes}, {"file_bytes", results.verified_file_bytes}});
    const Extent &extent = results.extent;
    const Json partial = object({{"time_limit_seconds", options.limit_seconds.value_or(0)},
                                 {"whole_pass", !extent.cut},
                                 {"repeats_asked", options.repeats}});
    const Json all = object({
        {"format", "motifdeck-results"},
        {"version", 1},
        {"motifdeck", version},
        {"figure_of_merit",
         object({{"name", extent.cut ? "partial_seconds" : "seconds"}, {"value", results.figure_of_merit_seconds}})},
        {"partial", extent.partial ? partial : Json()},
        {"deck_sha256", launch.plan->deck_sha256},
        {"mpi_library", results.mpi_library},
        {"ranks", launch.plan->placement.ranks},
        {"hosts", launch.plan->placement.hosts},
        {"nodes", launch.plan->placement.nodes},
        {"warmup", extent.warmup},
        {"repeats", extent.repeats},
        {"overrides", overrides_json(options)},
        {"writes_synced", results.writes_synced},
        {"reads_cached", results.reads_cached},
        {"verified", extent.verified ? verified : Json()},
        {"effective_bandwidth", results.effective_bandwidth},
        {"notes", array(results.notes)},
        {"jobs", array(results.jobs, job_json)},
    });
    return all.text + "\n";
}

} // namespace motifdeck
