// What a rank's earlier events say about the next: when it starts, and what its slots stand for.
#pragma once

#include "deck/events/comms.hpp"

#include <algorithm>
#include <numeric>

namespace motifdeck::summary {

class RankState {
public:
    struct OpenFile {
        int64_t file = none;
        Api api = Api::posix;
    };

    explicit RankState(int64_t ranks) : comms_(ranks) {}

    // Call with every event in order, before the questions below. Returns when its call begins.
    double follow(const Event &event, double weight) {
        comms_.follow(event);
        if (event.op == Op::open && event.made >= 0) {
            slot(files_, event.made) = {event.has(Flag::directory) ? none : event.file, event.api};
        }
        if (event.request >= 0) {
            slot(io_requests_, event.request) = is_io(event.op) ? 1 : 0;
        }
        double &clock_ns = slot(clocks_ns_, event.thread);
        if (event.worker != 0) {
            return clock_ns;
        }
        const double start_ns = clock_ns + weight * static_cast<double>(event.gap_ns);
        clock_ns = start_ns + weight * static_cast<double>(event.duration_ns);
        return start_ns;
    }

    double elapsed_ns() const {
        return clocks_ns_.empty() ? 0 : *std::max_element(clocks_ns_.begin(), clocks_ns_.end());
    }

    // The file that an I/O event touches: none for a folder, a file that is not there, or no file at all.
    OpenFile file(const Event &event) const {
        if (event.handle >= 0 && event.handle < static_cast<int64_t>(files_.size())) {
            return files_[event.handle];
        }
        const bool on_folder = event.has(Flag::directory) || (event.op >= Op::mkdir && event.op <= Op::readdir);
        return {on_folder || event.has(Flag::missing) ? none : event.file, event.api};
    }

    // Whether the time inside the call goes to files: waiting for I/O alone is I/O.
    bool spends_on_io(const Event &event) const {
        if (event.op != Op::wait || event.list.empty()) {
            return is_io(event.op);
        }
        return std::all_of(event.list.begin(), event.list.end(), [&](int64_t request) {
            return request >= 0 && request < static_cast<int64_t>(io_requests_.size()) && io_requests_[request] != 0;
        });
    }

    // What the call moves for this rank: a message sent, a block (one for each peer in an all-to-all), or an access.
    double bytes(const Event &event) const {
        const auto own = static_cast<double>(event.bytes);
        switch (event.op) {
        case Op::send:
        case Op::sendrecv:
            return event.sends() ? own : 0;
        case Op::alltoall:
            return own * static_cast<double>(comms_[event.comm].peers().size());
        case Op::neighbor_alltoall:
            return own * static_cast<double>(comms_[event.comm].destinations.size());
        case Op::alltoallv:
        case Op::alltoallw:
        case Op::neighbor_alltoallv:
            return std::accumulate(event.list.begin(), event.list.end(), 0.0);
        case Op::scatterv:
            return static_cast<double>(event.recv_bytes);
        case Op::win_create:
        case Op::resize:
            return 0;
        default:
            return own;
        }
    }

private:
    template <typename T>
    static T &slot(std::vector<T> &slots, int64_t index) {
        if (index >= static_cast<int64_t>(slots.size())) {
            slots.resize(index + 1);
        }
        return slots[index];
    }

    Comms comms_;
    std::vector<OpenFile> files_;
    std::vector<char> io_requests_;
    std::vector<double> clocks_ns_;
};

} // namespace motifdeck::summary
