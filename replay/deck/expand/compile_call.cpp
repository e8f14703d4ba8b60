#include "deck/expand/compile_call.hpp"

#include "deck/base/error.hpp"
#include "deck/base/limits.hpp"
#include "deck/base/random.hpp"
#include "deck/base/text.hpp"
#include "deck/syntax/keys.hpp"

#include <algorithm>
#include <tuple>

namespace motifdeck {
namespace {

// The grid's extents, each negative if the ranks may differ along it. Axes of one rank are left out.
std::vector<int64_t> read_grid(Program &program, const Statement &statement) {
    const std::string *grid_text = statement.find("grid");
    const std::string *along_text = statement.find("along");
    if (grid_text == nullptr || along_text == nullptr) {
        throw Error("grid and along go together, as in grid=px,py along=0");
    }
    std::vector<int64_t> grid = fixed_items(program.scope, "grid", *grid_text);
    double size = 1;
    std::string shape;
    for (const int64_t extent : grid) {
        size *= static_cast<double>(std::max<int64_t>(extent, 0));
        shape += (shape.empty() ? "" : "x") + std::to_string(extent);
    }
    if (size != static_cast<double>(program.expansion.ranks)) {
        throw Error("a " + shape + " grid does not fit the job's " + std::to_string(program.expansion.ranks) +
                    " ranks");
    }
    for (const int64_t axis : fixed_items(program.scope, "along", *along_text)) {
        int64_t &extent = grid[whole(static_cast<double>(axis), "along", 0, static_cast<int64_t>(grid.size()) - 1)];
        extent = -std::abs(extent);
    }
    grid.erase(std::remove_if(grid.begin(), grid.end(), [](int64_t extent) { return std::abs(extent) == 1; }),
               grid.end());
    return grid;
}

bool changes_as_it_runs(const ValueNode &node) {
    return node.term == Term::variable || (node.term >= Term::table && node.term <= Term::empirical) ||
           std::any_of(node.args.begin(), node.args.end(),
                       [](const ValueNode *arg) { return changes_as_it_runs(*arg); });
}

bool is_among(Program &program, const std::string &condition) {
    return Evaluator(0, program.rank)(*program.scope.value(condition, {})) != 0;
}

// The ranks for which the condition is as it is for this one.
List ranks_alike(Program &program, const std::string &condition) {
    return program.chosen_ranks.emplace_back(ranks_where(program, condition, is_among(program, condition)));
}

class CallCompiler {
public:
    CallCompiler(Program &program, const Statement &statement, OpName name, const CallContext &context)
        : program_(program), scope_(program.scope), statement_(statement), info_(op_info(name.op)), context_(context) {
        call_.event.op = name.op;
        call_.event.site = static_cast<uint32_t>(context.line);
        call_.nonblocking = name.nonblocking;
        call_.in_motif = context.in_motif;
    }

    CompiledCall *compile() {
        for (const WordKey &key : info_.words) {
            if (const std::string *word = word_of(key)) {
                key.set(call_.event, find_word(key.name, *word, key.words));
            }
        }
        compile_gap();
        for (const NumberKey &key : info_.numbers) {
            compile_number(key);
        }
        compile_lists();
        if (const std::string *request = statement_.find("request"); request != nullptr && call_.nonblocking) {
            call_.request = scope_.value(*request, use("request"));
        }
        const bool members_only = info_.op == Op::comm_group || info_.op == Op::comm_inter;
        const bool no_peer = info_.op >= Op::send && info_.op <= Op::mprobe && to_ == none && from_ == none &&
                             !call_.event.has(Flag::cancelled);
        const std::string *among = is_collective(info_.op) ? statement_.find("among") : nullptr;
        if (no_peer || (members_only && call_.event.list.empty()) ||
            (among != nullptr && !is_among(program_, *among))) {
            return nullptr;
        }
        call_.settings = program_.settings.add_all(settings_.data(), setting_count_);
        call_.names = program_.settings.add_all(names_.data(), name_count_);
        return &program_.calls.add(std::move(call_));
    }

private:
    Use use(std::string_view key) const {
        return {View::everyone, mix(context_.line + context_.caller, key[0] * 256 + key.size())};
    }

