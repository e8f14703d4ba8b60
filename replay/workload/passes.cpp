#include "workload/passes.hpp"

#include "deck/memory_source.hpp"
#include "player/player.hpp"

namespace motifdeck {
namespace {

// The rank's events as rank 0 of a source in memory, or null if they are many. A congestor's short rounds would
// otherwise spend more time in expanding the deck than in loading the network.
std::unique_ptr<MemorySource> remembered(EventStream &events) {
    RunInfo info;
    info.ranks = 1;
    auto memory = std::make_unique<MemorySource>(info);
    constexpr size_t most_numbers = size_t{1} << 18U;
    for (size_t numbers = 0; numbers < most_numbers;) {
        const Event *event = events.next();
        if (event == nullptr) {
            return memory;
        }
        memory->rank(0).push(*event);
        numbers += sizeof(Event) / sizeof(int64_t) + event->list.size() + event->recv_list.size();
    }
    return nullptr;
}

class Passes {
public:
    Passes(const Options &options, const Launch &launch, Machine &machine)
        : options_(options), launch_(launch), machine_(machine), has_job_(launch.job != none),
          congests_(has_job_ && launch.deck->jobs[launch.job].congestor) {}

    RankRecord run();

private:
    std::unique_ptr<EventStream> events() const {
        return round_ ? round_->events(0) : source_->events(rank_in(launch_.job_comm));
    }
    void prepare();
    void make_player(bool verifying);
    TimedPass pass(bool takes_part, bool verifying);
    int64_t congest(MPI_Request &others_end);
    void rest() { machine_.pulse() = 0; }

    const Options &options_;
    const Launch &launch_;
    Machine &machine_;
    const bool has_job_;
    const bool congests_;
    std::shared_ptr<const Source> source_;
    std::unique_ptr<MemorySource> round_;
    std::unique_ptr<Player> player_;
};

void Passes::prepare() {
    std::shared_ptr<const Source> io_survey;
    together(launch_.comm, [&] {
        if (has_job_) {
            const int ranks = size_of(launch_.job_comm);
            source_ = machine_.adapt(expand_job(launch_.deck, launch_.job, ranks, options_.expand));
            ExpandOptions only_io = options_.expand;
            only_io.only_io = true;
            io_survey = expand_job(launch_.deck, launch_.job, ranks, only_io);
            round_ = congests_ ? remembered(*events()) : nullptr;
        }
    });
    machine_.start({options_, *launch_.deck, launch_.comm, launch_.job_comm, launch_.job, io_survey});
    make_player(false);
    together(launch_.comm, [&] {
        if (has_job_) {
            player_->reserve(*events());
        }
    });
}

void Passes::make_player(bool verifying) {
    player_.reset();
    if (has_job_) {
        player_ = std::make_unique<Player>(machine_, launch_.job_comm, launch_.sections[launch_.job], verifying);
    }
}

// Every rank of the congestor must stop after the same round, so they vote, though only about once a millisecond.
int64_t Passes::congest(MPI_Request &others_end) {
    constexpr int64_t vote_interval_ns = 1000000;
    int64_t rounds = 0;
    bool has_files = false;
    for (int64_t batch = 1;;) {
        const int64_t begin_ns = machine_.now_ns();
        for (int64_t round = 0; round < batch; ++round) {
            if (rounds++ > 0) {
                player_->rewind(events(), has_files);
            }
            player_->play();
        }
        int ended = 0;
        MPI_Test(&others_end, &ended, MPI_STATUS_IGNORE);
        const std::array<int64_t, 3> own = {ended, machine_.now_ns() - begin_ns, player_->has_used_files() ? 1 : 0};
        std::array<int64_t, 3> most{};
        MPI_Allreduce(own.data(), most.data(), most.size(), MPI_INT64_T, MPI_MAX, launch_.job_comm);
        const auto [any_ended, longest_ns, any_files] = most;
        if (any_ended != 0) {
            return rounds;
        }
        has_files = any_files != 0;
        // A round that takes no time at all loads nothing, and gains nothing from a longer batch.
        batch = longest_ns > 0 && longest_ns < vote_interval_ns / 2 ? batch * 2 : batch;
    }
}

TimedPass Passes::pass(bool takes_part, bool verifying) {
    Files *files = machine_.files();
    if (takes_part) {
        machine_.begin_pass();
        if (files != nullptr) {
            files->begin_pass(verifying);
        }
        MPI_Barrier(launch_.job_comm);
        player_->set_up(events());
        rest();
    }
    MPI_Barrier(launch_.comm);

    TimedPass timed;
    MPI_Request all_end = MPI_REQUEST_NULL;
    if (takes_part && congests_ && !verifying) {
        MPI_Ibarrier(launch_.comm, &all_end);
        player_->start();
        timed.rounds = congest(all_end);
        timed.tallies = player_->finish();
        rest();
    } else {
        if (takes_part) {
            player_->start();
            player_->play();
            timed.tallies = player_->finish();
            rest();
            // Slower ranks may still need this one to move their messages along.
            MPI_Barrier(launch_.job_comm);
        }
        MPI_Ibarrier(launch_.comm, &all_end);
    }
    machine_.idle_until(all_end);

    if (takes_part) {
        player_->clean_up();
        rest();
        if (files != nullptr) {
            files->end_pass();
        }
        machine_.end_pass();
    }
    return timed;
}

RankRecord Passes::run() {
    prepare();
    RankRecord record;
    for (int64_t warmup = 0; warmup < options_.warmup; ++warmup) {
        pass(has_job_, false);
    }
    // Runs alone and together alternate, so that a drift in the machine affects both alike.
    for (int64_t repeat = 0; repeat < options_.repeats; ++repeat) {
        for (int64_t job = 0; options_.alone && job < static_cast<int64_t>(launch_.deck->jobs.size()); ++job) {
            if (launch_.deck->jobs[job].congestor) {
                continue;
            }
            const TimedPass timed = pass(job == launch_.job, false);
            if (job == launch_.job) {
                record.alone_ns.push_back(total_ns(timed.tallies));
            }
        }
        TimedPass timed = pass(has_job_, false);
        if (has_job_) {
            record.together.push_back(std::move(timed));
        }
    }
    const Files *files = machine_.files();
    record.files = files != nullptr ? files->report() : FileReport{};
    record.notes = machine_.notes();
    record.notes.insert(record.files.notes.begin(), record.files.notes.end());
    if (has_job_) {
        record.notes.insert(player_->notes().begin(), player_->notes().end());
    }
    if (options_.verify) {
        make_player(true);
        pass(has_job_, true);
        record.verified_payload_bytes = has_job_ ? player_->verified_bytes() : 0;
        record.files.verified_bytes = files != nullptr ? files->report().verified_bytes : 0;
    }
    player_.reset();
    MPI_Barrier(launch_.comm);
    machine_.stop();
    return record;
}

} // namespace

int64_t total_ns(const Tallies &tallies) {
    return std::accumulate(tallies.sections.begin(), tallies.sections.end(), int64_t{0},
                           [](int64_t ns, const SectionTally &tally) { return ns + tally.ns; });
}

RankRecord run_passes(const Options &options, const Launch &launch, Machine &machine) {
    return Passes(options, launch, machine).run();
}

} // namespace motifdeck
