#include "record/recorder.hpp"

#include "record/complaints.hpp"
#include "record/sites.hpp"
#include "trace/undisturbed.hpp"
#include "trace/writer.hpp"

#include <system_error>

namespace motifdeck::pmpi {

using trace::no_id;
using trace::Record;

namespace {

pthread_key_t thread_key;

// Calls on requests only get here if the trace has the request.
bool outlasts_pause(Op op) {
    return op == Op::mrecv || op == Op::pready || op == Op::wait || op == Op::request_free ||
           (op >= Op::comm_dup && op <= Op::win_free) || op == Op::open || op == Op::close || op == Op::unlink ||
           op == Op::rename;
}

Record io_record(const Event &event) {
    Record record(event.op);
    record.flags = static_cast<uint16_t>(event.flags);
    record.mode = static_cast<uint8_t>(event.api);
    record.type = static_cast<uint8_t>(event.access);
    record.comm = static_cast<int32_t>(event.comm);
    record.handle = static_cast<int32_t>(event.handle);
    record.bytes = event.bytes;
    record.offset = event.offset;
    record.block = event.block;
    record.stride = event.stride;
    record.count = event.file == none ? 0 : event.file;
    if (event.op == Op::rename) {
        record.block = event.made;
    } else {
        record.made = static_cast<int32_t>(event.made);
    }
    return record;
}

} // namespace

uint32_t Locked::acquire_at_new_site(Caller caller) {
    if (caller.address == nullptr) {
        Lock::acquire();
        return 0;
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

Recorder::Recorder(const std::string &folder, const trace::Header &header)
    : writer_(std::make_unique<trace::Writer>(folder, header)), folder_(folder), rank_(header.rank) {
    comms.world = {comms.take(), static_cast<int>(header.rank), static_cast<int>(header.ranks), 0, nullptr};
    comms.others[handle_key(MPI_COMM_SELF)].id = comms.take();
}

Recorder::~Recorder() = default;

void Recorder::begin_run(const std::string &folder, const trace::Header &header) {
    if (const int error = pthread_key_create(&thread_key, retire_thread)) {
        throw std::system_error(error, std::generic_category(), "pthread_key_create");
    }
    instance = new Recorder(folder, header);
    // A child shares the journal's mapping, and must never write to it.
    pthread_atfork(nullptr, nullptr, [] { started = false; });
    Lock::favour_this_thread();
    instance->number_thread();
    instance->resumed_ticks_ = Clock::ticks();
    started = true;
}

void Recorder::finish() {
    write_compute(call_->entry_ticks);
    writer_->finish();
    started = false;
}

void Recorder::stop(const std::exception &reason) {
    const trace::Undisturbed undisturbed;
    started = false;
    writer_.reset();
    try {
        if (first_to_fail(folder_, true)) {
            complain("recording stopped on rank " + std::to_string(rank_) + " (" + reason.what() +
                     "); the program runs on, and the trace ends here");
        }
    } catch (const std::bad_alloc &) {
        // With no memory even for a message, the trace still shows that it is incomplete.
        return;
    }
}

void Recorder::pause(bool paused) {
    if (paused && !paused_) {
        write_compute(call_->entry_ticks);
        omit(trace::Omitted::pcontrol_pauses);
    } else if (!paused && paused_) {
        resumed_ticks_ = Clock::ticks();
    }
    paused_ = paused;
}

__attribute__((noinline)) void Recorder::number_thread() {
    const auto number = static_cast<size_t>(thread_numbers_.take());
    if (number == thread_exit_ticks_.size()) {
        thread_exit_ticks_.push_back(0);
        if (number > 0) {
            writer_->note(trace::Note::threads, number + 1);
        }
    }
    this_thread.number_plus_one = static_cast<uint32_t>(number + 1);
    this_thread.last_exit_ticks = thread_exit_ticks_[number];
    pthread_setspecific(thread_key, this);
}

void Recorder::retire_thread(void * /*recorder*/) {
    if (started) {
        Call call({nullptr, nullptr});
        const Locked locked(call);
        const uint32_t number = std::exchange(this_thread.number_plus_one, 0) - 1;
        instance->thread_exit_ticks_[number] = this_thread.last_exit_ticks;
        instance->thread_numbers_.release(number);
    }
}

// The compute before the first failed poll is real work; what lies between polls may be mere spinning.
__attribute__((noinline)) void Recorder::write_polls() {
    ThreadState &thread = this_thread;
    const int64_t since = std::max(thread.last_exit_ticks, resumed_ticks_);
    Record record;
    record.site = site_;
    record.thread = thread.number_plus_one - 1;
    const int64_t polls = std::exchange(thread.polls, 0);
    const int64_t inside = std::exchange(thread.poll_duration_ticks, 0) + polls * Clock::reading_ticks();
    const bool aside = (std::exchange(thread.poll_places, 0) & call_->caller.bit()) == 0;
    if (paused_ || thread.last_poll_exit_ticks < since) {
        return;
    }
    const int64_t first = std::max(thread.first_poll_entry_ticks - Clock::reading_ticks(), since);
    const int64_t span = thread.last_poll_exit_ticks - first;
    writer_->write(record, Clock::to_ns(first - since), 0);
    record.op = Op::poll;
    record.count = polls;
    if (aside) {
        record.set(Flag::aside);
    }
    const int64_t duration = std::clamp<int64_t>(inside, 0, std::max<int64_t>(span, 0));
    writer_->write(record, Clock::to_ns(std::max<int64_t>(span - duration, 0)), Clock::to_ns(duration));
    thread.last_exit_ticks = thread.last_poll_exit_ticks;
}

inline void Recorder::begin(Record &record) {
    ThreadState &thread = this_thread;
    if (__builtin_expect(thread.number_plus_one == 0, 0)) {
        number_thread();
    }
    if (__builtin_expect(release_held_io != nullptr, 0)) {
        std::exchange(release_held_io, nullptr)(*this);
    }
    if (__builtin_expect(thread.polls != 0, 0)) {
        write_polls();
    }
    record.site = (record.marks & trace::mark::untimed) == 0 ? site_ : 0;
    record.thread = thread.number_plus_one - 1;
}

__attribute__((always_inline)) inline void Recorder::write(Record &record) {
    const bool timed = (record.marks & trace::mark::untimed) == 0;
    if (__builtin_expect(call_->entered && timed, 0)) {
        call_->entered = false;
        // An id that is taken on return cannot move ahead of the call that gave it up.
        record.marks |= record.made != no_id ? 0 : trace::mark::entered;
    }
    writer_->append(record);
    if (!timed) {
        return;
    }
    // The clock is read last, so that the recorder's own work counts as part of the call and not as compute.
    ThreadState &thread = this_thread;
    int64_t since = std::max(thread.last_exit_ticks, resumed_ticks_);
    int64_t entry = std::max(call_->entry_ticks - Clock::reading_ticks(), since);
    const int64_t exit = std::max(Clock::ticks(), entry);
    thread.last_exit_ticks = exit;
    if (__builtin_expect(paused_, 0)) {
        since = entry = exit;
    }
    writer_->time(Clock::to_ns(entry - since), Clock::to_ns(exit - entry));
}

void Recorder::write_compute(int64_t until_ticks) {
    Record record;
    begin(record);
    const int64_t since = std::max(this_thread.last_exit_ticks, resumed_ticks_);
    writer_->write(record, paused_ ? 0 : Clock::to_ns(std::max<int64_t>(until_ticks - since, 0)), 0);
}

bool Recorder::add(Record &record) {
    if (__builtin_expect(paused_, 0) && !outlasts_pause(record.op)) {
        return false;
    }
    begin(record);
    write(record);
    return true;
}

bool Recorder::add(Record &record, List list, List recv_list) {
    if ((!list.empty() || !recv_list.empty()) && (!paused_ || outlasts_pause(record.op))) {
        begin(record);
        writer_->append_list(trace::mark::list, list);
        writer_->append_list(trace::mark::recv_list, recv_list);
    }
    return add(record);
}

void Recorder::start(int32_t id, Record &record, List list, List recv_list) {
    record.request = id;
    note_start(requests[id], record, add(record, list, recv_list));
}

int32_t Recorder::post(Record &record, const MPI_Request *request, List list, List recv_list) {
    const int32_t id = take_request();
    requests.attach(id, request);
    start(id, record, list, recv_list);
    return id;
}

void Recorder::prepare(Record &record, const MPI_Request *request, List list, List recv_list) {
    record.set(Flag::persistent);
    const int32_t id = requests.take();
    requests.attach(id, request);
    requests[id].persistent = std::make_unique<Persistent>(
        Persistent{record, {list.begin(), list.end()}, {recv_list.begin(), recv_list.end()}});
    ++comms.uses[record.comm].requests;
}

void Recorder::add_io(const Event &event, const MPI_Request *request) {
    Record record = io_record(event);
    if (request != nullptr) {
        post(record, request);
    } else {
        add(record);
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
    Record record = io_record(event);
    record.thread = thread.number_plus_one - 1;
    const int64_t since = std::max(thread.last_exit_ticks, resumed_ticks_);
    const int64_t end = std::max(thread.polls != 0 ? thread.first_poll_entry_ticks : call_->entry_ticks, since);
    const int64_t duration = std::clamp<int64_t>(duration_ticks, 0, end - since);
    writer_->write(record, Clock::to_ns(end - since - duration), Clock::to_ns(duration));
    thread.last_exit_ticks = end;
}

int64_t Recorder::file(std::string_view path) {
    path = path.substr(0, trace::max_note_text_bytes);
    const int64_t key = trace::file_key(path);
    if (std::exchange(named_files_[key % named_files_.size()], key) != key) {
        writer_->note(trace::Note::file, 0, 0, path);
    }
    return key;
}

void Recorder::name_site(uint32_t label, std::string_view name) {
    if (std::exchange(named_sites_[label % named_sites_.size()], label) != label) {
        writer_->note(trace::Note::site, label, 0, name);
    }
}

void Recorder::omit(trace::Omitted what) {
    if (!paused_) {
        writer_->note(trace::Note::omitted, static_cast<uint64_t>(what));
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

void omit(Call &call, trace::Omitted what) {
    record(call, [&](Recorder &recorder) { recorder.omit(what); });
}

void poll_failed(const Call &call) {
    ThreadState &thread = this_thread;
    if (thread.polls++ == 0) {
        thread.first_poll_entry_ticks = call.entry_ticks;
    }
    thread.poll_places |= call.caller.bit();
    thread.last_poll_exit_ticks = Clock::ticks();
    thread.poll_duration_ticks += thread.last_poll_exit_ticks - call.entry_ticks;
}

void mark_entry(Call &call) {
    record(call, [&](Recorder &recorder) {
        Record entry;
        entry.marks = trace::mark::entry;
        call.entered = recorder.add(entry);
        call.entry = ++recorder.requests.entries;
    });
}

} // namespace motifdeck::pmpi
