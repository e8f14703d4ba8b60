// Tries the shape of another run's line on this run.
#include "recognise/proposals.hpp"

#include <algorithm>

namespace motifdeck::extract::recognise {
namespace {

// What gives a line its shape, whatever the scale. The events give the rest again.
Statement hinted_shape(const Statement &hint) {
    static const std::vector<std::string> kept = {
        "periodic",   "neighbors", "order",   "send_order", "first", "by_axis",      "calls", "receive", "twins",
        "directions", "along",     "pairing", "self",       "shift", "recv_pairing", "token", "new"};
    Statement shape = hint.kind == Kind::op ? op(hint.head) : motif_line(hint.head);
    for (const Arg &arg : hint.args) {
        if (arg.key == "grid" || std::count(kept.begin(), kept.end(), arg.key) != 0 ||
            (hint.kind == Kind::op && arg.key == "comm")) {
            shape.args.push_back(arg);
        }
    }
    return shape;
}

Statement regridded(Statement shape, const std::vector<int64_t> &extents) {
    for (Arg &arg : shape.args) {
        arg.value = arg.key == "grid" ? listed(extents) : arg.value;
    }
    return shape;
}

// Only axes of one or two ranks show these habits, so the other run may have hidden them.
std::vector<Statement> short_axis_variants(const Statement &shape, const std::vector<int64_t> &extents) {
    std::vector<Statement> variants = {shape};
    const auto vary = [&](bool shows, const char *key, const char *word) {
        for (size_t index = 0, count = variants.size(); shows && shape.find(key) == nullptr && index < count; ++index) {
            variants.push_back(Statement(variants[index]).with(key, word));
        }
    };
    const int64_t shortest = *std::min_element(extents.begin(), extents.end());
    const bool periodic = shape.find("periodic") != nullptr;
    vary(periodic && shortest == 1, "self", "yes");
    vary(periodic && std::count(extents.begin(), extents.end(), 2) != 0, "twins", "once");
    vary(periodic && shortest <= 2 && shape.find("receive") != nullptr, "tag", "0");
    return variants;
}

// How many times rank 0 repeats the first block of a sweep.
int64_t leading_blocks(Statement shape, size_t axes, Front &front) {
    for (Arg &arg : shape.args) {
        arg.value = arg.key == "directions" ? arg.value.substr(0, arg.value.find(',')) : arg.value;
    }
    const std::optional<Pattern> block = Expander(with_open_keys(shape, axes), front.ranks()).pattern(0);
    const size_t size = block ? block->size() : 0;
    for (size_t blocks = 0; size > 0; ++blocks) {
        const Event *events = front.next(0, (blocks + 1) * size);
        for (size_t index = 0; index < size; ++index) {
            if (events == nullptr || !block->resembles(events + blocks * size, index)) {
                return static_cast<int64_t>(blocks);
            }
        }
    }
    return 0;
}

// Rank 0 cannot always tell where one corner's blocks end and the next one's begin.
std::vector<Statement> block_variants(const Statement &shape, size_t axes, Front &front) {
    const int64_t repeats = leading_blocks(shape, axes, front);
    std::vector<Statement> variants;
    for (int64_t corners = 1; corners <= std::min<int64_t>(8, repeats); ++corners) {
        if (repeats % corners == 0) {
            Statement &variant = variants.emplace_back(shape);
            const auto directions = std::find_if(variant.args.begin(), variant.args.end(),
                                                 [](const Arg &arg) { return arg.key == "directions"; });
            variant.args.insert(directions + 1, {"blocks", std::to_string(repeats / corners)});
        }
    }
    return variants;
}

// How many pairs of axes are in the other order of size than on the hint's grid.
int64_t unlike(const std::vector<std::string> &hinted, const std::vector<int64_t> &extents) {
    int64_t pairs = 0;
    for (size_t a = 0; a < extents.size(); ++a) {
        for (size_t b = a + 1; b < extents.size(); ++b) {
            const bool rises = std::atoll(hinted[a].c_str()) < std::atoll(hinted[b].c_str());
            pairs += (rises ? extents[a] > extents[b] : extents[a] < extents[b]) ? 1 : 0;
        }
    }
    return pairs;
}

} // namespace

std::vector<Proposal> propose_like(const Statement &hint, Front &front, const library::Grid &usual) {
    const Statement shape = hinted_shape(hint);
    const Event *first = front.peek(0, 0);
    const bool splits = hint.head == "comm_split";
    if (hint.find("members") != nullptr || first == nullptr || splits != (first->op == Op::comm_split)) {
        return {};
    }
    if (hint.find("grid") == nullptr) {
        const bool known = hint.head == "ring" || hint.head == "transpose";
        return known ? std::vector<Proposal>{{with_open_keys(shape, 1), 0, {}}} : std::vector<Proposal>();
    }
    const std::vector<std::string> hinted = library::split_words(*hint.find("grid"), ',');
    const size_t axes = hinted.size();
    std::vector<Proposal> proposals;
    for (const std::vector<int64_t> &extents : factorings(front.ranks(), axes, 1)) {
        const Statement placed = regridded(shape, extents);
        int64_t variant = 0;
        for (const Statement &line : hint.find("directions") != nullptr ? block_variants(placed, axes, front)
                                                                        : short_axis_variants(placed, extents)) {
            proposals.push_back({splits ? Candidate{line, {}} : with_open_keys(line, axes),
                                 0,
                                 {extents == usual.extents ? 0 : 1, unlike(hinted, extents), variant++},
                                 splits ? library::Grid() : library::Grid(extents)});
        }
    }
    return proposals;
}

} // namespace motifdeck::extract::recognise