    // A buffer's memory falls back on the line's `memory`, then on that of the motif round it, then on the job's.
    const std::string *word_of(const WordKey &key) const {
        if (key.words[0] != memory_words[0]) {
            return statement_.find(key.name);
        }
        const bool receives = key.name == "recv_memory" || info_.op == Op::recv || info_.op == Op::mrecv;
        for (const Statement *line : {&statement_, context_.motif_line}) {
            const std::string *word = line != nullptr && receives ? line->find("recv_memory") : nullptr;
            if (word != nullptr || (line != nullptr && (word = line->find("memory")) != nullptr)) {
                return word;
            }
        }
        const std::string &of_job = program_.expansion.job.memory;
        return of_job.empty() ? nullptr : &of_job;
    }

    void compile_gap() {
        const std::string *gap = statement_.find("gap");
        const std::string *time = statement_.find("time");
        const std::string *imbalance = statement_.find("imbalance");
        if (time != nullptr) {
            call_.gap = compile_time(program_, *time, context_, 't');
        }
        if (time != nullptr && imbalance != nullptr && program_.expansion.ranks > 1) {
            const double place =
                2.0 * static_cast<double>(program_.rank) / static_cast<double>(program_.expansion.ranks - 1) - 1;
            const ValueNode *spread = scope_.value(*imbalance, use("imbalance"));
            if (spread->constant() && !(spread->number >= 0 && spread->number <= 1)) {
                throw Error("imbalance is " + shown(spread->number) + ", but must be from 0 to 1");
            }
            const ValueNode *extra = scope_.apply(Term::multiply, {spread, scope_.constant(place)});
            call_.gap = scope_.apply(Term::multiply, {call_.gap, scope_.apply(Term::add, {scope_.constant(1), extra})});
        }
        if (gap != nullptr) {
            const ValueNode *before = compile_time(program_, *gap, context_, 'g');
            call_.gap = call_.gap == nullptr ? before : scope_.apply(Term::add, {before, call_.gap});
        }
        if (LaterGap *later = context_.later_gap; call_.gap == nullptr && later != nullptr) {
            if (later->last == nullptr || !later->last->constant()) {
                later->last = compile_time(program_, *later->text, context_, 'l');
            }
            call_.later_gap = later->last;
        }
    }

    // The key's text, or its default if that is not Event's.
    std::optional<std::string_view> text_of(const NumberKey &key) {
        if (const std::string *text = statement_.find(key.name)) {
            return *text;
        }
        const std::string *bytes = statement_.find("bytes");
        if (key.name == "recv_bytes" && bytes != nullptr) {
            return *bytes;
        }
        if (key.role == Role::block || key.role == Role::shares) {
            return "8";
        }
        call_.copies_tag = call_.copies_tag || key.name == "recv_tag";
        call_.default_root = call_.default_root || key.name == "root";
        const bool peer = key.role == Role::rank && !call_.event.has(Flag::cancelled) &&
                          (info_.op == Op::send || info_.op == Op::recv || info_.op == Op::probe ||
                           info_.op == Op::mprobe || is_remote_access(info_.op));
        const bool slot =
            key.member == &Event::handle || key.member == &Event::file ||
            (key.member == &Event::made && (key.role != Role::comm || statement_.find("members") != nullptr));
        if (peer || slot) {
            throw Error(statement_.head + " needs " + std::string(key.name) + "=");
        }
        return std::nullopt;
    }

    const ValueNode *scaled_size(std::string_view text, const Use &where) {
        const ValueNode *size = scope_.value(text, where);
        const double factor = context_.scale.bytes;
        return factor == 1 ? size : scope_.apply(Term::multiply, {size, scope_.constant(factor)});
    }

