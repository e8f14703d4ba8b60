#include "workload/options.hpp"

#include "deck/base/error.hpp"
#include "version.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

namespace motifdeck {
namespace {

constexpr const char *help_text = R"(Usage: mpirun -n N motifdeck-replay DECK [OPTIONS]

Run a deck's compute, MPI calls and file accesses on this machine, and time them.

The deck:
  --set NAME=VALUE             Change a parameter; JOB.NAME changes it in one job.
  --scale-compute [PHASE=]F    Multiply compute times, in the whole deck or one [PHASE].
  --scale-bytes [PHASE=]F      Multiply sizes.
  --scale-iterations [PHASE=]F Multiply the counts of the outermost loops.
  --plugin [NAME=]LIBRARY      Load a shared library for [MOTIF] plugin.
  --host-memory                Keep every buffer in plain memory, even those that the deck puts on a GPU.

The run:
  --repeats N                  Timed passes (default 1).
  --warmup N                   Untimed passes before them (default 0).
  --alone                      Also time each job alone, and give the congestion impact.
  --verify                     Check payloads and file contents in a further, untimed pass.
  --time-limit SECONDS         Stop after about this long, with the results so far, marked as partial.
  --progress SECONDS           Show the time left this often (default 30); 0 never does.
  --stall-timeout SECONDS      Give up when no rank moves for this long (default 20); 0 never does.

Files:
  --io-dir DIR                 Where to make the scratch folder (default: the current one).
  --sync-writes                Sync each written file before it is closed.
  --keep-files                 Leave the scratch folder behind.
  --hint KEY=VALUE             Give every MPI-IO and HDF5 file this hint, in place of the deck's.
  --no-deck-hints              Leave out the deck's MPI-IO hints.

Results:
  --json FILE, --csv FILE      Write the results there; - is standard output.
  --force                      Overwrite those files.
  --quiet                      Print no table and no progress.

