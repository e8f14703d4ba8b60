#include "deck/syntax/validate.hpp"

#include "deck/base/error.hpp"
#include "deck/base/limits.hpp"
#include "deck/base/text.hpp"
#include "deck/expand/expand.hpp"
#include "deck/expand/scope.hpp"
#include "deck/expand/trust.hpp"
#include "deck/syntax/keys.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace motifdeck {
namespace {

class JobValidator {
public:
    JobValidator(const Job &job, const std::string &file) : file_(file), names_(job, file, {}) {
        for (const Arg &param : job.params) {
            placed(param.line, [&] { Scope(names_, 0, 0).items(param.key, {}); });
        }
        for (const Arg &arg : job.fit) {
            placed(arg.line, [&] { validate_arg(find_key(fit_keys(), arg.key, "[FIT]"), arg.value); });
        }
        placed(job.pace_line, [&] { validate_value(job.pace); });
        add_indices(job.body);
        validate(job.body);
    }

private:
    template <typename Check>
    void placed(int line, Check check) const {
        try {
            check();
        } catch (const Error &error) {
            throw Error(file_, line, error.what());
        }
    }

    void add_indices(const std::vector<Statement> &body) {
        for (const Statement &statement : body) {
            if (const std::string *index = statement.kind == Kind::loop ? statement.find("index") : nullptr) {
                all_indices_.insert(lower(*index));
            }
            add_indices(statement.body);
            add_indices(statement.otherwise);
        }
    }

    // A body with its procedures written out.
    struct Extent {
        int64_t statements = 0;
        int depth = 0;
    };
    struct Procedure {
        const Statement *definition;
        Extent extent;
    };

    Extent validate(const std::vector<Statement> &body) {
        Extent all;
        for (const Statement &statement : body) {
            const size_t outer = indices_.size();
            placed(statement.line, [&] { validate(statement); });
            const Extent inner =
                statement.kind == Kind::call ? procedures_.at(statement.head).extent : validate(statement.body);
            const Extent other = validate(statement.otherwise);
            indices_.resize(outer);
            if (statement.kind == Kind::procedure) {
                procedures_[statement.head] = {&statement, inner};
                continue;
            }
            all.statements += 1 + inner.statements + other.statements;
            all.depth = std::max(all.depth, 1 + std::max(inner.depth, other.depth));
            if (all.statements > max_statements || all.depth > max_block_depth + 1) {
                throw Error(file_, statement.line,
                            "with its procedures written out, a job may have at most " +
                                std::to_string(max_statements) + " statements, nested " +
                                std::to_string(max_block_depth) + " deep");
            }
        }
        return all;
    }

    void validate(const Statement &statement) {
        const bool line = statement.kind == Kind::op || statement.kind == Kind::motif || statement.kind == Kind::call;
        const std::vector<KeyInfo> keys = keys_of(statement);
        if (statement.kind == Kind::every && std::count(indices_.begin(), indices_.end(), "i") == 0) {
            throw Error("[EVERY] counts a loop's iterations, and there is no [LOOP] round it");
        }
        if (line && statement.find("iterations") != nullptr) {
            indices_.emplace_back("i");
        }
        // A procedure, and so an argument, may use the loops round any call. Those are known only as it is compiled.
        if (statement.kind == Kind::procedure || statement.kind == Kind::call) {
            indices_.insert(indices_.end(), all_indices_.begin(), all_indices_.end());
        }
        if (statement.kind >= Kind::loop) {
            const KeyInfo &head = find_key(keys, "", "");
            is_formula(head.meaning) ? validate_value(statement.head) : validate_arg(head, statement.head);
        }
        for (const Arg &arg : statement.args) {
            const KeyInfo &key = find_key(keys, arg.key, line ? statement.head : "this block");
            if (statement.find(arg.key) != &arg.value) {
                throw Error(shown(arg.key) + " is given twice");
            }
            validate_arg(key, arg.value);
        }
        if (statement.kind == Kind::loop) {
            open_loop(statement.find("index"));
        } else if (statement.kind == Kind::procedure) {
            open_procedure(statement);
        } else if (statement.kind == Kind::call) {
            validate_call(statement);
        }
    }

    void open_procedure(const Statement &procedure) {
        if (procedures_.count(procedure.head) != 0) {
            throw Error("there is already a procedure " + shown(procedure.head));
        }
        for (const Arg &arg : procedure.args) {
            if (!is_free_name(arg.key) || is_guard(arg.key) || all_indices_.count(arg.key) != 0) {
                throw Error(shown(arg.key) + " cannot name a procedure's parameter; choose a new word");
            }
            indices_.push_back(arg.key);
        }
    }

    void validate_call(const Statement &call) const {
        const auto found = procedures_.find(call.head);
        if (found == procedures_.end()) {
            throw Error("no [PROC] " + shown(call.head) + " ends before this line");
        }
        for (const Arg &arg : call.args) {
            if (!is_guard(arg.key) && found->second.definition->find(arg.key) == nullptr) {
                throw Error("procedure " + shown(call.head) + " has no parameter " + shown(arg.key));
            }
        }
    }