    const ValueNode *message_size(std::string_view text, View view, std::optional<int64_t> src,
                                  std::optional<int64_t> dst) {
        // A send and its receive are on different lines unless they are in a motif.
        return scaled_size(text, {view, context_.in_motif ? static_cast<uint64_t>(context_.line) : 0, src, dst});
    }

    void compile_number(const NumberKey &key) {
        const std::optional<std::string_view> text = key.role == Role::time ? std::nullopt : text_of(key);
        if (!text) {
            return;
        }
        const bool cancelled = call_.event.has(Flag::cancelled);
        switch (key.role) {
        case Role::sent:
            return to_ == none && !cancelled ? void()
                                             : set(key, message_size(*text, View::sending, program_.rank, to_));
        case Role::received:
            return from_ == none && !cancelled ? void()
                                               : set(key, message_size(*text, View::receiving, from_, program_.rank));
        case Role::block:
            return set(key, scaled_size(*text, use(key.name)));
        case Role::shares:
            call_.sent_share = message_size(*text, View::sending, std::nullopt, std::nullopt);
            call_.received_share = message_size(*text, View::receiving, std::nullopt, std::nullopt);
            return;
        case Role::comm:
        case Role::request:
        case Role::window:
        case Role::open_file:
            return name_slot({&key, scope_.value(*text, use(key.name))});
        default:
            return set(key, scope_.value(*text, use(key.name)));
        }
    }

    void name_slot(const Setting &name) {
        if (name.key->member == &Event::made) {
            call_.made = name;
        } else {
            names_.at(name_count_++) = name;
        }
    }

    void set(const NumberKey &key, const ValueNode *value) {
        std::optional<int64_t> fixed;
        // A peer such as rank+1 is out of range on a rank whose loop may never reach the line.
        const bool may_be_unused =
            key.role == Role::rank && scope_.used_rank() &&
            (value->number < none || value->number >= static_cast<double>(program_.expansion.ranks));
        if (value->constant() && !may_be_unused) {
            fixed = call_.event.*key.member = whole(value->number, key, program_.expansion.ranks);
        } else {
            settings_.at(setting_count_++) = {&key, value};
        }
        if (key.member == &Event::to || key.member == &Event::from) {
            (key.member == &Event::to ? to_ : from_) = fixed;
        }
    }

    void compile_lists() {
        call_.default_type = statement_.find("type") == nullptr;
        const std::string *among = statement_.find("among");
        const bool has_grid =
            among != nullptr || statement_.find("grid") != nullptr || statement_.find("along") != nullptr;
        if (has_grid && statement_.find(is_collective(info_.op) ? "comm" : "members") != nullptr) {
            throw Error(std::string("give grid and along (or among), or ") +
                        (is_collective(info_.op) ? "comm" : "members") + ", but not both");
        }
        if (is_collective(info_.op)) {
            call_.grid_comm = has_grid ? grid_comm(program_, statement_, context_.line) : nullptr;
        } else if (among != nullptr) {
            call_.event.list = ranks_alike(program_, *among);
        } else if (has_grid) {
            call_.event.list = program_.expansion.groups.on_grid(read_grid(program_, statement_), program_.rank);
        } else if (const std::string *members = statement_.find("members")) {
            compile_members(*members);
        } else if (!makes_comm(info_.op) || info_.op == Op::comm_graph) {
            for (const ListKey &key : info_.lists) {
                if (const std::string *text = statement_.find(key.name)) {
                    auto &items = key.member == &Event::list ? call_.items : call_.recv_items;
                    items = scope_.items(*text, use(key.name));
                }
            }
        }
        if (const std::string *spans = info_.op == Op::wait ? statement_.find("spans") : nullptr) {
            call_.recv_items = scope_.items(*spans, use("spans"));
            if (call_.recv_items.size() != call_.items.size()) {
                throw Error("spans needs one count for each item of requests");
            }
        }
        const bool member = !call_.event.list.empty() || info_.op == Op::comm_dup || info_.op == Op::comm_graph;
        if (makes_comm(info_.op) && member != (call_.made.key != nullptr)) {
            call_.made = member ? throw Error(statement_.head + " needs new=") : Setting{};
        }
    }

