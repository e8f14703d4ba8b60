#include "capture/io/workload.hpp"

#include "capture/io/paths.hpp"
#include "capture/settings.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <strings.h>
#include <vector>

namespace motifdeck::pmpi {
namespace {

constexpr std::string_view kernel_folders[] = {"/proc", "/sys", "/dev/hugepages"};
// A program that writes here, or runs here, is using them as its own.
constexpr std::string_view software_folders[] = {
    "/bin",       "/boot",        "/dev",     "/etc",       "/gnu",      "/lib",       "/lib32",       "/lib64",
    "/nix",       "/opt",         "/run",     "/sbin",      "/snap",     "/usr/bin",   "/usr/include", "/usr/lib",
    "/usr/lib64", "/usr/libexec", "/var/lib", "/usr/local", "/usr/sbin", "/var/cache", "/usr/share",   "/var/spool",
};
// Python's modules, and what MPI's own threads use. Files that MPI opens within a call are never seen at all.
constexpr std::string_view library_marks[] = {
    "/site-packages/", "/dist-packages/",    "/__pycache__",    "/lib/python",  "/memfd:",
    "/pmix_dstor_",    "/pmix-gds-",         "/vader_segment.", "/sm_segment.", "/mpich_shar_tmp",
    "/.openmpi/",      "/openmpi-sessions-", "/ompi.",          "/pmix.",       "/prte.",
};
// Reading these is loading the program.
constexpr std::string_view program_endings[] = {".py", ".pyc", ".so", "/pyvenv.cfg"};

struct Surroundings {
    std::string trace_folder;
    // Where the system and interpreters search for programs, libraries, modules and settings.
    std::vector<std::string> searched;
    // Python looks at its script's folder for every import.
    std::string script_folder;
    std::string hidden_at_home;
};
// Never destroyed, as exit handlers may use files.
const Surroundings *surroundings = nullptr;

bool ends_in(std::string_view text, std::string_view end) {
    return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
}

// Opening a file there may be reading data, but looking for one is the business of the system or an interpreter.
bool is_search(std::string_view path, const std::string &working) {
    const Surroundings &around = *surroundings;
    const auto is_searched = [&](const std::string &folder) {
        return (path == folder || lies_in(path, folder)) && working != folder && !lies_in(working, folder);
    };
    // Resolving a name walks through the folders above it.
    return path == "/" || lies_in(working, path) || path == around.script_folder ||
           (path.rfind(around.hidden_at_home, 0) == 0 && working.rfind(around.hidden_at_home, 0) != 0) ||
           std::any_of(around.searched.begin(), around.searched.end(), is_searched);
}

} // namespace

bool records_io() {
    static const char *const setting = std::getenv("MOTIFDECK_IO");
    static const bool wanted = setting == nullptr || (strcasecmp(setting, "no") != 0 && strcasecmp(setting, "0") != 0);
    return wanted;
}

void learn_surroundings(int argc, char **argv) {
    namespace fs = std::filesystem;
    auto *around = new Surroundings;
    surroundings = around;
    const fs::path start = starting_folder();
    std::error_code ignored;
    around->trace_folder = (fs::weakly_canonical(trace_folder(), ignored) / "x").parent_path();
    around->hidden_at_home = setting("HOME") + "/.";

    std::string list = setting("PATH") + ":" + setting("LD_LIBRARY_PATH") + ":" + setting("PYTHONPATH");
    if (argc > 0 && fs::path(argv[0]).filename().string().rfind("python", 0) == 0) {
        char **script = std::find_if(argv, argv + argc, [](const char *word) { return ends_in(word, ".py"); });
        const fs::path program = script != argv + argc ? fs::path(resolved(*script)) : start / "-";
        around->script_folder = program.parent_path();
        list += ":" + (start / argv[0]).lexically_normal().parent_path().string();
    }
    for (size_t begin = 0, end = 0; begin < list.size(); begin = end + 1) {
        end = std::min(list.find(':', begin), list.size());
        const fs::path folder = (fs::path(list.substr(begin, end - begin)) / "x").lexically_normal().parent_path();
        if (folder.is_absolute()) {
            around->searched.push_back(folder);
        }
        if (folder.is_absolute() && folder.filename() == "bin") {
            for (const char *beside : {"lib", "lib64", "etc", "share"}) {
                around->searched.push_back(folder.parent_path() / beside);
            }
        }
    }
}

bool is_workload_file(std::string_view path, FileUse use) {
    const auto holds_it = [&](std::string_view folder) { return path == folder || lies_in(path, folder); };
    const auto marks_it = [&](std::string_view mark) { return path.find(mark) != std::string_view::npos; };
    const auto ends_it = [&](std::string_view end) { return ends_in(path, end); };
    if (path.empty() || surroundings == nullptr ||
        std::any_of(std::begin(kernel_folders), std::end(kernel_folders), holds_it) ||
        std::any_of(std::begin(library_marks), std::end(library_marks), marks_it) ||
        (use != FileUse::write && std::any_of(std::begin(program_endings), std::end(program_endings), ends_it))) {
        return false;
    }
    const std::string working = working_folder();
    const std::string &trace = surroundings->trace_folder;
    if ((holds_it(trace) && working != trace && !lies_in(working, trace)) ||
        (use == FileUse::look_up && is_search(path, working))) {
        return false;
    }
    return use == FileUse::write || (!working.empty() && holds_it(working)) || lies_in(path, "/dev/shm") ||
           std::none_of(std::begin(software_folders), std::end(software_folders), holds_it);
}

bool is_kernel_file(const char *path) {
    return path != nullptr && path[0] == '/' &&
           std::any_of(std::begin(kernel_folders), std::end(kernel_folders),
                       [&](std::string_view folder) { return lies_in(path, folder); });
}

bool may_be_segment(std::string_view path) { return path.substr(0, path.rfind('/')) == "/dev/shm"; }

} // namespace motifdeck::pmpi
