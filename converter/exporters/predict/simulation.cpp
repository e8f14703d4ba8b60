// The program that `motifdeck predict` starts in SimGrid's SMPI. Each rank makes the calls of one seat of a Plan.
//
// Every rank is a coroutine of one thread, so the ranks share one parsed deck and agree through memory, which
// keeps all but the deck's own messages off the simulated network. It reports on standard output, to
// predict/outputs.py.
#include "deck/base/error.hpp"
#include "deck/events/vocabulary.hpp"
#include "lower/passes.hpp"
#include "lower/plan.hpp"

#include <cmath>
#include <iostream>
#include <simgrid/s4u.hpp>
#include <smpi/smpi.h>

namespace motifdeck {
namespace {

// The rules in the plan cut longer messages into pieces.
constexpr size_t longest_message_bytes = size_t{1} << 30U;

[[noreturn]] void end_simulation() {
    std::cout.flush();
    std::_Exit(0);
}

// SimGrid shares a route among all the messages on it, but a connection delivers them in turn. If two sends to one
// neighbour end together, its reply to the first starts late, and a periodic halo takes up to twice its time.
void keep_each_pairs_messages_in_order() {
    for (simgrid::s4u::Link *link : simgrid::s4u::Engine::get_instance()->get_all_links()) {
        if (link->get_name().rfind("order/", 0) == 0) {
            link->set_concurrency_limit(1);
        }
    }
}

class Simulation {
public:
    explicit Simulation(int seats) : seats_(seats) {
        for (const PlannedJob &job : plan_.jobs()) {
            running_ += job.endless ? 0 : job.seats.size();
        }
    }

    void run_seat(int index) {
        Seat &seat = seats_[index];
        try {
            seat.host = simgrid::s4u::this_actor::get_host();
            seat.rank = plan_.rank_at(index);
            while ((seat.event = seat.rank->next()) != nullptr) {
                play(seat, *seat.event);
            }
        } catch (const Error &error) {
            std::cout << "error " << error.what() << '\n';
            end_simulation();
        } catch (...) {
            // SimGrid ends a deadlock by throwing in every rank.
            report_waiting_ranks();
            end_simulation();
        }
        if (!seat.rank->job().endless) {
            std::cout << seat.rank->end_line(std::llround(simgrid_get_clock() * 1e9));
            if (--running_ == 0) {
                report_totals();
                end_simulation();
            }
        }
    }

private:
    struct Request {
        MPI_Request handle = MPI_REQUEST_NULL;
        int64_t from = none;
        int64_t recv_bytes = 0;
    };
    struct Seat {
        simgrid::s4u::Host *host = nullptr;
        std::unique_ptr<SeatedRank> rank;
        // The one that it is in.
        const Event *event = nullptr;
        std::vector<Request> requests;
        // By the sender's seat.
        std::unordered_map<int64_t, int64_t> received_bytes;
    };

    void play(Seat &seat, const Event &event) {
        if (!seat.rank->job().endless && ++events_played_ % 256 == 0) {
            std::cout << "events " << events_played_ << std::endl;
        }
        // SimGrid's clock resolves no less.
        if (event.gap_ns > 1) {
            simgrid::s4u::this_actor::sleep_for(static_cast<double>(event.gap_ns) * 1e-9);
        }
        if (event.op == Op::wait) {
            for (const int64_t slot : event.list) {
                wait(seat, seat.requests[slot]);
            }
        } else if (event.op == Op::send || event.op == Op::recv) {
            Request blocking;
            Request &request = event.request == none ? blocking : grown_to(seat.requests, event.request);
            request = {MPI_REQUEST_NULL, event.from, event.recv_bytes};
            const auto bytes = static_cast<int>(bytes_of(event));
            const auto peer = static_cast<int>(peer_of(event));
            const auto tag = static_cast<int>(tag_of(event));
            if (event.op == Op::recv) {
                MPI_Irecv(buffer_, bytes, MPI_BYTE, peer, tag, MPI_COMM_WORLD, &request.handle);
            } else {
                (event.mode == Mode::synchronous ? MPI_Issend : MPI_Isend)(buffer_, bytes, MPI_BYTE, peer, tag,
                                                                           MPI_COMM_WORLD, &request.handle);
            }
            if (event.request == none) {
                wait(seat, request);
            }
        }
    }

    static void wait(Seat &seat, Request &request) {
        MPI_Wait(&request.handle, MPI_STATUS_IGNORE);
        if (request.from != none) {
            seat.received_bytes[request.from] += request.recv_bytes;
        }
    }

    void report_totals() const {
        std::map<std::string, std::pair<int64_t, double>> links;
        for (const Seat &seat : seats_) {
            for (const auto &[from, bytes] : seat.received_bytes) {
                std::vector<simgrid::s4u::Link *> route;
                seats_[from].host->route_to(seat.host, route, nullptr);
                for (const simgrid::s4u::Link *link : route) {
                    // The links that stand for a rule have no latency.
                    if (link->get_latency() > 0) {
                        links.try_emplace(link->get_name(), 0, link->get_bandwidth()).first->second.first += bytes;
                    }
                }
            }
        }
        for (const auto &[name, link] : links) {
            std::cout << "link " << name << ' ' << link.first << ' ' << link.second << '\n';
        }
    }

    void report_waiting_ranks() const {
        for (const Seat &seat : seats_) {
            if (seat.event != nullptr) {
                std::cout << "waiting " << seat.rank->job().index << ' ' << seat.rank->rank() << ' ' << seat.event->site
                          << ' ' << op_info(seat.event->op).name << '\n';
            }
        }
    }

    Plan plan_;
    std::vector<Seat> seats_;
    // SMPI copies no payload that lies in its folded memory.
    void *buffer_ = smpi_shared_malloc(longest_message_bytes, "", 0);
    size_t running_ = 0;
    int64_t events_played_ = 0;
};

} // namespace
} // namespace motifdeck

[[gnu::visibility("default")]] int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    // Making it never yields to another rank.
    static motifdeck::Simulation simulation(ranks);
    if (rank == 0) {
        motifdeck::keep_each_pairs_messages_in_order();
    }
    simulation.run_seat(rank);
    MPI_Finalize();
    return 0;
}
