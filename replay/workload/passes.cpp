#include "workload/passes.hpp"

#include "deck/events/memory_source.hpp"
#include "player/player.hpp"
#include "workload/time_limit.hpp"

#include <algorithm>
#include <cmath>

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

// What the rank does in a pass, from a survey with short loops.
Stage estimated_stage(const Launch &launch, ExpandOptions options) {
    constexpr int64_t most_surveyed = 2000000;
    options.loop_cap = 8;
    Stage stage;
    try {
        const auto source = expand_job(launch.deck, launch.job, size_of(launch.job_comm), options);
        const auto events = source->events(rank_in(launch.job_comm));
        for (int64_t surveyed = 0; surveyed < most_surveyed; ++surveyed) {
            const Event *event = events->next();
            if (event == nullptr) {
                return stage;
            }
            stage.events += events->weight();
            stage.compute_seconds +=
                event->worker == 0 ? events->weight() * static_cast<double>(event->gap_ns) / 1e9 : 0;
        }
    } catch (const Error &) { // NOLINT(bugprone-empty-catch): if the fault is real, the pass finds it
    }
    return {};
}

class Passes {
public:
    Passes(const Options &options, const Launch &launch, Machine &machine, int64_t start_ns)
        : options_(options), launch_(launch), machine_(machine), has_job_(launch.job != none),
          congests_(has_job_ && launch.deck->jobs[launch.job].congestor),
          deadline_ns_(options.limit_seconds ? start_ns + std::llround(*options.limit_seconds * 1e9) : INT64_MAX) {}

    RankRecord run();

private:
    std::unique_ptr<EventStream> events() const {
        return round_ ? round_->events(0) : source_->events(rank_in(launch_.job_comm));
    }
    std::vector<int64_t> timed_jobs() const;
    void prepare();
    void make_player(bool verifying);
    TimedPass pass(bool takes_part, bool verifying);
    void run_job(TimedPass &timed);
    void run_repeats(RankRecord &record);
    bool run_alone(RankRecord &record);
    int64_t congest(MPI_Request &others_end);
    void rest() { machine_.pulse() = 0; }

    const Options &options_;
    const Launch &launch_;
    Machine &machine_;
    const bool has_job_;
    const bool congests_;
    const int64_t deadline_ns_;
    // On all ranks alike, as of the last pass's end.
    bool out_of_time_ = false;
    std::unique_ptr<TimeLimit> limit_;
    std::optional<Stage> stage_;
    std::shared_ptr<const Source> source_;
    std::unique_ptr<MemorySource> round_;
    std::unique_ptr<Player> player_;
};

std::vector<int64_t> Passes::timed_jobs() const {
    std::vector<int64_t> jobs;
    for (size_t job = 0; job < launch_.deck->jobs.size(); ++job) {
        if (!launch_.deck->jobs[job].congestor) {
            jobs.push_back(static_cast<int64_t>(job));
        }
    }
    return jobs;
}

