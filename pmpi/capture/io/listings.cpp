// The wrappers that read folders. One pass through a folder is one event, recorded when it ends.
#include "capture/io/descriptors.hpp"
#include "capture/io/names.hpp"
#include "capture/io/workload.hpp"

#include <cstring>
#include <dirent.h>
#include <fcntl.h>

namespace motifdeck::pmpi {
namespace {

struct Listing {
    FileName name;
    int64_t entries = 0;
    int64_t duration = 0;
    bool begun = true;
};

// A forked child starts afresh, as another thread may have been changing them.
std::map<DIR *, Listing> &listings() {
    static std::map<DIR *, Listing> *table = nullptr;
    static int64_t generation = 0;
    if (std::exchange(generation, FileLog::generation()) != generation || table == nullptr) {
        table = new std::map<DIR *, Listing>;
    }
    return *table;
}
// While it is 0, reading the folders of the system takes no lock.
std::atomic<int64_t> open_listings{0};

void end_listing(FileLog &log, Listing &listing) {
    if (std::exchange(listing.begun, false)) {
        Event event = file_event(Op::readdir);
        event.count = std::exchange(listing.entries, 0);
        log.add_held(event, std::exchange(listing.duration, 0), listing.name);
    }
}

template <class Real>
DIR *opening_folder(Caller caller, const char *path, Real real) {
    if (!watching_files() || is_kernel_file(path) || in_vfork_child()) {
        return real();
    }
    FileCall call(caller);
    DIR *folder = real();
    if (folder == nullptr) {
        if (errno == ENOENT) {
            note_missing(call, AT_FDCWD, path);
        }
        return nullptr;
    }
    log_files(call, [&](FileLog &log) {
        FileName name = name_of_descriptor(dirfd(folder));
        if (is_workload_file(name.path, FileUse::look_up)) {
            listings()[folder] = {std::move(name), 0, log.elapsed()};
            ++open_listings;
        }
    });
    return folder;
}

template <class Real>
auto reading_folder(Caller caller, DIR *folder, Real real) {
    if (open_listings == 0 || !watching_files()) {
        return real();
    }
    FileCall call(caller);
    const auto *entry = real();
    log_files(call, [&](FileLog &log) {
        const auto found = listings().find(folder);
        if (found == listings().end()) {
            return;
        }
        Listing &listing = found->second;
        listing.duration += log.elapsed();
        if (entry == nullptr) {
            return end_listing(log, listing);
        }
        listing.begun = true;
        listing.entries += std::strcmp(entry->d_name, ".") != 0 && std::strcmp(entry->d_name, "..") != 0 ? 1 : 0;
    });
    return const_cast<decltype(real())>(entry);
}

template <class Real>
int closing_folder(Caller caller, DIR *folder, Real real) {
    if (open_listings != 0 && watching_files()) {
        FileCall call(caller);
        log_files(call, [&](FileLog &log) {
            if (auto listing = listings().extract(folder)) {
                --open_listings;
                end_listing(log, listing.mapped());
            }
        });
    }
    const Closing closing(folder != nullptr ? dirfd(folder) : -1, caller);
    return real();
}

template <class Real>
int scanning_folder(Caller caller, const char *path, Real real) {
    if (!watching_files() || is_kernel_file(path)) {
        return real();
    }
    FileCall call(caller);
    const int found = real();
    log_files(call, [&](FileLog &log) {
        const FileName name = found >= 0 ? name_of_entry(AT_FDCWD, path) : FileName();
        if (is_workload_file(name.path, FileUse::look_up)) {
            Event event = file_event(Op::readdir);
            event.count = found;
            log.add(event, name);
        }
    });
    return found;
}

} // namespace

// clang-format off
#define MOTIFDECK_READS_FOLDER(large)                                                                                  \
    MOTIFDECK_LIBC(dirent##large *, readdir##large, (DIR *folder),                                                     \
        return reading_folder(caller, folder, [&] { return next(folder); }))                                           \
    MOTIFDECK_LIBC(int, scandir##large, (const char *path, void *found, void *choose, void *order),                    \
        return scanning_folder(caller, path, [&] { return next(path, found, choose, order); }))
MOTIFDECK_READS_FOLDER()
MOTIFDECK_READS_FOLDER(64)
MOTIFDECK_LIBC(DIR *, opendir, (const char *path), return opening_folder(caller, path, [&] { return next(path); }))
MOTIFDECK_LIBC(DIR *, fdopendir, (int fd), return opening_folder(caller, nullptr, [&] { return next(fd); }))
MOTIFDECK_LIBC(int, closedir, (DIR *folder), return closing_folder(caller, folder, [&] { return next(folder); }))
// clang-format on

} // namespace motifdeck::pmpi
