#include "structure/outline.hpp"

#include "structure/align.hpp"
#include "structure/folds.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace motifdeck::extract {
namespace {

// Past this many nested blocks nothing more is folded or nested, and the loops already found still fit the
// language's limit. A branch counts as two, as it may depend on both rank and iteration.
constexpr int deepest_search = 26;

// The indices of some of a block's sequences, in order.
using Members = std::vector<Id>;

bool includes(const Members &outer, const Members &inner) {
    return outer.size() >= inner.size() && std::includes(outer.begin(), outer.end(), inner.begin(), inner.end());
}

class OutlineBuilder {
public:
    OutlineBuilder(Outline &outline, bool has_sites, int64_t tokens, const Progress &progress)
        : outline_(outline), terms_(outline.terms), has_sites_(has_sites),
          aligner_(outline.terms, 200'000'000 + 20 * tokens), progress_(progress) {}

    void build(Block &block, const std::vector<Id> &names, std::vector<Sequence> sequences, int depth) {
        progress_("Finding loops", 0, 1);
        if (depth < deepest_search) {
            fold(sequences, depth == 0);
        }
        unwrap_single_iterations(sequences);
        const Alignment alignment = aligner_.align(sequences);
        Places places(alignment.place_count);
        for (Id index = 0; index < sequences.size(); ++index) {
            std::vector<Stop> &route = block.routes[names[index]];
            for (size_t at = 0; at < sequences[index].size(); ++at) {
                route.push_back({alignment.places[index][at], sequences[index][at]});
                places[route.back().place].members.push_back(index);
                places[route.back().place].terms.insert(route.back().term);
            }
            route.push_back({~Id{0}, 0});
        }
        block.nodes = nodes_for(places, 0, places.size(), sequences.size(), depth);
    }

private:
    struct Place {
        Members members;
        std::set<Id> terms;
    };
    using Places = std::vector<Place>;

    void fold(std::vector<Sequence> &sequences, bool is_top) {
        fold_repeats(terms_, sequences, Likeness::same_sites);
        join_steps(terms_, sequences);
        if (!has_sites_) {
            fold_repeats(terms_, sequences, Likeness::same_kinds);
        }
        fold_at_anchors(terms_, sequences, is_top);
        // Sites keep compute phases apart, so they are given up only in code that runs once.
        if (has_sites_ && is_top) {
            fold_repeats(terms_, sequences, Likeness::same_kinds_if_short);
        }
    }

    // A body that came once was made a loop for the sake of comparison. It stays one only beside longer runs.
    void unwrap_single_iterations(std::vector<Sequence> &sequences) const {
        for (bool changed = true; changed;) {
            changed = false;
            std::unordered_map<Id, bool> repeats;
            for (const Sequence &sequence : sequences) {
                for (const Id term : sequence) {
                    if (terms_[term].iterations > 0) {
                        repeats[terms_.shape_of(term)] |= terms_[term].iterations > 1;
                    }
                }
            }
            for (Sequence &sequence : sequences) {
                Sequence unwrapped;
                for (const Id term : sequence) {
                    if (terms_[term].iterations == 1 && !repeats[terms_.shape_of(term)]) {
                        terms_.unroll(term, unwrapped);
                        changed = true;
                    } else {
                        unwrapped.push_back(term);
                    }
                }
                sequence = std::move(unwrapped);
            }
        }
    }

    Node new_node(Node::Is is) {
        Node node;
        node.is = is;
        node.number = static_cast<Id>(outline_.node_count++);
        return node;
    }

    Node node_for(const Place &place, int depth) {
        const Shape &shape = terms_.shape(terms_.shape_of(*place.terms.begin()));
        Node node = new_node(shape.is_loop() ? Node::Is::loop : Node::Is::line);
        node.kind = shape.token.kind;
        if (shape.is_loop()) {
            std::set<Id> names;
            for (const Id term : place.terms) {
                for (const Pass &pass : terms_[term].passes) {
                    names.insert(pass.sequence);
                }
            }
            std::vector<Sequence> bodies;
            std::for_each(names.begin(), names.end(), [&](Id name) { bodies.push_back(terms_.sequence(name)); });
            node.block = std::make_unique<Block>();
            build(*node.block, {names.begin(), names.end()}, std::move(bodies), depth + 1);
        }
        return node;
    }

    // Where the places from `first` that exclude `taken` end, and how many sequences have any of them.
    static std::pair<size_t, size_t> find_alternative(const Places &places, size_t first, size_t last,
                                                      const Members &taken) {
        std::set<Id> others;
        for (; first < last; ++first) {
            const Members &members = places[first].members;
            if (std::any_of(members.begin(), members.end(),
                            [&](Id member) { return std::binary_search(taken.begin(), taken.end(), member); })) {
                break;
            }
            others.insert(members.begin(), members.end());
        }
        return {first, others.size()};
    }

    // The nodes for a range of places that `visitors` sequences pass through.
    std::vector<Node> nodes_for(const Places &places, size_t at, size_t last, size_t visitors, int depth) {
        const bool may_nest = depth < deepest_search;
        std::vector<Node> nodes;
        size_t no_alternative_before = 0;
        while (at < last) {
            const Members *taken = &places[at].members;
            if (taken->size() == visitors) {
                nodes.push_back(node_for(places[at++], depth));
                continue;
            }
            size_t end = at + 1;
            for (; end < last && places[end].members.size() < visitors; ++end) {
                const Members &members = places[end].members;
                if (may_nest && includes(members, *taken)) {
                    taken = &members;
                } else if (may_nest ? !includes(*taken, members) : *taken != members) {
                    break;
                }
            }
            Node branch = new_node(Node::Is::branch);
            branch.end_place = static_cast<Id>(end);
            branch.taken = nodes_for(places, at, end, taken->size(), depth + 2);
            at = end;
            if (may_nest && at >= no_alternative_before) {
                const auto [other_end, others] = find_alternative(places, at, last, *taken);
                if (others + taken->size() == visitors) {
                    branch.otherwise = nodes_for(places, at, other_end, others, depth + 2);
                    at = other_end;
                }
                no_alternative_before = other_end;
            }
            nodes.push_back(std::move(branch));
        }
        return nodes;
    }

    Outline &outline_;
    Terms &terms_;
    bool has_sites_;
    Aligner aligner_;
    const Progress &progress_;
};

} // namespace

Outline find_outline(const std::vector<Token> &tokens, std::vector<Sequence> sequences, bool has_sites,
                     const Progress &progress) {
    Outline outline{Terms(tokens, sequences), {}, std::vector<Id>(sequences.size())};
    std::iota(outline.routes.begin(), outline.routes.end(), 0);
    int64_t length = 0;
    for (const Sequence &sequence : sequences) {
        length += static_cast<int64_t>(sequence.size());
    }
    OutlineBuilder(outline, has_sites, length, progress).build(outline.top, outline.routes, std::move(sequences), 0);
    return outline;
}

} // namespace motifdeck::extract
