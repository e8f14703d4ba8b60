// Moves receives, for a simulator that would stall on the order in which programs post them.
#include "lower/lower.hpp"
#include "lower/rewriter.hpp"
#include "lower/spool.hpp"

#include <unordered_map>

namespace motifdeck {
namespace {

// A message, as told to its receiver.
struct Sent {
    int64_t rank;
    int64_t tag;
    int64_t bytes;
};

// A receive is preceded by those for all that its peer sends earlier. Posting early changes no match.
class ReceivesInSendOrder : public Rewriter {
public:
    ReceivesInSendOrder(std::unique_ptr<EventStream> input, std::vector<Sent> sends)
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
            grown_to(requests_, event.request) = request != none ? request : start(event);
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
            const Sent &send = sends_[at++];
            if (send.tag == event.recv_tag) {
                break;
            }
            early_.emplace(std::pair(send.rank, send.tag),
                           start(message_event(Op::recv, send.rank, send.tag, send.bytes)));
        }
        return none;
    }

    // In order of sender, and then of sending.
    std::vector<Sent> sends_;
    std::unordered_map<int64_t, size_t> unposted_;
    std::multimap<std::pair<int64_t, int64_t>, int64_t> early_;
    Requests requests_;
};

class InSendOrder : public Source {
public:
    InSendOrder(std::shared_ptr<const Source> lowered, const Progress &progress)
        : lowered_(std::move(lowered)), sent_to_(lowered_->info().ranks) {
        for (int64_t rank = 0; rank < lowered_->info().ranks; ++rank) {
            for_each_event(*lowered_, rank, progress, "Matching messages", [&](const Event &event) {
                if (event.op == Op::send) {
                    sent_to_.add(event.to, {rank, event.tag, event.bytes});
                }
            });
        }
    }

    const RunInfo &info() const override { return lowered_->info(); }
    std::unique_ptr<EventStream> events(int64_t rank) const override {
        return std::make_unique<ReceivesInSendOrder>(lowered_->events(rank), sent_to_.read(rank));
    }

private:
    std::shared_ptr<const Source> lowered_;
    Spool<Sent> sent_to_;
};

} // namespace

std::shared_ptr<Source> with_receives_in_send_order(std::shared_ptr<const Source> lowered, const Progress &progress) {
    return std::make_shared<InSendOrder>(std::move(lowered), progress);
}

} // namespace motifdeck
