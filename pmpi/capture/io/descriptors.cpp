#include "capture/io/descriptors.hpp"

#include "capture/io/workload.hpp"

#include <fcntl.h>
#include <set>
#include <sys/stat.h>
#include <unistd.h>

namespace motifdeck::pmpi {
namespace {

// Linux's default ceiling. Pages of the table that no descriptor reaches cost no memory.
constexpr int most_descriptors = 1 << 20U;

enum class Standing : uint8_t {
    // Not yet looked at. The standard streams are then the launcher's, even where it sends them to files.
    unknown,
    // Not yet looked at, but the program's own whatever its number.
    own,
    folder,
    segment,
    ignored,
    recorded,
};

// Read without the lock, so that calls on sockets and pipes never take it.
std::atomic<Standing> standings[most_descriptors];
std::atomic<int> descriptors_recorded_below{0};

struct DescriptorTable {
    std::vector<std::shared_ptr<OpenFile>> files;
    std::set<std::string> among_segments;
};
// Never destroyed, as exit handlers may use files.
DescriptorTable *the_descriptor_table = nullptr;

DescriptorTable &descriptor_table() {
    the_descriptor_table = the_descriptor_table != nullptr ? the_descriptor_table : new DescriptorTable;
    return *the_descriptor_table;
}

Standing standing_of(int fd) {
    return fd >= 0 && fd < most_descriptors ? standings[fd].load(std::memory_order_relaxed) : Standing::ignored;
}

void set_standing(int fd, Standing standing) {
    if (fd >= 0 && fd < most_descriptors) {
        standings[fd].store(standing, std::memory_order_relaxed);
    }
}

void drop_descriptor(FileLog &log, const std::shared_ptr<OpenFile> &file) {
    if (file && --file->descriptors == 0) {
        file->events.close(log);
    }
}

// Gives the descriptor to `file`, or else the standing `otherwise`. What it had before was closed out of our sight, or
// by dup2.
void assign_descriptor(FileLog &log, int fd, std::shared_ptr<OpenFile> file, Standing otherwise) {
    std::vector<std::shared_ptr<OpenFile>> &files = descriptor_table().files;
    if (file) {
        files.resize(std::max<size_t>(files.size(), fd + 1));
        descriptors_recorded_below = static_cast<int>(files.size());
    }
    set_standing(fd, file ? Standing::recorded : otherwise);
    if (static_cast<size_t>(fd) < files.size()) {
        drop_descriptor(log, std::exchange(files[fd], std::move(file)));
    }
}

Event open_event(int flags, Api api) {
    Event event;
    const int mode = flags & O_ACCMODE;
    event.api = api;
    event.access = mode == O_RDONLY ? Access::read : mode == O_WRONLY ? Access::write : Access::readwrite;
    // O_SYNC includes the bit of O_DSYNC.
    const bool full_sync = (flags & O_SYNC) == O_SYNC;
    for (const auto &[bit, flag] : {std::pair{O_CREAT, Flag::create},
                                    {O_TRUNC, Flag::truncate},
                                    {O_APPEND, Flag::append},
                                    {O_EXCL, Flag::exclusive},
                                    {O_DIRECT, Flag::direct},
                                    {O_DSYNC, full_sync ? Flag::sync : Flag::dsync}}) {
        if ((flags & bit) != 0) {
            event.set(flag);
        }
    }
    return event;
}

void begin_file(FileCall &call, int fd, int flags, Api api, int64_t position, Need need) {
    struct stat status = {};
    if (fd >= most_descriptors || (flags & O_PATH) != 0 || fstat(fd, &status) != 0 ||
        !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))) {
        return set_standing(fd, Standing::ignored);
    }
    if (S_ISDIR(status.st_mode) && need != Need::sync) {
        return set_standing(fd, Standing::folder);
    }
    log_files(call, [&](FileLog &log) {
        Event event = open_event(flags, api);
        if (S_ISDIR(status.st_mode)) {
            event.set(Flag::directory);
        }
        const FileName name = name_of_descriptor(fd);
        // Fortran opens a file for writing too whenever it may, so that alone proves nothing.
        const bool written = event.access == Access::write || (event.access != Access::read && status.st_size == 0);
        if (!is_workload_file(name.path, written ? FileUse::write : FileUse::read)) {
            return assign_descriptor(log, fd, nullptr, Standing::ignored);
        }
        if (may_be_segment(name.path)) {
            if (need != Need::transfer && event.access != Access::write && !is_known_file(name)) {
                return assign_descriptor(log, fd, nullptr, Standing::segment);
            }
            descriptor_table().among_segments.insert(name.path);
        }
        assign_descriptor(log, fd, nullptr, Standing::ignored);
        const auto file = std::make_shared<OpenFile>(event, status.st_blksize);
        file->position = std::max<int64_t>(0, position);
        if (file->events.open(log, event, name)) {
            assign_descriptor(log, fd, file, Standing::ignored);
        }
    });
}

