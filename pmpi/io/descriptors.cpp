#include "io/descriptors.hpp"

#include "io/paths.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace motifdeck::pmpi {
namespace {

// stdio's usual buffer. Smaller calls only copy into it, until one fills it.
constexpr int64_t stream_buffer_bytes = 4096;
constexpr int64_t most_held_bytes = int64_t{1} << 20U;
// Linux's default ceiling. Pages of the table that no descriptor reaches cost no memory.
constexpr int most_descriptors = 1 << 20U;

enum class Standing : uint8_t { unknown, ignored, recorded };

// Read without the lock, so that calls on sockets and pipes never take it.
std::atomic<Standing> standings[most_descriptors];
// A child of vfork shares our memory, but not our descriptors.
std::atomic<pid_t> recording_process{0};

struct DescriptorTable {
    std::vector<std::shared_ptr<OpenFile>> files;
    // Those with a run of stdio calls that is not yet recorded.
    std::vector<std::shared_ptr<OpenFile>> holding;
};

// Never destroyed, as exit handlers may use files.
DescriptorTable &descriptor_table() {
    static auto *const table = new DescriptorTable;
    return *table;
}

Standing standing_of(int fd) {
    return fd >= 0 && fd < most_descriptors ? standings[fd].load(std::memory_order_relaxed) : Standing::ignored;
}

void set_standing(int fd, Standing standing) {
    if (fd >= 0 && fd < most_descriptors) {
        standings[fd].store(standing, std::memory_order_relaxed);
    }
}

bool in_vfork_child() {
    const pid_t owner = recording_process.load(std::memory_order_relaxed);
    return owner != 0 && owner != getpid();
}

void release_all_held(Recorder &recorder) {
    for (const std::shared_ptr<OpenFile> &file : descriptor_table().holding) {
        file->release_held(recorder);
    }
    descriptor_table().holding.clear();
}

void drop_descriptor(Recorder &recorder, const std::shared_ptr<OpenFile> &file) {
    if (file && --file->descriptors == 0) {
        file->events.close(recorder);
    }
}

// Gives the descriptor to `file`, which may be null. What it had before was closed out of our sight, or by dup2.
void assign_descriptor(Recorder &recorder, int fd, std::shared_ptr<OpenFile> file) {
    std::vector<std::shared_ptr<OpenFile>> &files = descriptor_table().files;
    set_standing(fd, file ? Standing::recorded : Standing::ignored);
    if (file || static_cast<size_t>(fd) < files.size()) {
        files.resize(std::max<size_t>(files.size(), fd + 1));
        drop_descriptor(recorder, std::exchange(files[fd], std::move(file)));
    }
}

void begin_file(Call &call, int fd, int flags, Api api, int64_t position) {
    if (in_vfork_child()) {
        return;
    }
    struct stat status = {};
    if (fd >= most_descriptors || !records_io() || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
        (flags & O_PATH) != 0) {
        set_standing(fd, Standing::ignored);
        return;
    }
    record(call, [&](Recorder &recorder) {
        Event event;
        const int mode = flags & O_ACCMODE;
        event.access = mode == O_RDONLY ? Access::read : mode == O_WRONLY ? Access::write : Access::readwrite;
        const std::string path = path_of_descriptor(fd);
        // Fortran opens a file for writing too whenever it may, so that alone proves nothing.
        const bool written = mode == O_WRONLY || (mode == O_RDWR && status.st_size == 0);
        if (!is_workload_file(path, written, recorder.folder())) {
            assign_descriptor(recorder, fd, nullptr);
            return;
        }
        recording_process.store(getpid(), std::memory_order_relaxed);
        const auto file = std::make_shared<OpenFile>(event.access);
        assign_descriptor(recorder, fd, file);
        file->position = std::max<int64_t>(0, position);
        file->appends = (flags & O_APPEND) != 0;
        event.api = api;
        event.file = recorder.file(path);
        for (const auto &[bit, flag] :
             {std::pair{O_CREAT, Flag::create}, {O_TRUNC, Flag::truncate}, {O_APPEND, Flag::append}}) {
            if ((flags & bit) != 0) {
                event.set(flag);
            }
        }
        file->events.open(recorder, event);
    });
}

void adopt_descriptor(int fd, Caller caller, FILE *stream) {
    const KeptErrno kept;
    Call call(caller);
    const int flags = fcntl(fd, F_GETFL);
    struct stat status = {};
    if (flags < 0) {
        return;
    }
    // The standard streams are the launcher's, even where it sends them to files.
    if (fd <= STDERR_FILENO || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) {
        set_standing(fd, Standing::ignored);
        return;
    }
    const int creates = (flags & O_ACCMODE) != O_RDONLY ? O_CREAT : 0;
    const int64_t position = stream != nullptr ? ftello(stream) : lseek(fd, 0, SEEK_CUR);
    begin_file(call, fd, flags | creates, stream != nullptr ? Api::stdio : Api::posix, position);
}

} // namespace

