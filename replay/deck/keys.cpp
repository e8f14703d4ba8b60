#include "deck/keys.hpp"

#include "deck/error.hpp"
#include "deck/text.hpp"

#include <algorithm>

namespace motifdeck {
namespace {

bool is_also_motif(Op op) { return op == Op::compute || is_collective(op); }

std::vector<std::string_view> callee_names(Kind kind) {
    std::vector<std::string_view> names;
    if (kind == Kind::motif) {
        for (const Motif &motif : motifs()) {
            names.push_back(motif.name);
        }
    }
    for (size_t index = 0; index < op_count; ++index) {
        const auto op = static_cast<Op>(index);
        if (kind == Kind::op || is_also_motif(op)) {
            names.push_back(op_info(op).name);
        }
    }
    return names;
}

const Motif *find_motif(std::string_view name) {
    const auto found = std::find_if(motifs().begin(), motifs().end(), [&](const Motif &m) { return m.name == name; });
    return found == motifs().end() ? nullptr : &*found;
}

void add_op_keys(const OpName &name, std::vector<KeyInfo> &keys) {
    const OpInfo &info = op_info(name.op);
    for (const NumberKey &key : info.numbers) {
        keys.push_back({key.name});
    }
    for (const WordKey &key : info.words) {
        keys.push_back({key.name, KeyKind::word, &key.words});
    }
    const bool has_members = makes_comm(name.op) && name.op != Op::comm_graph && name.op != Op::comm_dup;
    for (const ListKey &key : info.lists) {
        keys.push_back({key.name, has_members ? KeyKind::groups : KeyKind::value});
    }
    if (name.nonblocking) {
        keys.push_back({"request"});
    }
    if (has_members || (is_collective(name.op) && !is_neighbor(name.op))) {
        keys.insert(keys.end(), {{"grid"}, {"along"}});
    }
    if (name.op == Op::compute) {
        keys.push_back({"imbalance"});
    }
}

} // namespace

Callee find_callee(Kind kind, std::string_view name) {
    const Motif *motif = find_motif(name);
    if (kind == Kind::motif && motif != nullptr) {
        return {motif};
    }
    const std::optional<OpName> found = find_op(name);
    if (found && (kind == Kind::op || is_also_motif(found->op))) {
        return {nullptr, *found};
    }
    if (found || motif != nullptr) {
        throw Error(shown(name) + (found ? " is a plain operation; write [OP]" : " is a motif; write [MOTIF]"));
    }
    if (name.find(' ') != std::string_view::npos) {
        throw Error("expected a name and then key=value, not " + shown(name));
    }
    throw Error((kind == Kind::op ? "there is no operation " : "there is no motif ") + shown(name) +
                suggestion(name, callee_names(kind)));
}

std::vector<KeyInfo> keys_of(const Callee &callee) {
    std::vector<KeyInfo> keys;
    if (callee.motif == nullptr) {
        add_op_keys(callee.name, keys);
    } else {
        for (const MotifKey &key : callee.motif->keys) {
            const KeyKind kind = key.words.empty()     ? KeyKind::value
                                 : key.words[0] == "*" ? KeyKind::text
                                                       : KeyKind::word;
            keys.push_back({key.name, kind, &key.words});
        }
        keys.push_back({"gaps"});
    }
    keys.insert(keys.end(), {{"gap"}, {"iterations"}, {"on", KeyKind::rank_set}, {"if"}, {"name", KeyKind::label}});
    return keys;
}

size_t find_word(std::string_view key, std::string_view word, const std::vector<std::string_view> &words) {
    const std::string wanted = lower(unquoted(word));
    const auto found = std::find_if(words.begin(), words.end(), [&](std::string_view w) { return lower(w) == wanted; });
    if (found == words.end()) {
        throw Error(std::string(key) + " cannot be " + shown(word) + suggestion(word, words));
    }
    return found - words.begin();
}

Arg flag_argument(std::string_view motif, std::string_view flag, const std::string &value) {
    const Callee callee = find_callee(Kind::motif, motif);
    std::vector<MotifKey> keys = callee.motif != nullptr ? callee.motif->keys : std::vector<MotifKey>();
    keys.push_back({"iterations", "", {}, 'i'});
    if (motif == "compute") {
        keys.push_back({"time", "", {}, 'm'});
    }
    if (unquoted(value).find('"') != std::string_view::npos) {
        throw Error("the value of " + shown(flag) + " has a stray quotation mark; it cannot hold a space");
    }
    std::string known;
    for (const MotifKey &key : keys) {
        if (key.flag != 0 && lower(flag) == std::string{'-', key.flag}) {
            const bool text = !key.words.empty() && key.words[0] == "*";
            return {std::string(key.name), text ? '"' + std::string(unquoted(value)) + '"' : value};
        }
        known += key.flag == 0 ? "" : std::string{' ', '-', key.flag};
    }
    throw Error(std::string(motif) + " has no " + shown(flag) + "; it takes" + known);
}

} // namespace motifdeck
