#include "deck/validate.hpp"

#include "deck/error.hpp"
#include "deck/expand.hpp"
#include "deck/keys.hpp"
#include "deck/scope.hpp"
#include "deck/text.hpp"

#include <algorithm>
#include <cmath>

namespace motifdeck {
namespace {

class JobValidator {
public:
    JobValidator(const Job &job, const std::string &file) : file_(file), names_(job, file, {}) {
        for (const Arg &param : job.params) {
            placed(param.line, [&] { Scope(names_, 0, 0).items(param.key, {}); });
        }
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

    void validate(const std::vector<Statement> &body) {
        for (const Statement &statement : body) {
            const size_t outer = indices_.size();
            placed(statement.line, [&] { validate(statement); });
            validate(statement.body);
            validate(statement.otherwise);
            indices_.resize(outer);
        }
    }

    void validate(const Statement &statement) {
        switch (statement.kind) {
        case Kind::op:
        case Kind::motif:
            if (statement.find("iterations") != nullptr) {
                indices_.emplace_back("i");
            }
            return validate_args(statement, keys_of(find_callee(statement.kind, statement.head)));
        case Kind::loop:
            validate_value(statement.head);
            validate_args(statement, {{"index", KeyKind::label}});
            return open_loop(statement.find("index"));
        case Kind::every:
            if (indices_.empty()) {
                throw Error("[EVERY] counts a loop's iterations, and there is no [LOOP] round it");
            }
            validate_value(statement.head);
            return validate_args(statement, {{"at"}});
        case Kind::when:
            validate_value(statement.head);
            return validate_args(statement, {});
        default:
            validate_arg({"", statement.kind == Kind::on ? KeyKind::rank_set : KeyKind::label}, statement.head);
            return validate_args(statement, {});
        }
    }

    void open_loop(const std::string *index) {
        indices_.emplace_back("i");
        if (index == nullptr) {
            return;
        }
        const std::string name = lower(*index);
        if (!is_name(name) || (is_reserved_name(name) && name != "i") || names_.params.count(name) != 0 ||
            names_.tables.count(name) != 0) {
            throw Error(shown(name) + " cannot name an index; choose a new word that starts with a letter");
        }
        indices_.push_back(name);
    }

    void validate_args(const Statement &statement, const std::vector<KeyInfo> &keys) {
        for (const Arg &arg : statement.args) {
            const auto key =
                std::find_if(keys.begin(), keys.end(), [&](const KeyInfo &k) { return k.name == arg.key; });
            if (key == keys.end()) {
                std::vector<std::string_view> names;
                names.reserve(keys.size());
                for (const KeyInfo &known : keys) {
                    names.push_back(known.name);
                }
                const bool call = statement.kind == Kind::op || statement.kind == Kind::motif;
                throw Error((call ? statement.head : "this block") + " has no key " + shown(arg.key) +
                            suggestion(arg.key, names));
            }
            if (statement.find(arg.key) != &arg.value) {
                throw Error(shown(arg.key) + " is given twice");
            }
            validate_arg(*key, arg.value);
        }
    }

    void validate_arg(const KeyInfo &key, const std::string &value) {
        switch (key.kind) {
        case KeyKind::value:
            return validate_value(value, true);
        case KeyKind::word:
            find_word(key.name, value, *key.words);
            return;
        case KeyKind::label:
            if (!is_label(value)) {
                throw Error("a name is one word of letters, digits, '_', '-' and '.', not " + shown(value));
            }
            return;
        case KeyKind::rank_set:
            RankSet::parse(value);
            return;
        case KeyKind::groups:
            for (const std::string_view group : split(value, '|')) {
                RankSet::parse(group);
            }
            return;
        case KeyKind::text:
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
    std::vector<std::string> indices_;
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
