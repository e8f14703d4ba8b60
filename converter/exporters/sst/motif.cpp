// An Ember motif that runs a deck: each rank expands and lowers its own events as the simulation asks for them.
#include <sst/core/sst_config.h>

#include "deck/base/error.hpp"
#include "lower/passes.hpp"
#include "lower/plan.hpp"

#include <deque>
#include <fstream>
#include <mpi/embermpigen.h>

namespace motifdeck {

class DeckMotif : public SST::Ember::EmberMessagePassingGenerator {
public:
    SST_ELI_REGISTER_SUBCOMPONENT(DeckMotif, "motifdeck", "DeckMotif", SST_ELI_ELEMENT_VERSION(1, 0, 0),
                                  "Runs the deck and the plan in the current folder", SST::Ember::EmberGenerator)
    SST_ELI_DOCUMENT_PARAMS({"arg.cores", "Ranks on a node", "1"}, {"arg.eager", "Shorter sends never wait", "0"},
                            {"arg.poll", "The least ns between two looks at messages in flight", "500"})

    DeckMotif(SST::ComponentId_t id, SST::Params &params)
        : EmberMessagePassingGenerator(id, params, "Deck"), cores_(params.find<int64_t>("arg.cores", 1)),
          eager_bytes_(params.find<int64_t>("arg.eager", 0)), poll_ns_(params.find<int64_t>("arg.poll", 500)),
          start_ns_(getCurrentSimTimeNano()) {
        or_stop([&] {
            // Each of SST's threads has its own, as sources are not shared between threads.
            thread_local const Plan plan;
            rank_ = plan.rank_at(rank());
        });
    }

    // SST ends when its primary motifs have.
    bool primary() override { return rank_ && !rank_->job().endless; }

    bool generate(Queue &queue) override {
        const Event *event = nullptr;
        while (rank_ && queue.empty()) {
            or_stop([&] { event = rank_->next(); });
            if (event == nullptr) {
                report_end();
                break;
            }
            compute(queue, event->gap_ns);
            play(queue, *event);
        }
        return queue.empty();
    }

private:
    struct Request {
        SST::Hermes::MP::MessageRequest handle = nullptr;
        bool pending = false;
        int done = 0;
    };

    template <class Work>
    void or_stop(Work work) {
        try {
            work();
        } catch (const Error &error) {
            getOutput().fatal(CALL_INFO, 1, "error %s\n", error.what());
        }
    }

    // Firefly starts a long message only inside a call, and the other simulators at once. So while messages are in
    // flight, compute comes in slices with a call between them: short ones first, and then sixteenths.
    void compute(Queue &queue, int64_t ns) {
        const int64_t longest_ns = std::max(poll_ns_, ns / 16);
        for (int64_t slice_ns = poll_ns_; in_flight_ > 0 && ns > slice_ns;
             slice_ns = std::min(2 * slice_ns, longest_ns)) {
            enQ_compute(queue, slice_ns);
            enQ_makeProgress(queue);
            ns -= slice_ns;
        }
        if (ns > 0) {
            enQ_compute(queue, ns);
        }
    }

    void play(Queue &queue, const Event &event) {
        if (event.op == Op::wait) {
            for (const int64_t slot : event.list) {
                wait(queue, requests_[slot]);
            }
        } else if (event.op == Op::send || event.op == Op::recv) {
            requests_.resize(std::max<size_t>(requests_.size(), event.request + 1));
            Request &request = event.request == none ? blocking_ : requests_[event.request];
            if (event.op == Op::send && event.bytes < eager_bytes_ && event.to / cores_ == rank() / cores_) {
                send_detached(queue, event);
                return;
            }
            start(queue, event, request);
            request.pending = true;
            ++in_flight_;
            if (event.request == none) {
                wait(queue, request);
            }
        }
    }

    void start(Queue &queue, const Event &event, Request &request) {
        const auto peer = static_cast<uint32_t>(peer_of(event));
        const auto bytes = static_cast<uint32_t>(bytes_of(event));
        const auto tag = static_cast<int>(tag_of(event));
        if (event.op == Op::send) {
            enQ_isend(queue, peer, bytes, tag, SST::Hermes::MP::GroupWorld, &request.handle);
        } else {
            enQ_irecv(queue, peer, bytes, tag, SST::Hermes::MP::GroupWorld, &request.handle);
        }
    }

    void wait(Queue &queue, Request &request) {
        if (std::exchange(request.pending, false)) {
            enQ_wait(queue, &request.handle);
            --in_flight_;
        }
    }

    // Within a node, Firefly makes even a short send wait for its receiver, which would deadlock a correct program.
    // Such a send is never waited for. Each tests two earlier ones, so that Firefly frees those.
    void send_detached(Queue &queue, const Event &event) {
        while (!detached_.empty() && detached_.front().done != 0) {
            detached_.pop_front();
        }
        for (size_t at = 0; at < std::min<size_t>(detached_.size(), 2); ++at) {
            if (Request &earlier = detached_[at]; earlier.done == 0) {
                enQ_test(queue, &earlier.handle, &earlier.done);
            }
        }
        start(queue, event, detached_.emplace_back());
    }

    void report_end() {
        const SST::RankInfo place = getRank();
        thread_local std::ofstream ends("ends-" + std::to_string(place.rank) + "-" + std::to_string(place.thread) +
                                        ".txt");
        if (!rank_->job().endless) {
            ends << rank_->end_line(static_cast<int64_t>(getCurrentSimTimeNano() - start_ns_)) << std::flush;
        }
    }

    int64_t cores_;
    int64_t eager_bytes_;
    int64_t poll_ns_;
    uint64_t start_ns_;
    std::unique_ptr<SeatedRank> rank_;
    // Queued events point into these, so they never move.
    std::deque<Request> requests_;
    std::deque<Request> detached_;
    Request blocking_;
    int64_t in_flight_ = 0;
};

} // namespace motifdeck
