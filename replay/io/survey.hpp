// What a job will do to its files, found before it runs.
//
// It ends after 8 million calls that need no new input, or 262,144 files on one rank. Later inputs are then made as
// they are needed, and the results say so. A folder that is listed gets as many entries as it had.
#pragma once

#include "deck/events/source.hpp"
#include "io/transfer.hpp"

#include <limits>
#include <mpi.h>
#include <unordered_map>

namespace motifdeck::io {

// A key tells a file or folder from the others. An HDF5 file holds more than the deck's bytes, so like a folder it is
// kept apart from a plain file of the same number.
enum class FileKind : uint8_t { plain, hdf5, folder };
constexpr int64_t file_key(int64_t file, FileKind kind) { return file * 4 + static_cast<int64_t>(kind); }
constexpr int64_t folder_key(int64_t folder) { return file_key(folder, FileKind::folder); }
constexpr int64_t number_of(int64_t key) { return key / 4; }
constexpr FileKind kind_of(int64_t key) { return static_cast<FileKind>(key % 4); }
constexpr bool is_hdf5(int64_t key) { return kind_of(key) == FileKind::hdf5; }
constexpr bool is_folder(int64_t key) { return kind_of(key) == FileKind::folder; }
#ifdef MOTIFDECK_HDF5
constexpr bool has_hdf5 = true;
#else
constexpr bool has_hdf5 = false;
#endif

inline bool names_folder(const Event &event) {
    return event.has(Flag::directory) || event.op == Op::mkdir || event.op == Op::rmdir || event.op == Op::readdir;
}
inline int64_t key_of_open(const Event &open) {
    const bool hdf5 = open.api == Api::hdf5 && has_hdf5;
    return file_key(open.file, names_folder(open) ? FileKind::folder : hdf5 ? FileKind::hdf5 : FileKind::plain);
}
// The key of a file that is named without being opened.
template <class IsKnown>
int64_t find_key(int64_t file, IsKnown is_known) {
    return file_key(file, is_known(file_key(file, FileKind::hdf5)) ? FileKind::hdf5 : FileKind::plain);
}

// For one rank, and then for all. It travels between ranks as bytes.
struct FileFacts {
    static constexpr int64_t never = std::numeric_limits<int64_t>::max();
    enum Trait : int64_t {
        truncated = 1,
        resized = 2,
        appended = 4,
        renamed = 8,
        unlinked = 16,
        viewed = 32,
        // A rank reads it and then writes it, or uses it and then makes it.
        read_first = 64,
        needed_first = 128,
        // A rank empties it, and then reads more than it has written.
        overread = 256,
    };

    int64_t key = 0;
    int64_t traits = 0;
    int64_t folder = none;
    // Of a folder: the most entries that a listing finds, and how many files the deck names in it.
    int64_t entries = 0;
    int64_t children = 0;
    int64_t read_start = never;
    int64_t read_end = 0;
    int64_t write_end = 0;
    // Each rank counts a byte at most once, as far as it can tell.
    int64_t read_bytes = 0;
    int64_t written_bytes = 0;
    // The first deck line on which a rank writes or makes the file, and on which one needs its bytes or the file itself
    // before it has done so. Lines are the only order that ranks share.
    int64_t write_line = never;
    int64_t create_line = never;
    int64_t needs_bytes_line = never;
    int64_t needs_file_line = never;
    // How many ranks use the file, and this rank's place among them (none for a folder that only holds its folders).
    int64_t users = 1;
    int64_t place = 0;

    bool is(int64_t any_traits) const { return (traits & any_traits) != 0; }
    bool is_written() const { return write_line != never; }
    bool is_input() const {
        return read_end > write_end || is(read_first) || needs_bytes_line < (users == 1 ? never : write_line);
    }
    bool must_exist() const { return is_input() || is(needed_first) || needs_file_line < create_line; }
    bool changes() const { return is_written() || is(truncated | resized | renamed | unlinked); }
    // An input that is read only here and there gets only those bytes.
    bool is_sparse() const { return read_bytes < (read_end - read_start) / 2; }
    double input_bytes() const;
    void add(const FileFacts &other);
};

struct FileSurvey {
    std::unordered_map<int64_t, FileFacts> files;
    // What this rank reads.
    std::unordered_map<int64_t, Stretches> reads;
    int64_t largest_read_bytes = 0;
    int64_t largest_write_bytes = 0;
    // This rank's part of the room that the job needs.
    double room_bytes = 0;
    // The most that this rank's own writes hold at once.
    double peak_bytes = 0;
    // False if the deck is too long to follow to its end.
    bool whole = true;
};

// Throws Error.
FileSurvey survey_rank(const Source &job, int64_t rank);
// Collective. Gives each rank the whole job's facts about its own files, and sets `room_bytes`.
void share_survey(FileSurvey &survey, MPI_Comm job);

} // namespace motifdeck::io
