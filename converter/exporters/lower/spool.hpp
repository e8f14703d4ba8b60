// Notes that a first pass leaves for each rank, kept on disk so that memory does not grow with the run.
#pragma once

#include "spool_file.hpp"

#include <memory>
#include <vector>

namespace motifdeck {

template <class Note>
class Spool {
public:
    explicit Spool(int64_t ranks) : ranks_(ranks) {}

    // All adding comes before any reading.
    void add(int64_t rank, const Note &note) {
        Notes &notes = ranks_[rank];
        notes.recent.push_back(note);
        if (notes.recent.size() < block_notes) {
            return;
        }
        if (!file_) {
            file_ = std::make_unique<SpoolFile>();
        }
        notes.blocks.push_back(file_->append(notes.recent.data(), block_bytes));
        notes.recent.clear();
    }

    std::vector<Note> read(int64_t rank) const {
        const Notes &notes = ranks_[rank];
        std::vector<Note> all(notes.blocks.size() * block_notes);
        for (size_t at = 0; at < notes.blocks.size(); ++at) {
            file_->read(notes.blocks[at], &all[at * block_notes], block_bytes);
        }
        all.insert(all.end(), notes.recent.begin(), notes.recent.end());
        return all;
    }

private:
    static constexpr size_t block_bytes = 4096 / sizeof(Note) * sizeof(Note);
    static constexpr size_t block_notes = block_bytes / sizeof(Note);

    struct Notes {
        std::vector<int64_t> blocks;
        std::vector<Note> recent;
    };

    std::vector<Notes> ranks_;
    std::unique_ptr<SpoolFile> file_;
};

} // namespace motifdeck
