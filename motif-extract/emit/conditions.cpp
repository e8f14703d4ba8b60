#include "emit/conditions.hpp"

#include "deck/base/text.hpp"
#include <algorithm>
#include <set>

namespace motifdeck::extract {
namespace {

// A first turn, a period and a last turn. With more, a table is easier to read.
constexpr size_t most_clauses = 3;

// What a branch does at one value of a loop's index.
enum class Mark : uint8_t { unseen, passed, taken };
using Marks = std::vector<Mark>;

// The iterations first, first + step, ... last. An open end goes on as far as the loop does.
struct Clause {
    size_t first;
    size_t last;
    size_t step;
    bool open_start = false;
    bool open_end = false;

    bool is_every() const { return open_start && open_end && step > 1; }
    std::string text(const std::string &index) const {
        if (first == last) {
            return index + "==" + std::to_string(first);
        }
        std::string tests =
            step > 1 ? "&&" + index + "%" + std::to_string(step) + "==" + std::to_string(first % step) : "";
        tests += open_start ? "" : "&&" + index + ">=" + std::to_string(first);
        tests += open_end ? "" : "&&" + index + "<" + std::to_string(last + 1);
        return tests.empty() ? "1" : tests.substr(2);
    }
};

std::optional<Marks> mark_iterations(const Column &column, const std::vector<int64_t> &ranks, Nest &nest,
                                     size_t level) {
    Marks marks;
    std::set<std::pair<const std::string *, std::shared_ptr<const Indices>>> done;
    for (const int64_t rank : ranks) {
        const Column::Series &series = *column.find(rank);
        const auto indices = nest.indices(rank);
        if (done.size() < most_clauses ? !done.emplace(series.packed, indices).second
                                       : done.count({series.packed, indices}) != 0) {
            continue;
        }
        const uint32_t *index = indices->levels[level].data();
        for (const Run &run : series.runs()) {
            const Mark mark = run.value != 0 ? Mark::taken : Mark::passed;
            for (int64_t time = 0; time < run.times; ++time, ++index) {
                marks.resize(std::max<size_t>(marks.size(), *index + size_t{1}));
                if (marks[*index] != Mark::unseen && marks[*index] != mark) {
                    return std::nullopt;
                }
                marks[*index] = mark;
            }
        }
    }
    return marks;
}

// The longest stretch of every `step`th iteration through `start` with none against it, and how many it gains.
std::pair<Clause, size_t> stretch(const Marks &marks, const std::vector<bool> &covered, Mark wanted, size_t start,
                                  size_t step) {
    const auto allows = [&](size_t at) { return marks[at] == Mark::unseen || marks[at] == wanted; };
    Clause clause{start, start, step};
    size_t gained = 0;
    size_t at = start;
    for (; at < marks.size() && allows(at); at += step) {
        if (marks[at] == wanted) {
            clause.last = at;
            gained += covered[at] ? 0 : 1;
        }
    }
    clause.open_end = at >= marks.size();
    for (at = start; at >= step && allows(at - step);) {
        at -= step;
    }
    clause.open_start = at < step;
    // Any two iterations are some step apart.
    return {clause, gained >= 3 || step == 1 || clause.is_every() ? gained : 0};
}

std::optional<std::vector<Clause>> cover(const Marks &marks, Mark wanted) {
    // The period is the distance to one of the next few that are wanted, as at most two other clauses lie among them.
    constexpr int most_steps_tried = 8;
    std::vector<Clause> clauses;
    std::vector<bool> covered(marks.size());
    for (size_t start = 0; start < marks.size(); ++start) {
        if (marks[start] != wanted || covered[start]) {
            continue;
        }
        if (clauses.size() == most_clauses) {
            return std::nullopt;
        }
        auto best = stretch(marks, covered, wanted, start, 1);
        int tried = 0;
        for (size_t next = start + 1; next < marks.size() && tried < most_steps_tried; ++next) {
            if (marks[next] == wanted) {
                ++tried;
                const auto other = stretch(marks, covered, wanted, start, next - start);
                best = other.second > best.second ? other : best;
            }
        }
        clauses.push_back(best.first);
        for (size_t at = start; at <= best.first.last; at += best.first.step) {
            covered[at] = true;
        }
    }
    return clauses;
}

struct Test {
    // Of kind `every` or `when`, with no body yet.
    Statement block;
    bool is_opposite = false;
};

std::optional<Test> iteration_test(const Column &column, const std::vector<int64_t> &ranks, Nest &nest) {
    for (size_t level = 0; level < nest.levels(); ++level) {
        const std::optional<Marks> marks = mark_iterations(column, ranks, nest, level);
        if (!marks) {
            continue;
        }
        const auto taken = cover(*marks, Mark::taken);
        const auto passed = cover(*marks, Mark::passed);
        if (!taken && !passed) {
            continue;
        }
        const auto cost = [](const std::vector<Clause> &clauses) {
            return 2 * clauses.size() - (clauses[0].is_every() ? 1 : 0);
        };
        Test test;
        test.is_opposite = !taken || (passed && cost(*passed) < cost(*taken));
        const std::vector<Clause> clauses = (test.is_opposite ? passed : taken).value_or(std::vector<Clause>());
        if (const Clause &only = clauses[0]; level == 0 && clauses.size() == 1 && only.is_every() && only.step > 2) {
            test.block.kind = Kind::every;
            test.block.head = std::to_string(only.step);
            if (only.first % only.step != only.step - 1) {
                test.block.with("at", static_cast<int64_t>(only.first % only.step));
            }
            return test;
        }
        test.block.kind = Kind::when;
        for (const Clause &clause : clauses) {
            test.block.head += (test.block.head.empty() ? "" : "||") + clause.text(nest.index_name(level));
        }
        return test;
    }
    return std::nullopt;
}

// A block around one line becomes a key on that line.
std::vector<Statement> guard(Statement block, std::vector<Statement> body, std::vector<Statement> otherwise) {
    const char *key = block.kind == Kind::on ? "on" : "if";
    const bool is_line = body.size() == 1 && (body[0].kind == Kind::op || body[0].kind == Kind::motif);
    // A table in the condition would be read by other ranks, if `on` came before it.
    const bool may_swap = block.kind == Kind::when && !is_name(block.head);
    if (is_line && otherwise.empty() && block.kind != Kind::every && (may_swap || body[0].find("on") == nullptr) &&
        body[0].find("if") == nullptr) {
        body[0].with(key, block.head);
        return body;
    }
    block.body = std::move(body);
    block.otherwise = std::move(otherwise);
    std::vector<Statement> result;
    result.push_back(std::move(block));
    return result;
}

Statement block_of(Kind kind, std::string head) {
    Statement block;
    block.kind = kind;
    block.head = std::move(head);
    return block;
}

Statement negated(const Statement &test) {
    if (test.kind == Kind::when) {
        return block_of(Kind::when, "!(" + test.head + ")");
    }
    const std::string *at = test.find("at");
    return block_of(Kind::when,
                    "i%" + test.head + "!=" + (at != nullptr ? *at : std::to_string(std::stoll(test.head) - 1)));
}

} // namespace

std::vector<Statement> write_branch(const Column &column, std::vector<Statement> taken,
                                    std::vector<Statement> otherwise, Nest &nest, Formulas &formulas) {
    std::vector<int64_t> takers;
    std::vector<int64_t> others;
    bool is_fixed = true;
    for (const Column::Series &series : column.series()) {
        (series.constant() == 0 ? others : takers).push_back(series.rank);
        is_fixed = is_fixed && series.constant().has_value();
    }
    if (takers.empty() || (is_fixed && others.empty())) {
        return takers.empty() ? std::move(otherwise) : std::move(taken);
    }
    if (is_fixed && !otherwise.empty() && others.size() < takers.size()) {
        return guard(block_of(Kind::on, RankSet(others).text()), std::move(otherwise), std::move(taken));
    }
    const Statement on = block_of(Kind::on, RankSet(takers).text());
    if (is_fixed) {
        return guard(on, std::move(taken), std::move(otherwise));
    }
    std::optional<Test> test =
        others.empty() || otherwise.empty() ? iteration_test(column, takers, nest) : std::nullopt;
    if (!test) {
        return guard(block_of(Kind::when, formulas.table(column, "when")), std::move(taken), std::move(otherwise));
    }
    if (test->is_opposite && otherwise.empty()) {
        test->block = negated(test->block);
    } else if (test->is_opposite) {
        taken.swap(otherwise);
    }
    if (!others.empty()) {
        taken = guard(on, std::move(taken), {});
    }
    return guard(std::move(test->block), std::move(taken), std::move(otherwise));
}

} // namespace motifdeck::extract
