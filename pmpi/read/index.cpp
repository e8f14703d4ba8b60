#include "read/index.hpp"

#include "deck/base/error.hpp"
#include "trace/record.hpp"

#include <algorithm>

namespace motifdeck::trace {

void refuse(const std::string &path, const Damage &damage) {
    throw Error(path + " is damaged: " + damage.what() + "; copy the whole trace again, or record it again");
}

void check_version(const std::string &path, std::string_view start) {
    uint32_t version = 0;
    if (start.size() >= magic.size() + sizeof version && start.substr(0, magic.size()) == magic) {
        std::memcpy(&version, start.data() + magic.size(), sizeof version);
    }
    // A larger number is the start of another block, after a torn one.
    if (version > format_version && version <= UINT16_MAX) {
        throw Error(path + " has trace version " + std::to_string(version) +
                    ", and this motifdeck reads up to version " + std::to_string(format_version) +
                    "; install a newer motifdeck");
    }
}

// It keeps no file open, as a trace may have more of them than a process has descriptors.
std::string RankTrace::chunk(size_t number) const {
    if (number >= sealed.size()) {
        return open[number - sealed.size()];
    }
    try {
        std::string bytes = File(*path, O_RDONLY).read(sealed[number].bytes, sealed[number].offset);
        if (bytes.size() == sealed[number].bytes) {
            return bytes;
        }
    } catch (const std::system_error &error) {
        throw Error(error.what());
    }
    throw Damage("it was cut short while being read");
}

RankTrace &TraceIndex::add_rank(int64_t rank, const std::string &path, uint64_t node, const Header &header) {
    if (!ranks.empty() && (header.ranks != info.ranks || header.step != step_)) {
        throw Error(path + " and " + *ranks.begin()->second.path +
                    " are from different runs; keep each trace in a folder of its own");
    }
    if (rank >= header.ranks) {
        throw Damage("a rank is out of range");
    }
    const auto [place, is_new] = ranks.try_emplace(rank);
    if (!is_new) {
        throw Error(path + " has a second rank " + std::to_string(rank) +
                    ": two jobs were recorded as one, since their launcher gave them no names; record them again, "
                    "each with a MOTIFDECK_STEP of its own");
    }
    if (paths_.empty() || paths_.back() != path) {
        paths_.push_back(path);
    }
    step_ = header.step;
    info.ranks = header.ranks;
    info.ranks_per_node = std::max(info.ranks_per_node, ++ranks_on_node_[node]);
    info.threads_per_rank = std::max<int64_t>(info.threads_per_rank, header.threads);
    RankTrace &added = place->second;
    added.rank = rank;
    added.path = &paths_.back();
    added.timing = header.timing;
    return added;
}

void TraceIndex::add_chunk(RankTrace &rank, uint64_t node, std::string_view bytes) {
    const Chunk chunk(bytes);
    rank.finished = rank.finished || chunk.last;
    std::string column(chunk.column_bytes(notes), 0);
    chunk.unpack(notes, column.data());
    for (ByteReader reader(column); !reader.done();) {
        const auto kind = static_cast<Note>(reader.byte());
        const uint64_t first = reader.varint();
        const uint64_t second = reader.varint();
        take_note(rank, node, kind, first, second, reader.text());
    }
}

// Notes of an unknown kind are skipped, so that later releases can add some.
void TraceIndex::take_note(RankTrace &rank, uint64_t node, Note kind, uint64_t first, uint64_t second,
                           std::string_view text) {
    switch (kind) {
    case Note::site:
        site_names.try_emplace(static_cast<uint32_t>(first), text);
        break;
    case Note::file: {
        const std::pair when(rank.rank, ++notes_taken_);
        NamedFile &file = named_files_[file_key(text, first)];
        if (file.first.second == 0 || when < file.first) {
            file = {when, std::string(text)};
        }
        break;
    }
    case Note::omitted: {
        const bool known = first < omitted_names.size();
        int64_t &total = info.omitted[known ? omitted_names[first] : "other_calls"];
        total += static_cast<int64_t>(std::min<uint64_t>(second + 1, INT64_MAX - total));
        info.complete = info.complete && !(known && breaks_matching(static_cast<Omitted>(first)));
        break;
    }
    case Note::threads:
        info.threads_per_rank = std::max<int64_t>(info.threads_per_rank, static_cast<uint32_t>(first));
        break;
    case Note::window:
        rank.attached_bytes[first] = static_cast<int64_t>(second);
        break;
    case Note::group:
        if (groups.count(static_cast<int64_t>(first)) == 0) {
            std::vector<int64_t> members;
            for (ByteReader reader(text); !reader.done();) {
                members.push_back(add_difference(members.empty() ? 0 : members.back(), reader.varint()));
                if (members.back() < 0 || members.back() >= info.ranks) {
                    throw Damage("a rank is out of range");
                }
            }
            groups.try_emplace(static_cast<int64_t>(first), std::move(members));
        }
        break;
    case Note::cancels:
        rank.cancels = true;
        break;
    case Note::barrier:
        wanted_barriers[first % 2] = true;
        break;
    case Note::gpu: {
        std::set<int64_t> &users = ranks_on_gpu_[{node, first}];
        users.insert(rank.rank);
        info.ranks_per_gpu = std::max(info.ranks_per_gpu, static_cast<int64_t>(users.size()));
        break;
    }
    }
}

void TraceIndex::conclude() {
    // The order of blocks in a file is chance, and must not show in the numbers.
    std::map<std::pair<int64_t, int64_t>, int64_t> keys;
    for (const auto &[key, file] : named_files_) {
        keys[file.first] = key;
    }
    for (const auto &[when, key] : keys) {
        file_numbers[key] = static_cast<int64_t>(file_names.size());
        file_names.push_back(std::move(named_files_[key].path));
    }
    named_files_ = {};
    ranks_on_gpu_ = {};

    for (const auto &[number, rank] : ranks) {
        if (!rank.finished) {
            info.complete = false;
            ++info.omitted["unfinished_ranks"];
        }
    }
    if (const int64_t missing = info.ranks - static_cast<int64_t>(ranks.size()); missing > 0) {
        info.omitted["missing_ranks"] = missing;
    }
    if (!info.complete || info.ranks == 1) {
        wanted_barriers = {};
    }
}

} // namespace motifdeck::trace