  -h, --help                   Show this text.
  --version                    Show the version.

Examples:
  mpirun -n 4 motifdeck-replay run.deck
  mpirun -n 64 motifdeck-replay run.deck --set steps=100 --io-dir /scratch/me --json results.json
  mpirun -n 64 motifdeck-replay run.deck --scale-compute 0.1
  mpirun -n 64 motifdeck-replay mix.deck --alone --repeats 20 --csv impact.csv
)";

double option_number(const std::string &option, const std::string &text, double least, double most, bool whole) {
    char *end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    if (text.empty() || *end != '\0' || !(value >= least && value <= most) || (whole && value != std::floor(value))) {
        throw Error(option + " takes a " + (whole ? "whole " : "") + "number from " +
                    std::to_string(static_cast<int64_t>(least)) + " to " + std::to_string(static_cast<int64_t>(most)) +
                    ", not '" + text + "'");
    }
    return value;
}

// The key is empty if there is no `=`.
Arg split_assignment(const std::string &text) {
    const size_t equals = text.find('=');
    return equals == std::string::npos ? Arg{"", text} : Arg{text.substr(0, equals), text.substr(equals + 1)};
}

void add_scale(const std::string &option, const std::string &text, double Scale::*factor, std::vector<Scale> &scales) {
    const Arg given = split_assignment(text);
    auto scale = std::find_if(scales.begin(), scales.end(), [&](const Scale &old) { return old.phase == given.key; });
    Scale &chosen = scale != scales.end() ? *scale : scales.emplace_back(Scale{given.key});
    chosen.*factor = option_number(option, given.value, 0, 1e9, false);
}

// libring.so is `ring`.
Arg named_plugin(const std::string &text) {
    Arg plugin = split_assignment(text);
    if (plugin.key.empty()) {
        const std::string file = std::filesystem::path(plugin.value).filename();
        plugin.key = file.substr(0, file.find('.')).substr(file.rfind("lib", 0) == 0 ? 3 : 0);
    }
    return plugin;
}

void add_hint(const std::string &text, FileOptions &files) {
    const Arg hint = split_assignment(text);
    if (hint.key.empty() || hint.value.empty()) {
        throw Error("--hint takes KEY=VALUE, as in --hint striping_factor=16");
    }
    if (hint.key.size() >= MPI_MAX_INFO_KEY || hint.value.size() >= MPI_MAX_INFO_VAL) {
        throw Error("this MPI takes a hint's key of at most " + std::to_string(MPI_MAX_INFO_KEY - 1) +
                    " characters, and a value of " + std::to_string(MPI_MAX_INFO_VAL - 1));
    }
    files.hints[hint.key] = hint.value;
}

bool set_switch(const std::string &option, Options &options) {
    const std::map<std::string, bool *> switches = {
        {"--alone", &options.alone},
        {"--verify", &options.verify},
        {"--host-memory", &options.host_memory},
        {"--no-deck-hints", &options.files.ignore_deck_hints},
        {"--force", &options.force},
        {"--quiet", &options.quiet},
        {"--sync-writes", &options.files.sync_writes},
        {"--keep-files", &options.files.keep_files},
    };
    const auto found = switches.find(option);
    return found != switches.end() && (*found->second = true);
}

void set_value(const std::string &option, const std::function<std::string()> &value, Options &options) {
    constexpr double most_passes = 1e6;
    if (option == "--set") {
        if (options.expand.set.emplace_back(split_assignment(value())).key.empty()) {
            throw Error("--set takes NAME=VALUE, as in --set steps=100");
        }
    } else if (option == "--scale-compute") {
        add_scale(option, value(), &Scale::compute, options.expand.scales);
    } else if (option == "--scale-bytes") {
        add_scale(option, value(), &Scale::bytes, options.expand.scales);
    } else if (option == "--scale-iterations") {
        add_scale(option, value(), &Scale::iterations, options.expand.scales);
    } else if (option == "--plugin") {
        options.plugins.push_back(named_plugin(value()));
    } else if (option == "--repeats") {
        options.repeats = std::llround(option_number(option, value(), 1, most_passes, true));
    } else if (option == "--warmup") {
        options.warmup = std::llround(option_number(option, value(), 0, most_passes, true));
    } else if (option == "--stall-timeout") {
        options.stall_seconds = option_number(option, value(), 0, 1e9, false);
    } else if (option == "--time-limit") {
        options.limit_seconds = option_number(option, value(), 0, 1e9, false);
    } else if (option == "--progress") {
        options.progress_seconds = option_number(option, value(), 0, 1e9, false);
    } else if (option == "--hint") {
        add_hint(value(), options.files);
    } else if (option == "--io-dir") {
        options.files.io_dir = value();
    } else if (option == "--json") {
        options.json = value();
    } else if (option == "--csv") {
        options.csv = value();
    } else {
        throw Error("there is no option " + option);
    }
}

} // namespace

std::optional<std::string> help_or_version(const std::vector<std::string> &arguments) {
    for (const std::string &argument : arguments) {
        if (argument == "-h" || argument == "--help") {
            return help_text;
        }
        if (argument == "--version") {
            return std::string("motifdeck-replay ") + version + "\n";
        }
    }
    return std::nullopt;
}

Options parse_options(const std::vector<std::string> &arguments) {
    Options options;
    for (size_t at = 0; at < arguments.size(); ++at) {
        const std::string &argument = arguments[at];
        if (argument.size() < 2 || argument[0] != '-') {
            if (!options.deck.empty()) {
                throw Error("give one deck, not both '" + options.deck + "' and '" + argument +
                            "'; motifdeck mix joins several");
            }
            options.deck = argument;
        } else if (!set_switch(argument, options)) {
            const Arg joined = split_assignment(argument);
            const std::string &option = joined.key.empty() ? argument : joined.key;
            const auto value = [&] {
                const bool follows = at + 1 < arguments.size() && arguments[at + 1].rfind("--", 0) != 0;
                std::string text = !joined.key.empty() ? joined.value : follows ? arguments[++at] : "";
                if (text.empty()) {
                    throw Error(option + " needs a value");
                }
                return text;
            };
            set_value(option, value, options);
        }
    }
    if (options.deck.empty()) {
        throw Error("give a deck, as in: mpirun -n 4 motifdeck-replay run.deck");
    }
    if (!options.json.empty() && options.json == options.csv) {
        throw Error("--json and --csv need different files");
    }
    return options;
}

} // namespace motifdeck
