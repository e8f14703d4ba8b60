// What a job will do to its files, found before it runs.
#pragma once

#include "deck/source.hpp"
#include "io/transfer.hpp"

#include <limits>
#include <mpi.h>
#include <unordered_map>

namespace motifdeck::io {

// An HDF5 file holds more than the deck's bytes, so it is kept apart from a plain file of the same number.
constexpr int64_t file_key(int64_t file, bool hdf5) { return file * 2 + (hdf5 ? 1 : 0); }
constexpr bool is_hdf5(int64_t key) { return key % 2 != 0; }
#ifdef MOTIFDECK_HDF5
constexpr bool has_hdf5 = true;
#else
constexpr bool has_hdf5 = false;
#endif

// For one rank, and then for all. It travels between ranks as bytes.
struct FileFacts {
    static constexpr int64_t never = std::numeric_limits<int64_t>::max();
    enum Trait : int64_t { truncated = 1, resized = 2, appended = 4, renamed = 8, unlinked = 16, viewed = 32 };

    int64_t key = 0;
    int64_t traits = 0;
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
    // How many ranks use the file, and this rank's place among them.
    int64_t users = 1;
    int64_t place = 0;

    bool is(int64_t any_traits) const { return (traits & any_traits) != 0; }
    bool is_written() const { return write_line != never; }
    bool is_input() const { return read_end > write_end || needs_bytes_line < write_line; }
    bool must_exist() const { return is_input() || needs_file_line < create_line; }
    bool changes() const { return is_written() || is(truncated | resized | renamed | unlinked); }
    // An input that is read only here and there gets only those bytes.
    bool is_sparse() const { return read_bytes < (read_end - read_start) / 2; }
    double input_bytes() const;
    void add(const FileFacts &other);
};

struct Survey {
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
Survey survey_rank(const Source &job, int64_t rank);
// Collective. Gives each rank the whole job's facts about its own files, and sets `room_bytes`.
void share_survey(Survey &survey, MPI_Comm job);

} // namespace motifdeck::io
