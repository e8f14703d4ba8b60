#include "deck/motifs/families.hpp"

namespace motifdeck {

const std::vector<Motif> &motifs() {
    static const std::vector<Motif> all = [] {
        std::vector<Motif> list;
        for (const auto family : {halo_motifs, sweep_motifs, transpose_motifs, partner_motifs, tree_motifs,
                                  incast_motifs, pingpong_motifs, io_motifs, plugin_motifs}) {
            library::append(list, family());
        }
        return list;
    }();
    return all;
}

} // namespace motifdeck