Event OpenFile::access_at(const Recorder &recorder, Op op, int64_t bytes, int64_t start, bool names_place) {
    Event event = events.access(recorder, op, bytes, start, start + bytes, names_place);
    if (appends && op == Op::write) {
        event.offset = none;
    }
    return event;
}

void OpenFile::access(Recorder &recorder, Op op, int64_t bytes, int64_t offset) {
    // Offsets follow from one another, so the held run must take its own first.
    if (held_bytes_ > 0) {
        release_all_held(recorder);
    }
    recorder.add_io(access_at(recorder, op, bytes, offset == none ? position : offset, offset != none));
    position += offset == none ? bytes : 0;
}

void OpenFile::stream_access(Recorder &recorder, const Call &call, Op op, int64_t bytes) {
    unflushed_ = unflushed_ || (op == Op::write && bytes > 0);
    if (bytes >= stream_buffer_bytes) {
        access(recorder, op, bytes, none);
        held_op_ = op;
        return;
    }
    if (bytes <= 0) {
        return;
    }
    if (held_bytes_ > 0 &&
        (op != held_op_ || position != held_start_ + held_bytes_ || held_bytes_ >= most_held_bytes)) {
        release_all_held(recorder);
    }
    if (held_bytes_ == 0) {
        held_op_ = op;
        held_start_ = position;
        descriptor_table().holding.push_back(shared_from_this());
        recorder.release_held_io = release_all_held;
    }
    // Formatting is compute. Only a call that crosses the end of a buffer waits for the file system.
    const int64_t first = op == Op::read ? position + stream_buffer_bytes - 1 : std::max<int64_t>(0, position - 1);
    if (first / stream_buffer_bytes != (first + bytes) / stream_buffer_bytes) {
        held_ticks_ += Clock::ticks() - call.entry_ticks;
    }
    held_bytes_ += bytes;
    position += bytes;
}

void OpenFile::catch_up(Recorder &recorder, const Call &call, int64_t now, Op op) {
    if (now >= 0 && !appends) {
        stream_access(recorder, call, op, now - position);
        position = now;
    }
}

void OpenFile::unget() {
    if (held_bytes_ > 1 && held_op_ == Op::read) {
        --held_bytes_;
    }
    position = std::max<int64_t>(0, position - 1);
}

void OpenFile::flush_stream(Recorder &recorder) {
    if (std::exchange(unflushed_, false)) {
        Event event = events.event(Op::sync);
        event.set(Flag::local);
        recorder.add_io(event);
    }
}

void OpenFile::release_held(Recorder &recorder) {
    Event event = access_at(recorder, held_op_, std::exchange(held_bytes_, 0), held_start_, false);
    // The replay then goes through the buffer, as the calls did.
    event.block = event.stride = stream_buffer_bytes;
    recorder.add_held_io(event, std::exchange(held_ticks_, 0));
}

bool is_recorded(int fd, Caller caller, FILE *stream) {
    if (!watching()) {
        return false;
    }
    if (standing_of(fd) == Standing::unknown) {
        adopt_descriptor(fd, caller, stream);
    }
    return standing_of(fd) == Standing::recorded;
}

OpenFile *file_at(int fd) {
    const std::vector<std::shared_ptr<OpenFile>> &files = descriptor_table().files;
    return standing_of(fd) == Standing::recorded && static_cast<size_t>(fd) < files.size() ? files[fd].get() : nullptr;
}

void note_open(Call &call, int fd, int flags, Api api) {
    const KeptErrno kept;
    begin_file(call, fd, flags, api, 0);
}

void note_unwatched_open(int fd) {
    // What MPI opens is its own, also when one of its threads uses it later.
    set_standing(fd, this_thread.depth > 0 ? Standing::ignored : Standing::unknown);
}

void note_duplicate(int old_fd, int new_fd, Caller caller) {
    if (new_fd < 0 || new_fd == old_fd || new_fd >= most_descriptors) {
        return;
    }
    if (!watching()) {
        set_standing(new_fd, old_fd <= STDERR_FILENO ? Standing::ignored : Standing::unknown);
        return;
    }
    if (in_vfork_child()) {
        return;
    }
    const bool recorded = is_recorded(old_fd, caller);
    const KeptErrno kept;
    Call call(caller);
    record(call, [&](Recorder &recorder) {
        OpenFile *file = recorded ? file_at(old_fd) : nullptr;
        if (file != nullptr) {
            ++file->descriptors;
        }
        assign_descriptor(recorder, new_fd, file != nullptr ? file->shared_from_this() : nullptr);
    });
}

Closing::Closing(int fd, Caller caller) {
    const Standing standing = standing_of(fd);
    if (standing == Standing::unknown || (standing == Standing::recorded && in_vfork_child())) {
        return;
    }
    if (standing == Standing::recorded && watching()) {
        with_file(call_.emplace(caller), fd, [&](Recorder &, OpenFile &) { file_.swap(descriptor_table().files[fd]); });
    }
    set_standing(fd, Standing::unknown);
}

Closing::~Closing() {
    if (call_) {
        const KeptErrno kept;
        record(*call_, [&](Recorder &recorder) { drop_descriptor(recorder, file_); });
    }
}

} // namespace motifdeck::pmpi
