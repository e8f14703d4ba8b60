#include "native/stall_detector.hpp"

#include "deck/events/vocabulary.hpp"
#include "workload/formatted.hpp"
#include "workload/options.hpp"

#include <algorithm>
#include <utility>

namespace motifdeck {
namespace {

bool is_at_work(const Vitals &rank) {
    const Op op = pulse_op(rank.pulse);
    return rank.working || is_io(op) || op == Op::plugin;
}

} // namespace

void StallDetector::Waiters::add(Rank waiter) {
    const auto end = named.begin() + std::min(count++, named.size());
    const auto place = std::find_if(named.begin(), end, [&](const Rank &other) {
        return other.pulse == finished_pulse && waiter.pulse != finished_pulse;
    });
    if (place != named.end()) {
        std::move_backward(place, named.end() - 1, named.end());
        *place = waiter;
    }
}

void StallDetector::Waiters::add(const Waiters &more) {
    const size_t listed = std::min(more.count, named.size());
    std::for_each(more.named.begin(), more.named.begin() + listed, [&](Rank waiter) { add(waiter); });
    count += more.count - listed;
}

StallDetector::StallDetector(const Seat &seat, std::vector<const Vitals *> ranks, std::unique_ptr<HostLine> line)
    : deck_file_(seat.deck.file),
      of_job_(seat.deck.jobs.size() > 1 ? " of job " + seat.deck.jobs[seat.job_index].name : ""),
      stall_seconds_(seat.options.stall_seconds), ranks_(std::move(ranks)), line_(std::move(line)),
      asks_others_(line_ && line_->works()), last_pulses_(ranks_.size()) {}

double StallDetector::patience_seconds() const {
    // One call may be moving all the payloads, slowly.
    constexpr double slowest_bytes_per_second = 20e6;
    double seconds = is_blind() ? 1800 : 20;
    for (const Vitals *rank : ranks_) {
        seconds += static_cast<double>(rank->buffer_bytes) / slowest_bytes_per_second;
    }
    return stall_seconds_.value_or(seconds);
}

StallDetector::Waiters StallDetector::own_waiters() const {
    Waiters waiters{};
    for (size_t index = 0; index < ranks_.size(); ++index) {
        if (last_pulses_[index] != 0) {
            waiters.add(Waiters::Rank{ranks_[index]->job_rank, last_pulses_[index]});
        }
    }
    return waiters;
}

std::optional<std::string> StallDetector::tick() {
    bool moved = false;
    for (size_t index = 0; index < ranks_.size(); ++index) {
        const uint64_t pulse = ranks_[index]->pulse;
        moved |= std::exchange(last_pulses_[index], pulse) != pulse || is_at_work(*ranks_[index]);
    }
    if (moved) {
        still_seconds_ = next_question_seconds_ = 0;
        asked_.reset();
        return std::nullopt;
    }
    still_seconds_ += tick_seconds;
    if (asked_) {
        // Every host misses a dead one. Later hosts wait a little longer, so that few of them say so.
        const double stagger_seconds = std::min(static_cast<double>(line_->own()), 10.0);
        silent_seconds_ += tick_seconds;
        if (silent_seconds_ >= std::max(patience_seconds() / 2, 5.0) + stagger_seconds) {
            return silence_message();
        }
        line_->send(*asked_, Message{line_->own(), question_, false, 0, {}});
        return std::nullopt;
    }
    if (still_seconds_ < std::max(patience_seconds(), next_question_seconds_)) {
        return std::nullopt;
    }
    waiters_ = own_waiters();
    return waiters_.count > 0 ? ask_from(0) : std::nullopt;
}

std::optional<std::string> StallDetector::ask_from(size_t host) {
    host += asks_others_ && host == line_->own() ? 1 : 0;
    if (!asks_others_ || host == line_->hosts()) {
        return stall_message();
    }
    asked_ = host;
    silent_seconds_ = 0;
    line_->send(host, Message{line_->own(), ++question_, false, 0, {}});
    return std::nullopt;
}

std::optional<std::string> StallDetector::listen() {
    const std::optional<Message> message = line_->receive<Message>();
    if (!message || message->from >= line_->hosts()) {
        return std::nullopt;
    }
    if (message->is_answer) {
        return asked_ == message->from && message->question == question_ ? hear(*message) : std::nullopt;
    }
    line_->send(message->from,
                Message{line_->own(), message->question, true, patience_seconds() - still_seconds_, own_waiters()});
    return std::nullopt;
}

std::optional<std::string> StallDetector::hear(const Message &answer) {
    const bool reports_for_us = answer.waiters.count > 0 && answer.from < line_->own();
    if (answer.seconds_left > 0 || reports_for_us) {
        next_question_seconds_ = still_seconds_ + (answer.seconds_left > 0 ? answer.seconds_left : patience_seconds());
        asked_.reset();
        return std::nullopt;
    }
    waiters_.add(answer.waiters);
    return ask_from(answer.from + 1);
}

std::string StallDetector::stall_message() const {
    std::string text;
    const size_t listed = std::min(waiters_.count, waiters_.named.size());
    for (size_t index = 0; index < listed; ++index) {
        const auto [rank, pulse] = waiters_.named[index];
        const std::string line = std::to_string(pulse_line(pulse));
        const std::string who = "rank " + std::to_string(rank);
        const bool finished = pulse == finished_pulse;
        const std::string where = finished ? " at the deck's end" : " in " + std::string(op_info(pulse_op(pulse)).name);
        if (index == 0) {
            text = deck_file_ + (finished ? "" : ":" + line) + ": the replay has stalled: " + who + of_job_ +
                   " has waited " + formatted(still_seconds_, 3) + " s" + where;
        } else {
            text += ", " + who + where + (finished ? "" : " at line " + line);
        }
    }
    return text + (waiters_.count > listed ? ", and " + counted(waiters_.count - listed, "more rank") : "") +
           ". Check that these operations have partners, and add detached=yes to a send that must not block. "
           "If the machine is only slow, raise --stall-timeout.";
}

std::string StallDetector::silence_message() const {
    const size_t host = asked_.value_or(0);
    return deck_file_ + ": the host of rank " + std::to_string(line_->label(host)) + of_job_ + " (" +
           line_->address(host) + ") has not answered for " + formatted(silent_seconds_, 3) + " s, and rank " +
           std::to_string(waiters_.named[0].rank) +
           " is waiting. Check that host and its link. If the machine is only slow, raise --stall-timeout.";
}

} // namespace motifdeck