void Passes::prepare() {
    const std::vector<int64_t> timed = timed_jobs();
    if (!options_.quiet && options_.progress_seconds > 0 && launch_.job == timed[0] && rank_in(launch_.job_comm) == 0) {
        stage_ = estimated_stage(launch_, options_.expand);
        const auto alone = options_.alone ? static_cast<int64_t>(timed.size()) : 0;
        stage_->passes = options_.warmup + options_.repeats * (1 + alone) + (options_.verify ? 1 : 0);
    }
    if (options_.limit_seconds && has_job_ && !congests_) {
        limit_ = std::make_unique<TimeLimit>(machine_, launch_.job_comm, deadline_ns_);
    }
    std::shared_ptr<const Source> io_survey;
    together(launch_.comm, [&] {
        if (has_job_) {
            const int ranks = size_of(launch_.job_comm);
            const auto deck = launch_.job_stops_between_iterations
                                  ? with_stopping_points(*launch_.deck, launch_.job, ranks, options_.expand)
                                  : launch_.deck;
            source_ = expand_job(deck, launch_.job, ranks, options_.expand);
            ExpandOptions only_io = options_.expand;
            only_io.only_io = true;
            io_survey = expand_job(launch_.deck, launch_.job, ranks, only_io);
            round_ = congests_ ? remembered(*events()) : nullptr;
        }
    });
    machine_.start(
        {options_, *launch_.deck, launch_.comm, launch_.job_comm, launch_.job, io_survey, stage_.has_value()});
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

void Passes::run_job(TimedPass &timed) {
    player_->start();
    player_->run_events();
    timed.cut = limit_ && limit_->has_cut_a_pass();
    if (!timed.cut) {
        player_->drain();
    }
    timed.tallies = player_->finish();
    // Slower ranks may still need this one to move their messages along.
    machine_.pulse() = finished_pulse;
    MPI_Barrier(launch_.job_comm);
    if (timed.cut) {
        player_->abandon();
    }
    if (limit_) {
        limit_->end_pass();
    }
    rest();
}

TimedPass Passes::pass(bool takes_part, bool verifying) {
    if (stage_) {
        stage_->seconds_to_limit = static_cast<double>(deadline_ns_ - machine_.now_ns()) / 1e9;
        machine_.announce(*stage_);
        ++stage_->pass;
    }
    Files *files = machine_.files();
    if (takes_part) {
        machine_.begin_pass();
        if (files != nullptr) {
            files->begin_pass(verifying);
        }
        MPI_Barrier(launch_.job_comm);
        player_->set_up(limit_ ? limit_->limited(events()) : events());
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
            run_job(timed);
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
    if (options_.limit_seconds) {
        std::array<int, 2> any = {timed.cut ? 1 : 0, machine_.now_ns() >= deadline_ns_ ? 1 : 0};
        MPI_Allreduce(MPI_IN_PLACE, any.data(), any.size(), MPI_INT, MPI_MAX, launch_.comm);
        timed.cut = any[0] != 0;
        out_of_time_ = timed.cut || any[1] != 0;
    }
    return timed;
}

// False if the time limit came first.
bool Passes::run_alone(RankRecord &record) {
    std::optional<int64_t> own_ns;
    for (const int64_t job : timed_jobs()) {
        if (out_of_time_) {
            return false;
        }
        const TimedPass timed = pass(job == launch_.job, false);
        if (timed.cut) {
            return false;
        }
        own_ns = job == launch_.job ? total_ns(timed.tallies) : own_ns;
    }
    if (own_ns) {
        record.alone_ns.push_back(*own_ns);
    }
    return true;
}

// Under a time limit, a repeat counts only if all its passes are whole. Failing any such, the last pass of all jobs
// together stands for the run, even one that was cut or was a warm-up.
void Passes::run_repeats(RankRecord &record) {
    Extent &extent = record.extent;
    TimedPass last;
    // Passes together and alone alternate, so that a drift in the machine affects both alike.
    for (int64_t passes = 0; extent.repeats < options_.repeats && !out_of_time_; ++passes) {
        TimedPass timed = pass(has_job_, false);
        if (timed.cut && passes > 0) {
            break;
        }
        last = std::move(timed);
        extent.warmup = std::min(passes, options_.warmup);
        if (last.cut) {
            break;
        }
        if (passes < options_.warmup) {
            continue;
        }
        if (options_.alone && !run_alone(record)) {
            break;
        }
        extent.alone = options_.alone;
        ++extent.repeats;
        record.together.push_back(last);
    }
    if (extent.repeats == 0) {
        extent.repeats = 1;
        extent.cut = last.cut;
        record.together.push_back(std::move(last));
    }
    if (!has_job_) {
        record.together.clear();
    }
}

RankRecord Passes::run() {
    prepare();
    RankRecord record;
    run_repeats(record);
    const Files *files = machine_.files();
    record.files = files != nullptr ? files->report() : FileReport{};
    record.notes = machine_.notes();
    record.notes.insert(record.files.notes.begin(), record.files.notes.end());
    if (has_job_) {
        record.notes.insert(player_->notes().begin(), player_->notes().end());
    }
    record.gpu = machine_.gpu_report();
    if (options_.verify && !out_of_time_) {
        make_player(true);
        record.extent.verified = !pass(has_job_, true).cut;
        record.verified_payload_bytes = has_job_ ? player_->verified_bytes() : 0;
        record.files.verified_bytes = files != nullptr ? files->report().verified_bytes : 0;
    }
    Extent &extent = record.extent;
    extent.partial = extent.cut || extent.warmup < options_.warmup || extent.repeats < options_.repeats ||
                     extent.alone != options_.alone || extent.verified != options_.verify;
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

RankRecord run_passes(const Options &options, const Launch &launch, Machine &machine, int64_t start_ns) {
    return Passes(options, launch, machine, start_ns).run();
}

} // namespace motifdeck
