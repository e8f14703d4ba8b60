#include "importers/matching.hpp"

#include "deck/base/error.hpp"
#include "deck/base/random.hpp"

#include <algorithm>
#include <array>
#include <tsl/robin_map.h>

namespace motifdeck::importers {
namespace {

using State = LoggedMessage::State;

// Which messages a receive accepts. Its kind says which of source (1) and tag (2) are wildcards.
struct Envelope {
    int32_t comm;
    int32_t from;
    int32_t tag;

    unsigned kind() const { return (from == any ? 1U : 0U) | (tag == any ? 2U : 0U); }
    Envelope widened(unsigned kind) const {
        return {comm, (kind & 1U) != 0 ? int32_t{any} : from, (kind & 2U) != 0 ? int32_t{any} : tag};
    }
    bool operator==(const Envelope &other) const {
        return comm == other.comm && from == other.from && tag == other.tag;
    }
};

struct EnvelopeHash {
    size_t operator()(const Envelope &envelope) const noexcept {
        return mix(static_cast<uint64_t>(envelope.comm) << 32U | static_cast<uint32_t>(envelope.from), envelope.tag);
    }
};

// The messages to one rank. There, `comm` is an id and `peer` the sender's rank in the job.
class Inbox {
public:
    Inbox(std::deque<LoggedMessage> messages, bool has_choices)
        : messages_(std::move(messages)), choices_(has_choices) {
        for (size_t index = 0; index < messages_.size(); ++index) {
            for (unsigned kind = 0; kind < (choices_ ? 4 : 1); ++kind) {
                Queue &queue = queues_[envelope_of(messages_[index]).widened(kind)];
                queue.messages.push_back(index);
                ++queue.spare;
            }
        }
    }

    // Keeps a message back for a receive that must have one.
    void reserve(Envelope envelope) {
        for (unsigned kind = 0; kind < 4; ++kind) {
            if (covers(kind, envelope)) {
                --queues_[envelope.widened(kind)].spare;
            }
        }
    }

    const LoggedMessage *take(Envelope envelope, bool reserved) {
        auto found = queues_.find(envelope);
        if (found == queues_.end()) {
            return nullptr;
        }
        // What is spare only shrinks, so a message passed over need never be tried again.
        const std::vector<size_t> &candidates = found->second.messages;
        for (size_t &at = found.value().tried[reserved ? 1 : 0]; at < candidates.size();) {
            LoggedMessage &message = messages_[candidates[at++]];
            if (message.state != State::dropped && (!choices_ || claim(message, envelope, reserved))) {
                message.state = State::dropped;
                ++taken_;
                return &message;
            }
        }
        return nullptr;
    }

    int64_t left() const { return static_cast<int64_t>(messages_.size()) - taken_; }

private:
    struct Queue {
        std::vector<size_t> messages;
        std::array<size_t, 2> tried{};
        // Messages here, less the receives that can take no others.
        int64_t spare = 0;
    };

    static Envelope envelope_of(const LoggedMessage &message) { return {message.comm, message.peer, message.tag}; }
    static bool covers(unsigned kind, Envelope envelope) { return (kind & envelope.kind()) == envelope.kind(); }

    bool claim(const LoggedMessage &message, Envelope envelope, bool reserved) {
        std::array<Queue *, 4> charged{};
        for (unsigned kind = 0; kind < 4; ++kind) {
            if (!reserved || !covers(kind, envelope)) {
                charged[kind] = &queues_.at(envelope_of(message).widened(kind));
                if (charged[kind]->spare <= 0) {
                    return false;
                }
            }
        }
        for (Queue *queue : charged) {
            if (queue != nullptr) {
                --queue->spare;
            }
        }
        return true;
    }

