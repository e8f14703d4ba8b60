// From a deck's entries to its jobs and blocks.
#include "deck/base/error.hpp"
#include "deck/base/limits.hpp"
#include "deck/base/text.hpp"
#include "deck/syntax/deck.hpp"
#include "deck/syntax/entries.hpp"
#include "deck/syntax/keys.hpp"
#include "deck/syntax/tables.hpp"
#include "deck/syntax/validate.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <unordered_set>

namespace motifdeck {
namespace {

// StressBench's form: a name, then `-x 2000 -y 2000`.
bool has_flags(std::string_view text) {
    text = trim(text);
    const std::string_view rest = trim(text.substr(std::find_if(text.begin(), text.end(), is_blank) - text.begin()));
    return rest.size() >= 2 && rest[0] == '-' && is_letter(rest[1]);
}

Words split_flags(const std::string &text) {
    std::istringstream stream(text);
    Words words;
    stream >> words.head;
    words.head = lower(words.head);
    for (std::string flag, value; stream >> flag;) {
        if (flag[0] != '-') {
            const Words keyed = split_keys(flag);
            if (!keyed.head.empty()) {
                throw Error("expected a letter such as -i, or key=value, not " + shown(flag));
            }
            words.args.insert(words.args.end(), keyed.args.begin(), keyed.args.end());
        } else if (stream >> value) {
            words.args.push_back(flag_argument(words.head, flag, value));
        } else {
            throw Error(shown(flag) + " has no value");
        }
    }
    return words;
}

class DeckParser {
public:
    explicit DeckParser(const std::string &file) { deck_.file = file; }

    Deck parse(std::string_view text) {
        Entries entries(text, deck_.file);
        for (Entry entry; entries.next(entry);) {
            line_ = entry.line;
            if (entry.tag == "table") {
                job().tables.push_back(parse_table(entry, deck_.file));
                continue;
            }
            if (entry.tag == "job_name") {
                refuse_open_block();
            }
            try {
                add(entry.tag, entry.text);
            } catch (const Error &error) {
                throw Error(deck_.file, line_, error.what());
            }
        }
        refuse_open_block();
        if (deck_.jobs.empty()) {
            throw Error(deck_.file + " is empty: a deck needs a job, or a [MOTIF] line");
        }
        return std::move(deck_);
    }

private:
    struct Block {
        Statement statement;
        bool in_else = false;
    };

    void add(const std::string &tag, const std::string &text) {
        constexpr std::pair<std::string_view, Kind> kinds[] = {
            {"op", Kind::op},       {"motif", Kind::motif},    {"loop", Kind::loop},
            {"every", Kind::every}, {"if", Kind::when},        {"on", Kind::on},
            {"phase", Kind::phase}, {"proc", Kind::procedure}, {"call", Kind::call}};
        for (const auto &[name, kind] : kinds) {
            if (tag == name) {
                return add_statement(kind, text);
            }
        }
        if ((tag == "end" || tag == "else" || tag == "congestor") && !trim(text).empty()) {
            throw Error("this tag stands alone, but " + shown(trim(text)) + " follows it; is a tag missing?");
        }
        if (tag == "end" || tag == "else") {
            return end_block(tag == "else");
        }
        add_header(tag, trim(text));
    }

    void add_statement(Kind kind, const std::string &text) {
        const bool call = kind == Kind::op || kind == Kind::motif || kind == Kind::call;
        Words words = kind == Kind::motif && has_flags(text) ? split_flags(text) : split_keys(text);
        Statement statement;
        statement.kind = kind;
        statement.head = call || kind == Kind::phase || kind == Kind::procedure ? lower(words.head) : words.head;
        statement.args = std::move(words.args);
        statement.line = line_;
        if (statement.head.empty()) {
            throw Error(statement.args.empty() || call ? "this tag needs a name, a count or a condition after it"
                                                       : "expected a value before the first key; to compare, write ==");
        }
        if (kind == Kind::procedure && !blocks_.empty()) {
            throw Error("[PROC] cannot stand inside a block; is an [END] missing?");
        }
        if (call) {
            body().push_back(std::move(statement));
        } else if (blocks_.size() < max_block_depth) {
            blocks_.push_back({std::move(statement)});
        } else {
            throw Error("blocks may nest at most " + std::to_string(max_block_depth) + " deep");
        }
    }

    void end_block(bool only_first_part) {
        if (blocks_.empty()) {
            throw Error("no block is open here");
        }
        Block &block = blocks_.back();
        if (!only_first_part) {
            Statement statement = std::move(block.statement);
            blocks_.pop_back();
            body().push_back(std::move(statement));
        } else if (block.in_else || block.statement.kind == Kind::loop || block.statement.kind >= Kind::phase) {
            throw Error("[ELSE] comes once, in an [EVERY], [IF] or [ON] block");
        } else {
            block.in_else = true;
        }
    }

