#include "read/rank_file.hpp"

#include "deck/error.hpp"
#include "trace/file.hpp"

#include <optional>

namespace motifdeck::trace {
namespace {

constexpr uint32_t max_chunk_bytes = 4 << 20;
constexpr uint32_t max_ranks = 1 << 24;

// Null if there is none.
std::unique_ptr<Journal> read_journal(const std::string &path) {
    if (access(path.c_str(), F_OK) != 0) {
        return nullptr;
    }
    auto journal = std::make_unique<Journal>();
    if (!File(path, O_RDONLY).read(journal.get(), sizeof(Journal), 0)) {
        throw Damage("its open chunk, " + path + ", is cut short");
    }
    const Commit &commit = journal->commits[journal->current & 1U];
    uint64_t check = commit.state_check();
    bool fits = true;
    for (size_t column = 0; column < column_count; ++column) {
        fits = fits && commit.used[column] <= column_bytes[column];
        for (uint32_t place = column_start(column); fits && place < column_start(column) + commit.used[column];
             ++place) {
            check += byte_check(place, static_cast<uint8_t>(journal->bytes[place]));
        }
    }
    if (!fits || check != commit.check) {
        throw Damage("its open chunk, " + path + ", fails its checksum");
    }
    return journal;
}

// Nothing if the file ends first.
std::optional<std::string> read_chunk(const File &file, const Header &header, size_t sequence, int64_t offset) {
    ChunkHeader found;
    if (!file.read(&found, sizeof found, offset)) {
        return std::nullopt;
    }
    std::string chunk(std::min(found.bytes, max_chunk_bytes), 0);
    if (!file.read(chunk.data(), chunk.size(), offset + static_cast<int64_t>(sizeof found))) {
        return std::nullopt;
    }
    if (chunk_check(header, sequence, chunk) != found.check) {
        throw Damage("the chunk at byte " + std::to_string(offset) + " fails its checksum");
    }
    return chunk;
}

} // namespace

RankFile::RankFile(const std::string &folder, int64_t rank, const NoteTaker &take)
    : path_(rank_path(folder, rank, file_suffix)) {
    try {
        scan(rank_path(folder, rank, journal_suffix), rank, take);
    } catch (const Damage &damage) {
        refuse(damage);
    } catch (const std::system_error &error) {
        throw Error(error.what());
    }
}

void RankFile::refuse(const Damage &damage) const {
    throw Error(path_ + " is damaged: " + damage.what() + "; copy the whole trace again, or record it again");
}

void RankFile::check_header(bool whole, int64_t rank) const {
    if (!whole) {
        throw Damage("it is empty or cut short");
    }
    if (std::string_view(header_.signature.data(), header_.signature.size()) != magic) {
        throw Damage("it does not begin as a motifdeck trace does");
    }
    if (header_.version > format_version) {
        throw Error(path_ + " has trace version " + std::to_string(header_.version) +
                    ", and this motifdeck reads up to version " + std::to_string(format_version) +
                    "; install a newer motifdeck");
    }
    if (header_.check != header_.own_check() || header_.rank >= header_.ranks || header_.ranks > max_ranks) {
        throw Damage("its header fails its checksum");
    }
    if (header_.rank != rank) {
        throw Damage("it belongs to rank " + std::to_string(header_.rank));
    }
}

void RankFile::scan(const std::string &journal_path, int64_t rank, const NoteTaker &take) {
    const File file(path_, O_RDONLY);
    check_header(file.read(&header_, sizeof header_, 0), rank);
    // The journal comes first: if the program is still running, it can then only be behind the file.
    const std::unique_ptr<Journal> journal = read_journal(journal_path);

    int64_t offset = sizeof header_;
    while (!finished_) {
        const std::optional<std::string> bytes = read_chunk(file, header_, offsets_.size(), offset);
        if (!bytes) {
            break;
        }
        const Chunk chunk(*bytes);
        take_notes(chunk, take);
        finished_ = chunk.last;
        offsets_.push_back(offset);
        offset += static_cast<int64_t>(sizeof(ChunkHeader) + bytes->size());
    }
    if (finished_) {
        if (offset != file.size()) {
            throw Damage("bytes follow its last chunk");
        }
        return;
    }
    if (!journal) {
        throw Damage("it is cut short, and there is no " + journal_path + " to show that the run ended early");
    }
    const Commit &commit = journal->commits[journal->current & 1U];
    if (commit.sequence > offsets_.size()) {
        throw Damage("it is cut short at byte " + std::to_string(offset));
    }
    if (commit.sequence == offsets_.size()) {
        open_chunk_ = ChunkPacker().pack(*journal, commit, header_.timing, max_patterns, false);
        take_notes(Chunk(open_chunk_), take);
    }
}

void RankFile::take_notes(const Chunk &chunk, const NoteTaker &take) {
    const std::string column = chunk.unpack(notes);
    for (ByteReader reader(column); !reader.done();) {
        const auto kind = static_cast<Note>(reader.byte());
        const uint64_t first = reader.varint();
        const uint64_t second = reader.varint();
        if (kind == Note::window) {
            attached_bytes_[first] = static_cast<int64_t>(second);
        }
        take(kind, first, second, reader.text());
    }
}

std::string RankFile::chunk(size_t sequence) const {
    if (sequence == offsets_.size()) {
        return open_chunk_;
    }
    try {
        if (auto bytes = read_chunk(File(path_, O_RDONLY), header_, sequence, offsets_[sequence])) {
            return std::move(*bytes);
        }
    } catch (const std::system_error &error) {
        throw Error(error.what());
    }
    throw Damage("it was cut short while being read");
}

int64_t RankFile::attached_bytes(int64_t window) const {
    const auto found = attached_bytes_.find(window);
    return found == attached_bytes_.end() ? 0 : found->second;
}

} // namespace motifdeck::trace
