// A lowered run as a GOAL schedule, for LogGOPSim.
#include "lower/passes.hpp"
#include "write/output.hpp"
#include "write/writers.hpp"

#include <algorithm>

namespace motifdeck {
namespace {

// GOAL's lines have no order of their own, so each names the one before it.
class GoalRank {
public:
    explicit GoalRank(std::ostream &out) : out_(out) {}

    void write(const Event &event) {
        if (event.gap_ns > 0) {
            label() << "calc " << event.gap_ns << "000\n";
            follow_last(false);
        }
        if (event.op == Op::send || event.op == Op::recv) {
            // A message costs in proportion to its size less one.
            label() << (event.op == Op::send ? "send " : "recv ") << std::max<int64_t>(bytes_of(event), 1)
                    << (event.op == Op::send ? "b to " : "b from ") << peer_of(event) << " tag " << tag_of(event)
                    << '\n';
            follow_last(event.request != none);
            if (event.request != none) {
                grown_to(requests_, event.request) = last_;
            }
        } else if (event.op == Op::wait) {
            label() << "calc 0\n";
            for (const int64_t slot : event.list) {
                out_ << 'l' << last_ << " requires l" << requests_[slot] << '\n';
            }
            if (std::none_of(event.list.begin(), event.list.end(),
                             [&](int64_t slot) { return requests_[slot] == last_ - 1; })) {
                follow_last(false);
            }
            last_is_started_ = false;
        }
    }

private:
    std::ostream &label() { return out_ << 'l' << ++last_ << ": "; }
    void follow_last(bool is_started) {
        if (last_ > 1) {
            out_ << 'l' << last_ << (last_is_started_ ? " irequires l" : " requires l") << last_ - 1 << '\n';
        }
        last_is_started_ = is_started;
    }

    std::ostream &out_;
    int64_t last_ = 0;
    bool last_is_started_ = false;
    std::vector<int64_t> requests_;
};

} // namespace

void write_goal(const Source &source, const std::string &path, const Progress &progress) {
    fill_file(path, [&](std::ostream &out) {
        out << "num_ranks " << source.info().ranks << '\n';
        for (int64_t rank = 0; rank < source.info().ranks; ++rank) {
            out << "rank " << rank << " {\n";
            GoalRank block(out);
            for_each_event(source, rank, progress, writing_stage, [&](const Event &event) { block.write(event); });
            out << "}\n";
        }
    });
}

} // namespace motifdeck
