// A user's own motif (docs/plugins.md). The replay program reads `library` and `args` from the deck line.
#include "deck/motifs/families.hpp"

namespace motifdeck {

std::vector<Motif> plugin_motifs() {
    const auto expand = [](const MotifCall & /*call*/) { return std::vector{op("plugin")}; };
    return {{"plugin", {{"library", Meaning::text, "", {}}, {"args", Meaning::text, "", {}}}, expand}};
}

} // namespace motifdeck
