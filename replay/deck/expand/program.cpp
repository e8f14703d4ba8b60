// Compiles a job's blocks and motifs for one rank.
#include "deck/expand/program.hpp"

#include "deck/base/error.hpp"
#include "deck/base/limits.hpp"
#include "deck/base/random.hpp"
#include "deck/base/text.hpp"
#include "deck/expand/compile_call.hpp"
#include "deck/expand/motif_line.hpp"
#include "deck/expand/trust.hpp"
#include "deck/syntax/keys.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace motifdeck {
namespace {

// An error that already names its line.
class PlacedError : public Error {
    using Error::Error;
};

class JobCompiler {
public:
    explicit JobCompiler(Program &program)
        : program_(program), scope_(program.scope), steps_(program.steps), options_(program.expansion.options) {
        enter_phase("");
        set_pace(program.expansion.job);
        compile(program.expansion.job.body);
    }

private:
    using Code = Instruction::Code;

    // What a block hands down to the lines in it.
    struct State {
        CallContext context;
        size_t open = 0;
        // The variable of the innermost loop that a deck can see.
        size_t innermost = 0;
        // Whether it is unsure, until the rank runs, that these lines run at all.
        bool conditional = false;
        // Other ranks run these lines and this one does not, but all must make their grids' communicators.
        bool elsewhere = false;
        // That of the [CALL] that leads here; see `place_`.
        uint32_t first_place = 0;
    };

    // Restores the state and the names when a block ends.
    class Nested {
    public:
        explicit Nested(JobCompiler &owner) : owner_(owner), state_(owner.state_), bindings_(owner.scope_.bindings()) {}
        Nested(const Nested &) = delete;
        Nested &operator=(const Nested &) = delete;
        ~Nested() {
            owner_.state_ = std::move(state_);
            owner_.scope_.unbind(bindings_);
        }

    private:
        JobCompiler &owner_;
        State state_;
        size_t bindings_;
    };

    void compile(const std::vector<Statement> &body) {
        for (const Statement &statement : body) {
            const size_t first = steps_.size();
            const int line = state_.context.in_motif ? state_.context.line : statement.line;
            if (options_.only_io && !state_.context.in_motif) {
                place_ = state_.first_place + program_.expansion.places.at(&statement);
            }
            try {
                const Nested nested(*this);
                state_.context.line = line;
                compile(statement);
            } catch (const PlacedError &) {
                throw;
            } catch (const Error &error) {
                if (!state_.conditional && !state_.elsewhere) {
                    throw PlacedError(program_.expansion.deck->file, line, error.what());
                }
                steps_.resize(first);
                steps_[add(Code::fail)].message = &program_.messages.emplace_back(error.what());
                steps_.back().line = line;
            }
            steps_.resize(state_.elsewhere ? first : steps_.size());
        }
    }

    void compile(const Statement &statement) {
        const auto body = [&] { compile(statement.body); };
        const auto otherwise = [&] { compile(statement.otherwise); };
        switch (statement.kind) {
        case Kind::op:
        case Kind::motif:
            return guard_line(statement, [&] { compile_once(statement); });
        case Kind::loop:
            if (const std::string *value = statement.find("value")) {
                return compile_let(*statement.find("index"), *value, statement.body);
            }
            return compile_loop(statement.head, statement.find("index"), body);
        case Kind::every:
            return compile_every(statement);
        case Kind::when:
            return compile_if(statement.head, body, otherwise);
        case Kind::on:
            return decided(RankSet::parse(statement.head).contains(program_.rank), true, body, otherwise);
        case Kind::phase:
            enter_phase(statement.head);
            return body();
        case Kind::procedure:
            procedures_[statement.head] = &statement;
            return;
        case Kind::call:
            return compile_procedure(statement);
        }
    }

    void compile_procedure(const Statement &call) {
        const Statement &procedure = *procedures_.at(call.head);
        std::vector<Arg> arguments = procedure.args;
        for (Arg &arg : arguments) {
            const std::string *given = call.find(arg.key);
            arg.value = given != nullptr ? *given : arg.value;
        }
        const Part body = [&] {
            const Nested nested(*this);
            scope_.bind(arguments);
            state_.first_place = place_;
            state_.context.caller = mix(state_.context.caller, call.line);
            compile(procedure.body);
        };
        guard_line(call, body);
    }

    using Part = std::function<void()>;

