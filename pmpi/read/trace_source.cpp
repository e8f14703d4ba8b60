#include "read/trace_source.hpp"

#include "deck/base/error.hpp"
#include "read/events.hpp"

namespace motifdeck::trace {
namespace {

class NoEvents : public EventStream {
    const Event *next() override { return nullptr; }
};

class TraceSource : public Source {
public:
    const RunInfo &info() const override { return index.info; }
    bool is_thread_safe() const override { return true; }

    std::unique_ptr<EventStream> events(int64_t rank) const override {
        const auto found = index.ranks.find(rank);
        return found == index.ranks.end() ? std::make_unique<NoEvents>() : rank_events(index, found->second);
    }

    std::string site_name(uint32_t site) const override {
        const auto found = index.site_names.find(site);
        return found == index.site_names.end() ? std::string() : found->second;
    }

    std::string file_name(int64_t file) const override {
        return static_cast<size_t>(file) < index.file_names.size() ? index.file_names[file] : std::string();
    }

    TraceIndex index;
};

Trace describe(const std::shared_ptr<TraceSource> &source) {
    Trace trace;
    trace.source = source;
    for (const auto &[number, rank] : source->index.ranks) {
        trace.summary_timing = trace.summary_timing || rank.timing == Timing::summary;
        trace.found_ranks.push_back(number);
        if (!rank.finished) {
            trace.unfinished_ranks.push_back(number);
        }
    }
    return trace;
}

StepSurvey find_headers(const std::vector<std::string> &nodes, int64_t most_bytes) {
    StepSurvey survey;
    std::set<int64_t> ranks;
    for (const std::string &node : nodes) {
        const std::string path = node + std::string(sealed_suffix);
        try {
            if (!exists(path)) {
                continue;
            }
            check_version(path, File(path, O_RDONLY).read(sizeof(BlockHead)));
            BlockReader blocks(path, most_bytes);
            while (const std::optional<Block> block = blocks.next()) {
                if (block->sequence == 0 && ranks.insert(block->rank).second && block->rank == *ranks.begin()) {
                    survey.header = Header::parse(block->payload);
                }
            }
        } catch (const Damage &damage) {
            refuse(path, damage);
        } catch (const std::system_error &error) {
            throw Error(error.what());
        }
    }
    survey.found_ranks.assign(ranks.begin(), ranks.end());
    return survey;
}

} // namespace

Trace open_step(const std::vector<std::string> &nodes) {
    const auto source = std::make_shared<TraceSource>();
    source->index.read_nodes(nodes);
    return describe(source);
}

Trace open_version_1(const std::string &folder, const std::vector<int64_t> &ranks) {
    const auto source = std::make_shared<TraceSource>();
    source->index.read_version_1(folder, ranks);
    return describe(source);
}

StepSurvey survey_step(const std::vector<std::string> &nodes) {
    // Headers come first in their files, unless a rank was very late.
    constexpr int64_t usual_bytes = 256 << 10;
    const StepSurvey survey = find_headers(nodes, usual_bytes);
    return survey.found_ranks.size() < survey.header.ranks ? find_headers(nodes, INT64_MAX) : survey;
}

} // namespace motifdeck::trace
