// The program that `motifdeck predict` starts in SimGrid: the replay engine's player on a simulated machine.
//
// Every rank is a coroutine of one thread, so the ranks share one parsed deck and agree through memory, which
// keeps all but the deck's own messages off the simulated network. It reads the file `plan` (see predict/simulate.py)
// and reports on standard output.
#include "deck/expand.hpp"
#include "deck/vocabulary.hpp"
#include "lower/lower.hpp"
#include "player/player.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <simgrid/actor.h>
#include <simgrid/barrier.h>
#include <simgrid/engine.h>

namespace motifdeck {
namespace {

[[noreturn]] void end_simulation() {
    std::cout.flush();
    std::_Exit(0);
}

class SimulatedMachine : public Machine {
public:
    int64_t now_ns() override { return std::llround(simgrid_get_clock() * 1e9); }
    int64_t compute_until(int64_t deadline_ns) override {
        // SimGrid's clock resolves no less.
        if (const int64_t ns = deadline_ns - now_ns(); ns > 1) {
            sg_actor_sleep_for(static_cast<double>(ns) * 1e-9);
        }
        return now_ns();
    }

    // SMPI copies no payload that lies in its folded memory. MPI only asks that a rank's buffers start apart.
    char *allocate(size_t bytes) override {
        constexpr size_t starts = 16384;
        constexpr size_t alignment = 64;
        static std::map<size_t, char *> folded;
        char *&memory = folded[bytes];
        if (memory == nullptr) {
            memory = static_cast<char *>(
                smpi_shared_malloc(bytes + starts * alignment, "", static_cast<int>(folded.size())));
        }
        return memory + allocations_++ % starts * alignment;
    }
    void release(char * /*memory*/, size_t /*bytes*/) override {}

private:
    size_t allocations_ = 0;
};

struct SimulatedJob {
    int64_t first_rank = 0;
    bool congestor = false;
    std::shared_ptr<const Source> events;
    // Of the pass under way, over the ranks that have ended it.
    int64_t longest_ns = 0;
    int64_t mpi_ns = 0;
    int64_t ranks_done = 0;

    int64_t ranks() const { return events->info().ranks; }
};

class Simulation {
public:
    Simulation() {
        std::ifstream plan("plan");
        std::string path;
        ExpandOptions options{{}, {Scale{}}};
        Abilities abilities;
        size_t count = 0;
        plan >> std::quoted(path) >> options.scales[0].compute >> abilities.eager_bytes >> reduce_ns_ >>
            reduce_ns_per_byte_ >> abilities.max_collective_bytes >> count;
        for (std::string name; count > 0 && plan >> name; --count) {
            abilities.collectives.push_back(find_op(name).value().op);
        }
        plan >> count;
        options.set.resize(count);
        for (Arg &setting : options.set) {
            plan >> std::quoted(setting.key) >> std::quoted(setting.value);
        }
        abilities.communicators = abilities.messages_on_communicators = true;
        abilities.max_message_bytes = int64_t{1} << 30;

        const auto deck = std::make_shared<const Deck>(parse_deck(read_deck_text("deck"), path));
        int64_t first_rank = 0;
        int64_t ranks = 0;
        for (bool congestor = false; plan >> ranks >> congestor; first_rank += ranks) {
            const auto events =
                std::make_shared<Watched>(*this, expand_job(deck, jobs_.size(), ranks, options), congestor);
            jobs_.push_back({first_rank, congestor, lower(events, abilities, [](const auto &...) {})});
            jobs_running_ += congestor ? 0 : 1;
        }
        machines_ = std::vector<SimulatedMachine>(first_rank);
        everyone_ = sg_barrier_init(first_rank);
    }

    void run_rank(int rank) {
        const auto next =
            std::partition_point(jobs_.begin(), jobs_.end(), [&](auto &job) { return job.first_rank <= rank; });
        const auto own = static_cast<size_t>(next - jobs_.begin() - 1);
        MPI_Comm comm = MPI_COMM_WORLD;
        if (jobs_.size() > 1) {
            MPI_Comm_split(MPI_COMM_WORLD, static_cast<int>(own), rank, &comm);
        }
        Player player(machines_[rank], comm, sections_, false);
        try {
            // Alone comes first, as a congestor would hide a deadlock.
            for (size_t job = 0; jobs_.size() > 1 && job < jobs_.size(); ++job) {
                if (!jobs_[job].congestor) {
                    run_pass(job == own ? &player : nullptr, comm, own, rank, true);
                }
            }
            run_pass(&player, comm, own, rank, false);
            sg_barrier_wait(everyone_);
        } catch (const Error &error) {
            std::cout << "error " << static_cast<uint32_t>(machines_[rank].pulse()) << ' ' << error.what() << '\n';
            end_simulation();
        } catch (...) {
            // SimGrid ends a deadlock by throwing in every rank.
            report_waiting_ranks();
            end_simulation();
        }
    }

private:
    // A job's events, counted for the progress bar, and with the time that a reduction's arithmetic takes.
    class Watched : public Source {
    public:
        Watched(Simulation &simulation, std::shared_ptr<const Source> events, bool congestor)
            : simulation_(simulation), events_(std::move(events)), congestor_(congestor) {}
        const RunInfo &info() const override { return events_->info(); }
        std::unique_ptr<EventStream> events(int64_t rank) const override {
            return std::make_unique<Stream>(*this, events_->events(rank));
        }