    static bool is_guard(std::string_view key) { return key == "on" || key == "if" || key == "iterations"; }

    bool is_free_name(const std::string &name) const {
        return is_name(name) && !is_reserved_name(name) && names_.params.count(name) == 0 &&
               names_.tables.count(name) == 0;
    }

    void open_loop(const std::string *index) {
        indices_.emplace_back("i");
        if (index == nullptr) {
            return;
        }
        const std::string name = lower(*index);
        if (name != "i" && !is_free_name(name)) {
            throw Error(shown(name) + " cannot name an index; choose a new word that starts with a letter");
        }
        indices_.push_back(name);
    }

    static const KeyInfo &find_key(const std::vector<KeyInfo> &keys, const std::string &name,
                                   const std::string &owner) {
        std::vector<std::string_view> names;
        for (const KeyInfo &key : keys) {
            if (key.name == name) {
                return key;
            }
            if (!key.name.empty()) {
                names.push_back(key.name);
            }
        }
        throw Error(owner + " has no key " + shown(name) + suggestion(name, names));
    }

    void validate_arg(const KeyInfo &key, const std::string &value) {
        switch (key.meaning) {
        default:
            return validate_value(value, true);
        case Meaning::phrase:
            return check_phrase(key, value);
        case Meaning::word:
            find_word(key.name, value, *key.words);
            return;
        case Meaning::label:
            if (!is_label(value)) {
                throw Error("a name is one word of letters, digits, '_', '-' and '.', not " + shown(value));
            }
            return;
        case Meaning::rank_set:
            RankSet::parse(unquoted(value));
            return;
        case Meaning::groups:
            for (const std::string_view group : split(value, '|')) {
                RankSet::parse(group);
            }
            return;
        case Meaning::text:
            return;
        }
    }

    void validate_value(const std::string &text, bool may_be_list = false) {
        if (std::all_of(text.begin(), text.end(), is_digit)) {
            return;
        }
        Scope scope(names_, 0, 0);
        for (const std::string &index : indices_) {
            scope.bind(index, size_t{0});
        }
        if (may_be_list) {
            scope.items(text, {});
        } else {
            scope.value(text, {});
        }
    }

    const std::string &file_;
    JobNames names_;
    // Loop indices, and a procedure's parameters.
    std::vector<std::string> indices_;
    std::set<std::string> all_indices_ = {"i"};
    std::unordered_map<std::string, Procedure> procedures_;
};

void add_phases(const std::vector<Statement> &body, std::vector<std::string_view> &phases) {
    for (const Statement &statement : body) {
        if (statement.kind == Kind::phase) {
            phases.push_back(statement.head);
        }
        add_phases(statement.body, phases);
        add_phases(statement.otherwise, phases);
    }
}

void check_set(const Deck &deck, const Arg &set) {
    bool used = false;
    std::vector<std::string_view> known;
    for (const Job &job : deck.jobs) {
        const JobNames names(job, deck.file, {set});
        const std::vector<std::string> wanted = set_names(set, job);
        const auto has = [&](const std::string &name) { return names.params.count(name) != 0; };
        if (!wanted.empty() && std::all_of(wanted.begin(), wanted.end(), has)) {
            used = true;
            try {
                Scope(names, 0, 0).items(wanted[0], {});
            } catch (const Error &error) {
                throw Error("--set " + set.key + ": " + error.what());
            }
        }
        for (const Arg &param : job.params) {
            const std::vector<std::string_view> more = split(param.key, ',');
            known.insert(known.end(), more.begin(), more.end());
        }
    }
    if (!used) {
        throw Error("--set: " + deck.file + " has no parameter " + shown(set.key) + suggestion(set.key, known));
    }
}

} // namespace

void validate_deck(const Deck &deck) {
    for (const Job &job : deck.jobs) {
        const JobValidator validated(job, deck.file);
    }
}

void check_options(const Deck &deck, const ExpandOptions &options) {
    for (const Arg &set : options.set) {
        check_set(deck, set);
    }
    std::vector<std::string_view> phases;
    for (const Job &job : deck.jobs) {
        add_phases(job.body, phases);
    }
    for (const Scale &scale : options.scales) {
        if (!scale.phase.empty() && std::find(phases.begin(), phases.end(), lower(scale.phase)) == phases.end()) {
            throw Error(deck.file + " has no [PHASE] " + shown(scale.phase) + suggestion(scale.phase, phases));
        }
        for (const double factor : {scale.compute, scale.bytes, scale.iterations}) {
            if (!std::isfinite(factor) || factor < 0) {
                throw Error("a scale factor cannot be " + shown(factor));
            }
        }
    }
}

} // namespace motifdeck
