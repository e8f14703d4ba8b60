#include "write/flows.hpp"

#include "lower/passes.hpp"
#include "write/output.hpp"

namespace motifdeck {

void for_each_flow(const Source &source, const std::vector<int64_t> &ends, int64_t long_bytes, const Progress &progress,
                   const std::function<void(const Flow &)> &visit) {
    std::map<int64_t, Flow> flows;
    for (int64_t rank = 0; rank < source.info().ranks; ++rank) {
        for_each_event(source, rank, progress, "Adding up flows", [&](const Event &event) {
            if (event.op == Op::send) {
                Flow &flow = flows.try_emplace(ends[event.to], Flow{ends[rank], ends[event.to]}).first->second;
                ++flow.messages;
                flow.bytes += event.bytes;
                flow.bytes_of_long += event.bytes >= long_bytes ? event.bytes : 0;
                if (event.has(Flag::collective)) {
                    ++flow.collective_messages;
                    flow.collective_bytes += event.bytes;
                }
            }
        });
        if (rank + 1 == source.info().ranks || ends[rank + 1] != ends[rank]) {
            for (const auto &[end, flow] : flows) {
                visit(flow);
            }
            flows.clear();
        }
    }
}

void append_flows(const Source &source, const std::string &path, const std::string &label,
                  const std::vector<int64_t> &ends, int64_t elephant_bytes, const Progress &progress) {
    const auto fill = [&](std::ostream &out) {
        for_each_flow(source, ends, 0, progress, [&](const Flow &flow) {
            out << label << ',' << flow.source << ',' << flow.destination << ',' << flow.messages << ',' << flow.bytes
                << ',' << flow.collective_messages << ',' << flow.collective_bytes << ','
                << (flow.bytes > elephant_bytes ? 1 : 0) << '\n';
        });
    };
    fill_file(path, fill, std::ios::app);
}

} // namespace motifdeck
