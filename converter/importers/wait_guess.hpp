// Works out which wait completed each request, for a log that has the waits but not their requests (EZTrace's C calls).
//
// MPI_Wait takes the oldest open request, and MPI_Waitall takes them all. Beyond that, a program does not reuse a
// request's address while it is in flight, so whatever was there ended in the latest wait or test:
//
//     Irecv(a) Isend(b) Test Test Irecv(a) Wait
//                             ^a           ^b, as the oldest; and the second a, as no later call is left for it
#pragma once

#include "importers/numbers.hpp"

namespace motifdeck::importers {

// What a call can be taken to complete, beyond the requests that the log names.
enum class Completes : uint8_t { unknown, oldest, all };

class WaitGuess {
public:
    // Requests are numbered from 0, in the order of these calls.
    void post(uint64_t address) { posts_.push_back({address, static_cast<int64_t>(waits_.size())}); }
    // The log says where this request completed.
    void state(int64_t request) { posts_[request].stated = true; }
    // Returns the wait's number.
    int64_t wait(Completes completes) {
        waits_.push_back(completes);
        return static_cast<int64_t>(waits_.size()) - 1;
    }
    // By request: its wait, or none if it is stated or follows the last wait.
    std::vector<int64_t> finish() const;

private:
    struct Post {
        uint64_t address;
        int64_t next_wait;
        bool stated = false;
    };

    std::vector<Post> posts_;
    std::vector<Completes> waits_;
};

} // namespace motifdeck::importers
