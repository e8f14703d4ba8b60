// Makes a deck's windows and one-sided calls in MPI.
#pragma once

#include "player/rig.hpp"

namespace motifdeck {

class OneSided {
public:
    explicit OneSided(Rig &rig) : rig_(rig) {}

    void run(const Event &event);
    // Frees the windows that the deck left, oldest first, as every rank does.
    void release_all(bool keep_lasting);

private:
    struct Window {
        MPI_Win handle = MPI_WIN_NULL;
        uint64_t age = 0;
        bool lasting = false;
        // Only for its members: the deck may free the communicator first.
        Communicator comm;
        std::vector<int64_t> bytes_of_peer;
        // Null if MPI allocated it.
        Buffer memory;
        // Buffers that MPI may use until the next synchronisation with that rank.
        std::map<int64_t, std::vector<Buffer>> held;
        std::set<int64_t> locked;
        bool fenced = false;
        bool accessing = false;
        bool exposed = false;
    };

    void create(const Event &event);
    void access(const Event &event, Window &window);
    int accumulate(const Event &event, Window &window, Transfer &transfer);
    void synchronise(const Event &event, Window &window);
    static void release(Window &window, bool with_fence);

    Rig &rig_;
    std::vector<Window> windows_;
    uint64_t made_so_far_ = 0;
};

} // namespace motifdeck
