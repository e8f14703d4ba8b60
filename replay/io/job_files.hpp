// One job's files in the scratch folder: their names and contents, their state before each pass, and their checking.
#pragma once

#include "io/contents.hpp"
#include "io/open_file.hpp"
#include "io/survey.hpp"

#include <unordered_set>

namespace motifdeck::io {

class JobFiles {
public:
    JobFiles(const std::string &folder, size_t job_index, Survey survey);

    const Survey &survey() const { return survey_; }
    // Blank if the survey did not reach the file.
    const FileFacts &facts(int64_t key) const;
    std::string path(int64_t key) const;
    // The key of a file that is named without being opened.
    int64_t key_of(int64_t file) const;
    int64_t dataset_bytes(int64_t key) const;

    // Collective. Removes what the last pass made, and makes the input files.
    void reset(MPI_Comm job);
    // Notes a file that a pass may have made.
    void touch(int64_t key) { touched_.insert(key); }
    // Makes what the survey ended too early to see, if the file lacks it. Returns whether it did.
    bool supply_late_input(int64_t key, int64_t end);

    const char *bytes_of(int64_t key, int64_t offset, int64_t bytes) { return contents_.at(salt(key), offset, bytes); }
    // Throws Error unless `data` is what the file holds at `offset`, or else zeros where `holes` allows. Returns how
    // many bytes were the former.
    int64_t verify(int64_t key, int64_t offset, const char *data, int64_t bytes, bool holes);
    // Reads the stretches back through `fd`, in which the deck's bytes begin at `data_start`.
    int64_t verify_written(int64_t key, const Descriptor &fd, int64_t data_start, const Stretches &written);

private:
    uint64_t salt(int64_t key) const { return mix(salt_, facts(key).is(FileFacts::renamed) ? none : key); }
    void make_input(const FileFacts &file);
    void fill(int64_t key, const Descriptor &fd, int64_t data_start, int64_t start, int64_t end);

    std::string prefix_;
    uint64_t salt_;
    Survey survey_;
    Contents contents_;
    std::unordered_set<int64_t> touched_;
    std::unordered_map<int64_t, int64_t> known_ends_;
    bool first_pass_ = true;
};

} // namespace motifdeck::io
