#include "workload/results.hpp"

#include "workload/formatted.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <sstream>

namespace motifdeck {
namespace {

constexpr size_t tally_fields = sizeof(SectionTally) / sizeof(int64_t);
using TallyFields = std::array<int64_t, tally_fields>;

// A rank's part in one Figures: what is added up, and what the largest is taken of.
struct Summed {
    int64_t ranks = 0;
    SectionTally tally;
};
struct Extremes {
    // Total, compute, MPI and I/O. The least is the largest of the negatives.
    std::array<int64_t, 4> most_ns{};
    std::array<int64_t, 4> negative_least_ns{-INT64_MAX, -INT64_MAX, -INT64_MAX, -INT64_MAX};
    int64_t most_ns_outside_compute = 0;
    int64_t most_ns_in_files = 0;
};

std::array<int64_t, 4> time_split(const SectionTally &tally) {
    return {tally.ns, tally.compute_ns, tally.ns - tally.compute_ns - tally.io_ns, tally.io_ns};
}

void contribute(SectionTally tally, Summed &summed, Extremes &extremes) {
    // Gaps too short to time are taken at their word, and may come to more than the time that passed.
    tally.compute_ns = std::min(tally.compute_ns, tally.ns - tally.io_ns);
    summed = {1, tally};
    extremes.most_ns = time_split(tally);
    std::transform(extremes.most_ns.begin(), extremes.most_ns.end(), extremes.negative_least_ns.begin(),
                   std::negate<>());
    extremes.most_ns_outside_compute = std::max(tally.ns - tally.compute_ns, tally.worker_io_ns);
    extremes.most_ns_in_files = std::max(tally.io_ns, tally.worker_io_ns);
}

void add_tally(SectionTally &sum, const SectionTally &tally) {
    TallyFields total{};
    TallyFields more{};
    std::memcpy(total.data(), &sum, sizeof total);
    std::memcpy(more.data(), &tally, sizeof more);
    std::transform(total.begin(), total.end(), more.begin(), total.begin(), std::plus<>());
    std::memcpy(static_cast<void *>(&sum), total.data(), sizeof total);
}

Figures figures_of(const Summed &summed, const Extremes &extremes) {
    const auto spread = [&](size_t kind) {
        return Spread{in_seconds(-extremes.negative_least_ns[kind]),
                      in_seconds(time_split(summed.tally)[kind]) / static_cast<double>(summed.ranks),
                      in_seconds(extremes.most_ns[kind])};
    };
    return {summed.ranks,
            summed.tally,
            spread(0),
            spread(1),
            spread(2),
            spread(3),
            in_seconds(extremes.most_ns_outside_compute),
            in_seconds(extremes.most_ns_in_files)};
}

// The items hold only int64_t.
template <class Item>
std::vector<Item> combine(const std::vector<Item> &own, MPI_Op op, MPI_Comm comm) {
    std::vector<Item> all(own.size());
    const size_t bytes = own.size() * sizeof(Item);
    MPI_Allreduce(own.data(), all.data(), static_cast<int>(bytes / sizeof(int64_t)), MPI_INT64_T, op, comm);
    return all;
}

// Each job's time in each repeat.
std::vector<Samples> slowest_ranks(const std::vector<int64_t> &own_ns, size_t repeats, const Launch &launch) {
    const size_t jobs = launch.deck->jobs.size();
    std::vector<int64_t> ns(jobs * repeats);
    if (!own_ns.empty()) {
        std::copy(own_ns.begin(), own_ns.end(), &ns[launch.job * repeats]);
    }
    ns = combine(ns, MPI_MAX, launch.comm);
    std::vector<Samples> samples(jobs);
    for (size_t at = 0; at < ns.size(); ++at) {
        samples[at / repeats].values.push_back(in_seconds(ns[at]));
    }
    return samples;
}

// Fills in the figures of every job and section from the pass that each rank gives.
void add_figures(const Launch &launch, const TimedPass *pass, std::vector<JobResult> &jobs) {
    // Each job has an entry of its own, and then one for each section.
    std::vector<size_t> first = {0};
    for (const Sections &sections : launch.sections) {
        first.push_back(first.back() + 1 + sections.all.size());
    }
    std::vector<Summed> summed(first.back());
    std::vector<Extremes> extremes(first.back());
    std::vector<int64_t> rounds(jobs.size());
    if (pass != nullptr) {
        SectionTally whole;
        size_t at = first[launch.job];
        for (const SectionTally &tally : pass->tallies.sections) {
            ++at;
            add_tally(whole, tally);
            if (tally.calls > 0) {
                contribute(tally, summed[at], extremes[at]);
            }
        }
        contribute(whole, summed[first[launch.job]], extremes[first[launch.job]]);
        rounds[launch.job] = pass->rounds;
    }
    summed = combine(summed, MPI_SUM, launch.comm);
    extremes = combine(extremes, MPI_MAX, launch.comm);
    rounds = combine(rounds, MPI_MAX, launch.comm);
    for (size_t job = 0; job < jobs.size(); ++job) {
        size_t at = first[job];
        jobs[job].rounds = rounds[job];
        jobs[job].figures = figures_of(summed[at], extremes[at]);
        for (const Section &section : launch.sections[job].all) {
            ++at;
            jobs[job].sections.push_back(
                {section, summed[at].ranks > 0 ? figures_of(summed[at], extremes[at]) : Figures{}, {}});
        }
    }
}

void add_sizes(const Launch &launch, const TimedPass *pass, std::vector<JobResult> &jobs) {
    std::ostringstream own;
    if (pass != nullptr) {
        for (const auto &[key, tally] : pass->tallies.sizes) {
            own << launch.job << ' ' << key.first << ' ' << key.second << ' ' << tally.ns << ' ' << tally.messages
                << ' ';
        }
    }
    for (const std::string &text : gather(own.str(), launch.comm)) {
        std::istringstream numbers(text);
        size_t job = 0;
        size_t section = 0;
        int64_t bytes = 0;
        for (SizeTally tally; numbers >> job >> section >> bytes >> tally.ns >> tally.messages;) {
            jobs[job].sections[section].sizes.emplace(bytes, tally);
        }
    }
}

void add_notes(const Launch &launch, const RankRecord &record, std::set<std::string> &notes) {
    const auto join = [](const std::string &text, const std::string &note) { return text + note + "\n"; };
    const std::string own = std::accumulate(record.notes.begin(), record.notes.end(), std::string(), join);
    for (const std::string &text : gather(own, launch.comm)) {
        std::istringstream lines(text);
        for (std::string note; std::getline(lines, note);) {
            notes.insert(note);
        }
    }
}

void add_file_facts(const Launch &launch, const RankRecord &record, Results &results) {
    const std::vector<int64_t> all =
        combine<int64_t>({record.files.writes_synced ? 0 : 1, record.files.reads_cached ? 1 : 0,
                          record.verified_payload_bytes, record.files.verified_bytes},
                         MPI_SUM, launch.comm);
    for (const JobResult &job : results.jobs) {
        results.writes_synced = job.figures.sum.bytes_written > 0 ? all[0] == 0 : results.writes_synced;
        results.reads_cached = job.figures.sum.bytes_read > 0 ? all[1] > 0 : results.reads_cached;
    }
    results.verified_payload_bytes = all[2];
    results.verified_file_bytes = all[3];
}

// Each job gets the GPU that the most of its ranks shared.
void add_gpus(const Launch &launch, const GpuReport &own, std::vector<JobResult> &jobs) {
    std::ostringstream line;
    if (!own.driver.empty()) {
        line << launch.job << ' ' << own.ranks_per_gpu << ' ' << own.driver << ' ' << own.name;
    }
    for (const std::string &text : gather(line.str(), launch.comm)) {
        std::istringstream words(text);
        size_t job = 0;
        GpuReport gpu;
        if (words >> job >> gpu.ranks_per_gpu >> gpu.driver && gpu.ranks_per_gpu > jobs[job].gpu.ranks_per_gpu) {
            std::getline(words >> std::ws, gpu.name);
            jobs[job].gpu = gpu;
        }
    }
}

void note_gpu_sharing(const Deck &deck, size_t job, const GpuReport &gpu, std::set<std::string> &notes) {
    for (const Arg &note : deck.jobs[job].notes) {
        const int64_t recorded = std::strtoll(note.value.c_str(), nullptr, 10);
        if (note.key == "ranks_per_gpu" && recorded > 0 && !gpu.driver.empty() && recorded != gpu.ranks_per_gpu) {
            notes.insert(job_title(deck, job) + " was recorded with " + counted(recorded, "rank") +
                         " per GPU, and ran with " + std::to_string(gpu.ranks_per_gpu) + ".");
        }
    }
}

std::string partial_note(const Extent &extent, const Options &options) {
    std::string note = "These results are partial: the time limit came ";
    if (extent.cut) {
        note += "within the first pass, so times and totals cover only a part of the deck";
    } else if (extent.warmup < options.warmup) {
        note += "before any timed pass had ended, so they are those of a warm-up";
    } else {
        note += "after " + std::to_string(extent.repeats) + " of " + counted(options.repeats, "repeat");
    }
    return note + (options.alone && !extent.alone ? ". The jobs were not timed alone" : "") +
           (options.verify && !extent.verified ? ". The payloads were not verified." : ".");
}

std::string mpi_library() {
    std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
    int length = 0;
    MPI_Get_library_version(text.data(), &length);
    text.resize(text.find_first_of(std::string("\n\0", 2)));
    std::replace(text.begin(), text.end(), '\t', ' ');
    return text;
}

} // namespace

double Samples::percentile(size_t per_cent) const {
    std::vector<double> sorted = values;
    std::sort(sorted.begin(), sorted.end());
    return sorted[std::max<size_t>((sorted.size() * per_cent + 99) / 100, 1) - 1];
}

Results gather_results(const Options &options, const Launch &launch, const RankRecord &record) {
    const Extent &extent = record.extent;
    std::vector<int64_t> own_ns;
    own_ns.reserve(record.together.size());
    for (const TimedPass &pass : record.together) {
        own_ns.push_back(total_ns(pass.tallies));
    }
    const std::vector<Samples> together = slowest_ranks(own_ns, extent.repeats, launch);
    const std::vector<Samples> alone = slowest_ranks(record.alone_ns, extent.repeats, launch);
    const TimedPass *median_pass = nullptr;
    if (launch.job != none) {
        const std::vector<double> &times = together[launch.job].values;
        median_pass =
            &record.together[std::find(times.begin(), times.end(), together[launch.job].median()) - times.begin()];
    }

    Results results;
    results.jobs.resize(launch.deck->jobs.size());
    add_figures(launch, median_pass, results.jobs);
    add_sizes(launch, median_pass, results.jobs);
    add_notes(launch, record, results.notes);
    add_file_facts(launch, record, results);
    add_gpus(launch, record.gpu, results.jobs);
    if (rank_in(launch.comm) != 0) {
        return {};
    }

    Samples until_all_end{std::vector<double>(extent.repeats)};
    for (size_t index = 0; index < results.jobs.size(); ++index) {
        JobResult &job = results.jobs[index];
        job.name = launch.deck->jobs[index].name;
        job.congestor = launch.deck->jobs[index].congestor;
        job.place = launch.plan->placement.jobs[index];
        job.trust = launch.plan->trust[index];
        note_gpu_sharing(*launch.deck, index, job.gpu, results.notes);
        job.together = together[index];
        const auto never_ran = [](const SectionResult &section) { return section.figures.ranks == 0; };
        job.sections.erase(std::remove_if(job.sections.begin(), job.sections.end(), never_ran), job.sections.end());
        results.effective_bandwidth += bandwidth(job.figures.sum.bytes(), job.figures.seconds.max);
        if (job.congestor) {
            continue;
        }
        std::transform(job.together.values.begin(), job.together.values.end(), until_all_end.values.begin(),
                       until_all_end.values.begin(), [](double a, double b) { return std::max(a, b); });
        if (extent.alone) {
            job.alone = alone[index];
            const double alone_seconds = job.alone.median();
            for (const double seconds : job.together.values) {
                job.impact.values.push_back(alone_seconds > 0 ? seconds / alone_seconds : 1);
            }
        }
    }
    results.figure_of_merit_seconds = until_all_end.median();
    results.mpi_library = mpi_library();
    results.extent = extent;
    results.notes.insert(launch.plan->placement.notes.begin(), launch.plan->placement.notes.end());
    if (extent.partial) {
        results.notes.insert(partial_note(extent, options));
    }
    if (options.host_memory) {
        results.notes.insert("With --host-memory, every buffer was in plain memory, whatever the deck says.");
    }
    return results;
}

} // namespace motifdeck
