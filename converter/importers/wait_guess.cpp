#include "importers/wait_guess.hpp"

namespace motifdeck::importers {

std::vector<int64_t> WaitGuess::finish() const {
    std::vector<int64_t> wait_of(posts_.size(), none);
    const auto is_open = [&](size_t request) { return !posts_[request].stated && wait_of[request] == none; };
    // The requests at each address since the last wait. There are several where a program copies each one away.
    ByNumber<std::vector<size_t>> users;
    size_t oldest = 0;
    size_t posted = 0;
    const auto waits = static_cast<int64_t>(waits_.size());
    for (int64_t wait = 0; wait <= waits; ++wait) {
        for (; posted < posts_.size() && posts_[posted].next_wait == wait; ++posted) {
            std::vector<size_t> &earlier = users[posts_[posted].address];
            if (!earlier.empty() && posts_[earlier[0]].next_wait < wait) {
                for (const size_t request : earlier) {
                    wait_of[request] = is_open(request) ? wait - 1 : wait_of[request];
                }
                earlier.clear();
            }
            earlier.push_back(posted);
        }
        if (wait == waits) {
            break;
        }
        const Completes completes = wait == waits - 1 ? Completes::all : waits_[wait];
        for (bool wanted = completes != Completes::unknown; wanted && oldest < posted; ++oldest) {
            if (is_open(oldest)) {
                wait_of[oldest] = wait;
                wanted = completes == Completes::all;
            }
        }
    }
    return wait_of;
}

} // namespace motifdeck::importers
