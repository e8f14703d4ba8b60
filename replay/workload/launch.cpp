#include "workload/launch.hpp"

#include "deck/base/text.hpp"
#include "workload/output_file.hpp"
#include "workload/time_limit.hpp"

#include <climits>

namespace motifdeck {
namespace {

// Only ints, as rank 0 scatters these as such.
struct JobRank {
    int job = none;
    int rank = 0;
    int stops_between_iterations = 0;
};

std::string processor_name() {
    std::string name(MPI_MAX_PROCESSOR_NAME, '\0');
    int length = 0;
    MPI_Get_processor_name(name.data(), &length);
    name.resize(length);
    return name;
}

void add_sections(const std::vector<Statement> &body, std::map<std::string, uint32_t> &named, Sections &sections) {
    for (const Statement &statement : body) {
        add_sections(statement.body, named, sections);
        add_sections(statement.otherwise, named, sections);
        const std::string *name = statement.find("name");
        if (statement.kind != Kind::motif && (statement.kind != Kind::op || name == nullptr)) {
            continue;
        }
        const auto fresh = static_cast<uint32_t>(sections.all.size());
        const uint32_t section = name != nullptr ? named.emplace(lower(*name), fresh).first->second : fresh;
        if (section == fresh) {
            sections.all.push_back({name != nullptr ? *name : statement.head,
                                    statement.kind == Kind::motif ? statement.head : "", statement.line});
        }
        sections.of_line.resize(std::max<size_t>(sections.of_line.size(), statement.line + 1));
        sections.of_line[statement.line] = section;
    }
}

Sections sections_of(const Job &job) {
    Sections sections{{{"operations", "", job.body.empty() ? job.line : job.body[0].line}}, {}};
    std::map<std::string, uint32_t> named;
    add_sections(job.body, named, sections);
    return sections;
}

// Rank 0 holds the rows of only so many ranks at once, as a row that serves them all is sent to each.
std::string scatter_tables(const Deck *deck, const std::vector<JobRank> &seats, MPI_Comm comm) {
    constexpr size_t batch_bytes = size_t{64} << 20U;
    const int ranks = size_of(comm);
    std::string own;
    for (int next = 1; next < ranks;) {
        std::string batch;
        std::vector<int> sizes(seats.size());
        std::vector<int> starts(seats.size());
        together(comm, [&] {
            for (; deck != nullptr && next < ranks && batch.size() < batch_bytes; ++next) {
                const JobRank seat = seats[next];
                starts[next] = static_cast<int>(batch.size());
                batch += seat.job == none ? "" : tables_for_rank(deck->jobs[seat.job], seat.rank);
                if (batch.size() > INT_MAX) {
                    throw Error(deck->file + ": one rank's tables are too large to send; shorten them");
                }
                sizes[next] = static_cast<int>(batch.size()) - starts[next];
            }
        });
        int size = 0;
        MPI_Bcast(&next, 1, MPI_INT, 0, comm);
        MPI_Scatter(sizes.data(), 1, MPI_INT, &size, 1, MPI_INT, 0, comm);
        own.resize(own.size() + size);
        MPI_Scatterv(batch.data(), sizes.data(), starts.data(), MPI_CHAR, &own[own.size() - size], size, MPI_CHAR, 0,
                     comm);
    }
    return own;
}

std::vector<JobRank> seats_of(const Workload &plan, const Options &options) {
    std::vector<JobRank> seats(plan.placement.ranks);
    for (size_t job = 0; job < plan.deck->jobs.size(); ++job) {
        const std::vector<int64_t> &ranks = plan.placement.jobs[job].ranks;
        const bool stops =
            options.limit_seconds && !plan.deck->jobs[job].congestor &&
            can_stop_between_iterations(*plan.deck, job, static_cast<int64_t>(ranks.size()), options.expand);
        for (size_t rank = 0; rank < ranks.size(); ++rank) {
            seats[ranks[rank]] = {static_cast<int>(job), static_cast<int>(rank), stops ? 1 : 0};
        }
    }
    return seats;
}

} // namespace

Launch launch_deck(const Options &options, bool split_single_host) {
    Launch launch;
    MPI_Comm_dup(MPI_COMM_WORLD, launch.comm.place());
    const bool leads = rank_in(launch.comm) == 0;
    const std::vector<std::string> hosts = gather(processor_name(), launch.comm);
    std::vector<JobRank> seats;
    std::string text;
    int has_own_tables = 0;
    together(launch.comm, [&] {
        if (leads) {
            launch.plan = std::make_unique<Workload>(options.deck, options.expand, hosts, split_single_host);
            check_output_file(options.json, options);
            check_output_file(options.csv, options);
            launch.deck = launch.plan->deck;
            seats = seats_of(*launch.plan, options);
            text = launch.plan->common_text;
            has_own_tables = launch.plan->has_own_tables ? 1 : 0;
        }
    });

    JobRank seat;
    constexpr int seat_ints = sizeof seat / sizeof(int);
    MPI_Scatter(seats.data(), seat_ints, MPI_INT, &seat, seat_ints, MPI_INT, 0, launch.comm);
    launch.job = seat.job;
    launch.job_stops_between_iterations = seat.stops_between_iterations != 0;
    MPI_Comm_split(launch.comm, launch.job == none ? MPI_UNDEFINED : seat.job, seat.rank, launch.job_comm.place());
    broadcast(text, 0, launch.comm);
    MPI_Bcast(&has_own_tables, 1, MPI_INT, 0, launch.comm);
    std::optional<std::string> tables;
    if (has_own_tables != 0) {
        tables = scatter_tables(launch.deck.get(), seats, launch.comm);
    }
    together(launch.comm, [&] {
        if (!leads) {
            launch.deck = deck_of_rank(options.deck, text, tables, launch.job);
        }
        for (const Job &job : launch.deck->jobs) {
            launch.sections.push_back(sections_of(job));
        }
    });
    return launch;
}

} // namespace motifdeck