    // Runs `once` as the line's keys on, if and iterations say.
    void guard_line(const Statement &statement, const Part &once) {
        const std::string *on = statement.find("on");
        const std::string *condition = statement.find("if");
        const std::string *iterations = statement.find("iterations");
        if (on == nullptr && condition == nullptr && iterations == nullptr) {
            return once();
        }
        const Part nothing = [] {};
        const Part repeated = [&] { iterations != nullptr ? compile_loop(*iterations, nullptr, once) : once(); };
        const Part guarded = [&] { condition != nullptr ? compile_if(*condition, repeated, nothing) : repeated(); };
        decided(on == nullptr || RankSet::parse(*on).contains(program_.rank), true, guarded, nothing);
    }

    void compile_once(const Statement &statement) {
        // A motif's calls come in long rows of one operation.
        if (statement.kind != last_kind_ || statement.head != last_head_) {
            last_callee_ = find_callee(statement.kind, statement.head);
            last_kind_ = statement.kind;
            last_head_ = statement.head;
        }
        const Callee callee = last_callee_;
        if (callee.motif != nullptr) {
            return compile_motif(statement, *callee.motif);
        }
        const Op op = callee.name.op;
        if (state_.elsewhere || (options_.only_io && !is_io(op) && !makes_comm(op) && op != Op::comm_free)) {
            if (is_collective(op) && (statement.find("along") != nullptr || statement.find("among") != nullptr)) {
                grid_comm(program_, statement, state_.context.line);
            }
            return;
        }
        state_.context.serial = state_.context.in_motif ? ++calls_in_motif_ : 0;
        if (CompiledCall *call = compile_call(program_, statement, callee.name, state_.context)) {
            call->nonblocking = call->nonblocking && !options_.only_io;
            call->event.site = options_.only_io ? place_ : call->event.site;
            steps_[add(Code::call)].call = call;
        } else if (const std::string *gap = statement.find("gap")) {
            add(Code::gap, compile_time(program_, *gap, state_.context, 'g'));
        }
    }

    void compile_motif(const Statement &statement, const Motif &motif) {
        const auto makes_group = [](const MotifKey &key) { return key.name == "along"; };
        if (state_.elsewhere && std::none_of(motif.keys.begin(), motif.keys.end(), makes_group)) {
            return;
        }
        CallContext &context = state_.context;
        const std::vector<Statement> body = motif.expand(MotifLine(program_, statement, motif, context.line));
        const std::string *gap = options_.only_io ? nullptr : statement.find("gap");
        const ValueNode *time = gap != nullptr ? compile_time(program_, *gap, context, 'm') : nullptr;
        LaterGap later_gap{statement.find("gaps")};
        if (time != nullptr || (later_gap.text != nullptr && !options_.only_io)) {
            add(Code::motif, time != nullptr ? time : scope_.constant(0));
        }
        calls_in_motif_ = context.in_motif ? calls_in_motif_ : 0;
        const Nested nested(*this);
        context.later_gap = later_gap.text != nullptr ? &later_gap : context.later_gap;
        context.in_motif = true;
        context.motif_line = &statement;
        compile(body);
    }

    void compile_loop(const std::string &text, const std::string *index, const Part &body) {
        const Nested nested(*this);
        const ValueNode *count = value(text, 'n');
        if (count->constant() && whole(count->number, "a loop's count", 0, max_number) == 0) {
            return decided(false, scope_.used_rank(), body, [] {});
        }
        if (!state_.context.in_motif) {
            count = scaled_count(count, std::exchange(state_.context.scale.iterations, 1));
        }
        const size_t first = add(Code::loop, count);
        steps_[first].place = open_variable();
        if (index != nullptr) {
            scope_.bind(lower(*index), steps_[first].place);
        }
        if (index == nullptr || (*index)[0] != '_') {
            state_.innermost = steps_[first].place;
            scope_.bind("i", state_.innermost);
        }
        state_.conditional = state_.conditional || !count->constant();
        body();
        if (steps_.size() > first + 1) {
            const size_t last = add(is_sparse(first + 1) ? Code::skip : Code::next);
            steps_[last].place = steps_[first].place;
            steps_[last].target = first + 1;
            steps_[last].steady = is_steady(first + 1);
            steps_[first].target = last + 1;
        } else if (count->constant() || options_.only_io) {
            steps_.pop_back();
        } else {
            // The count may take a table's next value.
            steps_[first].code = Code::let;
        }
    }

