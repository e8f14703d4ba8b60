// One rank's files, checked from end to end, and the way to each chunk.
#pragma once

#include "trace/format.hpp"

#include <functional>
#include <map>

namespace motifdeck::trace {

class RankFile {
public:
    using NoteTaker = std::function<void(Note kind, uint64_t first, uint64_t second, std::string_view text)>;

    // Gives each of the file's notes to `take`. Throws Error.
    RankFile(const std::string &folder, int64_t rank, const NoteTaker &take);

    const Header &header() const { return header_; }
    const std::string &path() const { return path_; }
    // Whether the rank was recorded to the end of MPI_Finalize.
    bool finished() const { return finished_; }
    size_t chunks() const { return offsets_.size() + (open_chunk_.empty() ? 0 : 1); }
    std::string chunk(size_t sequence) const;
    // The bytes attached to the rank's nth window; 0 unless it is dynamic.
    int64_t attached_bytes(int64_t window) const;

    [[noreturn]] void refuse(const Damage &damage) const;

private:
    void check_header(bool whole, int64_t rank) const;
    void scan(const std::string &journal_path, int64_t rank, const NoteTaker &take);
    void take_notes(const Chunk &chunk, const NoteTaker &take);

    std::string path_;
    Header header_;
    bool finished_ = false;
    std::vector<int64_t> offsets_;
    // What the journal held, sealed here.
    std::string open_chunk_;
    std::map<uint64_t, int64_t> attached_bytes_;
};

} // namespace motifdeck::trace
