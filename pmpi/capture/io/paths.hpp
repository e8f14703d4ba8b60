// The one name that all ranks know a file by. Use these only through log_files(), which holds a lock.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace motifdeck::pmpi {

struct FileName {
    // Absolute, and its folders are no symbolic links. Empty if there is no file.
    std::string path;
    // Tells a node's own disk from every other. 0 where nodes share the file system.
    uint64_t disk = 0;
    // False if it lies in the folder that the program started in, or in one that does not exist.
    bool has_folder = false;

    std::string_view folder() const { return std::string_view(path).substr(0, std::max<size_t>(1, path.rfind('/'))); }
};

FileName name_of_descriptor(int fd);
// The entry itself need not exist. `folder_fd` is as in openat.
FileName name_of_entry(int folder_fd, std::string_view entry);
// Call when a folder's name may have come to mean another.
void forget_folders();
// The same in a forked child, where another thread may have been changing them.
void abandon_folders();

// Without symbolic links; empty if it does not exist.
std::string resolved(const std::string &path);
std::string working_folder();
// The working folder when this was first called.
const std::string &starting_folder();
bool lies_in(std::string_view path, std::string_view folder);

} // namespace motifdeck::pmpi