    bool is_steady(size_t first) const {
        return options_.loop_cap == 0 && std::all_of(steps_.begin() + first, steps_.end(), [](const Instruction &step) {
                   const bool fixed = step.code == Code::gap || step.code == Code::motif || step.code == Code::loop;
                   return step.code == Code::call ? step.call->steady()
                          : fixed                 ? step.value->constant()
                                                  : step.code == Code::next;
               });
    }

    bool is_sparse(size_t first) const {
        for (size_t at = first; at < steps_.size(); at = steps_[at].target) {
            const Instruction &step = steps_[at];
            if (step.code != Code::every || !step.value->constant() || (step.at != nullptr && !step.at->constant()) ||
                steps_[step.target - 1].code == Code::jump) {
                return false;
            }
        }
        return options_.loop_cap == 0 && !state_.context.in_motif;
    }

    // A loop that ran at all still runs once.
    const ValueNode *scaled_count(const ValueNode *count, double factor) {
        if (factor == 1) {
            return count;
        }
        const ValueNode *scaled = scope_.apply(Term::multiply, {count, scope_.constant(factor)});
        const ValueNode *not_zero = scope_.apply(Term::ceil, {scaled});
        return count->constant() && scaled->number >= 1 ? scaled : not_zero;
    }

    void compile_let(const std::string &name, const std::string &text, const std::vector<Statement> &body) {
        const ValueNode *bound = value(text, 'v');
        if (bound->constant()) {
            scope_.bind(name, bound);
            return compile(body);
        }
        const size_t first = add(Code::let, bound);
        steps_[first].place = open_variable();
        scope_.bind(name, steps_[first].place);
        compile(body);
        steps_.resize(options_.only_io && steps_.size() == first + 1 ? first : steps_.size());
    }

    void compile_if(const std::string &text, const Part &body, const Part &otherwise) {
        const ValueNode *condition = value(text, 'c');
        if (condition->constant()) {
            if (std::isnan(condition->number)) {
                throw Error("the condition " + shown(text) + " is not a number");
            }
            return decided(condition->number != 0, scope_.used_rank(), body, otherwise);
        }
        undecided(add(Code::unless, condition), body, otherwise);
    }

    void compile_every(const Statement &statement) {
        if (state_.open == 0) {
            throw Error("[EVERY] counts a loop's iterations, and this call has no [LOOP] round it");
        }
        const std::string *at = statement.find("at");
        const size_t test = add(Code::every, value(statement.head, 'e'));
        steps_[test].at = at != nullptr ? value(*at, 'a') : nullptr;
        steps_[test].place = state_.innermost;
        undecided(
            test, [&] { compile(statement.body); }, [&] { compile(statement.otherwise); });
    }

    void decided(bool holds, bool by_rank, const Part &body, const Part &otherwise) {
        if (by_rank) {
            const Nested nested(*this);
            const size_t first = steps_.size();
            state_.elsewhere = true;
            try {
                (holds ? otherwise : body)();
            } catch (const Error &) { // NOLINT(bugprone-empty-catch): the ranks that run it report it
            }
            steps_.resize(first);
        }
        (holds ? body : otherwise)();
    }

    void undecided(size_t test, const Part &body, const Part &otherwise) {
        const Nested nested(*this);
        state_.conditional = true;
        guard_errors(body);
        const size_t jump = add(Code::jump);
        guard_errors(otherwise);
        steps_[jump].target = steps_.size();
        steps_.resize(steps_.size() == jump + 1 ? jump : steps_.size());
        steps_[test].target = std::min(jump + 1, steps_.size());
        if (steps_.size() == test + 1 && (options_.only_io || steps_[test].code == Code::every)) {
            steps_.pop_back();
        }
    }

    // Under a condition, a line's fault is one only if the line runs.
    void guard_errors(const Part &part) {
        const size_t first = steps_.size();
        try {
            const Nested nested(*this);
            part();
        } catch (const Error &error) {
            steps_.resize(first);
            steps_[add(Code::fail)].message = &program_.messages.emplace_back(error.what());
        }
    }

    void set_pace(const Job &job) {
        try {
            const ValueNode *pace = job.pace.empty() ? scope_.constant(1) : scope_.value(job.pace, {View::own});
            if (!pace->constant() || !(pace->number >= 0)) {
                throw Error("the pace is one number for each rank, and not negative");
            }
            state_.context.scale.compute *= pace->number;
        } catch (const Error &error) {
            throw Error(program_.expansion.deck->file, job.pace_line, error.what());
        }
    }

    void enter_phase(const std::string &name) {
        for (const Scale &scale : options_.scales) {
            if (lower(scale.phase) == name) {
                state_.context.scale.compute *= scale.compute;
                state_.context.scale.bytes *= scale.bytes;
                state_.context.scale.iterations *= scale.iterations;
            }
        }
    }

