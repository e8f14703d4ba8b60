#include "importers/otf2/otf2.hpp"

#include "importers/otf2/framing.hpp"
#include "importers/otf2/rank_reader.hpp"

#include <algorithm>
#include <filesystem>
#include <queue>

namespace motifdeck::importers::otf2 {
namespace {

// Keeps the library from printing its errors, which reach the user as one message.
class Quiet {
public:
    Quiet()
        : before_(OTF2_Error_RegisterCallback([](void *, const char *, uint64_t, const char *, OTF2_ErrorCode code,
                                                 const char *, va_list) { return code; },
                                              nullptr)) {}
    Quiet(const Quiet &) = delete;
    Quiet &operator=(const Quiet &) = delete;
    ~Quiet() { OTF2_Error_RegisterCallback(before_, nullptr); }

private:
    OTF2_ErrorCallback before_;
};

class Archive {
public:
    explicit Archive(const std::string &anchor)
        : folder_(std::filesystem::path(anchor).replace_extension()), reader_(nullptr, &OTF2_Reader_Close) {
        check_anchor(anchor);
        reading(anchor, [&] {
            reader_.reset(OTF2_Reader_Open(anchor.c_str()));
            if (!reader_) {
                throw Error("OTF2 " OTF2_VERSION " cannot open it");
            }
            check(OTF2_Reader_SetSerialCollectiveCallbacks(reader_.get()));
            check(OTF2_Reader_GetChunkSize(reader_.get(), &event_chunk_bytes_, &definition_chunk_bytes_));
            check(OTF2_Reader_GetFileSubstrate(reader_.get(), &substrate_));
        });
        if (substrate_ != OTF2_SUBSTRATE_POSIX) {
            throw Error(anchor + " keeps its events in SION containers; motifdeck reads only plain files");
        }
        const std::string path = folder_ + ".def";
        check_chunks(path, definition_chunk_bytes_, false);
        reading(path, [&] {
            definitions = read_definitions(reader_.get());
            for (const std::vector<Location> &threads : definitions.ranks) {
                for (const Location &thread : threads) {
                    check(OTF2_Reader_SelectLocation(reader_.get(), thread.ref));
                    has_local_definitions_ = has_local_definitions_ || exists(file(thread, ".def"));
                }
            }
            check(OTF2_Reader_OpenDefFiles(reader_.get()));
            check(OTF2_Reader_OpenEvtFiles(reader_.get()));
        });
    }

    bool has_rank(int64_t rank) const { return exists(file(definitions.ranks[rank][0], ".evt")); }

    void read_rank(int64_t rank, RankReader &out) {
        std::deque<Records> threads;
        std::vector<std::string> paths;
        for (const Location &thread : definitions.ranks[rank]) {
            const std::string path = file(thread, ".evt");
            if (threads.empty() || thread.events > 0 || exists(path)) {
                check_chunks(path, event_chunk_bytes_, true);
                read_mappings(thread);
                reading(path, [&] { threads.emplace_back(reader_.get(), definitions, thread).peek(); });
                paths.push_back(path);
            }
        }
        const Otf2Record *first = threads[0].peek();
        out.begin(std::min(threads[0].first_tick, first != nullptr ? first->tick : OTF2_UNDEFINED_TIMESTAMP));
        // Each thread's next record, the earliest on top. A thread runs on until it passes the others.
        using Next = std::pair<uint64_t, size_t>;
        std::priority_queue<Next, std::vector<Next>, std::greater<>> waiting;
        for (size_t number = 0; number < threads.size(); ++number) {
            waiting.emplace(0, number);
        }
        while (!waiting.empty()) {
            const size_t number = waiting.top().second;
            waiting.pop();
            const uint64_t until = waiting.empty() ? OTF2_UNDEFINED_TIMESTAMP : waiting.top().first;
            Records &thread = threads[number];
            reading(paths[number], [&] {
                for (const Otf2Record *record = nullptr; (record = thread.peek()) != nullptr; thread.pop()) {
                    if (record->tick > until) {
                        return waiting.emplace(record->tick, number);
                    }
                    out.take(number, *record);
                }
            });
        }
        reading(paths[0], [&] { out.finish(threads[0].last_tick); });
    }

    Definitions definitions;

private:
    static bool exists(const std::string &path) {
        std::error_code unreadable;
        return std::filesystem::exists(path, unreadable);
    }
    std::string file(Location thread, const char *suffix) const {
        return folder_ + "/" + std::to_string(thread.ref) + suffix;
    }

    // A location's own definitions turn its references into global ones, and correct its clock.
    void read_mappings(Location thread) {
        if (!has_local_definitions_) {
            return;
        }
        const std::string path = file(thread, ".def");
        // The library clears a whole chunk for each file that it opens: 16 MiB for each of EZTrace's empty ones.
        if (!check_chunks(path, definition_chunk_bytes_, false)) {
            return;
        }
        reading(path, [&] {
            OTF2_DefReader *local = OTF2_Reader_GetDefReader(reader_.get(), thread.ref);
            uint64_t count = 0;
            check(OTF2_Reader_ReadAllLocalDefinitions(reader_.get(), local, &count));
            check(OTF2_Reader_CloseDefReader(reader_.get(), local));
        });
    }

    Quiet quiet_;
    std::string folder_;
    std::unique_ptr<OTF2_Reader, OTF2_ErrorCode (*)(OTF2_Reader *)> reader_;
    uint64_t event_chunk_bytes_ = 0;
    uint64_t definition_chunk_bytes_ = 0;
    OTF2_FileSubstrate substrate_ = OTF2_SUBSTRATE_POSIX;
    bool has_local_definitions_ = false;
};

} // namespace

std::shared_ptr<Source> read(const std::string &anchor, const Progress &progress) {
    Archive archive(anchor);
    const auto ranks = static_cast<int64_t>(archive.definitions.ranks.size());
    std::vector<int64_t> found;
    for (int64_t rank = 0; rank < ranks; ++rank) {
        if (archive.has_rank(rank)) {
            found.push_back(rank);
        }
    }
    auto log = std::make_unique<Log>();
    log->path = anchor;
    log->set_ranks(ranks, static_cast<int64_t>(found.size()));
    log->info.ranks_per_node = archive.definitions.ranks_per_node;
    log->hides_completions = archive.definitions.from_eztrace;
    Communicators comms(*log, archive.definitions);
    const auto collectives = std::make_shared<Collectives>(*log, archive.definitions.from_eztrace);
    const auto views = std::make_shared<Views>(*log);
    for (const int64_t rank : found) {
        progress("Reading OTF2", rank, ranks);
        RankReader reader(*log, archive.definitions, comms, *collectives, *views, rank);
        archive.read_rank(rank, reader);
    }
    comms.finish();
    collectives->finish();
    views->finish();
    log->amend = [collectives, views](int64_t rank, Event &call, auto &list, auto &recv_list) {
        return is_io(call.op) ? views->amend(call) : collectives->amend(rank, call, list, recv_list);
    };
    return make_source(std::move(log));
}

} // namespace motifdeck::importers::otf2
