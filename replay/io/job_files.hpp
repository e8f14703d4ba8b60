// One job's files in the scratch folder: their names and contents, their state before each pass, and their checking.
// Between resets, a rank and its workers may use it at once.
#pragma once

#include "io/contents.hpp"
#include "io/open_file.hpp"
#include "io/survey.hpp"

#include <mutex>

namespace motifdeck::io {

class JobFiles {
public:
    JobFiles(std::string folder, size_t job_index, FileSurvey survey);
    void make_noise();

    const FileSurvey &survey() const { return survey_; }
    // Blank if the survey did not reach the file.
    const FileFacts &facts(int64_t key) const;
    // `folder` is the one that the event gives, which only counts if the survey did not reach the file.
    std::string path(int64_t key, int64_t folder = none) const;
    // The same, for a file or folder that the pass may be making.
    std::string touch(int64_t key, int64_t folder);
    // The key of a file that is named without being opened.
    int64_t key_of(int64_t file) const;
    int64_t dataset_bytes(int64_t key) const;

    // Collective. Removes what the last pass made, and makes the input files.
    void reset(MPI_Comm job);
    // Makes what the survey ended too early to see, if the file lacks it. Returns whether it did.
    bool supply_late_input(int64_t key, int64_t end);
    // Returns whether the read could have come from a cache.
    bool count_read(int64_t key, int64_t bytes);
    // Whether a read of this byte must find it, and does not just run past the end of the file by the deck's own doing.
    bool should_hold(int64_t key, int64_t offset) const;

    const char *bytes_of(int64_t key, int64_t offset, int64_t bytes);
    // Throws Error unless `data` is what the file holds at `offset`, or else zeros where `holes` allows. Returns how
    // many bytes were the former.
    int64_t verify(int64_t key, int64_t offset, const char *data, int64_t bytes, bool holes);
    // Reads the stretches back through `fd`, in which the deck's bytes begin at `data_start`.
    int64_t verify_written(int64_t key, const Descriptor &fd, int64_t data_start, const Stretches &written);

private:
    uint64_t salt(int64_t key) const { return mix(salt_, facts(key).is(FileFacts::renamed) ? none : key); }
    int64_t folder_of(int64_t key) const;
    // Whether it is made once and serves all passes.
    bool lasts(int64_t key) const;
    void remove_touched();
    void make_folder(const FileFacts &folder) const;
    void make_input(const FileFacts &file);
    void fill(int64_t key, const Descriptor &fd, int64_t data_start, int64_t start, int64_t end);

    std::string top_;
    std::string prefix_;
    uint64_t salt_;
    FileSurvey survey_;
    bool has_hdf5_;
    bool first_pass_ = true;

    mutable std::recursive_mutex mutex_;
    Contents contents_;
    // With the folder that each lies in.
    std::unordered_map<int64_t, int64_t> touched_;
    std::unordered_map<int64_t, int64_t> known_ends_;
    std::unordered_map<int64_t, int64_t> read_bytes_;
};

} // namespace motifdeck::io
