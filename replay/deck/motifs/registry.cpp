#include "deck/motif.hpp"

namespace motifdeck {

const std::vector<Motif> &motifs() {
    static const std::vector<Motif> all;
    return all;
}

} // namespace motifdeck
