#include "player/player.hpp"

namespace motifdeck {

Player::Player(Machine &machine, MPI_Comm job, const Sections &sections, bool verifying)
    : rig_(machine, job, sections, verifying), point_to_point_(rig_), collectives_(rig_), one_sided_(rig_),
      routine_(rig_, point_to_point_) {}

void Player::reserve(EventStream &events) {
    Comms comms(rig_.comms[world].members.size());
    std::map<int64_t, std::pair<Buffer, Buffer>> in_flight;
    constexpr size_t numbers_read = 50000;
    size_t read = 0;
    for (const Event *event = nullptr; read < numbers_read && (event = events.next()) != nullptr;) {
        read += 1 + event->list.size() + event->recv_list.size();
        Sides sides;
        if (is_collective(event->op)) {
            sides = sides_of(*event, comms[event->comm], rig_.rank);
        } else if (event->op == Op::compute) {
            rig_.machine.expect_work(event->work, std::max<int64_t>(event->count, 1));
        } else if (event->sends() || event->receives()) {
            sides = {{1, event->sends() ? event->bytes : 0, {}}, {1, event->receives() ? event->recv_bytes : 0, {}}};
        }
        const int64_t spread = event->layout == Layout::contiguous ? 1 : 2;
        const bool in_place = event->has(Flag::in_place) && is_collective(event->op);
        std::pair buffers(rig_.send_buffers.take(in_place ? 0 : sides.out.total() * spread, event->memory),
                          rig_.receive_buffers.take(sides.in.total() * spread, event->recv_memory));
        if (event->op == Op::wait) {
            for (const int64_t slot : event->list) {
                in_flight.erase(slot);
            }
        } else if (event->request != none) {
            in_flight[event->request] = std::move(buffers);
        }
        comms.follow(*event);
    }
}

void Player::open(std::unique_ptr<EventStream> events, bool run_setup) {
    rig_.events = EventQueue(rig_.verifying ? verifiable(std::move(events)) : std::move(events));
    for (const Event *event = nullptr; (event = rig_.events.peek()) != nullptr && event->has(Flag::setup);) {
        rig_.events.pop();
        if (run_setup) {
            run(*event);
        }
    }
}

void Player::set_up(std::unique_ptr<EventStream> events) {
    rig_.pacer.start();
    open(std::move(events), true);
    rig_.pacer.ready();
}

void Player::rewind(std::unique_ptr<EventStream> events, bool reset_files) {
    one_sided_.release_all(true);
    rig_.comms.release_all(true, rig_.persistent);
    if (reset_files) {
        Files *files = rig_.machine.files();
        rig_.beat(Op::open, 0);
        rig_.pacer.time_as_io([&] {
            files->end_pass();
            files->begin_pass(false);
        });
        rig_.pacer.leave();
    }
    open(std::move(events), false);
}

void Player::run_events() {
    while (const Event *event = rig_.events.peek()) {
        if (const EventBatch *batch = rig_.events.repeating(); batch != nullptr && routine_.prepare(*batch)) {
            routine_.run(batch->times, [&](const Event &other) { run(other); });
            rig_.events.pop_batch();
        } else {
            rig_.events.pop();
            run(*event);
        }
    }
    rig_.pacer.ready();
    if (std::exchange(has_workers_, false)) {
        wait_for_workers();
    }
}

void Player::abandon() {
    rig_.requests.abandon();
    rig_.send_buffers.abandon();
    rig_.receive_buffers.abandon();
}

void Player::clean_up() {
    rig_.beat(Op::comm_free, 0);
    rig_.events = {};
    one_sided_.release_all(false);
    rig_.persistent.clear();
    rig_.comms.release_all(false, rig_.persistent);
}

[[gnu::always_inline]] inline void Player::wait(const Event &event) {
    const bool polled = event.has(Flag::polled);
    if (rig_.requests.choose(event.list)) {
        // The stall detector leaves the file system all the time that it takes.
        rig_.beat(Op::sync, event.site);
        rig_.pacer.time_as_io([&] { rig_.requests.wait(event.list, polled); });
        return;
    }
    rig_.pacer.ready();
    rig_.requests.wait(event.list, polled);
}

[[gnu::always_inline]] inline void Player::run(const Event &event) {
    rig_.beat(event.op, event.site);
    if (!rig_.pacer.enter_quickly(event)) {
        if (event.worker != 0) {
            hand_to_worker(event);
            return;
        }
        rig_.pacer.enter(event);
    }
    if (event.op == Op::send) {
        point_to_point_.send(event);
    } else if (event.op == Op::recv) {
        point_to_point_.recv(event);
    } else if (event.op == Op::wait) {
        wait(event);
    } else if (is_collective(event.op)) {
        collectives_.run(event);
    } else if (event.op == Op::compute) {
        // The next event ends this gap.
        return;
    } else {
        run_other(event);
    }
    rig_.pacer.leave();
}

void Player::run_other(const Event &event) {
    if (event.op == Op::sendrecv) {
        point_to_point_.sendrecv(event);
    } else if (event.op == Op::probe || event.op == Op::mprobe) {
        point_to_point_.probe(event);
    } else if (event.op == Op::mrecv) {
        point_to_point_.mrecv(event);
    } else if (event.op == Op::poll) {
        point_to_point_.poll(event);
    } else if (is_one_sided(event.op)) {
        one_sided_.run(event);
    } else if (is_io(event.op)) {
        access_file(event);
    } else {
        rig_.pacer.ready();
        if (makes_comm(event.op)) {
            Transfer transfer;
            rig_.comms.create(event, event.request == none ? nullptr : &transfer.request);
            rig_.settle(event, std::move(transfer));
        } else if (event.op == Op::comm_free) {
            rig_.comms.release(event.comm, rig_.persistent);
        } else if (event.op == Op::pready) {
            rig_.requests[event.handle].mark_ready(std::max<int64_t>(event.offset, 0),
                                                   std::max<int64_t>(event.count, 1));
        } else if (event.op == Op::cancel) {
            rig_.requests[event.handle].cancel();
        } else if (event.op == Op::request_free) {
            rig_.requests.release(event.handle);
        } else {
            rig_.machine.run_plugin(event.site);
        }
    }
}

void Player::access_file(const Event &event) {
    Files *files = rig_.machine.files();
    if (files == nullptr) {
        // No job names a file, so there is nothing to do.
        rig_.pacer.ready();
        return;
    }
    has_used_files_ = true;
    MPI_Request *request = nullptr;
    if (event.request != none) {
        Transfer &transfer = rig_.requests[event.request];
        transfer.line = event.site;
        transfer.detail().is_file = true;
        request = &transfer.request;
    }
    MPI_Comm comm = rig_.comms[event.comm].handle;
    int64_t moved_bytes = 0;
    rig_.pacer.time_as_io([&] { moved_bytes = files->run(event, comm, request); });
    SectionTally &tally = rig_.pacer.tally();
    tally.bytes_read += event.op == Op::read ? moved_bytes : 0;
    tally.bytes_written += event.op == Op::write ? moved_bytes : 0;
}

// It takes none of the rank's time, and a gap of the rank's that is under way runs on.
void Player::hand_to_worker(const Event &event) {
    if (Files *files = rig_.machine.files()) {
        has_used_files_ = has_workers_ = true;
        ++rig_.pacer.tally_of(event.site).calls;
        files->run(event, MPI_COMM_NULL, nullptr);
    }
}

void Player::wait_for_workers() {
    rig_.beat(Op::join, 0);
    rig_.pacer.time_as_io([&] {
        for (const auto &[line, workers] : rig_.machine.files()->finish_workers()) {
            SectionTally &tally = rig_.pacer.tally_of(line);
            tally.worker_io_ns += workers.io_ns;
            tally.bytes_read += workers.bytes_read;
            tally.bytes_written += workers.bytes_written;
        }
    });
    rig_.pacer.leave();
}

} // namespace motifdeck
