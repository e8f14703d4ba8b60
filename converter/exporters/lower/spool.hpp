// Notes that a first pass leaves for each rank, kept on disk so that memory does not grow with the run.
#pragma once

#include "deck/error.hpp"

#include <cerrno>
#include <cstdio>
#include <cstring>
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
            file_.reset(std::tmpfile());
        }
        check(file_ && std::fwrite(notes.recent.data(), block_bytes, 1, file_.get()) == 1);
        notes.blocks.push_back(blocks_++);
        notes.recent.clear();
    }

    std::vector<Note> read(int64_t rank) const {
        const Notes &notes = ranks_[rank];
        std::vector<Note> all(notes.blocks.size() * block_notes);
        for (size_t at = 0; at < notes.blocks.size(); ++at) {
            check(std::fseek(file_.get(), notes.blocks[at] * block_bytes, SEEK_SET) == 0 &&
                  std::fread(&all[at * block_notes], block_bytes, 1, file_.get()) == 1);
        }
        all.insert(all.end(), notes.recent.begin(), notes.recent.end());
        return all;
    }

private:
    static constexpr size_t block_bytes = 4096 / sizeof(Note) * sizeof(Note);
    static constexpr size_t block_notes = block_bytes / sizeof(Note);

    struct Notes {
        std::vector<size_t> blocks;
        std::vector<Note> recent;
    };
    struct Close {
        void operator()(std::FILE *file) const { std::fclose(file); }
    };

    static void check(bool worked) {
        if (!worked) {
            throw Error(std::string("cannot use a temporary file: ") + std::strerror(errno));
        }
    }

    std::vector<Notes> ranks_;
    std::unique_ptr<std::FILE, Close> file_;
    size_t blocks_ = 0;
};

} // namespace motifdeck
