#include "read/trace_source.hpp"

#include "deck/error.hpp"
#include "read/events.hpp"

namespace motifdeck::trace {
namespace {

class NoEvents : public EventStream {
    const Event *next() override { return nullptr; }
};

class TraceSource : public Source {
public:
    TraceSource(const std::string &folder, const std::vector<int64_t> &ranks, Trace &trace) {
        const RankFile::NoteTaker take = [this](Note kind, uint64_t first, uint64_t, std::string_view text) {
            take_note(kind, first, text);
        };
        std::unordered_map<uint32_t, int64_t> ranks_on_node;
        for (const int64_t rank : ranks) {
            const RankFile &file = files_.try_emplace(rank, folder, rank, take).first->second;
            const RankFile &first = files_.begin()->second;
            if (file.header().ranks != first.header().ranks) {
                throw Error(file.path() + " and " + first.path() + " are from different runs; keep each trace in " +
                            "a folder of its own");
            }
            info_.ranks = file.header().ranks;
            info_.ranks_per_node = std::max(info_.ranks_per_node, ++ranks_on_node[file.header().node]);
            info_.threads_per_rank = std::max<int64_t>(info_.threads_per_rank, file.header().threads);
            trace.summary_timing = trace.summary_timing || file.header().timing == Timing::summary;
            if (!file.finished()) {
                trace.unfinished_ranks.push_back(rank);
                info_.complete = false;
                ++info_.omitted["unfinished_ranks"];
            }
        }
        const int64_t missing = info_.ranks - static_cast<int64_t>(files_.size());
        if (missing > 0 && trace.unfinished_ranks.empty()) {
            int64_t rank = 0;
            while (files_.count(rank) != 0) {
                ++rank;
            }
            throw Error(rank_path(folder, rank, file_suffix) + " is missing (the folder lacks " +
                        std::to_string(missing) + " of " + std::to_string(info_.ranks) +
                        " ranks); gather every node's files into it, or record to a shared file system");
        }
        if (missing > 0) {
            info_.omitted["missing_ranks"] = missing;
        }
    }

    const RunInfo &info() const override { return info_; }
    bool is_thread_safe() const override { return true; }

    std::unique_ptr<EventStream> events(int64_t rank) const override {
        const auto found = files_.find(rank);
        return found == files_.end() ? std::make_unique<NoEvents>() : rank_events(found->second, file_numbers_);
    }

    std::string site_name(uint32_t site) const override {
        const auto found = site_names_.find(site);
        return found == site_names_.end() ? std::string() : found->second;
    }

    std::string file_name(int64_t file) const override {
        return static_cast<size_t>(file) < file_names_.size() ? file_names_[file] : std::string();
    }

private:
    // Notes of an unknown kind are skipped, so that later releases can add some.
    void take_note(Note kind, uint64_t number, std::string_view text) {
        if (kind == Note::site) {
            site_names_.try_emplace(static_cast<uint32_t>(number), text);
        } else if (kind == Note::file) {
            if (file_numbers_.try_emplace(file_key(text), file_names_.size()).second) {
                file_names_.emplace_back(text);
            }
        } else if (kind == Note::omitted) {
            const bool known = number < omitted_names.size();
            ++info_.omitted[std::string(known ? omitted_names[number] : "other_calls")];
            info_.complete = info_.complete && !(known && breaks_matching(static_cast<Omitted>(number)));
        } else if (kind == Note::threads) {
            info_.threads_per_rank = std::max<int64_t>(info_.threads_per_rank, static_cast<uint32_t>(number));
        }
    }

    RunInfo info_;
    std::map<int64_t, RankFile> files_;
    FileNumbers file_numbers_;
    std::vector<std::string> file_names_;
    std::unordered_map<uint32_t, std::string> site_names_;
};

} // namespace

Trace open_trace(const std::string &folder, const std::vector<int64_t> &ranks) {
    Trace trace;
    trace.source = std::make_shared<TraceSource>(folder, ranks, trace);
    return trace;
}

} // namespace motifdeck::trace