    const ValueNode *value(const std::string &text, uint64_t key) {
        return scope_.value(text, {View::everyone, mix(state_.context.line + state_.context.caller, key)});
    }

    size_t open_variable() {
        program_.variables = std::max(program_.variables, state_.open + 1);
        return state_.open++;
    }

    size_t add(Code code, const ValueNode *value = nullptr) {
        Instruction &step = steps_.emplace_back();
        step.code = code;
        step.line = state_.context.line;
        step.open = state_.open;
        step.value = value;
        return steps_.size() - 1;
    }

    Program &program_;
    Scope &scope_;
    std::vector<Instruction> &steps_;
    const ExpandOptions &options_;
    State state_;
    std::unordered_map<std::string_view, const Statement *> procedures_;
    // The statement's number in the job with its procedures written out, which is the same on all ranks. Under
    // `only_io` it is the events' site, so that sites are in the order of the run.
    uint32_t place_ = 0;
    uint64_t calls_in_motif_ = 0;
    Kind last_kind_ = Kind::loop;
    std::string last_head_;
    Callee last_callee_;
};

using Lengths = std::unordered_map<std::string_view, uint32_t>;

// Numbers the statements from `next` on, and gives the number after them. A procedure's body starts again at 1.
uint32_t number_places(const std::vector<Statement> &body, uint32_t next, Lengths &procedures,
                       std::unordered_map<const Statement *, uint32_t> &places) {
    for (const Statement &statement : body) {
        places[&statement] = next++;
        if (statement.kind == Kind::procedure) {
            procedures[statement.head] = number_places(statement.body, 1, procedures, places);
            continue;
        }
        next += statement.kind == Kind::call ? procedures.at(statement.head) : 0;
        next = number_places(statement.otherwise, number_places(statement.body, next, procedures, places), procedures,
                             places);
    }
    return next;
}

} // namespace

Expansion::Expansion(std::shared_ptr<const Deck> whole_deck, size_t index, int64_t size, ExpandOptions given)
    : deck(std::move(whole_deck)), job(deck->jobs.at(index)), ranks(size), options(std::move(given)),
      names(job, deck->file, options.set) {
    if (job.ranks != 0 && job.ranks != ranks) {
        throw Error(deck->file, job.line,
                    "job " + job.name + " runs on exactly " + std::to_string(job.ranks) + " ranks, not " +
                        std::to_string(ranks) + "; `motifdeck fit` makes a deck that runs on any number");
    }
    if (ranks < 1 || ranks > max_ranks) {
        throw Error("a job has from 1 to " + std::to_string(max_ranks) + " ranks, not " + std::to_string(ranks));
    }
    check_rank_count(job, deck->file, ranks);
    if (Lengths procedures; options.only_io) {
        number_places(job.body, 1, procedures, places);
    }
}

Program::Program(const Expansion &shared, int64_t own_rank)
    : expansion(shared), rank(own_rank), scope(shared.names, own_rank, shared.ranks) {
    const JobCompiler compiled(*this);
    int64_t slot = world;
    for (auto &[grid, comm] : grid_comms) {
        comm.slot = ++slot;
    }
}

bool CompiledCall::steady() const {
    const auto fixed = [](const ValueNode *value) { return value == nullptr || value->constant(); };
    return event.op <= Op::neighbor_alltoallv && settings.empty() && fixed(gap) && fixed(later_gap) && fixed(request) &&
           fixed(made.value) && fixed(sent_share) && std::all_of(items.begin(), items.end(), fixed) &&
           std::all_of(recv_items.begin(), recv_items.end(), fixed) &&
           std::all_of(names.begin(), names.end(), [&](const Setting &name) { return fixed(name.value); });
}

int64_t Program::cost() const {
    size_t members = 0;
    for (const Instruction &step : steps) {
        members += step.call != nullptr ? step.call->event.list.size() : 0;
    }
    for (const auto &[grid, comm] : grid_comms) {
        members += comm.members.size();
    }
    return static_cast<int64_t>(8 + steps.size() + (members + scope.nodes()) / 16);
}

void out_of_range(double value, std::string_view what, int64_t lowest, int64_t highest) {
    throw Error(std::string(what) + " is " + (std::isnan(value) ? "not a number" : shown(value)) +
                ", but must be from " + std::to_string(lowest) + " to " + std::to_string(highest));
}

} // namespace motifdeck
