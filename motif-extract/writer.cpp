#include "writer.hpp"

#include "deck/vocabulary.hpp"
#include "values/conditions.hpp"
#include "values/groups.hpp"

#include <algorithm>

namespace motifdeck::extract {
namespace {

using Statements = std::vector<Statement>;

template <typename Visit>
void each_line(const std::vector<Node> &nodes, Visit &&visit) {
    for (const Node &node : nodes) {
        if (node.is == Node::Is::line) {
            visit(node);
        } else if (node.is == Node::Is::loop) {
            each_line(node.block->nodes, visit);
        }
        each_line(node.taken, visit);
        each_line(node.otherwise, visit);
    }
}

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

class JobWriter {
public:
    JobWriter(const Findings &findings, const TimeGoal &times)
        : found_(findings), numbers_(findings.numbers), ranks_(static_cast<int64_t>(times.totals_ns.size())),
          formulas_(ranks_, nest_, tables_) {
        std::vector<const LineGaps *> gaps;
        std::for_each(numbers_.gaps.begin(), numbers_.gaps.end(), [&](const LineGaps &one) { gaps.push_back(&one); });
        if (!gaps.empty()) {
            times_ = write_times(gaps, times, tables_);
        }
        found_.sizes.start_deck();
    }

    void write(Job &job) {
        job.body = write_nodes(found_.outline.top.nodes);
        job.tables = tables_.take();
    }

private:
    Statements write_nodes(const std::vector<Node> &nodes) {
        Statements statements;
        for (const Node &node : nodes) {
            if (node.is == Node::Is::loop) {
                write_loop(node, statements);
            } else if (node.is == Node::Is::branch) {
                write_branch_node(node, statements);
            } else if (const LineKind &kind = found_.tape.kinds[node.kind]; kind.motif) {
                statements.push_back(motif_line(found_.motif_lines[*kind.motif], kind, numbers_.nodes[node.number]));
            } else {
                extend(statements, plain_lines(kind.model, numbers_.nodes[node.number]));
            }
        }
        return statements;
    }

    void write_loop(const Node &node, Statements &statements) {
        const Column &counts = numbers_.nodes[node.number].column;
        if (counts.constant() == 1) {
            return extend(statements, write_nodes(node.block->nodes));
        }
        Statement loop;
        loop.kind = Kind::loop;
        loop.head = formulas_.text(counts, Meaning::amount, "count");
        nest_.enter_loop(counts);
        loop.body = write_nodes(node.block->nodes);
        if (const std::string index = nest_.leave(); !index.empty()) {
            loop.with("index", index);
        }
        const auto is_bare_line = [](const Statement &line) {
            return (line.kind == Kind::op || line.kind == Kind::motif) && line.find("iterations") == nullptr &&
                   line.find("on") == nullptr && line.find("if") == nullptr;
        };
        if (loop.body.size() == 1 && loop.args.empty() && is_bare_line(loop.body[0])) {
            statements.push_back(std::move(loop.body[0].with("iterations", loop.head)));
        } else if (!loop.body.empty()) {
            statements.push_back(std::move(loop));
        }
    }

    void write_branch_node(const Node &node, Statements &statements) {
        const Column &column = numbers_.nodes[node.number].column;
        const auto side = [&](const std::vector<Node> &nodes, bool is_taken) {
            nest_.enter_branch(column, is_taken);
            Statements body = write_nodes(nodes);
            nest_.leave();
            return body;
        };
        Statements taken = side(node.taken, true);
        Statements otherwise = side(node.otherwise, false);
        if (!taken.empty()) {
            extend(statements, write_branch(column, std::move(taken), std::move(otherwise), nest_, formulas_));
        } else if (!otherwise.empty()) {
            const Column opposite = column.map(numbers_.pool, [](int64_t, int64_t value) { return 1 - value; });
            extend(statements, write_branch(opposite, std::move(otherwise), {}, nest_, formulas_));
        }
    }

    // Empty if nothing gave the field a value, or it is a time that need not be written.
    std::string value_of(const FieldNumbers &field, std::string_view key, Meaning meaning = Meaning::amount) {
        if (field.gaps) {
            return times_[*field.gaps];
        }
        if (field.size_key) {
            return found_.sizes.variants(*field.size_key, tables_)[0].text;
        }
        if (field.column.series().empty() || (field.is_time && field.column.constant() == 0)) {
            return "";
        }
        return formulas_.text(field.column, meaning, key);
    }

    Statement motif_line(Statement line, const LineKind &kind, const NodeNumbers &node) {
        // Times go last, as on every line.
        std::map<std::pair<bool, std::string>, std::vector<std::string>> values;
        for (size_t index = 0; index < node.fields.size(); ++index) {
            const Binding &binding = kind.bindings[index];
            const FieldNumbers &field = node.fields[index];
            const std::string value = value_of(field, binding.key);
            // Of the times, only those of every line are 0 when left out.
            if (!value.empty() || (field.is_time && binding.key != "gap" && binding.key != "gaps")) {
                values[{field.is_time, binding.key}];
            }
            if (const auto found = values.find({field.is_time, binding.key}); found != values.end()) {
                found->second.resize(std::max(found->second.size(), binding.item + 1), "0");
                found->second[binding.item] = value.empty() ? "0" : value;
            }
        }
        for (const auto &[key, items] : values) {
            line.with(key.second, joined(items));
        }
        return line;
    }

