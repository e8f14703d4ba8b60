#include "emit/writer.hpp"

#include "deck/events/vocabulary.hpp"
#include "deck/syntax/formula.hpp"
#include "deck/syntax/keys.hpp"
#include "emit/conditions.hpp"
#include "emit/groups.hpp"

#include <algorithm>

namespace motifdeck::extract {
namespace {

using Statements = std::vector<Statement>;

void extend(Statements &statements, Statements more) {
    std::move(more.begin(), more.end(), std::back_inserter(statements));
}

std::string joined(const std::vector<std::string> &items) {
    std::string text;
    for (const std::string &item : items) {
        text += (text.empty() ? "" : ",") + item;
    }
    return text;
}

// Whether a value reads the iteration of the loop round these statements, or that loop's `index`.
bool reads_iteration(const Statements &statements, const std::string &index, bool sees_i = true) {
    return std::any_of(statements.begin(), statements.end(), [&](const Statement &line) {
        bool reads = sees_i && line.kind == Kind::every;
        for (const KeyInfo &key : keys_of(line)) {
            const std::string *value = key.name.empty() ? &line.head : line.find(key.name);
            std::vector<std::string> names;
            if (value != nullptr && is_formula(key.meaning)) {
                add_names(parse_formula(*value), names);
            }
            const bool is_outer = line.find("iterations") == nullptr || key.name == "iterations" || key.name == "if";
            reads = reads || std::any_of(names.begin(), names.end(), [&](const std::string &name) {
                        return name == index || (name == "i" && sees_i && is_outer);
                    });
        }
        return reads || reads_iteration(line.body, index, sees_i && line.kind != Kind::loop) ||
               reads_iteration(line.otherwise, index, sees_i);
    });
}

// A rank's own calls hang before its next step, so those before a loop come into it, under i==0. This takes them out.
Statements take_opening(Statement &loop) {
    const auto is_first_time = [](const std::string *condition) {
        return condition != nullptr && *condition == "i==0";
    };
    if (loop.body.size() < 2) {
        return {};
    }
    Statement &first = loop.body[0];
    Statements opening = first.kind == Kind::when && is_first_time(&first.head) && first.otherwise.empty()
                             ? first.body
                             : Statements(is_first_time(first.find("if")) ? 1 : 0, first);
    if (first.kind != Kind::when && !opening.empty()) {
        std::vector<Arg> &args = opening[0].args;
        args.erase(std::find_if(args.begin(), args.end(), [](const Arg &arg) { return arg.key == "if"; }));
    }
    if (opening.empty() || reads_iteration(opening, loop.find("index") != nullptr ? *loop.find("index") : "")) {
        return {};
    }
    loop.body.erase(loop.body.begin());
    return opening;
}

class JobWriter {
public:
    JobWriter(Model &model, Sizes &sizes, Times *times, Tables &tables)
        : model_(model), sizes_(sizes), times_(times), tables_(tables), formulas_(model.ranks, nest_, tables) {}

    Statements write() {
        Statements body = write_nodes(*model_.shared, model_.shared->folded.nodes());
        extend(body, write_gap(model_.last_gap.get()));
        if (model_.tail.constant() != 0) {
            body.push_back(motif_line("compute").with("time", time_of(model_.tail, "time")));
        }
        return body;
    }

private:
    Statements write_nodes(const Tree &tree, const std::vector<Node> &nodes) {
        Statements statements;
        for (const Node &node : nodes) {
            const NodeNumbers &numbers = tree.nodes[node.number];
            if (nest_.levels() == 0) {
                tables_.next_part();
            }
            if (node.is == Node::Is::loop) {
                write_loop(tree, node, statements);
            } else if (node.is == Node::Is::branch) {
                extend(statements, write_choice(
                                       numbers.column, [&] { return write_nodes(tree, node.body); },
                                       [&] { return write_nodes(tree, node.otherwise); }));
            }
            extend(statements, write_gap(numbers.gap.get()));
            for (const Line &line : numbers.lines) {
                const auto write = [&] {
                    return line.name != nullptr ? Statements{exchange_line(line)} : plain_lines(line);
                };
                extend(statements, line.takes_part.series().empty() ? write() : write_choice(line.takes_part, write));
            }
        }
        return statements;
    }

