// A name may be missing, or there already, as the rank that makes or removes it may be behind or ahead of this one.
#include "io/names.hpp"

#include <cerrno>
#include <cstdio>
#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

namespace motifdeck::io {
namespace {

void check_name_call(int result, const char *doing) {
    check_system_call(result == 0 || errno == ENOENT || errno == EEXIST || errno == ENOTEMPTY, doing);
}

// Makes `call`, and again if the folder of `path` was missing.
template <class Call>
int within_folder(const std::string &path, Call call) {
    const int result = call();
    if (result == 0 || errno != ENOENT) {
        return result;
    }
    make_parents(path);
    return call();
}

void read_folder(const std::string &path) {
    const std::unique_ptr<DIR, int (*)(DIR *)> folder(opendir(path.c_str()), closedir);
    check_name_call(folder ? 0 : -1, "list");
    while (folder && readdir(folder.get()) != nullptr) {
    }
}

} // namespace

void use_name(JobFiles &files, const Event &event) {
    // A program often looks for a folder before it makes it.
    const bool is_to_be_folder = event.has(Flag::missing) && files.survey().files.count(folder_key(event.file)) != 0;
    const int64_t key = names_folder(event) || is_to_be_folder ? folder_key(event.file) : files.key_of(event.file);
    const std::string path = event.op == Op::mkdir ? files.touch(key, event.folder) : files.path(key, event.folder);
    if (event.op == Op::stat) {
        struct stat status = {};
        check_name_call(stat(path.c_str(), &status), "stat");
    } else if (event.op == Op::unlink) {
        check_name_call(unlink(path.c_str()), "remove");
    } else if (event.op == Op::mkdir) {
        check_name_call(within_folder(path, [&] { return mkdir(path.c_str(), S_IRWXU); }), "make a folder for");
    } else if (event.op == Op::rmdir) {
        check_name_call(rmdir(path.c_str()), "remove the folder of");
    } else if (event.op == Op::readdir) {
        read_folder(path);
    } else {
        const std::string target = files.touch(file_key(event.made, kind_of(key)), event.offset);
        check_name_call(within_folder(target, [&] { return std::rename(path.c_str(), target.c_str()); }), "rename");
    }
}

} // namespace motifdeck::io
