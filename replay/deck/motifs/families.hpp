// The families of motifs, one for each file that registry.cpp lists, and what their expansions share.
#pragma once

#include "deck/syntax/motif.hpp"

namespace motifdeck {

std::vector<Motif> halo_motifs();
std::vector<Motif> sweep_motifs();
std::vector<Motif> transpose_motifs();
std::vector<Motif> partner_motifs();
std::vector<Motif> tree_motifs();
std::vector<Motif> incast_motifs();
std::vector<Motif> pingpong_motifs();
std::vector<Motif> io_motifs();
std::vector<Motif> plugin_motifs();

namespace library {

template <typename Item>
void append(std::vector<Item> &list, std::vector<Item> more) {
    if (list.empty()) {
        return list.swap(more);
    }
    list.insert(list.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

// The parts between separators, trimmed and in lower case.
std::vector<std::string> split_words(std::string_view text, char separator);

// A whole number from `least` to `most`; anything else is refused.
int64_t bounded(const MotifCall &call, std::string_view key, int64_t least, int64_t most = int64_t{1} << 53U);

// Item `index` of a key's list, where a single item serves for all.
template <typename Item>
const Item &item_of(const MotifCall &call, std::string_view key, const std::vector<Item> &items, size_t index) {
    if (items.size() != 1 && index >= items.size()) {
        call.fail(std::string(key) + " has " + std::to_string(items.size()) + " items, but this line needs item " +
                  std::to_string(index + 1) + "; give one value for all, or the whole list");
    }
    return items[items.size() == 1 ? 0 : index];
}

} // namespace library
} // namespace motifdeck
