#include "lower/passes.hpp"
#include "write/output.hpp"
#include "write/writers.hpp"

#include <array>

namespace motifdeck {
namespace {

// Counts are in datatype 6, the byte.
void write_rank_actions(std::ostream &out, const Source &source, int64_t rank, const Progress &progress) {
    // A request is named by its sender, receiver and tag.
    std::vector<std::array<int64_t, 3>> requests;
    const std::string lead = std::to_string(rank) + ' ';
    out << lead << "init\n";
    for_each_event(source, rank, progress, writing_stage, [&](const Event &event) {
        if (event.gap_ns > 0) {
            out << lead << "compute " << event.gap_ns << '\n';
        }
        if (event.op == Op::send || event.op == Op::recv) {
            const bool sends = event.op == Op::send;
            out << lead << (event.request == none ? "" : "i") << (sends ? "send " : "recv ") << peer_of(event) << ' '
                << tag_of(event) << ' ' << bytes_of(event) << " 6\n";
            if (event.request != none) {
                grown_to(requests, event.request) = {sends ? rank : event.from, sends ? event.to : rank, tag_of(event)};
            }
        } else if (event.op == Op::wait) {
            for (const int64_t slot : event.list) {
                const auto [sender, receiver, tag] = requests[slot];
                out << lead << "wait " << sender << ' ' << receiver << ' ' << tag << '\n';
            }
        }
    });
    out << lead << "finalize\n";
}

} // namespace

void write_actions(const Source &source, const std::string &prefix, const Progress &progress) {
    for (int64_t rank = 0; rank < source.info().ranks; ++rank) {
        fill_file(prefix + std::to_string(rank) + ".txt",
                  [&](std::ostream &out) { write_rank_actions(out, source, rank, progress); });
    }
}

} // namespace motifdeck
