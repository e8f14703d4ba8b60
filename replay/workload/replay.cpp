// The course of a replay, and how each kind of fault ends it.
#include "workload/output_file.hpp"
#include "workload/results.hpp"

namespace motifdeck {
namespace {

void publish(const Results &results, const Options &options, const Launch &launch) {
    if (!options.quiet && options.json != "-" && options.csv != "-") {
        std::fputs(results_table(results, options, launch).c_str(), stdout);
    }
    if (!options.json.empty()) {
        write_output_file(options.json, results_json(results, options, launch), options);
    }
    if (!options.csv.empty()) {
        write_output_file(options.csv, results_csv(results), options);
    }
    std::fflush(stdout);
}

void run_launch(const Options &options, Machine &machine, std::string &who) {
    const int64_t start_ns = machine.now_ns();
    const Launch launch = launch_deck(options, machine.splits_single_host());
    if (launch.plan && !options.quiet) {
        std::fputs(trust_text(*launch.plan).c_str(), stderr);
    }
    if (launch.job != none) {
        who = rank_name(*launch.deck, launch.job, rank_in(launch.job_comm));
    }
    const Results results = gather_results(options, launch, run_passes(options, launch, machine, start_ns));
    together(launch.comm, [&] {
        if (rank_in(launch.comm) == 0) {
            publish(results, options, launch);
        }
    });
}

// Faults in a deck's values come with their line; the player's and the machine's do not.
std::string placed(const std::string &message, const std::string &deck, uint32_t line, const std::string &who) {
    if (message.rfind(deck + ":", 0) == 0) {
        return message;
    }
    return deck + (line > 0 ? ":" + std::to_string(line) : "") + ": " + who + ": " + message;
}

} // namespace

int replay(const std::vector<std::string> &arguments, Machine &machine) {
    const int rank = rank_in(MPI_COMM_WORLD);
    Options options;
    try {
        options = parse_options(arguments);
    } catch (const Error &error) {
        if (rank == 0) {
            complain(error.what() + std::string(" (see motifdeck-replay --help)"));
        }
        return 2;
    }
    std::string who = "rank " + std::to_string(rank);
    try {
        run_launch(options, machine, who);
        return 0;
    } catch (const SharedError &error) {
        if (error.ranks == size_of(MPI_COMM_WORLD)) {
            if (error.speaks) {
                complain(error.what());
            }
            return 1;
        }
        if (error.speaks) {
            machine.fail(error.what());
        }
        // The rank that speaks never gets here; it ends the launch.
        MPI_Barrier(MPI_COMM_WORLD);
    } catch (const std::bad_alloc &) {
        machine.fail(placed("out of memory", options.deck, pulse_line(machine.pulse()), who));
    } catch (const std::exception &error) {
        machine.fail(placed(error.what(), options.deck, pulse_line(machine.pulse()), who));
    }
    return 1;
}

} // namespace motifdeck
