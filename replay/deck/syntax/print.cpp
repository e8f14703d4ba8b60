#include "deck/syntax/print.hpp"

#include "deck/base/limits.hpp"
#include "deck/base/text.hpp"

#include <algorithm>
#include <array>

namespace motifdeck {
namespace {

// Adds words to the text, and starts a continuation line where they would pass the margin.
class LineWriter {
public:
    LineWriter(std::string &text, int depth, std::string_view tag) : text_(text), start_(text.size()) {
        constexpr int deepest = 24;
        indent_ = 2 * std::min(depth, deepest);
        text_.append(indent_, ' ') += tag;
    }
    LineWriter(const LineWriter &) = delete;
    LineWriter &operator=(const LineWriter &) = delete;
    ~LineWriter() { text_ += '\n'; }

    // `keep` asks for that much room, so that what follows the word stays on its line.
    LineWriter &add(std::string_view word, size_t keep = 0) {
        if (word.empty()) {
            return *this;
        }
        const size_t wanted = word.size() + keep <= widest() ? word.size() + keep : word.size();
        if (room() < wanted + 1 && (wanted <= widest() || room() < widest() / 2)) {
            new_line();
        } else {
            text_ += ' ';
        }
        const bool is_quoted = word.find('"') != std::string_view::npos;
        for (size_t cut = 0; !is_quoted && word.size() > room() && (cut = cut_within(word, room())) != 0;
             word.remove_prefix(cut)) {
            text_ += word.substr(0, cut);
            new_line();
        }
        text_ += word;
        return *this;
    }

    LineWriter &add(const std::vector<Arg> &args) {
        for (const Arg &arg : args) {
            add(arg.key + "=" + arg.value);
        }
        return *this;
    }

private:
    static constexpr size_t margin = 120;
    static constexpr size_t hanging = 4;

    // A long value may go on after a comma, or else after an operator.
    static size_t cut_within(std::string_view word, size_t room) {
        for (const std::string_view marks : {",", "|+*()"}) {
            for (size_t cut = room; cut > room / 2; --cut) {
                const bool exponent = word[cut - 1] == '+' && cut > 1 && (word[cut - 2] | ' ') == 'e';
                if (marks.find(word[cut - 1]) != std::string_view::npos && word[cut] != '|' && word[cut] != '[' &&
                    !exponent) {
                    return cut;
                }
            }
        }
        return 0;
    }
    size_t widest() const { return margin - indent_ - hanging; }
    size_t room() const { return margin - std::min(margin, text_.size() - start_); }
    void new_line() {
        text_ += '\n';
        start_ = text_.size();
        text_.append(indent_ + hanging, ' ');
    }

