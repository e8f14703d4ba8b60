#include "io/job_files.hpp"

#include "together.hpp"

#include <array>
#include <charconv>
#include <climits>
#include <fcntl.h>
#include <filesystem>
#include <sys/stat.h>
#include <unistd.h>

namespace motifdeck::io {
namespace {

constexpr int64_t untimed_call_bytes = int64_t{4} << 20U;

} // namespace

JobFiles::JobFiles(std::string folder, size_t job_index, FileSurvey survey)
    : top_(std::move(folder)), prefix_("/job" + std::to_string(job_index + 1)), salt_(mix(0, job_index)),
      survey_(std::move(survey)), has_hdf5_(std::any_of(survey_.files.begin(), survey_.files.end(),
                                                        [](const auto &file) { return is_hdf5(file.first); })) {}

void JobFiles::make_noise() {
    if (!survey_.files.empty()) {
        contents_.reserve(std::max(survey_.largest_write_bytes, untimed_call_bytes));
    }
}

const FileFacts &JobFiles::facts(int64_t key) const {
    static const FileFacts blank;
    const auto found = survey_.files.find(key);
    return found != survey_.files.end() ? found->second : blank;
}

int64_t JobFiles::folder_of(int64_t key) const {
    const int64_t surveyed = facts(key).folder;
    if (surveyed != none || survey_.whole) {
        return surveyed;
    }
    const std::lock_guard lock(mutex_);
    const auto found = touched_.find(key);
    return found != touched_.end() ? found->second : none;
}

// A storm of metadata calls spends a tenth of its time here if each name is a string of its own.
std::string JobFiles::path(int64_t key, int64_t folder) const {
    std::array<char, PATH_MAX> names;
    char *start = names.end();
    const auto put = [&](std::string_view text) {
        if (text.size() > static_cast<size_t>(start - names.begin())) {
            throw Error("folder " + std::to_string(number_of(key)) +
                        " lies within itself, or too deep in other folders");
        }
        start = std::copy_backward(text.begin(), text.end(), start);
    };
    const int64_t known = folder_of(key);
    for (int64_t at = known != none ? known : folder;; at = folder_of(key)) {
        std::array<char, 20> digits;
        put(is_hdf5(key) ? ".h5" : "");
        put({digits.data(),
             static_cast<size_t>(std::to_chars(digits.begin(), digits.end(), number_of(key)).ptr - digits.data())});
        put(is_folder(key) ? "-folder" : "-file");
        put(prefix_);
        if (at == none) {
            break;
        }
        key = folder_key(at);
    }
    put(top_);
    return {start, names.end()};
}

std::string JobFiles::touch(int64_t key, int64_t folder) {
    const std::lock_guard lock(mutex_);
    touched_.emplace(key, folder);
    return path(key, folder);
}

int64_t JobFiles::key_of(int64_t file) const {
    if (survey_.whole && !has_hdf5_) {
        return file_key(file, FileKind::plain);
    }
    const std::lock_guard lock(mutex_);
    return find_key(file, [&](int64_t key) { return survey_.files.count(key) + touched_.count(key) > 0; });
}

int64_t JobFiles::dataset_bytes(int64_t key) const {
    // Where the survey has not seen all, the dataset is large and mostly a hole.
    constexpr int64_t roomy_bytes = int64_t{1} << 40U;
    return std::max({facts(key).read_end, facts(key).write_end, survey_.whole ? 0 : roomy_bytes});
}

bool JobFiles::lasts(int64_t key) const {
    for (;; key = folder_key(facts(key).folder)) {
        const FileFacts &file = facts(key);
        if (!file.must_exist() || file.changes()) {
            return false;
        }
        if (file.folder == none) {
            return true;
        }
    }
}

void JobFiles::remove_touched() {
    for (const auto &[key, folder] : touched_) {
        const std::string doomed = lasts(key) ? "" : path(key, folder);
        if (!doomed.empty() && unlink(doomed.c_str()) != 0 && is_folder(key)) {
            // Other ranks may be removing the same entries.
            std::error_code fault;
            do {
                std::filesystem::remove_all(doomed, fault);
            } while (fault == std::errc::no_such_file_or_directory || fault == std::errc::directory_not_empty);
        }
    }
    touched_.clear();
}

void JobFiles::make_folder(const FileFacts &folder) const {
    const std::string inside = path(folder.key) + "/";
    make_parents(inside);
    // Listing it must take as long, so it gets the entries that the deck never names.
    for (int64_t entry = folder.children + folder.place; entry < folder.entries; entry += folder.users) {
        const Descriptor made(inside + "entry" + std::to_string(entry), O_WRONLY | O_CREAT);
    }
}

void JobFiles::reset(MPI_Comm job) {
    const auto is_due = [&](const FileFacts &file) {
        return file.must_exist() && file.place != none && (first_pass_ || !lasts(file.key));
    };
    MPI_Barrier(job);
    together(job, [&] {
        for (const auto &[key, file] : survey_.files) {
            // Refuses a folder that lies within itself.
            if (first_pass_ && is_folder(key)) {
                path(key);
            }
        }
        remove_touched();
    });
    together(job, [&] {
        for (const auto &[key, file] : survey_.files) {
            if (is_due(file) && is_folder(key)) {
                make_folder(file);
            }
        }
    });
    together(job, [&] {
        for (const auto &[key, file] : survey_.files) {
            if (is_due(file) && file.place == 0 && is_hdf5(key)) {
                open_hdf5(path(key), Event(), MPI_COMM_SELF, {}, dataset_bytes(key))->close();
            }
        }
    });
    together(job, [&] {
        for (const auto &[key, file] : survey_.files) {
            if (is_due(file) && !is_folder(key)) {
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
    read_bytes_.clear();
    first_pass_ = false;
}

void JobFiles::make_input(const FileFacts &file) {
    const Descriptor fd(path(file.key), O_WRONLY);
    if (!file.is_input()) {
        return;
    }
    int64_t data_start = 0;
    if (is_hdf5(file.key)) {
        const auto opened = open_hdf5(path(file.key), Event(), MPI_COMM_SELF, {}, 0);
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
    const std::lock_guard lock(mutex_);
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

bool JobFiles::count_read(int64_t key, int64_t bytes) {
    const std::lock_guard lock(mutex_);
    const FileFacts &file = facts(key);
    return file.is_written() || (read_bytes_[key] += bytes) > (file.read_end - file.read_start) / file.users;
}

bool JobFiles::should_hold(int64_t key, int64_t offset) const {
    const FileFacts &file = facts(key);
    const bool shrinks = file.is(FileFacts::truncated | FileFacts::resized | FileFacts::renamed | FileFacts::unlinked);
    return survey_.whole && (file.users == 1 ? !file.is(FileFacts::overread) : offset < file.write_end || !shrinks);
}

const char *JobFiles::bytes_of(int64_t key, int64_t offset, int64_t bytes) {
    const std::lock_guard lock(mutex_);
    return contents_.at(salt(key), offset, bytes);
}

int64_t JobFiles::verify(int64_t key, int64_t offset, const char *data, int64_t bytes, bool holes) {
    const char *expected = bytes_of(key, offset, bytes);
    if (std::memcmp(data, expected, bytes) == 0) {
        return bytes;
    }
    int64_t right = 0;
    for (int64_t at = 0; at < bytes; ++at) {
        if (data[at] != expected[at] && (!holes || data[at] != 0)) {
            throw Error("byte " + std::to_string(offset + at) + " of file " + std::to_string(number_of(key)) +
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