    bool uses_default(const NodeNumbers &node) const { return node.fields[default_field].column.constant() == 1; }

    void write_number(const NumberKey &key, const FieldNumbers &field, const NodeNumbers &node, Statement &line) {
        const bool is_size = key.role >= Role::sent && key.role <= Role::size;
        const bool is_default = key.member == &Event::root ? uses_default(node)
                                : key.name == "recv_tag"   ? line.find("tag") == nullptr && field.column.constant() == 0
                                                           : !is_size && field.column.constant() == Event().*key.member;
        if (is_default || key.role == Role::time) {
            return;
        }
        const std::string value = value_of(field, key.name, key.role == Role::rank ? Meaning::rank : Meaning::amount);
        const std::string *copied = key.name == "recv_tag"     ? line.find("tag")
                                    : key.name == "recv_bytes" ? line.find("bytes")
                                                               : nullptr;
        if (!value.empty() && (copied == nullptr || *copied != value)) {
            line.with(std::string(key.name), value);
        }
    }

    // A shorter list is filled up with `none`, which a deck skips.
    void write_list(const ListKey &key, const NodeNumbers &node, Statement &line) {
        const Column &column = node.fields[key.member == &Event::list ? list_field : recv_list_field].column;
        const auto &lists = found_.tape.lists;
        size_t longest = 0;
        for (const Column::Series &series : column.series()) {
            for (const Run &run : series.runs()) {
                longest = std::max(longest, lists[run.value].size());
            }
        }
        std::vector<std::string> items;
        for (size_t at = 0; at < longest; ++at) {
            const Column item = column.map(
                numbers_.pool, [&](int64_t, int64_t list) { return at < lists[list].size() ? lists[list][at] : none; });
            items.push_back(formulas_.text(item, key.name == "requests" ? Meaning::amount : Meaning::rank, key.name));
        }
        if (!items.empty()) {
            line.with(std::string(key.name), joined(items));
        }
    }

    // With no type given, a reduction takes the widest that divides its size.
    static bool needs_type(const OpInfo &info, const NodeNumbers &node) {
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

    Statements plain_lines(const Event &model, const NodeNumbers &node) {
        const OpInfo &info = op_info(model.op);
        Statement line;
        line.kind = model.op == Op::compute || is_collective(model.op) ? Kind::motif : Kind::op;
        line.head = (model.request != none ? "i" : "") + std::string(info.name);
        for (size_t index = 0; index < info.numbers.size(); ++index) {
            write_number(info.numbers[index], node.fields[index], node, line);
        }
        for (const WordKey &key : info.words) {
            if (key.get(model) != key.get(Event()) || (key.name == "type" && needs_type(info, node))) {
                line.with(std::string(key.name), std::string(key.words[key.get(model)]));
            }
        }
        const bool has_members = !info.lists.empty() && info.lists[0].name == "members";
        if (!has_members && !(model.op == Op::wait && uses_default(node))) {
            std::for_each(info.lists.begin(), info.lists.end(),
                          [&](const ListKey &key) { write_list(key, node, line); });
        }
        const auto names_requests = [&](Id user) { return !uses_default(numbers_.nodes[user]); };
        if (model.request != none && model.op != Op::mrecv &&
            std::any_of(node.request_users.begin(), node.request_users.end(), names_requests)) {
            line.with("request", value_of(node.fields[request_field], "request"));
        }
        if (const std::string gap = value_of(node.fields[gap_field], "gap"); !gap.empty()) {
            line.with(model.op == Op::compute ? "time" : "gap", gap);
        } else if (model.op == Op::compute && line.args.empty()) {
            return {};
        }
        return has_members ? with_members(line, node) : with_each_size(line, node);
    }

    Statements with_members(const Statement &line, const NodeNumbers &node) {
        Statements lines;
        for (const GroupLine &group : group_lines(node.fields[list_field].column, node.fields[recv_list_field].column,
                                                  found_.tape.lists, ranks_, numbers_.pool)) {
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

    Statements with_each_size(Statement &line, const NodeNumbers &node) {
        const auto field = std::find_if(node.fields.begin(), node.fields.end(),
                                        [](const FieldNumbers &numbers) { return numbers.size_key.has_value(); });
        Statements lines;
        if (field != node.fields.end()) {
            const auto variants = found_.sizes.variants(field->size_key.value_or(0), tables_);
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

    const Findings &found_;
    Numbers &numbers_;
    int64_t ranks_;
    Tables tables_;
    Nest nest_;
    Formulas formulas_;
    std::vector<std::string> times_;
};

} // namespace

std::set<size_t> unwritable_motifs(const Findings &findings) {
    std::set<size_t> motifs;
    each_line(findings.outline.top.nodes, [&](const Node &node) {
        const std::optional<size_t> motif = findings.tape.kinds[node.kind].motif;
        for (const FieldNumbers &field : findings.numbers.nodes[node.number].fields) {
            if (motif && field.size_key && findings.sizes.is_divided(*field.size_key)) {
                motifs.insert(*motif);
            }
        }
    });
    return motifs;
}

void write_job(const Findings &findings, const TimeGoal &times, Job &job) { JobWriter(findings, times).write(job); }

} // namespace motifdeck::extract