    private:
        class Stream : public EventStream {
        public:
            Stream(const Watched &job, std::unique_ptr<EventStream> input) : job_(job), input_(std::move(input)) {}
            const Event *next() override {
                Simulation &simulation = job_.simulation_;
                const Event *event = input_->next();
                if (!job_.congestor_ && ++simulation.events_run_ % 256 == 0) {
                    std::cout << "events " << simulation.events_run_ << std::endl;
                }
                if (event == nullptr || (event->op != Op::allreduce && event->op != Op::reduce)) {
                    return event;
                }
                slowed_ = *event;
                slowed_.gap_ns += std::llround(simulation.reduce_ns_ + simulation.reduce_ns_per_byte_ * event->bytes);
                return &slowed_;
            }

        private:
            const Watched &job_;
            std::unique_ptr<EventStream> input_;
            Event slowed_;
        };

        Simulation &simulation_;
        std::shared_ptr<const Source> events_;
        bool congestor_;
    };

    // A rank with no player sits the pass out.
    void run_pass(Player *player, MPI_Comm comm, size_t index, int rank, bool alone) {
        SimulatedJob &job = jobs_[index];
        if (player != nullptr) {
            player->set_up(job.events->events(rank - job.first_rank));
        }
        sg_barrier_wait(everyone_);
        if (player != nullptr) {
            const int64_t start_ns = machines_[rank].now_ns();
            player->start();
            player->play();
            // One rank alone congests nothing.
            while (job.congestor && job.ranks() > 1) {
                // It keeps a rank that only sends from running ahead without end.
                MPI_Barrier(comm);
                player->rewind(job.events->events(rank - job.first_rank));
                player->play();
            }
            const SectionTally tally = player->finish().sections[0];
            machines_[rank].pulse() = 0;
            if (!job.congestor) {
                end_rank(index, machines_[rank].now_ns() - start_ns, tally.compute_ns, alone);
            }
            player->clean_up();
        }
        sg_barrier_wait(everyone_);
    }

    void end_rank(size_t index, int64_t ns, int64_t compute_ns, bool alone) {
        SimulatedJob &job = jobs_[index];
        job.longest_ns = std::max(job.longest_ns, ns);
        job.mpi_ns += std::max<int64_t>(ns - compute_ns, 0);
        if (++job.ranks_done < job.ranks()) {
            return;
        }
        std::cout << (alone ? "alone " : "together ") << index << ' ' << job.longest_ns << ' '
                  << job.mpi_ns / job.ranks() << '\n';
        job.longest_ns = job.mpi_ns = job.ranks_done = 0;
        if (!alone && --jobs_running_ == 0) {
            for (const SimulatedJob &each : jobs_) {
                for (const auto &[what, amount] : each.events->info().omitted) {
                    std::cout << "omitted " << what << ' ' << amount << '\n';
                }
            }
            std::cout << "done\n";
            end_simulation();
        }
    }

    void report_waiting_ranks() {
        for (size_t index = 0; index < jobs_.size(); ++index) {
            for (int64_t rank = 0; rank < jobs_[index].ranks(); ++rank) {
                if (const uint64_t pulse = machines_[jobs_[index].first_rank + rank].pulse()) {
                    std::cout << "waiting " << index << ' ' << rank << ' ' << static_cast<uint32_t>(pulse) << ' '
                              << op_info(static_cast<Op>(static_cast<uint8_t>(pulse >> 32U))).name << '\n';
                }
            }
        }
    }

    const Sections sections_{{Section{}}, {}};
    std::vector<SimulatedJob> jobs_;
    std::vector<SimulatedMachine> machines_;
    sg_bar_t everyone_ = nullptr;
    double reduce_ns_ = 0;
    double reduce_ns_per_byte_ = 0;
    int64_t jobs_running_ = 0;
    int64_t events_run_ = 0;
};

} // namespace
} // namespace motifdeck

[[gnu::visibility("default")]] int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    // Making it never yields to another rank.
    static motifdeck::Simulation simulation;
    simulation.run_rank(rank);
    return 0;
}
