#include "emit/groups.hpp"

#include "deck/events/event.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace motifdeck::extract {
namespace {

using Lists = std::vector<std::vector<int64_t>>;
// Members and remote group.
using Sides = std::pair<int64_t, int64_t>;

struct Partition {
    std::vector<Sides> groups;
    // Each rank's group, which is an empty one for a rank left out.
    std::map<int64_t, Sides> group_of;

    bool add(int64_t rank, Sides group, const Lists &lists) {
        if (const auto known = group_of.find(rank); known != group_of.end()) {
            return known->second == group;
        }
        const std::vector<int64_t> &members = lists[group.first];
        if (std::any_of(members.begin(), members.end(), [&](int64_t other) { return group_of.count(other) != 0; })) {
            return false;
        }
        group_of[rank] = group;
        std::for_each(members.begin(), members.end(), [&](int64_t member) { group_of[member] = group; });
        if (!members.empty()) {
            groups.push_back(group);
        }
        return true;
    }
};

// The groups as the lines of a grid along one axis, if that is what they are.
std::vector<Arg> as_grid_lines(const Partition &partition, const Lists &lists, int64_t ranks) {
    const std::vector<int64_t> &first = lists[partition.groups[0].first];
    const auto extent = static_cast<int64_t>(first.size());
    const int64_t stride = extent > 1 ? first[1] - first[0] : 1;
    if (stride < 1 || ranks % (stride * extent) != 0 ||
        static_cast<int64_t>(partition.groups.size()) * extent != ranks) {
        return {};
    }
    for (const auto &[members, remote] : partition.groups) {
        const std::vector<int64_t> &line = lists[members];
        const auto breaks_stride = [&](int64_t a, int64_t b) { return b - a != stride; };
        if (!lists[remote].empty() || line.size() != first.size() || line[0] / stride % extent != 0 ||
            std::adjacent_find(line.begin(), line.end(), breaks_stride) != line.end()) {
            return {};
        }
    }
    const int64_t rest = ranks / (stride * extent);
    if (extent == ranks || extent == 1) {
        return {{"grid", extent == 1 ? "1,ranks" : "ranks"}, {"along", "0"}};
    }
    const std::string grid = (stride > 1 ? std::to_string(stride) + "," : "") + std::to_string(extent) +
                             (rest > 1 ? "," + std::to_string(rest) : "");
    return {{"grid", grid}, {"along", stride > 1 ? "1" : "0"}};
}

std::vector<Arg> partition_args(const Partition &partition, const Lists &lists, int64_t ranks) {
    if (partition.groups.empty()) {
        return {};
    }
    if (std::vector<Arg> grid = as_grid_lines(partition, lists, ranks); !grid.empty()) {
        return grid;
    }
    std::vector<Arg> args = {{"members", ""}, {"remote", ""}};
    for (const Sides &group : partition.groups) {
        const char *bar = &group == partition.groups.data() ? "" : "|";
        args[0].value += bar + RankSet(lists[group.first]).text();
        args[1].value += bar + RankSet(lists[group.second]).text();
    }
    args.resize(lists[partition.groups[0].second].empty() ? 1 : 2);
    return args;
}

} // namespace

std::vector<GroupLine> group_lines(const Column &members, const Column &remotes, const Lists &lists, int64_t ranks,
                                   SeriesPool &pool) {
    std::vector<Partition> partitions;
    Column partition_of_call;
    for (const Column::Series &series : members.series()) {
        Runs remote_runs = remotes.find(series.rank)->runs();
        auto remote = remote_runs.begin();
        std::map<Sides, size_t> placed;
        for (Run run : series.runs()) {
            while (run.times > 0) {
                const Sides group = {run.value, remote->value};
                const auto [at, is_new] = placed.try_emplace(group, 0);
                for (; is_new; ++at->second) {
                    partitions.resize(std::max(partitions.size(), at->second + 1));
                    // An inter-communicator's line needs a remote group for every set.
                    const Partition &partition = partitions[at->second];
                    const bool same_sort = partition.groups.empty() || lists[group.first].empty() ||
                                           lists[partition.groups[0].second].empty() == lists[group.second].empty();
                    if (same_sort && partitions[at->second].add(series.rank, group, lists)) {
                        break;
                    }
                }
                const int64_t times = std::min(run.times, remote->times);
                partition_of_call.push(static_cast<int64_t>(at->second), times);
                run.times -= times;
                remote += (remote->times -= times) == 0 ? 1 : 0;
            }
        }
        partition_of_call.end_rank(series.rank, pool);
    }
    std::vector<GroupLine> lines;
    for (const Partition &partition : partitions) {
        const auto index = static_cast<int64_t>(lines.size());
        lines.push_back({partition_args(partition, lists, ranks),
                         partition_of_call.map(pool, [&](int64_t, int64_t value) { return value == index ? 1 : 0; })});
    }
    return lines;
}

} // namespace motifdeck::extract