    Statements write_gap(const Gap *gap) {
        if (gap == nullptr) {
            return {};
        }
        return write_choice(gap->is_there, [&] { return write_nodes(*gap->tree, gap->tree->folded.nodes()); });
    }

    void write_loop(const Tree &tree, const Node &node, Statements &statements) {
        const Column &counts = tree.nodes[node.number].column;
        if (counts.constant() == 1) {
            return extend(statements, write_nodes(tree, node.body));
        }
        Statement loop;
        loop.kind = Kind::loop;
        loop.head = formulas_.text(counts, Number::amount, "count");
        nest_.enter_loop(counts);
        loop.body = write_nodes(tree, node.body);
        if (const std::string index = nest_.leave(); !index.empty()) {
            loop.with("index", index);
        }
        if (counts.constant() > 0) {
            extend(statements, take_opening(loop));
        }
        const auto is_bare_line = [](const Statement &line) {
            return (line.kind == Kind::op || line.kind == Kind::motif) && line.find("iterations") == nullptr &&
                   line.find("if") == nullptr;
        };
        if (loop.body.size() == 1 && loop.args.empty() && is_bare_line(loop.body[0]) &&
            (loop.body[0].find("on") == nullptr || counts.constant())) {
            statements.push_back(std::move(loop.body[0].with("iterations", loop.head)));
        } else if (!loop.body.empty()) {
            statements.push_back(std::move(loop));
        }
    }

    using Part = std::function<Statements()>;

    Statements write_choice(const Column &column, const Part &first, const Part &second = {}) {
        if (column.constant() == 1) {
            return first();
        }
        const auto side = [&](const Part &part, bool is_taken) {
            nest_.enter_branch(column, is_taken);
            Statements body = part ? part() : Statements();
            nest_.leave();
            return body;
        };
        Statements taken = side(first, true);
        Statements otherwise = side(second, false);
        return write_branch(column, std::move(taken), std::move(otherwise), nest_, formulas_);
    }

    // Empty if nothing gave the field a value.
    std::string value_of(const Field &field, std::string_view key, Number sort = Number::amount) {
        if (field.size_key != no_id) {
            return sizes_.variants(field.size_key, tables_)[0].text;
        }
        return field.column.series().empty() ? "" : formulas_.text(field.column, sort, key);
    }

    std::string time_of(const Column &column, std::string_view key) {
        return times_ != nullptr ? times_->add(column, nest_) : formulas_.text(column, Number::amount, key);
    }

    void add_time(Statement &line, const std::string &key, const Column &column) {
        if (!column.series().empty() && column.constant() != 0) {
            line.with(key, time_of(column, key));
        }
    }

    Statement exchange_line(const Line &line) {
        const Name &name = *line.name;
        Statement statement = name.line;
        for (const Table &table : name.tables) {
            for (Arg &arg : statement.args) {
                arg.value = arg.value == table.name ? tables_.add_lists("peers", table.rows) : arg.value;
            }
        }
        std::map<std::string, std::vector<std::string>> lists;
        for (size_t at = 0; at < name.items.size(); ++at) {
            lists[name.items[at].key].push_back(value_of(line.fields[at], "bytes"));
        }
        // A size that no message has may be anything.
        std::vector<std::string> &forth = lists["bytes"];
        std::vector<std::string> &back = lists["back_bytes"];
        for (size_t at = 0; at < back.size(); ++at) {
            (forth[at].empty() ? forth[at] : back[at]) = forth[at].empty() || !back[at].empty() ? back[at] : forth[at];
        }
        back.resize(back == forth ? 0 : back.size());
        for (const std::string key : {"bytes", "back_bytes", "count_bytes", "handshake_bytes"}) {
            std::vector<std::string> &items = lists[key];
            while (!items.empty() && items.back().empty()) {
                items.pop_back();
            }
            const auto is_last = [&](const std::string &item) { return item.empty() || item == items.back(); };
            items =
                !items.empty() && std::all_of(items.begin(), items.end(), is_last) ? std::vector{items.back()} : items;
            std::replace(items.begin(), items.end(), std::string(), std::string("0"));
            if (!items.empty()) {
                statement.with(key, joined(items));
            }
        }
        const size_t first_key = times_ != nullptr ? times_->size() : 0;
        add_time(statement, "gap", line.fields[name.items.size() + first_time].column);
        add_time(statement, "gaps", line.fields[name.items.size() + later_times].column);
        if (times_ != nullptr && statement.find("gaps") != nullptr) {
            times_->shape_last(line.later);
        }
        for (size_t at = 0; at < name.inner_keys.size(); ++at) {
            if (const Column &column = line.fields[name.items.size() + time_before_send + at].column;
                !column.series().empty()) {
                statement.with(name.inner_keys[at], time_of(column, name.inner_keys[at]));
            }
        }
        if (times_ != nullptr && name.is_sweep()) {
            times_->wait_in_pairs(first_key);
        }
        if (static_cast<int64_t>(name.ranks.size()) < model_.ranks) {
            statement.with("on", RankSet(name.ranks).text());
        }
        return statement;
    }

