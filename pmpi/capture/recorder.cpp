// What goes into the trace. Where recording begins and ends is in recorder_life.cpp.
#include "capture/recorder.hpp"

#include "encode/undisturbed.hpp"
#include "trace/file_record.hpp"

namespace motifdeck::pmpi {

using trace::no_id;
using trace::Record;

__attribute__((noinline)) uint32_t Locked::acquire_at_rare_site(Caller caller) {
    if (const uint32_t label = Sites::known_label(caller); label != 0 || caller.address == nullptr) {
        Lock::acquire();
        return label;
    }
    const trace::Undisturbed undisturbed;
    const Site site = Sites::learn(caller);
    Lock::acquire();
    if (started.load(std::memory_order_relaxed)) {
        try {
            Recorder::instance->name_site(site.label, site.name.data());
        } catch (const std::exception &reason) {
            Recorder::instance->stop(reason);
        }
    }
    return site.label;
}

// Calls on requests only get here if the trace has the request.
bool Recorder::keeps(Op op) const {
    if (!paused_) {
        return true;
    }
    if (is_io(op)) {
        return op != Op::read && op != Op::write && op != Op::sync && op != Op::resize && op != Op::stat &&
               op != Op::readdir && op != Op::fstat;
    }
    return op == Op::mrecv || op == Op::pready || op == Op::wait || op == Op::request_free ||
           (op >= Op::comm_dup && op <= Op::win_free);
}

void Recorder::pause(bool paused) {
    if (paused && !paused_) {
        push_compute();
        omit(trace::Omitted::pcontrol_pauses);
        unusual_ = true;
    } else if (!paused && paused_) {
        resumed_ticks_ = Clock::ticks();
    }
    paused_ = paused;
}

void Recorder::drain(bool all) {
    queue_.drain(writer_, all);
    // This call was not brief.
    brief_[0].untimed_left = brief_[1].untimed_left = 0;
    check_backlog();
}

// Puts all that came before the current call into the queue, and leaves room there for one record.
__attribute__((noinline)) void Recorder::catch_up() {
    ThreadState &thread = this_thread;
    if (thread.number_plus_one == 0) {
        number_thread();
    }
    if (release_held_io != nullptr) {
        std::exchange(release_held_io, nullptr)(*this);
    }
    const int64_t waited_ticks = std::exchange(thread.waited_ticks, 0);
    if (thread.polls.count != 0) {
        thread.polls.first_entry_ticks -= waited_ticks;
        thread.polls.inside_ticks += waited_ticks;
        push_polls();
    } else {
        call_->entry_ticks -= waited_ticks;
    }
    thread.caught_up = true;
    if (queue_.is_full()) {
        drain(false);
    }
}

void Recorder::add_waiting() {
    ThreadState &thread = this_thread;
    if (thread.polls.streak > 0 && (thread.polls.places & call_->caller.bit()) != 0) {
        // It was spinning until this call succeeded.
        call_->entry_ticks = take_polls(*call_).start_ticks;
    } else if (thread.polls.count != 0) {
        catch_up();
    }
    thread.waited_ticks += std::max<int64_t>(Clock::ticks() - std::max(call_->entry_ticks, compute_start_ticks()), 0);
    thread.waited_ticks = paused_ ? 0 : thread.waited_ticks;
    thread.caught_up = false;
}

// Lists are long, and are encoded at once. Whatever came before must go ahead of them.
void Recorder::push_lists(List list, List recv_list) {
    if (!list.empty() || !recv_list.empty()) {
        drain(true);
        writer_.write_list(trace::mark::list, list);
        writer_.write_list(trace::mark::recv_list, recv_list);
    }
}

void Recorder::push(const Record &record, List list, int64_t gap_ticks, int64_t duration_ticks) {
    push_lists(list, {});
    if (queue_.is_full()) {
        drain(false);
    }
    new (queue_.next_slot()) Record(record);
    queue_.push(gap_ticks, duration_ticks);
}

// The compute before the first failed poll is real work; what lies between polls may be mere spinning.
void Recorder::push_polls() {
    const PollRun run = take_polls(*call_);
    const int64_t since = compute_start_ticks();
    if (paused_ || run.end_ticks < since) {
        return;
    }
    Record record;
    record.site = site_;
    record.thread = this_thread.number_plus_one - 1;
    const int64_t start = std::clamp(run.start_ticks, since, run.end_ticks);
    push(record, {}, start - since, 0);
    record.op = Op::poll;
    record.count = run.count;
    if (run.aside) {
        record.set(Flag::aside);
    }
    const int64_t inside = std::min(run.inside_ticks, run.end_ticks - start);
    push(record, {}, run.end_ticks - start - inside, inside);
    this_thread.last_exit_ticks = run.end_ticks;
}

void Recorder::push_compute() {
    begin(Op::compute);
    queue_.push(paused_ ? 0 : std::max<int64_t>(call_->entry_ticks - compute_start_ticks(), 0), 0);
}

Record &Recorder::stage(const Record &record, List list, List recv_list) {
    begin(record.op);
    if (keeps(record.op)) {
        push_lists(list, recv_list);
    }
    Record &staged = *new (queue_.next_slot()) Record(record);
    staged.site = site_;
    staged.thread = this_thread.number_plus_one - 1;
    return staged;
}

__attribute__((noinline)) bool Recorder::end_unusual(Record &record) {
    if (!keeps(record.op)) {
        return false;
    }
    // An id that is taken on return cannot move ahead of the call that gave it up.
    if (std::exchange(call_->entered, false) && record.made == no_id) {
        record.marks |= trace::mark::entered;
    }
    if (paused_) {
        this_thread.last_exit_ticks = Clock::ticks();
        queue_.push(0, 0);
    } else {
        this_thread.last_exit_ticks = compute_start_ticks();
        push_timed(Clock::ticks());
    }
    return true;
}

__attribute__((noinline)) int64_t Recorder::time_brief(Brief &brief) {
    // Within one step of the grid of gaps, so that no error of this size shows in a trace.
    constexpr int64_t brief_ns = 256;
    constexpr int32_t least_streak = 32;
    constexpr int32_t calls_a_sample = 13;
    const int64_t now = Clock::ticks();
    brief.ticks = now - call_->entry_ticks - Clock::reading_ticks();
    brief.streak =
        Clock::to_ns(std::max<int64_t>(brief.ticks, 0)) < brief_ns ? std::min(brief.streak + 1, least_streak) : 0;
    brief.untimed_left = brief.streak == least_streak ? calls_a_sample - 1 : 0;
    return now;
}

Record &Recorder::next_part(Record &wait) {
    wait.marks = trace::mark::more;
    wait.site = 0;
    queue_.push(0, 0);
    if (queue_.is_full()) {
        drain(false);
    }
    return fresh_record(Op::wait);
}

void Recorder::enter() {
    if (!paused_) {
        Record &entry = begin(Op::compute);
        entry.marks = trace::mark::entry;
        entry.site = 0;
        queue_.push(0, 0);
    }
    call_->entered = !paused_;
    call_->entry = ++requests.entries;
}

void Recorder::note_start(Request &request, const Record &record, bool in_trace) {
    request.in_trace = in_trace;
    request.started_ticks = this_thread.last_exit_ticks;
    request.thread = this_thread.number_plus_one;
    if (in_trace && awaits_status(record)) {
        await_status(request, record.recv_bytes, record.from == trace::any || record.recv_tag == trace::any);
    }
}

__attribute__((noinline)) void Recorder::end_posted_unusual(Record &record, const MPI_Request *handle) {
    record.request = call_->entered ? requests.take_free_since(call_->entry) : requests.take();
    note_start(requests.attach(record.request, handle), record, end_unusual(record));
}

void Recorder::start(int32_t id, const Record &record, List list, List recv_list) {
    Record &staged = stage(record, list, recv_list);
    staged.request = id;
    note_start(requests[id], staged, end(staged));
}

void Recorder::post(const Record &record, const MPI_Request *request, List list, List recv_list) {
    end_posted(stage(record, list, recv_list), request);
}

void Recorder::prepare(Record record, const MPI_Request *request, List list, List recv_list) {
    record.set(Flag::persistent);
    requests.attach(requests.take(), request).persistent = std::make_unique<Persistent>(
        Persistent{record, {list.begin(), list.end()}, {recv_list.begin(), recv_list.end()}});
    ++comms.uses[record.comm].requests;
}

void Recorder::add_io(const Event &event, const MPI_Request *request) {
    const trace::FileRecord made(event);
    if (request != nullptr) {
        post(made.record, request, made.list());
    } else {
        add(made.record, made.list());
    }
}

void Recorder::add_held_io(const Event &event, int64_t duration_ticks) {
    if (paused_) {
        return;
    }
    ThreadState &thread = this_thread;
    if (thread.number_plus_one == 0) {
        number_thread();
    }
    trace::FileRecord made(event);
    made.record.thread = thread.number_plus_one - 1;
    const int64_t since = compute_start_ticks();
    const int64_t next_call = thread.polls.count != 0 ? thread.polls.first_entry_ticks : call_->entry_ticks;
    const int64_t end = std::max(next_call - thread.waited_ticks, since);
    const int64_t duration = std::clamp<int64_t>(duration_ticks, 0, end - since);
    push(made.record, made.list(), end - since - duration, duration);
    thread.last_exit_ticks = end;
}

void Recorder::add_timed_io(const Event &event) {
    if (keeps(event.op)) {
        trace::FileRecord made(event);
        made.record.marks = trace::mark::apart;
        const auto ticks = [&](int64_t ns) { return paused_ || ns < 0 ? 0 : Clock::to_ticks(ns); };
        push(made.record, made.list(), ticks(event.gap_ns), ticks(event.duration_ns));
    }
}

void Recorder::add_implied_barrier(bool at_finalize) {
    Record record(Op::barrier);
    record.marks = trace::mark::implied | trace::mark::apart;
    record.count = at_finalize ? 1 : 0;
    push(record, {}, 0, 0);
}

int64_t Recorder::file(std::string_view path, uint64_t disk) {
    path = path.substr(0, trace::max_path_bytes);
    const int64_t key = trace::file_key(path, disk);
    if (std::exchange(named_files_[key % named_files_.size()], key) != key) {
        note(trace::Note::file, disk, 0, path);
    }
    return key;
}

void Recorder::name_site(uint32_t label, std::string_view name) {
    if (std::exchange(named_sites_[label % named_sites_.size()], label) != label) {
        note(trace::Note::site, label, 0, name);
    }
}

void Recorder::note(trace::Note kind, uint64_t first, uint64_t second, std::string_view text) {
    writer_.note(kind, first, second, text);
    check_backlog();
}

void Recorder::omit(trace::Omitted what, int64_t amount) {
    if (!paused_ && amount > 0) {
        note(trace::Note::omitted, static_cast<uint64_t>(what), amount - 1);
    }
}

Communicator *Recorder::other_comm(MPI_Comm handle) {
    Communicator *found = comms.others.find(handle_key(handle));
    if (found == nullptr) {
        omit(trace::Omitted::calls_outside_the_job);
    }
    return found;
}

void Recorder::free_comm_if_unused(int32_t id) {
    if (!comms.uses[id].handle && comms.uses[id].requests == 0) {
        Record record(Op::comm_free);
        record.comm = id;
        add(record);
        comms.ids.release(id);
    }
}

__attribute__((noinline)) void omit(Call &call, trace::Omitted what) {
    record(call, [&](Recorder &recorder) { recorder.omit(what); });
}

__attribute__((noinline)) void mark_entry(Call &call) {
    record(call, [](Recorder &recorder) { recorder.enter(); });
}

} // namespace motifdeck::pmpi
