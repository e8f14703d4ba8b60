#include "io/job_files.hpp"

#include "together.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace motifdeck::io {
namespace {

constexpr int64_t untimed_call_bytes = int64_t{4} << 20U;

} // namespace

JobFiles::JobFiles(const std::string &folder, size_t job_index, Survey survey)
    : prefix_(folder + "/job" + std::to_string(job_index + 1) + "-file"), salt_(mix(0, job_index)),
      survey_(std::move(survey)) {
    if (!survey_.files.empty()) {
        contents_.reserve(std::max(survey_.largest_write_bytes, untimed_call_bytes));
    }
}

const FileFacts &JobFiles::facts(int64_t key) const {
    static const FileFacts blank;
    const auto found = survey_.files.find(key);
    return found != survey_.files.end() ? found->second : blank;
}

std::string JobFiles::path(int64_t key) const {
    return prefix_ + std::to_string(key >> 1) + (is_hdf5(key) ? ".h5" : "");
}

int64_t JobFiles::key_of(int64_t file) const {
    const int64_t hdf5 = file_key(file, true);
    return file_key(file, survey_.files.count(hdf5) + touched_.count(hdf5) > 0);
}

int64_t JobFiles::dataset_bytes(int64_t key) const {
    // Where the survey has not seen all, the dataset is large and mostly a hole.
    constexpr int64_t roomy_bytes = int64_t{1} << 40U;
    return std::max({facts(key).read_end, facts(key).write_end, survey_.whole ? 0 : roomy_bytes});
}

void JobFiles::reset(MPI_Comm job) {
    const auto lasts = [&](const FileFacts &file) { return file.must_exist() && !file.changes(); };
    const auto is_due = [&](const FileFacts &file) { return file.must_exist() && (first_pass_ || !lasts(file)); };
    MPI_Barrier(job);
    together(job, [&] {
        for (const int64_t key : std::exchange(touched_, {})) {
            if (!lasts(facts(key))) {
                unlink(path(key).c_str());
            }
        }
    });
    together(job, [&] {
        for (const auto &[key, file] : survey_.files) {
            if (is_due(file) && file.place == 0 && is_hdf5(key)) {
                open_hdf5(path(key), Event(), MPI_COMM_SELF, dataset_bytes(key))->close();
            }
        }
    });
    together(job, [&] {
        for (const auto &[key, file] : survey_.files) {
            if (is_due(file)) {
                make_input(file);
            }
        }
    });
    // An input should come from storage, as it did for the program.
    together(job, [&] {
        for (const auto &[key, file] : survey_.files) {
            if (file.is_input()) {
                posix_fadvise(Descriptor(path(key), O_RDONLY).get(), 0, 0, POSIX_FADV_DONTNEED);
            }
        }
    });
    known_ends_.clear();
    first_pass_ = false;
}

void JobFiles::make_input(const FileFacts &file) {
    const Descriptor fd(path(file.key), O_WRONLY);
    if (!file.is_input()) {
        return;
    }
    int64_t data_start = 0;
    if (is_hdf5(file.key)) {
        const auto opened = open_hdf5(path(file.key), Event(), MPI_COMM_SELF, 0);
        data_start = opened->data_start();
        opened->close();
    }
    if (file.is_sparse()) {
        for (const auto &[start, end] : survey_.reads[file.key].all()) {
            fill(file.key, fd, data_start, start, end);
        }
    } else {
        const int64_t part = (file.read_end - file.read_start + file.users - 1) / file.users;
        const int64_t start = file.read_start + file.place * part;
        fill(file.key, fd, data_start, start, std::min(start + part, file.read_end));
    }
    check_system_call(fdatasync(fd.get()) == 0, "sync");
}

void JobFiles::fill(int64_t key, const Descriptor &fd, int64_t data_start, int64_t start, int64_t end) {
    for (int64_t at = start; at < end; at += untimed_call_bytes) {
        const int64_t bytes = std::min(untimed_call_bytes, end - at);
        fd.move(true, const_cast<char *>(bytes_of(key, at, bytes)), bytes, data_start + at);
    }
}

bool JobFiles::supply_late_input(int64_t key, int64_t end) {
    struct stat status = {};
    int64_t &known_end = known_ends_[key];
    if (end <= std::max(known_end, facts(key).read_end) || is_hdf5(key) || stat(path(key).c_str(), &status) != 0) {
        return false;
    }
    known_end = std::max<int64_t>(end, status.st_size);
    if (status.st_size >= end) {
        return false;
    }
    fill(key, Descriptor(path(key), O_WRONLY), 0, status.st_size, end);
    return true;
}

int64_t JobFiles::verify(int64_t key, int64_t offset, const char *data, int64_t bytes, bool holes) {
    const char *expected = bytes_of(key, offset, bytes);
    if (std::memcmp(data, expected, bytes) == 0) {
        return bytes;
    }
    int64_t right = 0;
    for (int64_t at = 0; at < bytes; ++at) {
        if (data[at] != expected[at] && (!holes || data[at] != 0)) {
            throw Error("byte " + std::to_string(offset + at) + " of file " + std::to_string(key >> 1) +
                        " is not what was written there");
        }
        right += data[at] != 0 ? 1 : 0;
    }
    return right;
}

int64_t JobFiles::verify_written(int64_t key, const Descriptor &fd, int64_t data_start, const Stretches &written) {
    const FileFacts &file = facts(key);
    const bool may_be_cut = file.is(FileFacts::resized) || (file.is(FileFacts::truncated) && file.users > 1);
    std::vector<char> data;
    int64_t right = 0;
    for (const auto &[start, end] : written.all()) {
        for (int64_t at = start; at < end; at += untimed_call_bytes) {
            data.assign(std::min(untimed_call_bytes, end - at), 0);
            const auto bytes = static_cast<int64_t>(data.size());
            fd.move(false, data.data(), bytes, data_start + at);
            right += verify(key, at, data.data(), bytes, may_be_cut);
        }
    }
    return right;
}

} // namespace motifdeck::io