void adopt_descriptor(int fd, Need need, Caller caller, FILE *stream) {
    const KeptErrno kept;
    FileCall call(caller);
    if (in_vfork_child()) {
        return;
    }
    const int flags = fcntl(fd, F_GETFL);
    struct stat status = {};
    if (flags < 0) {
        return;
    }
    if ((fd <= STDERR_FILENO && standing_of(fd) == Standing::unknown) || fstat(fd, &status) != 0 ||
        !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))) {
        return set_standing(fd, Standing::ignored);
    }
    const int creates = (flags & O_ACCMODE) != O_RDONLY ? O_CREAT : 0;
    const int64_t position = stream != nullptr ? ftello(stream) : lseek(fd, 0, SEEK_CUR);
    begin_file(call, fd, flags | creates, stream != nullptr ? Api::stdio : Api::posix, position, need);
}

} // namespace

bool is_recorded(int fd, Need need, Caller caller, FILE *stream) {
    const Standing standing = standing_of(fd);
    if (standing == Standing::ignored || !watching_files()) {
        return false;
    }
    if (standing == Standing::folder    ? need == Need::sync
        : standing == Standing::segment ? need == Need::transfer
                                        : standing != Standing::recorded && need != Need::nothing) {
        adopt_descriptor(fd, need, caller, stream);
    }
    return standing_of(fd) == Standing::recorded;
}

OpenFile *file_at(int fd) {
    const std::vector<std::shared_ptr<OpenFile>> &files = descriptor_table().files;
    return standing_of(fd) == Standing::recorded && static_cast<size_t>(fd) < files.size() ? files[fd].get() : nullptr;
}

bool is_known_file(const FileName &name) { return descriptor_table().among_segments.count(name.path) != 0; }

void note_open(FileCall &call, int fd, int flags, Api api) {
    const KeptErrno kept;
    if (!in_vfork_child()) {
        begin_file(call, fd, flags, api, 0, Need::change);
    }
}

void note_unwatched_open(int fd) {
    // What MPI opens is its own, also when one of its threads uses it later.
    set_standing(fd, this_thread.depth > 0 ? Standing::ignored : Standing::unknown);
}

void note_segment(int fd) { set_standing(fd, Standing::ignored); }

void note_duplicate(int old_fd, int new_fd, Caller caller) {
    if (new_fd < 0 || new_fd == old_fd || new_fd >= most_descriptors) {
        return;
    }
    Standing standing = standing_of(old_fd);
    if (standing == Standing::unknown || standing == Standing::recorded) {
        standing = standing == Standing::unknown && old_fd <= STDERR_FILENO ? Standing::ignored : Standing::own;
    }
    if (!watching_files()) {
        return set_standing(new_fd, this_thread.depth > 0 ? Standing::ignored : standing);
    }
    if (in_vfork_child()) {
        return;
    }
    if (standing_of(old_fd) != Standing::recorded && standing_of(new_fd) != Standing::recorded) {
        return set_standing(new_fd, standing);
    }
    FileCall call(caller);
    log_files(call, [&](FileLog &log) {
        OpenFile *file = file_at(old_fd);
        if (file != nullptr) {
            ++file->descriptors;
        }
        assign_descriptor(log, new_fd, file != nullptr ? file->shared_from_this() : nullptr, standing);
    });
}

void note_flags(int fd, int flags, Caller caller) {
    if (is_recorded(fd, Need::nothing, caller) && !in_vfork_child()) {
        FileCall call(caller);
        with_file(call, fd, [&](FileLog &log, const OpenFile &file) {
            if (file.direct != ((flags & O_DIRECT) != 0)) {
                assign_descriptor(log, fd, nullptr, Standing::own);
            }
        });
    }
}

void share_offsets() {
    if (the_descriptor_table == nullptr) {
        return;
    }
    for (const std::shared_ptr<OpenFile> &file : the_descriptor_table->files) {
        if (file) {
            file->shares_offset = true;
        }
    }
}

void inherit_descriptors() {
    for (int fd = descriptors_recorded_below.exchange(0) - 1; fd >= 0; --fd) {
        if (standing_of(fd) == Standing::recorded) {
            set_standing(fd, Standing::own);
        }
    }
    the_descriptor_table = nullptr;
    OpenFile::abandon_runs();
    FileEvents::abandon_slots();
}

Closing::Closing(int fd, Caller caller) {
    const Standing standing = standing_of(fd);
    if (standing == Standing::unknown || (watching_files() && in_vfork_child())) {
        return;
    }
    if (standing == Standing::recorded && watching_files()) {
        with_file(call_.emplace(caller), fd, [&](FileLog &, OpenFile &) { file_.swap(descriptor_table().files[fd]); });
    }
    set_standing(fd, Standing::unknown);
}

Closing::~Closing() {
    if (call_) {
        log_files(*call_, [&](FileLog &log) { drop_descriptor(log, file_); });
    }
}

} // namespace motifdeck::pmpi