    void compile_members(const std::string &members) {
        const std::string *remote = statement_.find("remote");
        if (remote == nullptr && info_.op == Op::comm_inter) {
            throw Error("remote needs one set for each set of members");
        }
        std::tie(call_.event.list, call_.event.recv_list) =
            program_.expansion.groups.in_sets(members, remote, program_.rank, program_.expansion.ranks);
    }

    Program &program_;
    Scope &scope_;
    const Statement &statement_;
    const OpInfo &info_;
    const CallContext &context_;
    CompiledCall call_;
    std::array<Setting, most_numbers> settings_;
    std::array<Setting, most_numbers> names_;
    size_t setting_count_ = 0;
    size_t name_count_ = 0;
    // The peers, if they are fixed.
    std::optional<int64_t> to_ = none;
    std::optional<int64_t> from_ = none;
};

} // namespace

CompiledCall *compile_call(Program &program, const Statement &statement, OpName name, const CallContext &context) {
    return CallCompiler(program, statement, name, context).compile();
}

const ValueNode *compile_time(Program &program, std::string_view text, const CallContext &context, uint64_t key) {
    const ValueNode *time =
        program.scope.value(text, {View::own, mix(mix(context.line + context.caller, context.serial), key)});
    if (time->constant()) {
        whole(time->number, "a time", 0, max_number);
    }
    const double factor = context.scale.compute;
    return factor == 1 ? time : program.scope.apply(Term::multiply, {time, program.scope.constant(factor)});
}

std::vector<int64_t> ranks_where(Program &program, std::string_view condition, bool holds) {
    // In a message's size `rank` is the sender, which may be given anew each time.
    const ValueNode *test = program.scope.value(condition, {View::sending});
    Evaluator evaluate(0, program.rank);
    std::vector<int64_t> ranks;
    if (changes_as_it_runs(*test)) {
        throw Error("among cannot change as the deck runs");
    }
    for (int64_t rank = 0; rank < program.expansion.ranks; ++rank) {
        if ((evaluate(*test, rank, rank, 0) != 0) == holds) {
            ranks.push_back(rank);
        }
    }
    return ranks;
}

const int64_t *grid_comm(Program &program, const Statement &statement, int line) {
    if (const std::string *among = statement.find("among")) {
        if (statement.find("grid") != nullptr) {
            throw Error("give among or grid, not both");
        }
        // The other ranks get a communicator too, which they never use. No grid's key begins with 0.
        const auto key = static_cast<int64_t>(std::hash<std::string>()(RankSet(ranks_where(program, *among)).text()));
        Program::GridComm &comm = program.grid_comms[{0, key}];
        comm = {comm.members.empty() ? ranks_alike(program, *among) : comm.members, world, line};
        return &comm.slot;
    }
    const std::vector<int64_t> grid = read_grid(program, statement);
    if (std::all_of(grid.begin(), grid.end(), [](int64_t extent) { return extent < 0; })) {
        return &world;
    }
    Program::GridComm &comm = program.grid_comms[grid];
    if (comm.members.empty()) {
        comm.members = program.expansion.groups.on_grid(grid, program.rank);
        comm.line = line;
    }
    return &comm.slot;
}

std::vector<int64_t> fixed_items(Scope &scope, std::string_view key, std::string_view text) {
    std::vector<int64_t> items;
    for (const ValueNode *item : scope.items(text, {})) {
        if (!item->constant()) {
            throw Error(std::string(key) + " cannot change as the deck runs");
        }
        items.push_back(whole(item->number, key, -max_number, max_number));
    }
    return items;
}

} // namespace motifdeck
