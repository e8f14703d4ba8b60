// Usage: long_trace FOLDER RANKS STEPS whole|killed [solver|halo|alltoall|sweep]
// Writes a made-up run with the real trace writer and no MPI. In a killed run, rank 0 never reaches its end.
// Build it with pmpi/trace/*.cpp, pmpi/encode/*.cpp and -lzstd.
//
//   solver    a periodic 2-D grid: 11 events for each rank and step, and a few more every 20th and 50th step
//   halo      a 3-D grid with edges: up to 26 neighbours and 55 events, a split into planes, and rank 0's log
//   alltoall  a message of a new random size between every two ranks in each step
//   sweep     a wavefront of blocking calls over a 2-D grid and back, so that ranks are never in lockstep
#include "deck/base/random.hpp"
#include "encode/node_files.hpp"
#include "encode/writer.hpp"
#include "trace/file_record.hpp"

#include <cmath>
#include <map>
#include <numeric>

namespace {

using namespace motifdeck;

constexpr int32_t ranks_per_node = 32;

struct Message {
    int32_t peer;
    int32_t tag;
    int64_t bytes;
};

class Rank {
public:
    Rank(int32_t own_rank, int32_t all_ranks)
        : rank(own_rank), ranks(all_ranks), writer(own_rank, trace::Timing::each) {}

    void write(trace::Record record, uint32_t site, int64_t gap_ns) {
        record.site = site;
        writer.write(record, gap_ns + static_cast<int64_t>(mix(rank, ++events_) % (gap_ns / 5)), 800);
    }

