#include "io/paths.hpp"

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <fcntl.h>
#include <memory>
#include <strings.h>
#include <unistd.h>

namespace motifdeck::pmpi {
namespace {

constexpr std::string_view kernel_folders[] = {"/proc", "/sys"};
// A program that writes here, or runs here, is using them as its own.
constexpr std::string_view software_folders[] = {
    "/bin",         "/boot",    "/etc",       "/gnu",      "/lib",       "/lib32",       "/lib64",     "/nix",
    "/opt",         "/run",     "/sbin",      "/snap",     "/usr/bin",   "/usr/include", "/usr/lib",   "/usr/lib64",
    "/usr/libexec", "/var/lib", "/usr/local", "/usr/sbin", "/var/cache", "/usr/share",   "/var/spool",
};
// Python's modules, and what MPI's own threads use. Files that MPI opens within a call are never seen at all.
constexpr std::string_view library_marks[] = {
    "/site-packages/", "/dist-packages/", "/__pycache__/", "/lib/python",     "/memfd:",    "/pmix_dstor_",
    "/pmix-gds-",      "/vader_segment.", "/sm_segment.",  "/mpich_shar_tmp", "/.openmpi/", "/openmpi-sessions-",
};

bool lies_in(std::string_view path, std::string_view folder) {
    return path.size() > folder.size() && path[folder.size()] == '/' && path.substr(0, folder.size()) == folder;
}

std::string resolved(const std::string &path) {
    const std::unique_ptr<char, void (*)(void *)> real(realpath(path.c_str(), nullptr), std::free);
    return real ? real.get() : "";
}

std::string descriptor_link(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

} // namespace

bool records_io() {
    static const char *const setting = std::getenv("MOTIFDECK_IO");
    static const bool wanted = setting == nullptr || (strcasecmp(setting, "no") != 0 && strcasecmp(setting, "0") != 0);
    return wanted;
}

std::string path_of_descriptor(int fd) {
    std::string path(PATH_MAX, '\0');
    path.resize(std::max<ssize_t>(0, readlink(descriptor_link(fd).c_str(), path.data(), path.size())));
    return path;
}

std::string path_of_entry(int folder_fd, std::string_view name) {
    const size_t after_slash = name.rfind('/') + 1;
    std::string folder = std::string(name.substr(0, after_slash)) + ".";
    if (folder[0] != '/' && folder_fd != AT_FDCWD) {
        folder = descriptor_link(folder_fd) + "/" + folder;
    }
    folder = resolved(folder);
    return folder.empty() ? folder : folder + (folder == "/" ? "" : "/") + std::string(name.substr(after_slash));
}

bool is_workload_file(std::string_view path, bool written, std::string_view trace_folder) {
    const auto holds_it = [&](std::string_view folder) { return lies_in(path, folder); };
    const auto marks_it = [&](std::string_view mark) { return path.find(mark) != std::string_view::npos; };
    if (path.empty() || std::any_of(std::begin(kernel_folders), std::end(kernel_folders), holds_it) ||
        std::any_of(std::begin(library_marks), std::end(library_marks), marks_it)) {
        return false;
    }
    const std::string working_folder = resolved(".");
    if (holds_it(trace_folder) && working_folder != trace_folder && !lies_in(working_folder, trace_folder)) {
        return false;
    }
    return written || std::none_of(std::begin(software_folders), std::end(software_folders), holds_it) ||
           (!working_folder.empty() && holds_it(working_folder));
}

} // namespace motifdeck::pmpi