    void add_header(const std::string &tag, std::string_view text) {
        if (tag == "params" || tag == "note") {
            add_values(tag == "note", keys_alone(text));
        } else if (tag == "job_name") {
            start_job(std::string(text));
        } else if (tag == "deck") {
            const int64_t version = positive(text, max_number);
            if (version > deck_version) {
                throw Error("this deck is version " + std::to_string(version) + ", and this motifdeck reads version " +
                            std::to_string(deck_version) + "; upgrade motifdeck");
            }
        } else if (tag == "seed") {
            deck_.seed = whole_number(text, INT64_MAX);
        } else if (tag == "ranks") {
            refuse_repeat(job().ranks != 0);
            job().ranks = positive(text, max_ranks);
        } else if (tag == "num_cores") {
            refuse_repeat(job().ranks_per_node != 0);
            job().ranks_per_node = positive(text, max_ranks);
        } else if (tag == "nid_list") {
            refuse_repeat(job().nodes.size() != 0);
            job().nodes = RankSet::parse(text);
        } else if (tag == "fit") {
            for (Arg arg : keys_alone(text)) {
                arg.line = line_;
                job().fit.push_back(std::move(arg));
            }
        } else if (tag == "pace") {
            refuse_repeat(!job().pace.empty());
            const Words words = split_keys(text);
            if (words.head.empty() || !words.args.empty()) {
                throw Error("[PACE] takes one factor, such as 0.5 or if(rank==0,2,1)");
            }
            job().pace = words.head;
            job().pace_line = line_;
        } else if (tag == "memory") {
            refuse_repeat(!job().memory.empty());
            job().memory = memory_words[find_word("memory", text, memory_words)];
        } else if (tag == "congestor") {
            job().congestor = true;
        } else {
            throw Error(
                "there is no tag " + shown(tag) +
                suggestion(tag, {"DECK",  "SEED",  "JOB_NAME", "RANKS", "NID_LIST", "NUM_CORES", "CONGESTOR", "PARAMS",
                                 "NOTE",  "TABLE", "OP",       "MOTIF", "LOOP",     "EVERY",     "IF",        "ON",
                                 "PHASE", "PROC",  "CALL",     "FIT",   "MEMORY",   "PACE",      "ELSE",      "END"}));
        }
    }

    static std::vector<Arg> keys_alone(std::string_view text) {
        Words words = split_keys(text);
        if (!words.head.empty()) {
            throw Error("expected name=value, not " + shown(words.head));
        }
        return std::move(words.args);
    }

    void add_values(bool notes, const std::vector<Arg> &args) {
        std::vector<Arg> &values = notes ? job().notes : deck_.jobs.empty() ? shared_params_ : job().params;
        for (Arg arg : args) {
            if (notes && arg.value.find_first_not_of("0123456789.e+-") != std::string::npos) {
                throw Error("a note is a number, not " + shown(arg.value));
            }
            arg.line = line_;
            values.push_back(std::move(arg));
        }
    }

    void start_job(std::string name) {
        if (!is_label(name)) {
            throw Error("a job's name is one word of letters, digits, '_', '-' and '.', not " + shown(name));
        }
        if (!job_names_.insert(lower(name)).second) {
            throw Error("there is already a job called " + shown(name));
        }
        Job &job = deck_.jobs.emplace_back();
        job.name = std::move(name);
        job.params = shared_params_;
        job.line = line_;
    }

    static int64_t positive(std::string_view text, int64_t highest) {
        const int64_t value = whole_number(text, highest);
        if (value == 0) {
            throw Error("this must be at least 1");
        }
        return value;
    }

    static void refuse_repeat(bool repeated) {
        if (repeated) {
            throw Error("this job already has such a line; start another job with [JOB_NAME]");
        }
    }

    void refuse_open_block() const {
        if (!blocks_.empty()) {
            throw Error(deck_.file, blocks_.back().statement.line, "this block has no [END]");
        }
    }

    Job &job() {
        if (deck_.jobs.empty()) {
            start_job("job1");
        }
        return deck_.jobs.back();
    }

    std::vector<Statement> &body() {
        if (blocks_.empty()) {
            return job().body;
        }
        return blocks_.back().in_else ? blocks_.back().statement.otherwise : blocks_.back().statement.body;
    }

    Deck deck_;
    std::vector<Arg> shared_params_;
    std::vector<Block> blocks_;
    std::unordered_set<std::string> job_names_;
    int line_ = 0;
};

} // namespace

Deck parse_structure(std::string_view text, const std::string &file) { return DeckParser(file).parse(text); }

Deck parse_deck(std::string_view text, const std::string &file) {
    Deck deck = parse_structure(text, file);
    validate_deck(deck);
    return deck;
}

std::string read_deck_text(const std::string &path) {
    if (std::filesystem::is_directory(path)) {
        throw Error(path + " is a folder, not a deck; `motifdeck convert` makes a deck from a trace");
    }
    std::ifstream file(path, std::ios::binary);
    if (!file) {
        throw Error(path + ": " + std::strerror(errno));
    }
    std::error_code not_regular;
    const uintmax_t size = std::filesystem::file_size(path, not_regular);
    bool too_large = !not_regular && size > max_deck_bytes;
    std::string text;
    std::vector<char> buffer(size_t{1} << 16U);
    while (!too_large && file.read(buffer.data(), static_cast<std::streamsize>(buffer.size())).gcount() > 0) {
        text.append(buffer.data(), file.gcount());
        too_large = text.size() > max_deck_bytes;
    }
    if (too_large) {
        throw Error(path + " is larger than a deck may be (2 GiB)");
    }
    if (file.bad()) {
        throw Error(path + ": " + std::strerror(errno));
    }
    return text;
}

} // namespace motifdeck
