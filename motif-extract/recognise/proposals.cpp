#include "recognise/proposals.hpp"

namespace motifdeck::extract::recognise {

Statement motif_line(std::string name) {
    Statement line;
    line.kind = Kind::motif;
    line.head = std::move(name);
    return line;
}

std::vector<std::vector<int64_t>> factorings(int64_t ranks, size_t axes, int64_t least) {
    std::vector<std::vector<int64_t>> all;
    if (axes == 1 && ranks >= least) {
        all.push_back({ranks});
    }
    for (int64_t last = least; axes > 1 && last <= ranks; ++last) {
        if (ranks % last == 0) {
            for (std::vector<int64_t> &extents : factorings(ranks / last, axes - 1, least)) {
                extents.push_back(last);
                all.push_back(std::move(extents));
            }
        }
    }
    return all;
}

Candidate with_open_keys(Statement line, size_t axes) {
    const bool halo = line.head == "halo2d" || line.head == "halo3d" || line.head == "stencil";
    const bool sweep = line.head == "sweep2d" || line.head == "sweep3d";
    const std::string calls = line.find("calls") != nullptr ? *line.find("calls") : halo ? "irecv,isend,wait" : "";
    const auto says = [&](const char *word) { return calls.find(word) != std::string::npos; };
    std::map<std::string, size_t> keys = {{"bytes", halo ? (size_t{1} << axes) - 1 : sweep ? axes : 1}};
    // With one tag, the two messages on an axis of two ranks may cross over.
    if (halo && line.find("tag") == nullptr) {
        keys["back_bytes"] = keys["bytes"];
    }
    if (halo && says("irecv") && says("isend") && says(",wait") && line.find("by_axis") == nullptr) {
        keys["overlap"] = 1;
    }
    if (sweep) {
        keys["block_gap"] = 1;
    }
    if (says("counts")) {
        keys["count_bytes"] = 1;
    }
    return {std::move(line), keys};
}

} // namespace motifdeck::extract::recognise
