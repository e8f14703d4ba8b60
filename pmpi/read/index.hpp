// What opening a trace finds out: where each rank's chunks are, and all that their notes say.
//
// Opening a trace verifies every checksum, and finds one of these:
//
//   Every rank has finished                             Complete.
//   A rank has not, and its node has an .open file      Incomplete, and read to its last draft. Torn blocks are passed
//                                                       over, and a rank that lacks one ends there.
//   A rank has no header, and another is incomplete     Incomplete, with missing_ranks.
//   Any other missing, cut, changed or extra bytes, a   An error that names the file.
//   rank twice, files of two steps, a newer version
#pragma once

#include "deck/events/comms.hpp"
#include "deck/events/source.hpp"
#include "trace/blocks.hpp"

#include <deque>
#include <set>
#include <unordered_map>

namespace motifdeck::trace {

[[noreturn]] void refuse(const std::string &path, const Damage &damage);
// Throws if `start`, a file's first bytes, shows that a later release wrote it.
void check_version(const std::string &path, std::string_view start);

struct RankTrace {
    struct Place {
        int64_t offset;
        size_t bytes;
    };

    size_t chunks() const { return sealed.size() + open.size(); }
    std::string chunk(size_t number) const;

    int64_t rank = 0;
    const std::string *path = nullptr;
    uint32_t version = format_version;
    Timing timing = Timing::each;
    // Whether the rank was recorded to the end of MPI_Finalize.
    bool finished = false;
    // Whether any request may turn out to be cancelled, and not only one that is marked as unsettled.
    bool cancels = false;
    std::vector<Place> sealed;
    // The chunks that follow, which a rank that ended early had not sealed.
    std::vector<std::string> open;
    // The bytes attached to the rank's dynamic windows, by their order of creation.
    std::map<uint64_t, int64_t> attached_bytes;
};

class TraceIndex {
public:
    // These check every byte of the files. They throw Error.
    void read_version_1(const std::string &folder, const std::vector<int64_t> &found_ranks);
    // `nodes` are the files' paths, without the suffix.
    void read_nodes(const std::vector<std::string> &nodes);

    RunInfo info;
    // By the `count` of an implied barrier.
    std::array<bool, 2> wanted_barriers{};
    std::map<int64_t, RankTrace> ranks;
    // The job's file numbers, by their key.
    std::unordered_map<int64_t, int64_t> file_numbers;
    std::vector<std::string> file_names;
    std::unordered_map<uint32_t, std::string> site_names;
    std::unordered_map<int64_t, SharedRanks> groups;

private:
    struct NamedFile {
        // The lowest rank that names it, and when it did.
        std::pair<int64_t, int64_t> first;
        std::string path;
    };

    RankTrace &add_rank(int64_t rank, const std::string &path, uint64_t node, const Header &header);
    void add_chunk(RankTrace &rank, uint64_t node, std::string_view bytes);
    void take_note(RankTrace &rank, uint64_t node, Note kind, uint64_t first, uint64_t second, std::string_view text);
    void read_rank_file(const std::string &path, const std::string &journal_path, int64_t rank);
    void read_node(const std::string &path, const std::string &open_path, uint64_t node);
    void conclude();

    std::deque<std::string> paths_;
    uint64_t step_ = 0;
    std::unordered_map<uint64_t, int64_t> ranks_on_node_;
    std::map<std::pair<uint64_t, uint64_t>, std::set<int64_t>> ranks_on_gpu_;
    std::unordered_map<int64_t, NamedFile> named_files_;
    int64_t notes_taken_ = 0;
};

} // namespace motifdeck::trace
