#include "lower/passes.hpp"
#include "write/output.hpp"
#include "write/writers.hpp"

namespace motifdeck {

void append_flows(const Source &source, const std::string &path, const std::string &label,
                  const std::vector<int64_t> &ends, int64_t elephant_bytes, const Progress &progress) {
    struct Flow {
        int64_t messages = 0;
        int64_t bytes = 0;
        int64_t collective_messages = 0;
        int64_t collective_bytes = 0;
    };
    const auto fill = [&](std::ostream &out) {
        std::map<int64_t, Flow> flows;
        for (int64_t rank = 0; rank < source.info().ranks; ++rank) {
            for_each_event(source, rank, progress, writing_stage, [&](const Event &event) {
                if (event.op == Op::send) {
                    Flow &flow = flows[ends[event.to]];
                    ++flow.messages;
                    flow.bytes += event.bytes;
                    if (event.has(Flag::collective)) {
                        ++flow.collective_messages;
                        flow.collective_bytes += event.bytes;
                    }
                }
            });
            if (rank + 1 < source.info().ranks && ends[rank + 1] == ends[rank]) {
                continue;
            }
            for (const auto &[end, flow] : flows) {
                out << label << ',' << ends[rank] << ',' << end << ',' << flow.messages << ',' << flow.bytes << ','
                    << flow.collective_messages << ',' << flow.collective_bytes << ','
                    << (flow.bytes > elephant_bytes ? 1 : 0) << '\n';
            }
            flows.clear();
        }
    };
    fill_file(path, fill, std::ios::app);
}

} // namespace motifdeck