    bool uses_default(const Line &node) const { return node.fields[default_field].column.constant() == 1; }

    void write_number(const NumberKey &key, const Field &field, const Line &node, Statement &line) {
        const bool is_size = key.role >= Role::sent && key.role <= Role::size;
        const bool is_default = key.member == &Event::root ? uses_default(node)
                                : key.name == "recv_tag"   ? line.find("tag") == nullptr && field.column.constant() == 0
                                                           : !is_size && field.column.constant() == Event().*key.member;
        if (is_default || key.role == Role::time) {
            return;
        }
        const std::string value = value_of(field, key.name, key.role == Role::rank ? Number::rank : Number::amount);
        const std::string *copied = key.name == "recv_tag"     ? line.find("tag")
                                    : key.name == "recv_bytes" ? line.find("bytes")
                                                               : nullptr;
        if (!value.empty() && (copied == nullptr || *copied != value)) {
            line.with(std::string(key.name), value);
        }
    }

    // A wait's requests as the first of each stretch of numbers, and the stretches' lengths; if that takes fewer items.
    bool write_spans(const Column &column, size_t longest, Statement &line) {
        // `spans` adds a key, which is about as long as four items.
        constexpr size_t longest_plain_list = 4;
        std::map<int64_t, Runs> stretches;
        size_t most = 0;
        for (const Column::Series &series : column.series()) {
            for (const Run &run : series.runs()) {
                const auto [own, is_new] = stretches.try_emplace(run.value);
                for (const int64_t request : is_new ? model_.lists[run.value] : std::vector<int64_t>()) {
                    Runs &list = own->second;
                    list.resize(list.size() +
                                    (list.empty() || list.back().value + list.back().times != request ? 1 : 0),
                                {request, 0});
                    ++list.back().times;
                }
                most = std::max(most, own->second.size());
            }
        }
        if (longest <= longest_plain_list || 2 * most >= longest) {
            return false;
        }
        for (const auto &[key, member] : {std::pair("requests", &Run::value), std::pair("spans", &Run::times)}) {
            std::vector<std::string> items;
            for (size_t at = 0; at < most; ++at) {
                const Column item = column.map(model_.pool, [&, member = member](int64_t, int64_t list) {
                    return at < stretches[list].size() ? stretches[list][at].*member : 0;
                });
                items.push_back(formulas_.text(item, Number::amount, key));
            }
            line.with(key, joined(items));
        }
        return true;
    }

    // A shorter list is filled up with `none`, which a deck skips.
    void write_list(const ListKey &key, const Line &node, Statement &line) {
        const Column &column = node.fields[key.member == &Event::list ? list_field : recv_list_field].column;
        const auto &lists = model_.lists;
        size_t longest = 0;
        for (const Column::Series &series : column.series()) {
            for (const Run &run : series.runs()) {
                longest = std::max(longest, lists[run.value].size());
            }
        }
        if (key.name == "requests" && write_spans(column, longest, line)) {
            return;
        }
        std::vector<std::string> items;
        for (size_t at = 0; at < longest; ++at) {
            const Column item = column.map(
                model_.pool, [&](int64_t, int64_t list) { return at < lists[list].size() ? lists[list][at] : none; });
            items.push_back(formulas_.text(item, key.name == "requests" ? Number::amount : Number::rank, key.name));
        }
        if (!items.empty()) {
            line.with(std::string(key.name), joined(items));
        }
    }

