#include "fold/terms.hpp"

#include <algorithm>

namespace motifdeck::extract {

Terms::Terms(std::vector<Token> tokens) : tokens_(std::move(tokens)) {
    Numbering kinds;
    for (const Token &token : tokens_) {
        Term &term = terms_.emplace_back();
        term.shape = mix(token.kind, token.site);
        term.blind_shape = token.kind;
        term.kinds = uint64_t{1} << (kinds(token.kind).number % 64);
    }
}

Id Terms::add_sequence(const Id *first, const Id *last) {
    uint64_t hash = hash_factor(0);
    std::for_each(first, last, [&](Id term) { hash = chain(hash, term); });
    const auto [number, is_new] = sequence_numbers_(hash);
    if (is_new) {
        sequences_.emplace_back(first, last);
    }
    return number;
}

void Terms::add_pass(std::vector<Pass> &passes, Pass more) {
    if (!passes.empty() && passes.back().sequence == more.sequence) {
        passes.back().times += more.times;
    } else if (more.times > 0) {
        passes.push_back(more);
    }
}

std::vector<Pass> Terms::passes_of(Id term) {
    return terms_[term].passes.empty() ? std::vector<Pass>{{add_sequence({term}), 1}} : terms_[term].passes;
}

Id Terms::add_loop(std::vector<Pass> passes, const Term *anchor) {
    uint64_t hash = anchor != nullptr ? anchor->shape : 0;
    for (const Pass &pass : passes) {
        hash = mix(mix(hash, pass.sequence), pass.times);
    }
    const auto [known, is_new] = loops_.try_emplace(hash, static_cast<Id>(terms_.size()));
    if (!is_new) {
        return known->second;
    }
    Term loop;
    loop.iterations = loop.tokens = loop.lines = 0;
    for (const Pass &pass : passes) {
        int64_t lines = 0;
        for (const Id inner : sequences_[pass.sequence]) {
            const Term &term = terms_[inner];
            loop.kinds |= term.kinds;
            loop.tokens += pass.times * term.tokens;
            loop.depth = std::max(loop.depth, term.depth + 1);
            loop.is_line = loop.is_line && term.passes.empty() && sequences_[pass.sequence].size() == 1 &&
                           term.blind_shape == terms_[sequences_[passes[0].sequence][0]].blind_shape;
            lines += term.lines;
        }
        loop.iterations += pass.times;
        loop.lines = std::max(loop.lines, lines);
    }
    loop.lines += loop.is_line || loop.iterations == 1 ? 0 : 2;
    const Sequence &body = sequences_[passes[0].sequence];
    for (const Id inner : body) {
        loop.shape = body.size() == 1 ? terms_[inner].shape : chain(loop.shape, terms_[inner].shape);
        loop.blind_shape =
            body.size() == 1 ? terms_[inner].blind_shape : chain(loop.blind_shape, terms_[inner].blind_shape);
    }
    if (anchor != nullptr) {
        loop.shape = mix(anchor->shape, loop.kinds);
        loop.blind_shape = loop.is_line ? loop.blind_shape : mix(anchor->blind_shape, loop.kinds);
    }
    loop.passes = std::move(passes);
    terms_.push_back(std::move(loop));
    return known->second;
}

} // namespace motifdeck::extract
