// The names that a job's values may use, and the reading of a value's text.
#pragma once

#include "deck/base/store.hpp"
#include "deck/expand/value.hpp"
#include "deck/syntax/formula.hpp"

#include <optional>

namespace motifdeck {

// A job's parameters and tables. Ranks share it.
class JobNames {
public:
    // `set` overrides parameters. Throws Error.
    JobNames(const Job &job, const std::string &file, const std::vector<Arg> &set);

    struct Param {
        std::string text;
        // Which item of the text it is, and of how many; or 0 of 0 for all of it.
        size_t item;
        size_t items;
        // It may use the parameters before this place.
        size_t order;
        int line;
        // Its items once they are known, if they are the same on every rank.
        mutable std::optional<std::vector<double>> known;
    };
    std::unordered_map<std::string, Param> params;
    std::unordered_map<std::string, TableIndex> tables;
};

// The parameters that one `--set` overrides in this job; none if it names another job.
std::vector<std::string> set_names(const Arg &set, const Job &job);

bool is_reserved_name(std::string_view name);

// Where a value is used.
struct Use {
    View view = View::everyone;
    // Sets this value's draws apart.
    uint64_t key = 0;
    // In a message's size, the ends that are known before it runs.
    std::optional<int64_t> src = std::nullopt;
    std::optional<int64_t> dst = std::nullopt;
};

// Reads values for one rank, working out at once all that does not change as it runs.
class Scope {
public:
    // With no `ranks`, values are only checked.
    Scope(const JobNames &names, int64_t rank, int64_t ranks) : names_(names), rank_(rank), ranks_(ranks) {}

    // Both throw Error, without a place. The nodes live as long as the scope.
    std::vector<const ValueNode *> items(std::string_view text, const Use &use);
    const ValueNode *value(std::string_view text, const Use &use);
    // A pure function of the arguments; a constant if it can be.
    const ValueNode *apply(Term term, std::vector<const ValueNode *> args);
    const ValueNode *constant(double number);

    // Names the value of the variable at `place`, or a constant, until `unbind`.
    void bind(const std::string &name, size_t place);
    void bind(const std::string &name, const ValueNode *constant) { bound_.push_back({name, constant}); }
    // Starts a procedure's body. Each use of one of these names reads its value there.
    void bind(const std::vector<Arg> &arguments);
    size_t bindings() const { return bound_.size(); }
    void unbind(size_t bindings) { bound_.resize(bindings); }

    size_t nodes() const { return nodes_.size(); }
    // Whether the last text read differs between ranks, or would if it ran.
    bool used_rank() const { return used_rank_; }

private:
    friend class ValueReader;
    struct Binding {
        std::string name;
        // Null for a procedure's argument, which is a formula.
        const ValueNode *node = nullptr;
        std::shared_ptr<const Formula> argument = {};
        size_t callers_end = 0;
    };
    ValueNode *make(Term term);
    const ValueNode *read(std::string_view text, const Use &use);

    const JobNames &names_;
    int64_t rank_;
    int64_t ranks_;
    Store<ValueNode> nodes_;
    std::vector<Binding> bound_;
    bool used_rank_ = false;
};

// In order.
std::vector<int64_t> divisors_of(int64_t n);
// The most even factors of n, largest first.
std::vector<int64_t> even_grid(int64_t n, int64_t axes);

} // namespace motifdeck
