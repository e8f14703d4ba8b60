// Moves receives, for the simulators that would stall on the order in which programs post them.
#include "lower/lower.hpp"
#include "lower/rewriter.hpp"
#include "lower/spool.hpp"

#include <algorithm>
#include <deque>
#include <list>
#include <unordered_map>

namespace motifdeck {
namespace {

// One end of a message, as told to the other.
struct OtherEnd {
    int64_t rank;
    int64_t tag;
    int64_t bytes;
    bool blocks;
};

// A lowered run in which `Stream` rewrites each rank, knowing every `op` that is addressed to it.
template <class Stream>
class Informed : public Source {
public:
    Informed(std::shared_ptr<const Source> lowered, Op op, int64_t eager_bytes, const Progress &progress)
        : lowered_(std::move(lowered)), eager_bytes_(eager_bytes), ends_(lowered_->info().ranks) {
        const int64_t ranks = lowered_->info().ranks;
        for (int64_t rank = 0; rank < ranks; ++rank) {
            for_each_event(*lowered_, rank, progress, "Matching messages", [&](const Event &event) {
                if (event.op == op && bytes_of(event) >= eager_bytes) {
                    ends_.add(peer_of(event), {rank, tag_of(event), bytes_of(event), event.request == none});
                }
            });
        }
    }

    const RunInfo &info() const override { return lowered_->info(); }
    std::unique_ptr<EventStream> events(int64_t rank) const override {
        return std::make_unique<Stream>(lowered_->events(rank), ends_.read(rank), eager_bytes_);
    }

private:
    std::shared_ptr<const Source> lowered_;
    int64_t eager_bytes_;
    Spool<OtherEnd> ends_;
};

// A non-blocking receive becomes a blocking one where it was waited for. A long send to such a receive is
// then not waited for until the end, as its receiver may be waiting for the sender to go on.
class BlockingReceives : public Rewriter {
public:
    BlockingReceives(std::unique_ptr<EventStream> input, const std::vector<OtherEnd> &receives, int64_t eager_bytes)
        : Rewriter(std::move(input)), eager_bytes_(eager_bytes) {
        for (const OtherEnd &end : receives) {
            receiver_blocks_[{end.rank, end.tag}].push_back(end.blocks);
        }
    }

private:
    using Channel = std::pair<int64_t, int64_t>;
    struct Started {
        Requests sends;
        Channel channel;
        // Its place among this rank's receives, or none for a send.
        int64_t order = none;
    };

    void rewrite(const Event &event) override {
        if (event.op == Op::send) {
            send(event);
        } else if (event.op == Op::recv) {
            const Started started{{}, {event.from, event.recv_tag}, receives_++};
            held_[started.channel].emplace_back(started.order, event.recv_bytes);
            if (event.request == none) {
                receive(started);
            } else {
                at_slot(started_, event.request) = started;
            }
        } else if (event.op == Op::wait) {
            Requests sends;
            for (const int64_t slot : event.list) {
                receive(started_[slot]);
                sends.insert(sends.end(), started_[slot].sends.begin(), started_[slot].sends.end());
            }
            finish(sends);
        } else {
            emit(event);
        }
    }

    void send(const Event &event) {
        bool may_wait = event.bytes < eager_bytes_;
        if (!may_wait) {
            std::deque<bool> &blocks = receiver_blocks_[{event.to, event.tag}];
            if (!blocks.empty()) {
                may_wait = blocks.front();
                blocks.pop_front();
            }
        }
        if (may_wait && event.request == none) {
            emit(event);
            return;
        }
        const int64_t request = start(event);
        if (event.request != none) {
            at_slot(started_, event.request) = {may_wait ? Requests{request} : Requests{}, {}, none};
        }
    }

    // Earlier receives with the same peer and tag go first, or they would get each other's messages.
    void receive(const Started &started) {
        const auto found = held_.find(started.channel);
        if (found == held_.end()) {
            return;
        }
        auto &held = found->second;
        for (; !held.empty() && held.front().first <= started.order; held.pop_front()) {
            emit(message_event(Op::recv, started.channel.first, started.channel.second, held.front().second));
        }
        if (held.empty()) {
            held_.erase(found);
        }
    }

    int64_t eager_bytes_;
    std::map<Channel, std::deque<bool>> receiver_blocks_;
    std::map<Channel, std::list<std::pair<int64_t, int64_t>>> held_;
    std::vector<Started> started_;
    int64_t receives_ = 0;
};

// A receive is preceded by those for all that its peer sends earlier. Posting early changes no match.
class ReceivesInSendOrder : public Rewriter {
public:
    ReceivesInSendOrder(std::unique_ptr<EventStream> input, std::vector<OtherEnd> sends, int64_t /*eager_bytes*/)
        : Rewriter(std::move(input)), sends_(std::move(sends)) {
        for (size_t at = 0; at < sends_.size(); ++at) {
            unposted_.try_emplace(sends_[at].rank, at);
        }
    }

private:
    void rewrite(const Event &event) override {
        if (event.op == Op::wait) {
            Requests requests;
            for (const int64_t slot : event.list) {
                requests.push_back(requests_[slot]);
            }
            finish(requests);
            return;
        }
        const int64_t request = event.op == Op::recv ? posted_early(event) : none;
        if (event.request != none) {
            at_slot(requests_, event.request) = request != none ? request : start(event);
        } else if (request != none) {
            Requests requests{request};
            finish(requests);
        } else {
            emit(event);
        }
    }

    // The request that already stands for the receive, or none once it is the next to post.
    int64_t posted_early(const Event &event) {
        const auto early = early_.lower_bound({event.from, event.recv_tag});
        if (early != early_.end() && early->first == std::pair(event.from, event.recv_tag)) {
            const int64_t request = early->second;
            early_.erase(early);
            return request;
        }
        for (size_t &at = unposted_[event.from]; at < sends_.size() && sends_[at].rank == event.from;) {
            const OtherEnd &send = sends_[at++];
            if (send.tag == event.recv_tag) {
                break;
            }
            early_.emplace(std::pair(send.rank, send.tag),
                           start(message_event(Op::recv, send.rank, send.tag, send.bytes)));
        }
        return none;
    }

    // In order of sender, and then of sending.
    std::vector<OtherEnd> sends_;
    std::unordered_map<int64_t, size_t> unposted_;
    std::multimap<std::pair<int64_t, int64_t>, int64_t> early_;
    Requests requests_;
};

} // namespace

std::shared_ptr<Source> with_blocking_receives(std::shared_ptr<const Source> lowered, int64_t eager_bytes,
                                               const Progress &progress) {
    return std::make_shared<Informed<BlockingReceives>>(std::move(lowered), Op::recv, eager_bytes, progress);
}

std::shared_ptr<Source> with_receives_in_send_order(std::shared_ptr<const Source> lowered, const Progress &progress) {
    return std::make_shared<Informed<ReceivesInSendOrder>>(std::move(lowered), Op::send, 0, progress);
}

} // namespace motifdeck
