#include "workload/formatted.hpp"
#include "workload/results.hpp"

namespace motifdeck {
namespace {

std::string csv_text(const std::string &text) {
    // A spreadsheet would run a cell that starts like a formula.
    std::string cell = text.find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
    for (const char letter : text) {
        cell.append(letter == '"' ? 2 : 1, letter);
    }
    return cell + '"';
}

std::string csv_figures(const Figures &figures, double bandwidth_seconds) {
    std::string cells = std::to_string(figures.ranks);
    for (const double seconds : {figures.seconds.min, figures.seconds.mean, figures.seconds.max,
                                 figures.compute_seconds.mean, figures.mpi_seconds.mean, figures.io_seconds.mean}) {
        cells += "," + formatted(seconds);
    }
    return cells + "," + std::to_string(figures.sum.messages) + "," + std::to_string(figures.sum.bytes()) + "," +
           formatted(bandwidth(figures.sum.bytes(), bandwidth_seconds));
}

} // namespace

std::string results_csv(const Results &results) {
    std::string text =
        "job,motif,line,ranks,min_seconds,mean_seconds,max_seconds,compute_seconds,mpi_seconds,"
        "io_seconds,messages,bytes,bandwidth,alone_seconds,impact_q1,impact_median,impact_q3,impact_p99,partial\n";
    const std::string partial = results.extent.partial ? ",yes\n" : ",no\n";
    for (const JobResult &job : results.jobs) {
        const bool alone = !job.alone.values.empty();
        text += csv_text(job.name) + ",,," + csv_figures(job.figures, job.figures.seconds.max) + "," +
                (alone ? formatted(job.alone.median()) : "");
        for (const size_t per_cent : {25, 50, 75, 99}) {
            text += "," + (alone ? formatted(job.impact.percentile(per_cent)) : "");
        }
        text += partial;
        for (const auto &[section, figures, sizes] : job.sections) {
            text += csv_text(job.name) + "," + csv_text(section.name) + "," + std::to_string(section.line) + "," +
                    csv_figures(figures, figures.most_seconds_outside_compute) + ",,,,," + partial;
        }
    }
    return text;
}

} // namespace motifdeck
