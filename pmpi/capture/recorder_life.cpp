// Where a rank's recording, and each of its threads' part in it, begins and ends.
#include "capture/complaints.hpp"
#include "capture/recorder.hpp"
#include "capture/settings.hpp"

namespace motifdeck::pmpi {
namespace {

pthread_key_t thread_key;

// Sealed blocks that the file system has not yet taken. At a byte for each call, the limit is minutes of a busy rank.
constexpr int64_t hurry_backlog_bytes = 512 << 10;
constexpr int64_t max_backlog_bytes = 8 << 20;

} // namespace

Recorder::Recorder(const RankInStep &rank)
    : unusual_(concurrent), flusher(*this, rank), writer_(rank.rank, rank.header.timing), rank_(rank.rank) {
    comms.world = {comms.take(), static_cast<int>(rank.rank), static_cast<int>(rank.header.ranks), 0, nullptr};
    comms.others[handle_key(MPI_COMM_SELF)].id = comms.take();
}

const std::string &Recorder::folder() { return trace_folder(); }

void Recorder::begin_run(const RankInStep &rank) {
    if (const int error = pthread_key_create(&thread_key, retire_thread)) {
        throw std::system_error(error, std::generic_category(), "pthread_key_create");
    }
    instance = new Recorder(rank);
    // A child has no Flusher, and what it holds of the trace is its parent's to write.
    pthread_atfork(nullptr, nullptr, [] {
        started = mpi_started = false;
        Lock::reset();
    });
    Lock::favour_this_thread();
    instance->number_thread();
    this_thread.last_exit_ticks = instance->resumed_ticks_ = Clock::ticks();
    started = mpi_started = true;
    try {
        instance->flusher.start();
    } catch (const std::system_error &) {
        started = mpi_started = false;
        throw;
    }
}

void Recorder::finish() {
    push_compute();
    add_implied_barrier(true);
    this_thread.last_exit_ticks = Clock::ticks();
    drain(true);
    writer_.finish();
    finalized_ = true;
    finalizing_thread_ = this_thread.number_plus_one;
    mpi_started = false;
}

void Recorder::stop(const std::exception &reason) {
    started = mpi_started = false;
    std::string_view(reason.what()).copy(failure_.data(), failure_.size() - 1);
    flusher.wake();
}

void Recorder::check_backlog() {
    if (std::exchange(checked_bytes_, writer_.sealed_bytes) == writer_.sealed_bytes) {
        return;
    }
    const int64_t backlog_bytes = writer_.sealed_bytes - flusher.written_bytes();
    if (backlog_bytes > max_backlog_bytes) {
        throw std::runtime_error("the file system has not kept up with it");
    }
    if (backlog_bytes > hurry_backlog_bytes) {
        flusher.wake();
    }
}

Flush Recorder::take_flush(bool closing) {
    const Lock::Visit visit;
    Flush flush;
    flush.failure = failure_.data();
    flush.last = closing;
    if (closing) {
        started = mpi_started = false;
    }
    if (flush.failure.empty()) {
        if (closing && finalized_) {
            queue_.drain(writer_, true);
            if (!writer_.is_finished()) {
                writer_.finish();
            }
            flush.finished = true;
        }
        const uint64_t progress = writer_.changes() + queue_.pushed();
        const bool all_sealed = writer_.is_finished() && queue_.begin() == queue_.end();
        if (std::exchange(drafted_, progress) != progress && !all_sealed) {
            flush.draft = writer_.draft(queue_.begin(), queue_.end(), Clock::rate());
        }
    }
    flush.sealed.swap(writer_.sealed);
    return flush;
}

void Recorder::close(int patience_s) {
    if (!flusher.close(patience_s) && rank_ == 0) {
        complain(trace_folder() + " has taken nothing for " + std::to_string(patience_s) +
                 " s, so the trace lacks its end");
    }
}

void Recorder::number_thread() {
    const auto number = static_cast<size_t>(thread_numbers_.take());
    if (number == thread_exit_ticks_.size()) {
        thread_exit_ticks_.push_back(0);
        if (number > 0) {
            note(trace::Note::threads, number + 1);
        }
    }
    this_thread.number_plus_one = static_cast<uint32_t>(number + 1);
    this_thread.last_exit_ticks = std::max(thread_exit_ticks_[number], resumed_ticks_);
    pthread_setspecific(thread_key, this);
}

void Recorder::retire_thread(void * /*recorder*/) {
    if (!started) {
        return;
    }
    Call call({nullptr, nullptr});
    bool has_finalized = false;
    {
        const Locked locked(*instance, call);
        has_finalized = instance->finalizing_thread_ == this_thread.number_plus_one;
        const uint32_t number = std::exchange(this_thread.number_plus_one, 0) - 1;
        this_thread.caught_up = false;
        instance->thread_exit_ticks_[number] = this_thread.last_exit_ticks;
        instance->thread_numbers_.release(number);
    }
    // A process may end by ending its threads, and the Flusher's must not keep it alive.
    if (has_finalized) {
        instance->close(exit_patience_s);
    }
}

} // namespace motifdeck::pmpi
