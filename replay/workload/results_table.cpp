#include "workload/formatted.hpp"
#include "workload/results.hpp"

#include <algorithm>

namespace motifdeck {
namespace {

using TableRow = std::vector<std::string>;

// The first column is set to the left, and the others to the right.
std::string aligned(const std::vector<TableRow> &rows) {
    std::vector<size_t> widths(rows[0].size());
    for (const TableRow &row : rows) {
        for (size_t column = 0; column < row.size(); ++column) {
            widths[column] = std::max(widths[column], row[column].size());
        }
    }
    std::string text;
    for (const TableRow &row : rows) {
        std::string line = row[0];
        for (size_t column = 1, end = widths[0]; column < row.size(); ++column) {
            end += 2 + widths[column];
            line += std::string(end - line.size() - row[column].size(), ' ') + row[column];
        }
        text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
    }
    return text + "\n";
}

std::string with_unit(double value, std::initializer_list<const char *> units) {
    const auto *unit = units.begin();
    for (; value >= 999.95 && unit + 1 != units.end(); ++unit) {
        value /= 1000;
    }
    return formatted(value, value >= 9999 ? 7 : 4) + " " + *unit;
}

std::string time_text(double seconds) { return seconds > 0 ? with_unit(seconds * 1e9, {"ns", "us", "ms", "s"}) : "-"; }
std::string bytes_text(double bytes, const std::string &suffix = "") {
    return bytes > 0 ? with_unit(bytes, {"B", "kB", "MB", "GB", "TB", "PB"}) + suffix : "-";
}

TableRow figures_row(const std::string &label, const Figures &figures, double bandwidth_seconds) {
    return {label,
            std::to_string(figures.ranks),
            time_text(figures.seconds.min),
            time_text(figures.seconds.mean),
            time_text(figures.seconds.max),
            time_text(figures.mpi_seconds.mean),
            time_text(figures.io_seconds.mean),
            bytes_text(static_cast<double>(figures.sum.bytes())),
            bytes_text(bandwidth(figures.sum.bytes(), bandwidth_seconds), "/s")};
}

std::string section_label(const Section &section, bool alone_on_line) {
    return section.name + (alone_on_line ? " (line " + std::to_string(section.line) + ")" : "");
}

std::string jobs_table(const Results &results) {
    constexpr size_t most_sections = 20;
    std::vector<TableRow> rows = {{"job and motif", "ranks", "min", "mean", "max", "MPI", "I/O", "bytes", "bandwidth"}};
    std::string remark;
    for (const JobResult &job : results.jobs) {
        const std::string rounds = job.congestor ? " (congestor, x" + std::to_string(job.rounds) + ")" : "";
        rows.push_back(figures_row(job.name + rounds, job.figures, job.figures.seconds.max));
        std::vector<const SectionResult *> shown(job.sections.size());
        std::transform(job.sections.begin(), job.sections.end(), shown.begin(), [](const auto &one) { return &one; });
        if (shown.size() > most_sections) {
            std::sort(shown.begin(), shown.end(),
                      [](auto *a, auto *b) { return a->figures.seconds.max > b->figures.seconds.max; });
            shown.resize(most_sections);
            std::sort(shown.begin(), shown.end());
            remark = "Only a job's " + std::to_string(most_sections) + " longest motifs are shown; --csv has all.\n\n";
        }
        for (const SectionResult *result : shown) {
            rows.push_back(figures_row("  " + section_label(result->section, !result->section.motif.empty()),
                                       result->figures, result->figures.most_seconds_outside_compute));
        }
    }
    return aligned(rows) + remark;
}

std::string sizes_tables(const Results &results) {
    std::string text;
    for (const JobResult &job : results.jobs) {
        for (const SectionResult &result : job.sections) {
            std::vector<TableRow> rows = {{section_label(result.section, true), "bytes", "latency", "bandwidth"}};
            for (const auto &[bytes, tally] : result.sizes) {
                const double latency = in_seconds(tally.ns) / static_cast<double>(tally.messages);
                rows.push_back(
                    {"", std::to_string(bytes), time_text(latency), bytes_text(bandwidth(bytes, latency), "/s")});
            }
            text += rows.size() > 1 ? aligned(rows) : "";
        }
    }
    return text;
}

std::string repeats_table(const Results &results, bool alone) {
    std::vector<TableRow> rows = {alone
                                      ? TableRow{"congestion impact", "alone", "together", "q1", "median", "q3", "p99"}
                                      : TableRow{"time over repeats", "q1", "median", "q3", "p99"}};
    for (const JobResult &job : results.jobs) {
        if (job.congestor) {
            continue;
        }
        TableRow &row = rows.emplace_back(TableRow{job.name});
        if (alone) {
            row.insert(row.end(), {time_text(job.alone.median()), time_text(job.together.median())});
        }
        for (const size_t per_cent : {25, 50, 75, 99}) {
            row.push_back(alone ? formatted(job.impact.percentile(per_cent), 3)
                                : time_text(job.together.percentile(per_cent)));
        }
    }
    return aligned(rows);
}

} // namespace

std::string results_table(const Results &results, const Options &options, const Launch &launch) {
    const Placement &placement = launch.plan->placement;
    const Extent &extent = results.extent;
    std::string text = options.deck + ": " + counted(placement.ranks, "rank") + " on " +
                       counted(placement.hosts, "host") + ", " +
                       results.mpi_library.substr(0, results.mpi_library.find(',')) + "\n\n";
    text += jobs_table(results) + sizes_tables(results);
    if (extent.alone || extent.repeats > 1) {
        text += repeats_table(results, extent.alone);
    }
    text += (extent.partial ? "Figure of merit (PARTIAL): " : "Figure of merit: ") +
            formatted(results.figure_of_merit_seconds, 6) + " s" +
            (extent.repeats > 1 ? " (median of " + std::to_string(extent.repeats) + ")" : "") + "\n";
    text += "Effective bandwidth: " + bytes_text(results.effective_bandwidth, "/s") + "\n";
    if (extent.verified) {
        text += "Verified: " + std::to_string(results.verified_payload_bytes) + " bytes of payloads and " +
                std::to_string(results.verified_file_bytes) + " bytes of files\n";
    }
    for (size_t job = 0; job < results.jobs.size(); ++job) {
        if (const GpuReport &gpu = results.jobs[job].gpu; !gpu.driver.empty()) {
            text += job_title(*launch.deck, job) + " used the memory of " + gpu.name + " (" + gpu.driver + "), with " +
                    counted(gpu.ranks_per_gpu, "rank") + " per GPU.\n";
        }
    }
    text += trust_text(*launch.plan);
    for (const std::string &note : results.notes) {
        text += "Note: " + note + "\n";
    }
    return text;
}

} // namespace motifdeck
