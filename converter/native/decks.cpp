// Decks in Python. They cross as nested tuples, which model.py turns into dataclasses and back.
#include "bindings.hpp"
#include "deck/expand/expand.hpp"
#include "deck/expand/scope.hpp"
#include "deck/expand/trust.hpp"

namespace motifdeck {
namespace {

using Numbers = std::vector<std::pair<int64_t, int64_t>>;

std::vector<Arg> args_in(py::handle args) {
    std::vector<Arg> result;
    for (const auto &[key, value] : args.cast<py::dict>()) {
        result.push_back({py::str(key), py::str(value)});
    }
    return result;
}

py::list body_out(const std::vector<Statement> &body) {
    py::list result;
    for (const Statement &s : body) {
        result.append(py::make_tuple(static_cast<int>(s.kind), s.head, args_out(s.args), body_out(s.body),
                                     body_out(s.otherwise), s.line));
    }
    return result;
}

std::vector<Statement> body_in(py::handle body) {
    std::vector<Statement> result;
    for (const py::handle s : body) {
        result.push_back({static_cast<Kind>(s.attr("kind").cast<int>()), py::str(s.attr("head")),
                          args_in(s.attr("args")), body_in(s.attr("body")), body_in(s.attr("otherwise")),
                          py::str(s.attr("comment")), s.attr("line").cast<int>()});
    }
    return result;
}

// A table may hold millions of numbers, which most commands never read, so it crosses only when asked for.
struct ParsedTable {
    std::shared_ptr<const Table> table;