    std::string &text_;
    size_t start_;
    size_t indent_;
};

void print_comment(std::string &text, int depth, std::string_view comment) {
    constexpr size_t width = 100;
    while (!(comment = trim(comment)).empty()) {
        size_t end = std::min(comment.find_first_of("\r\n"), comment.size());
        end = end <= width ? end : std::min(comment.rfind(' ', width), width);
        text.append(2 * std::min(depth, 9), ' ').append("# ").append(comment.substr(0, end)) += '\n';
        comment.remove_prefix(end);
    }
}

void print_body(std::string &text, int depth, const std::vector<Statement> &body) {
    constexpr std::array tags = {"[OP]", "[MOTIF]", "[LOOP]", "[EVERY]", "[IF]", "[ON]", "[PHASE]", "[PROC]", "[CALL]"};
    for (const Statement &statement : body) {
        print_comment(text, depth, statement.comment);
        LineWriter(text, depth, tags.at(static_cast<size_t>(statement.kind))).add(statement.head).add(statement.args);
        if (statement.kind == Kind::op || statement.kind == Kind::motif || statement.kind == Kind::call) {
            continue;
        }
        print_body(text, depth + 1, statement.body);
        if (!statement.otherwise.empty()) {
            LineWriter(text, depth, "[ELSE]").add("");
            print_body(text, depth + 1, statement.otherwise);
        }
        LineWriter(text, depth, "[END]").add("");
    }
}

std::string row_label(const Row &row) {
    std::string label = row.ranks.text();
    for (const auto &[src, dst] : row.pairs) {
        label.append(label.empty() ? "" : ",").append(std::to_string(src)).append(">").append(std::to_string(dst));
    }
    return (label.empty() ? "*" : label) + ":";
}

// The word for the runs from `at` on, which moves past them but not past `end`.
std::string take_values(const std::vector<Run> &runs, size_t &at, size_t end) {
    const Run &run = runs[at];
    int64_t count = 0;
    while (at + count < end && count < max_range_values && runs[at + count].times == 1 &&
           runs[at + count].value == run.value + count) {
        ++count;
    }
    if (count >= 3 && run.value >= 0) {
        at += count;
        return std::to_string(run.value) + ".." + std::to_string(run.value + count - 1);
    }
    ++at;
    return std::to_string(run.value) + (run.times == 1 ? "" : "*" + std::to_string(run.times));
}

// The length and the count of the group from `at` on that spares most runs; a count of 1 if none is worth its signs.
std::pair<size_t, size_t> group_at(const std::vector<Run> &runs, size_t at) {
    constexpr size_t longest_group = 48;
    constexpr size_t fewest_spared = 4;
    const size_t end = std::min<size_t>(runs.size(), at + max_group_runs);
    std::pair<size_t, size_t> best = {1, 1};
    size_t most_spared = fewest_spared - 1;
    for (size_t length = 2; length <= longest_group && at + length + most_spared < end; ++length) {
        size_t next = at + length;
        while (next < end && runs[next].value == runs[next - length].value &&
               runs[next].times == runs[next - length].times) {
            ++next;
        }
        if (const size_t times = next - at < 2 * length ? 1 : (next - at) / length;
            length * (times - 1) > most_spared) {
            most_spared = length * (times - 1);
            best = {length, times};
        }
    }
    return best;
}

void print_row(LineWriter &line, const Row &row) {
    for (size_t at = 0; at < row.runs.size();) {
        const size_t first = at;
        const auto [length, times] = group_at(row.runs, first);
        do {
            const bool is_first = at == first;
            std::string word = take_values(row.runs, at, times > 1 ? first + length : row.runs.size());
            if (times > 1) {
                word = (is_first ? "(" : "") + word + (at == first + length ? ")*" + std::to_string(times) : "");
            }
            line.add(is_first && first == 0 ? row_label(row) : "", word.size() + 1).add(word);
        } while (at < first + length);
        at += length * (times - 1);
    }
}

void print_job(std::string &text, const Job &job) {
    const auto header = [&](std::string_view tag, bool wanted, const auto &value) {
        if (wanted) {
            LineWriter(text, 0, tag).add(value);
        }
    };
    print_comment(text, 0, job.comment);
    header("[JOB_NAME]", true, job.name);
    header("[RANKS]", job.ranks != 0, std::to_string(job.ranks));
    header("[NID_LIST]", job.nodes.size() != 0, job.nodes.text());
    header("[NUM_CORES]", job.ranks_per_node != 0, std::to_string(job.ranks_per_node));
    header("[CONGESTOR]", job.congestor, "");
    header("[NOTE]", !job.notes.empty(), job.notes);
    header("[PARAMS]", !job.params.empty(), job.params);
    header("[FIT]", !job.fit.empty(), job.fit);
    header("[MEMORY]", !job.memory.empty(), job.memory);
    header("[PACE]", !job.pace.empty(), job.pace);
    print_body(text, 0, job.body);
    for (const Table &table : job.tables) {
        text += print_table(table);
    }
}

} // namespace

std::string print_table(const Table &table) {
    std::string text;
    {
        LineWriter line(text, 0, "[TABLE]");
        line.add(table.name);
        for (const Row &row : table.rows) {
            print_row(line, row);
        }
    }
    return text;
}

std::string print_deck(const Deck &deck) {
    std::string text = "[DECK] " + std::to_string(deck_version) + "\n";
    text += deck.seed == 0 ? "" : "[SEED] " + std::to_string(deck.seed) + "\n";
    for (const Job &job : deck.jobs) {
        text += &job == deck.jobs.data() ? "" : "\n";
        print_job(text, job);
    }
    return text;
}

} // namespace motifdeck
