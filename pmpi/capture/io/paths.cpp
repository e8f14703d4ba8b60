#include "capture/io/paths.hpp"

#include "encode/undisturbed.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <linux/magic.h>
#include <memory>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <unordered_map>
#include <vector>

namespace motifdeck::pmpi {
namespace {

constexpr uint32_t zfs_magic = 0x2fc12fc1;
constexpr uint32_t xfs_magic = 0x58465342;
constexpr uint32_t local_file_systems[] = {
    EXT4_SUPER_MAGIC, xfs_magic,   BTRFS_SUPER_MAGIC, zfs_magic,
    F2FS_SUPER_MAGIC, TMPFS_MAGIC, RAMFS_MAGIC,       OVERLAYFS_SUPER_MAGIC,
};

struct Folder {
    std::string path;
    uint64_t disk = 0;
};

// By the absolute name that the program gave. Resolving one asks the file system about each of its parts, which would
// multiply the metadata calls of the program that is being measured.
std::unordered_map<std::string, Folder> *known_folders = nullptr;

std::vector<std::string> first_words_of_lines(const char *path) {
    std::vector<std::string> words;
    const std::unique_ptr<FILE, int (*)(FILE *)> file(std::fopen(path, "re"), std::fclose);
    std::string word(PATH_MAX + 1, '\0');
    while (file && std::fscanf(file.get(), "%4096s%*[^\n]", word.data()) == 1) {
        words.emplace_back(word.c_str());
    }
    return words;
}

uint64_t disk_of(const std::string &folder) {
    // Containers on one node have their own host names, but the kernel's boot number is the node's.
    static const auto *const boot = new auto(first_words_of_lines("/proc/sys/kernel/random/boot_id"));
    // A node that serves its disk to the others by NFS shares it.
    static const auto *const served = new auto(first_words_of_lines("/var/lib/nfs/etab"));
    const auto serves = [&](const std::string &top) { return folder == top || lies_in(folder, top); };
    struct statfs system = {};
    struct stat status = {};
    if (boot->empty() || statfs(folder.c_str(), &system) != 0 || stat(folder.c_str(), &status) != 0 ||
        std::count(std::begin(local_file_systems), std::end(local_file_systems),
                   static_cast<uint32_t>(system.f_type)) == 0 ||
        std::any_of(served->begin(), served->end(), serves)) {
        return 0;
    }
    return std::hash<std::string>()(boot->front() + std::to_string(status.st_dev)) | 1U;
}

// Null if it does not exist.
const Folder *find_folder(const std::string &given) {
    constexpr size_t most_known = 4096;
    known_folders = known_folders != nullptr ? known_folders : new std::unordered_map<std::string, Folder>;
    if (const auto found = known_folders->find(given); found != known_folders->end()) {
        return &found->second;
    }
    const trace::Undisturbed undisturbed;
    const std::string path = resolved(given);
    if (path.empty()) {
        return nullptr;
    }
    if (known_folders->size() == most_known) {
        known_folders->clear();
    }
    return &((*known_folders)[given] = {path, disk_of(path)});
}

std::string path_of_descriptor(int fd) {
    std::array<char, PATH_MAX> path;
    const ssize_t length = readlink(("/proc/self/fd/" + std::to_string(fd)).c_str(), path.data(), path.size());
    return {path.data(), static_cast<size_t>(std::max<ssize_t>(0, length))};
}

FileName name_of_path(std::string path) {
    while (path.size() > 1 && path.back() == '/') {
        path.pop_back();
    }
    if (path.empty() || path[0] != '/') {
        return {};
    }
    const size_t after_slash = path.rfind('/') + 1;
    const std::string last = path.substr(after_slash);
    if (last == "." || last == "..") {
        return name_of_path(resolved(path));
    }
    const Folder *folder = find_folder(path.substr(0, after_slash));
    if (folder == nullptr || last.empty()) {
        return {path};
    }
    return {(folder->path == "/" ? "" : folder->path) + "/" + last, folder->disk, folder->path != starting_folder()};
}

} // namespace

FileName name_of_descriptor(int fd) { return name_of_path(path_of_descriptor(fd)); }

FileName name_of_entry(int folder_fd, std::string_view entry) {
    if (entry.empty() || entry[0] == '/') {
        return name_of_path(std::string(entry));
    }
    const std::string folder = folder_fd == AT_FDCWD ? working_folder() : path_of_descriptor(folder_fd);
    return folder.empty() ? FileName() : name_of_path(folder + "/" + std::string(entry));
}

void forget_folders() {
    if (known_folders != nullptr) {
        known_folders->clear();
    }
}

void abandon_folders() { known_folders = nullptr; }

std::string resolved(const std::string &path) {
    const std::unique_ptr<char, void (*)(void *)> real(realpath(path.c_str(), nullptr), std::free);
    return real ? real.get() : "";
}

std::string working_folder() {
    std::array<char, PATH_MAX> path;
    return getcwd(path.data(), path.size()) != nullptr ? path.data() : "";
}

const std::string &starting_folder() {
    static const auto *const folder = new std::string(working_folder());
    return *folder;
}

bool lies_in(std::string_view path, std::string_view folder) {
    return path.size() > folder.size() && path[folder.size()] == '/' && path.substr(0, folder.size()) == folder;
}

} // namespace motifdeck::pmpi
