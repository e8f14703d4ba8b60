#pragma once

#include "player/rig.hpp"

namespace motifdeck {

class Collectives {
public:
    explicit Collectives(Rig &rig) : rig_(rig) {}
    void run(const Event &event);

private:
    std::shared_ptr<Restartable> persistent_request(const Event &event, const Communicator &comm);

    Rig &rig_;
    // Reused by blocking calls, so that they allocate nothing.
    TransferDetails scratch_;
};

} // namespace motifdeck
