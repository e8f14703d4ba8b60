// Usage: long_trace FOLDER RANKS STEPS whole|killed
// Writes the trace of a 2-D solver with the real trace writer and no MPI: 11 events for each rank and step, and a
// few more every 20th and 50th step. Sizes drift, and times vary. In a killed run, rank 0 never reaches its end.
#include "deck/random.hpp"
#include "trace/writer.hpp"

#include <cmath>
#include <string>

namespace {

using namespace motifdeck;

class Solver {
public:
    Solver(const std::string &folder, const trace::Header &header)
        : writer_(folder, header), rank_(static_cast<int32_t>(header.rank)),
          side_(static_cast<int32_t>(std::lround(std::sqrt(header.ranks)))) {}

    void run(int64_t steps) {
        for (step_ = 0; step_ < steps; ++step_) {
            exchange();
            reduce(4, 8, 900'000);
            reduce(5, 16, 40'000);
            if (step_ % 20 == 19) {
                reduce(6, 24, 2'000'000);
            }
            if (step_ % 50 == 49) {
                reduce(7, 48, 5'000);
            }
        }
    }
    void finish() { writer_.finish(); }

private:
    int32_t neighbor(int direction) const {
        const int32_t step = direction % 2 == 0 ? side_ - 1 : 1;
        const int32_t x = rank_ % side_;
        const int32_t y = rank_ / side_;
        return direction < 2 ? (x + step) % side_ + y * side_ : x + (y + step) % side_ * side_;
    }
    int64_t size(int32_t sender, int direction) const {
        return 8 * static_cast<int64_t>(3000 + mix(mix(sender, direction), step_ / 20) % 300);
    }
    void write(const trace::Record &record, int64_t gap_ns) {
        writer_.write(record, gap_ns + static_cast<int64_t>(mix(rank_, ++events_) % (gap_ns / 5)), 800);
    }

    void exchange() {
        for (int request = 0; request < 8; ++request) {
            const int direction = request % 4;
            trace::Record call(request < 4 ? Op::recv : Op::send);
            call.site = request < 4 ? 1 : 2;
            call.request = request;
            if (request < 4) {
                call.from = neighbor(direction);
                call.recv_tag = direction ^ 1;
                call.recv_bytes = size(call.from, direction ^ 1);
            } else {
                call.to = neighbor(direction);
                call.tag = direction;
                call.bytes = size(rank_, direction);
            }
            write(call, request == 0 ? 100'000 : 300);
        }
        trace::Record wait(Op::wait);
        wait.site = 3;
        wait.marks = trace::mark::more;
        for (wait.request = 0; wait.request < 7; ++wait.request) {
            writer_.append(wait);
        }
        wait.marks = 0;
        write(wait, 100);
    }

    void reduce(uint32_t site, int64_t bytes, int64_t gap_ns) {
        trace::Record call(Op::allreduce);
        call.site = site;
        call.bytes = bytes;
        write(call, gap_ns);
    }

    trace::Writer writer_;
    int32_t rank_;
    int32_t side_;
    int64_t step_ = 0;
    uint64_t events_ = 0;
};

} // namespace

int main(int argc, char **argv) {
    if (argc != 5) {
        return 2;
    }
    trace::Header header;
    header.ranks = std::stoul(argv[2]);
    for (header.rank = 0; header.rank < header.ranks; ++header.rank) {
        header.node = header.rank / 32;
        Solver solver(argv[1], header);
        solver.run(std::stoll(argv[3]));
        if (header.rank > 0 || std::string(argv[4]) == "whole") {
            solver.finish();
        }
    }
}
