// Version 1 has a file of chunks for each rank. The open chunk of a rank that ended early is a second file, which is
// an image of the writer's memory.
//
// The files, rank-N.trace and rank-N.open, lie in the folder itself, which is one step. Every non-blocking receive has
// its match in the wait, and every member lists its communicator.
#include "deck/base/error.hpp"
#include "read/index.hpp"
#include "trace/pattern.hpp"

namespace motifdeck::trace {
namespace {

struct FileHeader {
    std::array<char, 8> signature;
    uint32_t version;
    uint32_t rank;
    uint32_t ranks;
    uint32_t node;
    uint16_t threads;
    Timing timing;
    uint32_t check;
};

struct ChunkHeader {
    uint32_t bytes;
    uint32_t check;
};
constexpr uint32_t max_version_1_chunk_bytes = 4 << 20;

// Where each column begins among the journal's bytes, and where the last ends.
constexpr std::array<uint32_t, column_count + 1> column_starts = {
    0, 64 << 10, 192 << 10, 704 << 10, 1216 << 10, 1288 << 10, 1328 << 10,
};

struct Journal {
    struct Commit {
        uint64_t sequence;
        uint64_t run;
        uint64_t check;
        std::array<uint32_t, column_count> used;
    };

    const Commit &commit() const { return commits[current & 1U]; }

    uint64_t current;
    std::array<Commit, 2> commits;
    std::array<char, column_starts.back()> bytes;
    std::array<TimeSums, max_patterns> sums;
};

// Null if there is none.
std::unique_ptr<Journal> read_journal(const std::string &path) {
    if (!exists(path)) {
        return nullptr;
    }
    auto journal = std::make_unique<Journal>();
    if (File(path, O_RDONLY).read(journal.get(), sizeof(Journal), 0) != sizeof(Journal)) {
        throw Damage("its open chunk, " + path + ", is cut short");
    }
    const Journal::Commit &commit = journal->commit();
    uint64_t check = commit.run + (commit.sequence << 32U);
    bool fits = true;
    for (size_t column = 0; column < column_count; ++column) {
        const uint32_t start = column_starts[column];
        fits = fits && commit.used[column] <= column_starts[column + 1] - start;
        for (uint64_t place = start; fits && place < start + commit.used[column]; ++place) {
            check += (place + 1) * (static_cast<uint8_t>(journal->bytes[place]) + uint64_t{1});
        }
    }
    if (!fits || check != commit.check) {
        throw Damage("its open chunk, " + path + ", fails its checksum");
    }
    return journal;
}

std::string pack_journal(const Journal &journal, Timing timing) {
    Columns columns;
    for (size_t column = 0; column < column_count; ++column) {
        columns[column] = {&journal.bytes[column_starts[column]], journal.commit().used[column]};
    }
    std::string gaps;
    std::string durations;
    if (timing == Timing::summary) {
        for (const TimeSums &sums : journal.sums) {
            sums.append_means(gaps, durations);
        }
        columns[times] = gaps;
        columns[outliers] = durations;
    }
    return ChunkPacker().pack(columns, journal.commit().run, timing, false);
}

FileHeader read_file_header(const File &file, int64_t rank) {
    FileHeader header{};
    if (file.read(&header, sizeof header, 0) != sizeof header) {
        throw Damage("it is empty or cut short");
    }
    const std::string_view bytes(reinterpret_cast<const char *>(&header), sizeof header - sizeof header.check);
    if (bytes.substr(0, magic.size()) != magic) {
        throw Damage("it does not begin as a motifdeck trace does");
    }
    check_version(file.path(), bytes);
    if (header.check != static_cast<uint32_t>(checksum(bytes)) || header.ranks > max_ranks) {
        throw Damage("its header fails its checksum");
    }
    if (header.rank != rank) {
        throw Damage("it belongs to rank " + std::to_string(header.rank));
    }
    return header;
}

} // namespace

void TraceIndex::read_rank_file(const std::string &path, const std::string &journal_path, int64_t rank_number) {
    const File file(path, O_RDONLY);
    const FileHeader found = read_file_header(file, rank_number);
    Header header;
    header.ranks = found.ranks;
    header.threads = found.threads;
    header.timing = found.timing;
    RankTrace &rank = add_rank(rank_number, path, found.node, header);
    rank.version = 1;
    rank.cancels = true;
    // The journal comes first: if the program is still running, it can then only be behind the file.
    const std::unique_ptr<Journal> journal = read_journal(journal_path);

    int64_t offset = sizeof found;
    for (ChunkHeader next{}; !rank.finished && file.read(&next, sizeof next, offset) == sizeof next;) {
        const int64_t start = offset + static_cast<int64_t>(sizeof next);
        const std::string chunk = file.read(std::min(next.bytes, max_version_1_chunk_bytes), start);
        if (chunk.size() < next.bytes) {
            break;
        }
        if (static_cast<uint32_t>(checksum(chunk, stir(found.check, rank.sealed.size()))) != next.check) {
            throw Damage("the chunk at byte " + std::to_string(offset) + " fails its checksum");
        }
        add_chunk(rank, found.node, chunk);
        rank.sealed.push_back({start, chunk.size()});
        offset = start + next.bytes;
    }
    if (rank.finished) {
        if (offset != file.size()) {
            throw Damage("bytes follow its last chunk");
        }
    } else if (!journal) {
        throw Damage("it is cut short, and there is no " + journal_path + " to show that the run ended early");
    } else if (journal->commit().sequence > rank.sealed.size()) {
        throw Damage("it is cut short at byte " + std::to_string(offset));
    } else if (journal->commit().sequence == rank.sealed.size()) {
        add_chunk(rank, found.node, rank.open.emplace_back(pack_journal(*journal, found.timing)));
    }
}

void TraceIndex::read_version_1(const std::string &folder, const std::vector<int64_t> &found_ranks) {
    for (const int64_t rank : found_ranks) {
        const std::string stem = folder + "/rank-" + std::to_string(rank);
        const std::string path = stem + std::string(sealed_suffix);
        try {
            read_rank_file(path, stem + std::string(open_suffix), rank);
        } catch (const Damage &damage) {
            refuse(path, damage);
        } catch (const std::system_error &error) {
            throw Error(error.what());
        }
    }
    conclude();
}

} // namespace motifdeck::trace
