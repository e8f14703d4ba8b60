// A deck as written (docs/decks.md). Values are held as text, which formula.hpp reads as trees.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace motifdeck {

constexpr int deck_version = 2;

struct Arg {
    std::string key;
    std::string value;
    // Of a parameter or a key of [FIT], for messages.
    int line = 0;
};

enum class Kind : uint8_t { op, motif, loop, every, when, on, phase, procedure, call };

struct Statement {
    Kind kind = Kind::op;
    // What follows the tag: a name in lower case, a count, a condition or a rank set.
    std::string head;
    std::vector<Arg> args;
    std::vector<Statement> body;
    // What follows [ELSE].
    std::vector<Statement> otherwise;
    // Printed above the statement. The parser drops comments.
    std::string comment;
    int line = 0;

    // The key's value, or null.
    const std::string *find(std::string_view key) const {
        for (const Arg &arg : args) {
            // Most searches fail, and seldom on the first letter and the length together.
            if (arg.key.size() == key.size() && (key.empty() || (arg.key[0] == key[0] && arg.key == key))) {
                return &arg.value;
            }
        }
        return nullptr;
    }
    Statement &with(std::string key, std::string value);
    Statement &with(std::string key, int64_t value);
};

// Ranks first, first + step, ... last. The step is negative if they descend.
struct RankRange {
    int64_t first;
    int64_t last;
    int64_t step;
};

// An ordered set of ranks, such as 0,2,4-5,8-64:8.
class RankSet {
public:
    RankSet() = default;
    explicit RankSet(const std::vector<int64_t> &ranks);
    // Throws Error, without a place.
    static RankSet parse(std::string_view text);

    std::string text() const;
    bool contains(int64_t rank) const;
    int64_t size() const;
    int64_t highest() const;
    std::vector<int64_t> ranks() const;
    const std::vector<RankRange> &ranges() const { return ranges_; }

private:
    std::vector<RankRange> ranges_;
};

// `times` copies of a value.
struct Run {
    int64_t value;
    int64_t times;
};

// The values that some ranks or pairs take in turn. A row with neither serves all the rest.
struct Row {
    RankSet ranks;
    std::vector<std::pair<int64_t, int64_t>> pairs;
    std::vector<Run> runs;

    // Appends a value, lengthening the last run if it can.
    void push(int64_t value, int64_t times = 1);
};

struct Table {
    std::string name;
    std::vector<Row> rows;
    int line = 0;
};

struct Job {
    std::string name;
    // From [RANKS], or 0 if the job takes its size from its nodes or from the launch.
    int64_t ranks = 0;
    // From [NID_LIST]; empty if the job goes wherever there is room.
    RankSet nodes;
    // From [NUM_CORES], or 0 for every rank launched on those nodes.
    int64_t ranks_per_node = 0;
    bool congestor = false;
    // Each is a name, or names with commas between them, and its value.
    std::vector<Arg> params;
    // From [NOTE]: numbers that describe the recorded run, or what the deck leaves out.
    std::vector<Arg> notes;
    // From [FIT]; see trust.hpp.
    std::vector<Arg> fit;
    // From [MEMORY]: where the buffers lie of the lines that do not say. Empty for plain memory.
    std::string memory;
    // From [PACE]: a factor on all of a rank's times. Empty for 1.
    std::string pace;
    int pace_line = 0;
    // A [PROC] stands at the top level, before its first [CALL].
    std::vector<Statement> body;
    std::vector<Table> tables;
    std::string comment;
    int line = 0;
};

struct Deck {
    // For messages only.
    std::string file;
    uint64_t seed = 0;
    std::vector<Job> jobs;
};

// Checks syntax, names and keys; what depends on the rank count is for check_job. Throws Error.
Deck parse_deck(std::string_view text, const std::string &file);
// A deck file's text. Throws Error.
std::string read_deck_text(const std::string &path);
// Lines are at most 120 characters.
std::string print_deck(const Deck &deck);

// For a launch in which one rank reads the deck. The others parse `without_tables(text)`, which keeps
// line numbers, and give their own job `tables_for_rank`.
std::string without_tables(std::string_view text);
Deck parse_structure(std::string_view text, const std::string &file);
std::string tables_for_rank(const Job &job, int64_t rank);
void add_tables(Job &job, std::string_view tables, const std::string &file);

} // namespace motifdeck