    // With no type given, a reduction takes the widest that divides its size.
    static bool needs_type(const OpInfo &info, const Line &node) {
        for (size_t index = 0; index < info.numbers.size(); ++index) {
            if (info.numbers[index].member != &Event::bytes) {
                continue;
            }
            for (const Column::Series &series : node.fields[index].column.series()) {
                const Runs runs = series.runs();
                if (std::any_of(runs.begin(), runs.end(), [](const Run &run) { return run.value % 8 != 0; })) {
                    return true;
                }
            }
        }
        return false;
    }

    Statements plain_lines(const Line &node) {
        const Event &model = node.action->event;
        const OpInfo &info = op_info(model.op);
        Statement line;
        line.kind = is_collective(model.op) ? Kind::motif : Kind::op;
        line.head = (model.request != none ? "i" : "") + std::string(info.name);
        for (size_t index = 0; index < info.numbers.size(); ++index) {
            write_number(info.numbers[index], node.fields[index], node, line);
        }
        for (const WordKey &key : info.words) {
            const size_t usual = key.name == "recv_memory" ? static_cast<size_t>(model.memory) : key.get(Event());
            if (key.get(model) != usual || (key.name == "type" && needs_type(info, node))) {
                line.with(std::string(key.name), std::string(key.words[key.get(model)]));
            }
        }
        const bool has_members = !info.lists.empty() && info.lists[0].name == "members";
        if (!has_members && !(model.op == Op::wait && uses_default(node))) {
            std::for_each(info.lists.begin(), info.lists.end(),
                          [&](const ListKey &key) { write_list(key, node, line); });
        }
        const auto names_requests = [&](const Line *user) { return !uses_default(*user); };
        if (model.request != none && model.op != Op::mrecv &&
            std::any_of(node.request_users.begin(), node.request_users.end(), names_requests)) {
            line.with("request", value_of(node.fields[request_field], "request"));
        }
        add_time(line, "gap", node.fields[gap_field].column);
        return has_members ? with_members(line, node) : with_each_size(line, node);
    }

    Statements with_members(const Statement &line, const Line &node) {
        Statements lines;
        for (const GroupLine &group : group_lines(node.fields[list_field].column, node.fields[recv_list_field].column,
                                                  model_.lists, model_.ranks, model_.pool)) {
            Statement copy = line;
            copy.args.insert(copy.args.begin(), group.args.begin(), group.args.end());
            if (group.args.empty()) {
                const auto is_name = [](const Arg &arg) { return arg.key == "new"; };
                copy.args.erase(std::remove_if(copy.args.begin(), copy.args.end(), is_name), copy.args.end());
            }
            extend(lines, write_branch(group.calls, {copy}, {}, nest_, formulas_));
        }
        return lines;
    }

    Statements with_each_size(Statement &line, const Line &node) {
        const auto field = std::find_if(node.fields.begin(), node.fields.end(),
                                        [](const Field &numbers) { return numbers.size_key != no_id; });
        Statements lines;
        if (field != node.fields.end()) {
            const auto variants = sizes_.variants(field->size_key, tables_);
            for (size_t index = 0; index < variants.size() && variants.size() > 1; ++index) {
                lines.push_back(line);
                for (Arg &arg : lines.back().with("on", RankSet(variants[index].ranks).text()).args) {
                    arg.value = arg.key == "bytes" ? variants[index].text : arg.value;
                }
            }
        }
        if (lines.empty()) {
            lines.push_back(std::move(line));
        }
        return lines;
    }

    Model &model_;
    Sizes &sizes_;
    Times *times_;
    Tables &tables_;
    Nest nest_;
    Formulas formulas_;
};

} // namespace

std::vector<Statement> write_body(Model &model, Sizes &sizes, Times *times, Tables &tables) {
    return JobWriter(model, sizes, times, tables).write();
}

} // namespace motifdeck::extract