    void exchange(const std::vector<Message> &in, const std::vector<Message> &out) {
        int32_t request = 0;
        for (const Message &message : in) {
            trace::Record call(Op::recv);
            call.request = request++;
            call.from = message.peer;
            call.recv_tag = message.tag;
            call.recv_bytes = message.bytes;
            write(call, 1, call.request == 0 ? 100'000 : 300);
        }
        for (const Message &message : out) {
            trace::Record call(Op::send);
            call.request = request++;
            call.to = message.peer;
            call.tag = message.tag;
            call.bytes = message.bytes;
            write(call, 2, 300);
        }
        if (request > 0) {
            trace::Record wait(Op::wait);
            wait.request = 0;
            wait.further = request - 1;
            write(wait, 3, 100);
        }
    }

    void reduce(uint32_t site, int64_t bytes, int64_t gap_ns, int32_t comm = world) {
        trace::Record call(Op::allreduce);
        call.bytes = bytes;
        call.comm = comm;
        write(call, site, gap_ns);
    }

    void use_file(const Event &event, uint32_t site) {
        const trace::FileRecord call(event);
        writer.write_list(trace::mark::list, call.list());
        write(call.record, site, 2'000);
    }

    const int32_t rank;
    const int32_t ranks;
    trace::Writer writer;

private:
    uint64_t events_ = 0;
};

void solver(Rank &self, int64_t steps) {
    const auto side = static_cast<int32_t>(std::lround(std::sqrt(self.ranks)));
    const int32_t x = self.rank % side;
    const int32_t y = self.rank / side;
    for (int64_t step = 0; step < steps; ++step) {
        const auto size = [&](int32_t sender, int direction) {
            return 8 * static_cast<int64_t>(3000 + mix(mix(sender, direction), step / 20) % 300);
        };
        std::vector<Message> in;
        std::vector<Message> out;
        for (int direction = 0; direction < 4; ++direction) {
            const int32_t shift = direction % 2 == 0 ? side - 1 : 1;
            const int32_t peer = direction < 2 ? (x + shift) % side + y * side : x + (y + shift) % side * side;
            in.push_back({peer, direction ^ 1, size(peer, direction ^ 1)});
            out.push_back({peer, direction, size(self.rank, direction)});
        }
        self.exchange(in, out);
        self.reduce(4, 8, 900'000);
        self.reduce(5, 16, 40'000);
        if (step % 20 == 19) {
            self.reduce(6, 24, 2'000'000);
        }
        if (step % 50 == 49) {
            self.reduce(7, 48, 5'000);
        }
    }
}

// The largest divisor of `count` that is at most its `root`th root.
int32_t extent(int32_t count, int root) {
    auto divisor = static_cast<int32_t>(std::pow(count + 0.5, 1.0 / root));
    while (count % divisor != 0) {
        --divisor;
    }
    return divisor;
}

void halo(Rank &self, int64_t steps) {
    const int32_t nz = extent(self.ranks, 3);
    const int32_t ny = extent(self.ranks / nz, 2);
    const int32_t nx = self.ranks / nz / ny;
    const int32_t x = self.rank % nx;
    const int32_t y = self.rank / nx % ny;
    const int32_t z = self.rank / nx / ny;

    constexpr int32_t plane = 2;
    std::vector<int64_t> members(static_cast<size_t>(nx) * ny);
    std::iota(members.begin(), members.end(), z * nx * ny);
    trace::Record split(Op::comm_split);
    split.made = plane;
    if (members.size() > trace::max_listed_members) {
        split.count = self.writer.group(members);
    } else {
        self.writer.write_list(trace::mark::list, members);
    }
    self.write(split, 8, 10'000);

    Event log;
    if (self.rank == 0) {
        constexpr std::string_view path = "/scratch/run/log";
        self.writer.note(trace::Note::file, 0, 0, path);
        Event open;
        open.op = Op::open;
        open.access = Access::write;
        open.set(Flag::create);
        open.file = trace::file_key(path, 0);
        open.made = log.handle = 0;
        self.use_file(open, 9);
    }
    for (int64_t step = 0; step < steps; ++step) {
        std::vector<Message> in;
        std::vector<Message> out;
        for (int direction = 0; direction < 27; ++direction) {
            const int dx = direction % 3 - 1;
            const int dy = direction / 3 % 3 - 1;
            const int dz = direction / 9 - 1;
            const int axes = std::abs(dx) + std::abs(dy) + std::abs(dz);
            if (axes == 0 || x + dx < 0 || x + dx >= nx || y + dy < 0 || y + dy >= ny || z + dz < 0 || z + dz >= nz) {
                continue;
            }
            // A face, an edge or a corner, give or take a tenth that changes every fifth step.
            const auto size = [&](int32_t sender, int way) {
                const int64_t cells = axes == 1 ? 4000 : axes == 2 ? 200 : 10;
                return 8 * (cells + static_cast<int64_t>(mix(mix(sender, way), step / 5) % (cells / 10 + 1)));
            };
            const int32_t peer = self.rank + dx + nx * (dy + ny * dz);
            in.push_back({peer, 26 - direction, size(peer, 26 - direction)});
            out.push_back({peer, direction, size(self.rank, direction)});
        }
        self.exchange(in, out);
        self.reduce(4, 8, 900'000);
        self.reduce(5, 16, 40'000, plane);
        if (self.rank == 0) {
            log.op = Op::write;
            log.bytes = 72;
            self.use_file(log, 10);
        }
    }
    if (self.rank == 0) {
        log.op = Op::close;
        log.bytes = 0;
        self.use_file(log, 11);
    }
}

void alltoall(Rank &self, int64_t steps) {
    for (int64_t step = 0; step < steps; ++step) {
        const auto size = [&](int32_t from, int32_t to) {
            return 8 * static_cast<int64_t>(1 + mix(mix(from, to), step) % 4096);
        };
        std::vector<Message> in;
        std::vector<Message> out;
        for (int32_t shift = 1; shift < self.ranks; ++shift) {
            const int32_t from = (self.rank + self.ranks - shift) % self.ranks;
            const int32_t to = (self.rank + shift) % self.ranks;
            in.push_back({from, 0, size(from, self.rank)});
            out.push_back({to, 0, size(self.rank, to)});
        }
        self.exchange(in, out);
    }
}

void sweep(Rank &self, int64_t steps) {
    const auto side = static_cast<int32_t>(std::lround(std::sqrt(self.ranks)));
    const auto pass = [&](Op op, int32_t way, uint32_t site) {
        for (const int32_t stride : {1, side}) {
            if (const int32_t next = self.rank / stride % side + way; next >= 0 && next < side) {
                trace::Record call(op);
                (op == Op::send ? call.to : call.from) = self.rank + way * stride;
                (op == Op::send ? call.bytes : call.recv_bytes) = 800;
                self.write(call, site, op == Op::send && stride == 1 ? 50'000 : 500);
            }
            ++site;
        }
    };
    for (int64_t step = 0; step < steps; ++step) {
        for (int block = 0; block < 12; ++block) {
            const int32_t way = block < 6 ? 1 : -1;
            pass(Op::recv, -way, 20 + 4 * way);
            pass(Op::send, way, 22 + 4 * way);
        }
        self.reduce(4, 8, 9'000);
    }
}

} // namespace

int main(int argc, char **argv) {
    if (argc != 5 && argc != 6) {
        return 2;
    }
    trace::Header header;
    header.ranks = std::stoul(argv[2]);
    header.program = argc == 6 ? argv[5] : "solver";
    const std::map<std::string, void (*)(Rank &, int64_t)> programs = {
        {"solver", solver}, {"halo", halo}, {"alltoall", alltoall}, {"sweep", sweep}};
    const auto run = programs.at(header.program);
    for (uint32_t rank = 0; rank < header.ranks; ++rank) {
        Rank self(static_cast<int32_t>(rank), static_cast<int32_t>(header.ranks));
        run(self, std::stoll(argv[3]));
        const bool finishes = rank > 0 || std::string(argv[4]) == "whole";
        if (finishes) {
            self.writer.finish();
        }
        trace::NodeFiles files(std::string(argv[1]) + "/step-1", rank / ranks_per_node, rank, header);
        for (const std::string &block : self.writer.sealed) {
            files.append(block);
        }
        if (finishes) {
            files.leave();
        } else {
            files.write_draft(self.writer.draft(nullptr, nullptr, {}));
        }
    }
}
