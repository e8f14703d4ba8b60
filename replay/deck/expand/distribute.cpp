// Gives each rank of a launch the deck's structure, and only the table rows that it uses.
#include "deck/base/text.hpp"
#include "deck/syntax/deck.hpp"
#include "deck/syntax/entries.hpp"
#include "deck/syntax/formula.hpp"
#include "deck/syntax/keys.hpp"
#include "deck/syntax/print.hpp"
#include "deck/syntax/tables.hpp"

#include <algorithm>
#include <unordered_set>

namespace motifdeck {
namespace {

using Names = std::unordered_set<std::string>;

void add_value_names(std::string_view value, Names &names) {
    std::vector<std::string> found;
    add_names(parse_formula(value), found);
    names.insert(found.begin(), found.end());
}

// The names in values that may be message sizes, where a rank also reads its senders' rows.
void add_size_names(const std::vector<Statement> &body, Names &names) {
    for (const Statement &statement : body) {
        for (const KeyInfo &key : keys_of(statement)) {
            const std::string *value = statement.find(key.name);
            const bool passed_on = statement.kind != Kind::op && is_formula(key.meaning) &&
                                   key.meaning != Meaning::time && key.meaning != Meaning::peer;
            if (value != nullptr && (key.meaning == Meaning::size || passed_on)) {
                add_value_names(*value, names);
            }
        }
        add_size_names(statement.body, names);
        add_size_names(statement.otherwise, names);
    }
}

} // namespace

std::string without_tables(std::string_view text) {
    std::string result;
    size_t copied = 0;
    Entries entries(text, "deck");
    for (Entry entry; entries.next(entry);) {
        if (entry.tag == "table") {
            const std::string_view rows = trim(entry.text);
            result += text.substr(copied, entry.begin - copied);
            result += "[TABLE] " + std::string(rows.begin(), std::find_if(rows.begin(), rows.end(), is_blank));
            result.append(std::count(entry.text.begin(), entry.text.end(), '\n') + 1, '\n');
            copied = entry.end;
        }
    }
    return result += text.substr(copied);
}

std::string tables_for_rank(const Job &job, int64_t rank) {
    Names in_sizes;
    add_size_names(job.body, in_sizes);
    for (const Arg &param : job.params) {
        add_value_names(param.value, in_sizes);
    }
    std::string text;
    for (const Table &table : job.tables) {
        Table used{table.name, {}, table.line};
        const bool all_ranks = in_sizes.count(table.name) != 0;
        for (const Row &row : table.rows) {
            decltype(row.pairs) pairs;
            std::copy_if(row.pairs.begin(), row.pairs.end(), std::back_inserter(pairs),
                         [&](const auto &pair) { return pair.first == rank || pair.second == rank; });
            if (row.pairs.empty() ? all_ranks || row.ranks.size() == 0 || row.ranks.contains(rank) : !pairs.empty()) {
                used.rows.push_back({row.ranks, std::move(pairs), row.runs});
            }
        }
        text += print_table(used);
    }
    return text;
}

void add_tables(Job &job, std::string_view tables, const std::string &file) {
    Entries entries(tables, file);
    size_t index = 0;
    for (Entry entry; entries.next(entry); ++index) {
        job.tables.at(index).rows = parse_table(entry, file).rows;
    }
}

} // namespace motifdeck
