#include "deck/syntax/keys.hpp"

#include "deck/base/error.hpp"
#include "deck/base/text.hpp"

#include <algorithm>
#include <cstring>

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

Meaning meaning_of(const NumberKey &key) {
    if (key.role == Role::time || key.role == Role::rank) {
        return key.role == Role::time ? Meaning::time : Meaning::peer;
    }
    if ((key.role >= Role::sent && key.role <= Role::size) || key.member == &Event::block ||
        key.member == &Event::stride) {
        return Meaning::size;
    }
    return key.member == &Event::count ? Meaning::count : Meaning::number;
}

const std::vector<KeyInfo> guard_keys = {{"iterations", Meaning::count}, {"on", Meaning::rank_set}, {"if"}};

void add_op_keys(const OpName &name, std::vector<KeyInfo> &keys) {
    const OpInfo &info = op_info(name.op);
    for (const NumberKey &key : info.numbers) {
        keys.push_back({key.name, meaning_of(key)});
    }
    for (const WordKey &key : info.words) {
        keys.push_back({key.name, Meaning::word, &key.words});
    }
    const bool has_members = makes_comm(name.op) && name.op != Op::comm_graph && name.op != Op::comm_dup;
    for (const ListKey &key : info.lists) {
        keys.push_back({key.name, has_members           ? Meaning::groups
                                  : name.op == Op::wait ? Meaning::number
                                                        : Meaning::peer});
    }
    if (name.op == Op::wait) {
        keys.push_back({"spans", Meaning::count});
    }
    if (name.nonblocking) {
        keys.push_back({"request"});
    }
    if (has_members || (is_collective(name.op) && !is_neighbor(name.op))) {
        keys.insert(keys.end(), {{"grid"}, {"along"}, {"among"}});
    }
    if (name.op == Op::compute) {
        keys.push_back({"imbalance"});
    }
}

} // namespace

Callee find_callee(Kind kind, std::string_view name) {
    const std::optional<OpName> found = find_op(name);
    const Motif *motif = kind == Kind::op && found ? nullptr : find_motif(name);
    if (kind == Kind::motif && motif != nullptr) {
        return {motif};
    }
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
            keys.push_back({key.name, key.meaning, &key.words});
        }
        keys.insert(keys.end(), {{"gaps", Meaning::time},
                                 {"memory", Meaning::word, &memory_words},
                                 {"recv_memory", Meaning::word, &memory_words}});
    }
    keys.insert(keys.end(), {{"gap", Meaning::time}, {"name", Meaning::label}});
    keys.insert(keys.end(), guard_keys.begin(), guard_keys.end());
    return keys;
}

std::vector<KeyInfo> keys_of(const Statement &statement) {
    switch (statement.kind) {
    case Kind::op:
    case Kind::motif:
        return keys_of(find_callee(statement.kind, statement.head));
    case Kind::loop:
        return {{"", Meaning::count}, {"index", Meaning::label}};
    case Kind::every:
        return {{""}, {"at"}};
    case Kind::when:
        return {{""}};
    case Kind::on:
        return {{"", Meaning::rank_set}};
    default:
        std::vector<KeyInfo> keys = statement.kind == Kind::call ? guard_keys : std::vector<KeyInfo>();
        keys.push_back({"", Meaning::label});
        for (const Arg &arg : statement.args) {
            const auto named = [&](const KeyInfo &key) { return key.name == arg.key; };
            if (statement.kind != Kind::phase && std::none_of(keys.begin(), keys.end(), named)) {
                keys.push_back({arg.key});
            }
        }
        return keys;
    }
}

void check_phrase(const KeyInfo &key, std::string_view phrase) {
    const std::string text = lower(phrase);
    const std::vector<std::string_view> &words = *key.words;
    const auto has = [&](std::string_view word) { return std::find(words.begin(), words.end(), word) != words.end(); };
    const auto is_sign = [](char c) { return is_digit(c) || is_blank(c) || std::strchr("+-,:\"", c) != nullptr; };
    for (auto at = text.begin(); (at = std::find_if_not(at, text.end(), is_sign)) != text.end();) {
        const std::string word(at, std::find_if(at, text.end(), is_sign));
        const bool axes = word.size() <= axis_letters.size() && word.find_first_not_of(axis_letters) == word.npos;
        if (!has(word) && !(axes && has(axis_letters))) {
            throw Error(shown(word) + " cannot stand in " + std::string(key.name) + suggestion(word, words));
        }
        at += static_cast<std::ptrdiff_t>(word.size());
    }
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
    keys.push_back({"iterations", Meaning::count, "", {}, 'i'});
    if (motif == "compute") {
        keys.push_back({"time", Meaning::time, "", {}, 'm'});
    }
    if (unquoted(value).find('"') != std::string_view::npos) {
        throw Error("the value of " + shown(flag) + " has a stray quotation mark; it cannot hold a space");
    }
    std::string known;
    for (const MotifKey &key : keys) {
        if (key.flag != 0 && lower(flag) == std::string{'-', key.flag}) {
            const bool text = key.meaning == Meaning::text;
            return {std::string(key.name), text ? '"' + std::string(unquoted(value)) + '"' : value};
        }
        known += key.flag == 0 ? "" : std::string{' ', '-', key.flag};
    }
    throw Error(std::string(motif) + " has no " + shown(flag) + "; it takes" + known);
}

} // namespace motifdeck