    py::list rows() const {
        py::list rows;
        for (const Row &row : table->rows) {
            Numbers runs;
            runs.reserve(row.runs.size());
            for (const Run &run : row.runs) {
                runs.emplace_back(run.value, run.times);
            }
            rows.append(py::make_tuple(runs, row.ranks.text(), row.pairs));
        }
        return rows;
    }
};

py::dict tables_out(const std::shared_ptr<Deck> &deck, const Job &job) {
    py::dict result;
    for (const Table &table : job.tables) {
        result[py::str(table.name)] = ParsedTable{{deck, &table}};
    }
    return result;
}

RankSet ranks_in(py::handle text) { return py::len(text) == 0 ? RankSet() : RankSet::parse(text.cast<std::string>()); }

std::vector<Table> tables_in(py::handle tables) {
    std::vector<Table> result;
    for (const auto &[name, rows] : tables.cast<py::dict>()) {
        Table &table = result.emplace_back();
        table.name = py::str(name);
        if (py::hasattr(rows, "parsed")) {
            table.rows = rows.attr("parsed").cast<const ParsedTable &>().table->rows;
            continue;
        }
        for (const py::handle given : rows) {
            Row &row = table.rows.emplace_back();
            row.ranks = ranks_in(given.attr("ranks"));
            row.pairs = given.attr("pairs").cast<Numbers>();
            for (const auto &[value, times] : given.attr("runs").cast<Numbers>()) {
                row.push(value, times);
            }
        }
    }
    return result;
}

py::tuple deck_out(const std::shared_ptr<Deck> &deck) {
    py::list jobs;
    for (const Job &job : deck->jobs) {
        jobs.append(py::make_tuple(job.name, body_out(job.body), job.ranks, args_out(job.params), tables_out(deck, job),
                                   job.nodes.text(), job.ranks_per_node, job.congestor, args_out(job.notes), job.line,
                                   args_out(job.fit), job.memory, job.pace));
    }
    return py::make_tuple(jobs, deck->seed);
}

std::string print_model(py::handle model) {
    Deck deck;
    deck.seed = model.attr("seed").cast<uint64_t>();
    for (const py::handle given : model.attr("jobs")) {
        Job &job = deck.jobs.emplace_back();
        job.name = py::str(given.attr("name"));
        job.ranks = given.attr("ranks").cast<int64_t>();
        job.nodes = ranks_in(given.attr("nodes"));
        job.ranks_per_node = given.attr("ranks_per_node").cast<int64_t>();
        job.congestor = given.attr("congestor").cast<bool>();
        job.params = args_in(given.attr("params"));
        job.notes = args_in(given.attr("notes"));
        job.fit = args_in(given.attr("fit"));
        job.memory = py::str(given.attr("memory"));
        job.pace = py::str(given.attr("pace"));
        job.body = body_in(given.attr("body"));
        job.tables = tables_in(given.attr("tables"));
        job.comment = py::str(given.attr("comment"));
    }
    return print_deck(deck);
}

py::tuple formula_out(const Formula &formula) {
    py::list args;
    for (const Formula &arg : formula.args) {
        args.append(formula_out(arg));
    }
    return py::make_tuple(static_cast<int>(formula.form), formula.text, formula.number, args);
}

Formula formula_in(py::handle given) {
    Formula formula{static_cast<Formula::Form>(given.attr("form").cast<int>()), py::str(given.attr("text")), 0, {}};
    for (const py::handle arg : given.attr("args")) {
        formula.args.push_back(formula_in(arg));
    }
    return formula;
}

py::dict meanings_out(const std::vector<KeyInfo> &keys) {
    py::dict meanings;
    for (const KeyInfo &key : keys) {
        meanings[py::str(key.name)] = static_cast<int>(key.meaning);
    }
    return meanings;
}

py::dict meanings_of(int kind, const std::string &head, const std::vector<std::string> &keys) {
    Statement statement;
    statement.kind = static_cast<Kind>(kind);
    statement.head = head;
    for (const std::string &key : keys) {
        statement.with(key, "");
    }
    return meanings_out(keys_of(statement));
}

py::object trust_out(const Deck &deck, size_t job, int64_t ranks, const py::dict &set) {
    const std::optional<Trust> trust = trust_at(deck, job, ranks, args_in(set));
    if (!trust) {
        return py::none();
    }
    py::dict assumed;
    for (const Assumption &assumption : trust->assumed) {
        assumed[py::str(assumption.word)] = assumption.sentence;
    }
    return py::make_tuple(trust->checked, trust->expected_error, trust->axes_undecided, assumed);
}

ExpandOptions options_in(const py::dict &set, const py::iterable &scales) {
    ExpandOptions options;
    options.set = args_in(set);
    for (const py::handle scale : scales) {
        options.scales.push_back({py::str(scale.attr("phase")), scale.attr("compute").cast<double>(),
                                  scale.attr("bytes").cast<double>(), scale.attr("iterations").cast<double>()});
    }
    return options;
}

} // namespace

py::dict args_out(const std::vector<Arg> &args) {
    py::dict result;
    for (const Arg &arg : args) {
        result[py::str(arg.key)] = arg.value;
    }
    return result;
}

void bind_decks(py::module_ &module) {
    using Parsed = std::shared_ptr<Deck>;
    py::class_<ParsedTable>(module, "ParsedTable").def("rows", &ParsedTable::rows);
    py::class_<Deck, Parsed>(module, "ParsedDeck")
        .def(py::init([](const std::string &text, const std::string &file) { return parse_deck(text, file); }))
        .def("fields", &deck_out)
        .def("trust", &trust_out)
        .def("expand", [](const Parsed &deck, size_t job, int64_t ranks, const py::dict &set,
                          const py::iterable &scales, bool check, int64_t loop_cap) {
            ExpandOptions options = options_in(set, scales);
            options.loop_cap = loop_cap;
            check_options(*deck, options);
            if (check) {
                check_job(deck, job, ranks, options);
            }
            return expand_job(deck, job, ranks, options);
        });
    module.def("read_deck_text", [](const std::string &path) { return py::bytes(read_deck_text(path)); });
    module.def("parse_formula", [](std::string_view text) { return formula_out(parse_formula(text)); });
    module.def("print_formula", [](py::handle formula) { return print_formula(formula_in(formula)); });
    module.def("meanings", &meanings_of);
    module.def("fit_meanings", [] { return meanings_out(fit_keys()); });
    module.def("is_reserved_name", &is_reserved_name);
    module.def("even_grid", &even_grid);
    module.def("print_deck", &print_model);
    module.def("format_ranks", [](const std::vector<int64_t> &ranks) { return RankSet(ranks).text(); });
    module.def("parse_ranks", [](const std::string &text) { return RankSet::parse(text).ranks(); });
}

} // namespace motifdeck
