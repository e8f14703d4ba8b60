#include "structure/terms.hpp"

#include "deck/random.hpp"

#include <algorithm>

namespace motifdeck::extract {
namespace {

uint64_t hash_ids(const Id *first, const Id *last) {
    uint64_t hash = mix(0, 0);
    std::for_each(first, last, [&](Id id) { hash = mix(hash, id); });
    return hash;
}

} // namespace

Terms::Terms(const std::vector<Token> &tokens, const std::vector<Sequence> &ranks) {
    const auto add_token = [&](const Token &token) {
        const auto id = static_cast<Id>(shapes_.size());
        shapes_.emplace_back().token = token;
        terms_.push_back({id, {}});
        shape_of_.push_back(id);
        return id;
    };
    std::for_each(tokens.begin(), tokens.end(), add_token);
    std::unordered_map<Id, Id> by_kind;
    for (Id id = 0; id < tokens.size(); ++id) {
        const auto [at, is_new] = by_kind.try_emplace(tokens[id].kind);
        at->second = is_new ? add_token(tokens[id]) : at->second;
        unlabelled_shapes_[id] = unlabelled_shapes_[at->second] = at->second;
    }
    unlabelled_terms_ = unlabelled_shapes_;
    std::vector<uint64_t> users(tokens.size());
    for (size_t index = 0; index < ranks.size(); ++index) {
        for (const Id token : ranks[index]) {
            users[token] |= uint64_t{1} << (index % 64);
        }
    }
    for (Id id = 0; id < tokens.size(); ++id) {
        shapes_[id].users = users[id];
    }
}

Id Terms::add_sequence(const Id *first, const Id *last) {
    const auto [number, is_new] = sequence_numbers_(hash_ids(first, last));
    if (is_new) {
        int64_t tokens = 0;
        std::for_each(first, last, [&](Id term) { tokens += terms_[term].tokens; });
        sequences_.emplace_back(first, last);
        sequence_tokens_.push_back(tokens);
    }
    return number;
}

Id Terms::add_shape(std::vector<Id> body, bool is_regular) {
    Shape loop;
    loop.is_regular = is_regular;
    loop.lines = 2;
    for (const Id part : body) {
        loop.lines += shapes_[part].lines;
        loop.depth = std::max(loop.depth, shapes_[part].depth + 1);
        loop.users |= shapes_[part].users;
    }
    loop.body = std::move(body);
    shapes_.push_back(std::move(loop));
    return static_cast<Id>(shapes_.size() - 1);
}

Id Terms::regular_shape(const std::vector<Id> &body) {
    const auto [at, is_new] = shape_numbers_.try_emplace(hash_ids(body.data(), body.data() + body.size()));
    at->second = is_new ? add_shape(body, true) : at->second;
    return at->second;
}

Id Terms::irregular_shape(std::vector<Id> body) { return add_shape(std::move(body), false); }

Id Terms::add_loop(Id shape, std::vector<Pass> passes) {
    uint64_t hash = shape;
    Term loop{shape, {}, 0, 0};
    for (const Pass &pass : passes) {
        hash = mix(mix(hash, pass.sequence), pass.times);
        loop.iterations += pass.times;
        loop.tokens += pass.times * sequence_tokens_[pass.sequence];
    }
    const auto [at, is_new] = term_numbers_.try_emplace(hash, static_cast<Id>(terms_.size()));
    if (is_new) {
        loop.passes = std::move(passes);
        terms_.push_back(std::move(loop));
        shape_of_.push_back(shape);
    }
    return at->second;
}

void Terms::add_pass(std::vector<Pass> &passes, const Id *first, const Id *last, int64_t times) {
    if (!passes.empty()) {
        const Sequence &before = sequences_[passes.back().sequence];
        if (std::equal(first, last, before.begin(), before.end())) {
            passes.back().times += times;
            return;
        }
    }
    passes.push_back({add_sequence(first, last), times});
}

void Terms::unroll(Id term, Sequence &into) const {
    for (const Pass &pass : terms_[term].passes) {
        for (int64_t time = 0; time < pass.times; ++time) {
            into.insert(into.end(), sequences_[pass.sequence].begin(), sequences_[pass.sequence].end());
        }
    }
}

Id Terms::unlabelled_shape(Id shape) {
    if (const auto known = unlabelled_shapes_.find(shape); known != unlabelled_shapes_.end()) {
        return known->second;
    }
    std::vector<Id> body = shapes_[shape].body;
    for (Id &part : body) {
        part = unlabelled_shape(part);
    }
    const Id result = shapes_[shape].is_regular ? regular_shape(body) : irregular_shape(body);
    return unlabelled_shapes_[shape] = unlabelled_shapes_[result] = result;
}

Id Terms::unlabelled_term(Id term) {
    if (const auto known = unlabelled_terms_.find(term); known != unlabelled_terms_.end()) {
        return known->second;
    }
    std::vector<Pass> passes;
    for (const Pass &pass : terms_[term].passes) {
        Sequence body = sequences_[pass.sequence];
        for (Id &part : body) {
            part = unlabelled_term(part);
        }
        add_pass(passes, body.data(), body.data() + body.size(), pass.times);
    }
    const Id result = add_loop(unlabelled_shape(shape_of_[term]), std::move(passes));
    return unlabelled_terms_[term] = result;
}

int64_t Terms::merged_lines(const std::vector<Sequence> &sequences) const {
    struct Uses {
        size_t sequence = 0;
        int64_t there = 0;
        int64_t most = 0;
    };
    std::unordered_map<Id, Uses> uses;
    int64_t lines = 0;
    for (size_t index = 0; index < sequences.size(); ++index) {
        for (const Id term : sequences[index]) {
            Uses &use = uses[shape_of_[term]];
            use.there = use.sequence == index ? use.there + 1 : 1;
            use.sequence = index;
            if (use.there > use.most) {
                use.most = use.there;
                lines += shapes_[shape_of_[term]].lines;
            }
        }
    }
    return lines;
}

} // namespace motifdeck::extract