    std::deque<LoggedMessage> messages_;
    bool choices_;
    tsl::robin_map<Envelope, Queue, EnvelopeHash> queues_;
    int64_t taken_ = 0;
};

int32_t rank_in_job(const Log &log, int64_t rank, const Comm &comm, int32_t peer) {
    if (peer < 0 || peer >= comm.peers().size()) {
        throw Error(log.path + ": rank " + std::to_string(rank) + " has a message for or from rank " +
                    std::to_string(peer) + " of a communicator of " + std::to_string(comm.peers().size()) +
                    "; the trace is damaged, or lacks the files of its last ranks");
    }
    return static_cast<int32_t>(comm.peers()[peer]);
}

std::vector<std::deque<LoggedMessage>> deliver_sends(Log &log) {
    std::vector<std::deque<LoggedMessage>> inboxes(log.info.ranks);
    for (int64_t rank = 0; rank < log.info.ranks; ++rank) {
        RankLog &sender = log.ranks[rank];
        for (; !sender.sends.empty(); sender.sends.pop_front()) {
            LoggedMessage message = sender.sends.front();
            sender.send_states.push_back(message.state);
            const Comm &comm = sender.comms[message.comm];
            if (comm.id != 0 && message.state != State::dropped) {
                const int32_t to = rank_in_job(log, rank, comm, message.peer);
                message.enter_ns -= sender.origin_ns;
                message.comm = static_cast<int32_t>(comm.id);
                message.peer = static_cast<int32_t>(rank);
                inboxes[to].push_back(message);
            }
        }
    }
    return inboxes;
}

// The receives that can match, in the order posted, with their sources as ranks of the job.
std::vector<LoggedMessage *> posted_receives(Log &log, int64_t rank) {
    RankLog &receiver = log.ranks[rank];
    std::vector<LoggedMessage *> posted;
    for (LoggedMessage &receive : receiver.receives) {
        if (receive.comm == none && receive.state != State::dropped) {
            log.omit("receives_never_completed");
        }
        if (receive.comm == none || receiver.comms[receive.comm].id == 0) {
            receive.state = State::dropped;
        }
        if (receive.state != State::dropped) {
            if (receive.peer != any) {
                receive.peer = rank_in_job(log, rank, receiver.comms[receive.comm], receive.peer);
            }
            posted.push_back(&receive);
        }
    }
    if (receiver.threads.size() > 1) {
        std::stable_sort(posted.begin(), posted.end(),
                         [](const LoggedMessage *a, const LoggedMessage *b) { return a->enter_ns < b->enter_ns; });
    }
    return posted;
}

void match_rank(Log &log, int64_t rank, std::deque<LoggedMessage> sends) {
    const std::vector<LoggedMessage *> posted = posted_receives(log, rank);
    const auto envelope_of = [&comms = log.ranks[rank].comms](const LoggedMessage *receive) {
        return Envelope{static_cast<int32_t>(comms[receive->comm].id), receive->peer, receive->tag};
    };
    const auto must_match = [&](const LoggedMessage *receive) {
        return receive->state == State::done && !(receive->peer == any && log.any_may_be_null);
    };
    const bool has_choices = std::any_of(posted.begin(), posted.end(), [&](const LoggedMessage *receive) {
        return !must_match(receive) || envelope_of(receive).kind() != 0;
    });
    if (has_choices || log.info.threads_per_rank > 1) {
        std::stable_sort(sends.begin(), sends.end(),
                         [](const LoggedMessage &a, const LoggedMessage &b) { return a.enter_ns < b.enter_ns; });
    }
    Inbox inbox(std::move(sends), has_choices);
    for (const LoggedMessage *receive : posted) {
        if (has_choices && must_match(receive)) {
            inbox.reserve(envelope_of(receive));
        }
    }
    int64_t sources_chosen = 0;
    for (LoggedMessage *receive : posted) {
        const Envelope envelope = envelope_of(receive);
        if (const LoggedMessage *send = inbox.take(envelope, must_match(receive))) {
            sources_chosen += receive->peer == any ? 1 : 0;
            receive->peer = send->peer;
            receive->tag = send->tag;
            receive->bytes = send->bytes;
        } else if (must_match(receive)) {
            log.lose("receives_without_send");
            receive->state = envelope.kind() == 0 ? State::done : State::dropped;
        } else {
            log.omit(receive->state == State::unfinished        ? "receives_never_completed"
                     : receive->state == State::maybe_cancelled ? "cancelled_requests"
                                                                : "receives_taken_as_proc_null");
            receive->state = State::dropped;
        }
    }
    log.omit("wildcard_sources_assumed", sources_chosen);
    log.lose("sends_without_receive", inbox.left());
}

} // namespace

void match_messages(Log &log) {
    std::vector<std::deque<LoggedMessage>> inboxes = deliver_sends(log);
    for (int64_t rank = 0; rank < log.info.ranks; ++rank) {
        match_rank(log, rank, std::move(inboxes[rank]));
    }
}

} // namespace motifdeck::importers
