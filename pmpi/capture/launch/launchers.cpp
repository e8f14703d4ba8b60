// Sees to it that a launcher passes the recorder on to its ranks. This runs in the launcher's own process, before its
// main(), so it meets each launch of a job script with that launch's own options and environment.
//
//   mpirun -x LD_PRELOAD=tool.so    ->  mpirun -x LD_PRELOAD=libmotifdeck.so:tool.so
//   mpirun --tune mine.conf         ->  mpirun --tune forward.conf,mine.conf
//   srun --export=NONE              ->  srun --export=LD_PRELOAD,MOTIFDECK_OUT
#include "capture/call.hpp"
#include "capture/complaints.hpp"
#include "capture/launch/preload.hpp"
#include "capture/loader.hpp"
#include "capture/settings.hpp"
#include "encode/undisturbed.hpp"
#include "trace/file.hpp"

#include <algorithm>
#include <strings.h>

namespace motifdeck::pmpi {
namespace {

constexpr std::string_view preload_assignment = "LD_PRELOAD=";

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
    return std::find(choices.begin(), choices.end(), word) != choices.end();
}

std::vector<std::string> comma_parts(const std::string &text) {
    std::vector<std::string> parts;
    for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
        end = text.find(',', start);
        parts.push_back(text.substr(start, end - start));
    }
    return parts;
}

// Those that are set, between commas.
std::string our_variables() {
    std::string names = "LD_PRELOAD";
    for (const char *name : {"MOTIFDECK_OUT", "MOTIFDECK_TIMING", "MOTIFDECK_IO", "MOTIFDECK_STEP"}) {
        names += setting(name).empty() ? "" : std::string(",") + name;
    }
    return names;
}

// `word` is one assignment, or an option with a list of them.
std::string with_preload(std::string word) {
    const size_t at = word.find(preload_assignment);
    if (at == std::string::npos || (at > 0 && std::strchr(",;=", word[at - 1]) == nullptr)) {
        return word;
    }
    const size_t start = at + preload_assignment.size();
    const size_t length = word.find_first_of(",;", start) - start;
    return word.replace(start, length, with_this_library(word.substr(start, length)));
}

// The value of srun's --export.
std::string with_exports(const std::string &list) {
    const std::vector<std::string> parts = comma_parts(list);
    const auto has = [&](const char *word) {
        return std::any_of(parts.begin(), parts.end(),
                           [&](const std::string &part) { return strcasecmp(part.c_str(), word) == 0; });
    };
    return has("NONE") || has("NIL") ? our_variables() : with_preload(has("ALL") ? list : our_variables() + "," + list);
}

// Open MPI 4's files of options. The first to name a variable decides it, and ours takes this process's own value.
std::string with_forwarding_file(const std::string &files) {
    const std::string library = library_of(&preload_assignment);
    const std::string ours = library.substr(0, library.rfind('/') + 1) + "forward.conf";
    if (!trace::exists(ours)) {
        return files;
    }
    for (const std::string &file : comma_parts(files)) {
        const std::string text = trace::exists(file) ? trace::File(file, O_RDONLY).read(1 << 20) : "";
        for (size_t at = text.find(preload_assignment); at != std::string::npos;
             at = text.find(preload_assignment, at + 1)) {
            const size_t line = text.rfind('\n', at) + 1;
            if (text.find('#', line) > at) {
                const size_t start = text.find_first_not_of("\"'", at + preload_assignment.size());
                const std::string others = text.substr(start, text.find_first_of("\"' \t\r\n", start) - start);
                setenv("LD_PRELOAD", with_this_library(others).c_str(), 1);
                return ours + "," + files;
            }
        }
    }
    return files.empty() ? ours : files.rfind(ours, 0) == 0 ? files : ours + "," + files;
}

enum class Launcher { none, open_mpi_4, srun, other };

Launcher launcher_of(std::string_view name) {
    if (name == "srun") {
        return Launcher::srun;
    }
    if (!is_one_of(name.substr(0, name.find('.')), {"mpirun", "mpiexec", "orterun", "prterun"})) {
        return Launcher::none;
    }
    return find_next("orte_submit_job") != nullptr ? Launcher::open_mpi_4 : Launcher::other;
}

std::string rewritten(Launcher launcher, std::string_view two_before, std::string_view before,
                      const std::string &word) {
    if (launcher == Launcher::srun) {
        constexpr std::string_view option = "--export=";
        return before == "--export"         ? with_exports(word)
               : word.rfind(option, 0) == 0 ? std::string(option) + with_exports(word.substr(option.size()))
                                            : word;
    }
    if (launcher == Launcher::open_mpi_4 && is_one_of(before, {"--tune", "-tune", "mca_base_envar_file_prefix"})) {
        return with_forwarding_file(word);
    }
    if (before == "LD_PRELOAD" && is_one_of(two_before, {"-genv", "-env", "--genv", "--env"})) {
        return with_this_library(word);
    }
    if (is_one_of(before, {"-genvlist", "-envlist"})) {
        return our_variables() + "," + word;
    }
    if (is_one_of(word, {"-genvnone", "-envnone"})) {
        return word.substr(0, word.size() - 4) + "list=" + our_variables();
    }
    return is_one_of(before, {"-x", "-genv", "-env", "--genv", "--env", "mca_base_env_list"}) ? with_preload(word)
                                                                                              : word;
}

void adjust_environment(Launcher launcher) {
    if (launcher == Launcher::srun) {
        for (const char *name : {"SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"}) {
            if (!setting(name).empty()) {
                setenv(name, with_exports(setting(name)).c_str(), 1);
            }
        }
    } else if (launcher == Launcher::open_mpi_4) {
        constexpr const char *name = "OMPI_MCA_mca_base_envar_file_prefix";
        if (!setting(name).empty()) {
            setenv(name, with_forwarding_file(setting(name)).c_str(), 1);
        }
    }
}

// The C library gives a constructor the arguments that it will give main().
__attribute__((constructor)) void adjust_launcher(int count, char **words) {
    const Inside inside;
    const trace::Undisturbed undisturbed;
    try {
        const Launcher launcher = trace_folder().empty() ? Launcher::none : launcher_of(program_invocation_short_name);
        if (launcher == Launcher::none) {
            return;
        }
        tell_record(std::string("launcher ") + program_invocation_short_name);
        adjust_environment(launcher);
        for (int index = 1; index < count; ++index) {
            const std::string word =
                rewritten(launcher, index > 1 ? words[index - 2] : "", words[index - 1], words[index]);
            if (char *copy = word != words[index] ? strdup(word.c_str()) : nullptr) {
                words[index] = copy;
            }
        }
    } catch (const std::exception &reason) {
        complain(std::string("the launcher may not pass the recorder on (") + reason.what() + ")");
    }
}

} // namespace
} // namespace motifdeck::pmpi
