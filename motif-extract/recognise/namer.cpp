#include "recognise/namer.hpp"

#include "deck/base/error.hpp"
#include "deck/expand/expand.hpp"
#include "deck/motifs/exchange.hpp"
#include "deck/syntax/keys.hpp"
#include "deck/syntax/print.hpp"
#include "model/critical_path.hpp"
#include "model/tape_writer.hpp"

#include <set>

namespace motifdeck::extract {
namespace {

// Up to here every rank is expanded. Above it one of each sort is, and the deck's own check covers the rest.
constexpr int64_t most_ranks_expanded = 256;
// A graph smaller than this is shorter as plain calls than as a list.
constexpr size_t fewest_listed_messages = 3;

// Where several give the same essence, the first with just the run's calls is taken, or else the first.
constexpr std::string_view styles[] = {
    "irecv,isend,wait",
    "isend,irecv,wait",
    "irecv+isend,wait",
    "isend+irecv,wait",
    "irecv,isend,wait_recvs,wait_sends",
    "irecv,isend,wait_sends,wait_recv",
    "irecv,isend,wait_recv,wait_sends",
    "isend,irecv,wait_recvs,wait_sends",
    "irecv,send,wait",
    "irecv,send,wait_recv",
    "irecv+send,wait",
    "send,irecv,wait",
    "isend,recv,wait",
    "isend+recv,wait",
    "isend,probe+recv,wait",
    "recv,send",
    "probe+recv,send",
    "send,recv",
    "send,probe+recv",
    "irecv,wait,send",
    "irecv,wait,isend,wait",
    "irecv+wait,send",
    "irecv+wait,isend+wait",
    "recv,isend,wait",
    "recv,isend+wait",
    "sendrecv",
    "irecv+send+wait",
    "isend+recv+wait",
    "irecv+isend+wait",
    "isend+irecv+wait",
    "irecv+isend+wait_recv+wait_send",
    "isend+irecv+wait_send+wait_recv",
    "send+recv",
    "evenodd",
    "counts+irecv+send+wait",
    "counts,irecv+send+wait",
    "counts+irecv+isend+wait",
    "counts+sendrecv",
    "counts,sendrecv",
    "counts,irecv,isend,wait",
};

// A bit for each kind of call that sends, receives or probes.
unsigned call_bit(Op op, bool posts) {
    return op == Op::wait ? 0 : 1U << (2 * static_cast<unsigned>(op) + (posts ? 1 : 0));
}

unsigned calls_in(std::string_view style) {
    using library::PassCall;
    const std::map<PassCall, unsigned> bits = {
        {PassCall::counts, call_bit(Op::sendrecv, false)},
        {PassCall::sendrecv, call_bit(Op::sendrecv, false)},
        {PassCall::probe, call_bit(Op::probe, false)},
        {PassCall::irecv, call_bit(Op::recv, true)},
        {PassCall::recv, call_bit(Op::recv, false)},
        {PassCall::isend, call_bit(Op::send, true)},
        {PassCall::send, call_bit(Op::send, false)},
        {PassCall::evenodd, call_bit(Op::send, false) | call_bit(Op::recv, false)},
    };
    unsigned all = 0;
    for (const library::Pass &pass : library::parse_calls(style)) {
        for (const PassCall call : pass.calls) {
            all |= bits.count(call) != 0 ? bits.at(call) : 0;
        }
    }
    return all;
}

const KeyInfo *find_key(const std::vector<KeyInfo> &keys, std::string_view name) {
    const auto found = std::find_if(keys.begin(), keys.end(), [&](const KeyInfo &key) { return key.name == name; });
    return found == keys.end() ? nullptr : &*found;
}

// The words that the messages have, such as their mode, where the line has a key for them.
void add_words(const Graph &graph, Statement &line) {
    const std::vector<KeyInfo> keys = keys_of(line);
    std::map<std::string, std::string_view> words = {{"polled", "yes"}};
    bool waits = false;
    for (const size_t part : graph.distinct) {
        for (const Action *action : graph.actions(part)) {
            const Event &event = action->event;
            for (const WordKey &key : op_info(event.op).words) {
                const bool is_incoming = key.name == "memory" && event.op == Op::recv;
                if (key.name == "polled") {
                    words["polled"] = key.get(event) == 0 ? "no" : words["polled"];
                    waits = true;
                } else if (key.name != "layout" && (key.get(event) != 0 || is_incoming || key.name == "recv_memory")) {
                    words[is_incoming ? "recv_memory" : std::string(key.name)] = key.words[key.get(event)];
                }
            }
        }
    }
    if (words["recv_memory"] == (words.count("memory") != 0 ? words["memory"] : memory_words[0])) {
        words.erase("recv_memory");
    }
    for (const auto &[key, word] : words) {
        const bool is_default = word.empty() || (key == "polled" && (!waits || word == "no" || graph.is_reactive));
        if (!is_default && find_key(keys, key) != nullptr) {
            line.with(key, std::string(word));
        }
    }
}

std::vector<Name::Item> items_of(const Statement &line) {
    const std::string *grid = line.find("grid");
    const size_t axes = grid != nullptr ? std::count(grid->begin(), grid->end(), ',') + 1 : 1;
    const bool is_halo = find_key(keys_of(line), "back_bytes") != nullptr;
    const std::string *width = line.find("width");
    const size_t count = is_halo                            ? (size_t{1} << axes) - 1
                         : line.head.rfind("sweep", 0) == 0 ? axes
                         : width != nullptr                 ? std::max(64 - __builtin_clzll(std::stoull(*width)) - 1, 1)
                                                            : 1;
    std::vector<Name::Item> items;
    for (const char *key : {"bytes", "back_bytes"}) {
        for (size_t place = 0; place < count && (is_halo || items.size() < count); ++place) {
            items.push_back({key, place});
        }
    }
    if (const std::string *calls = line.find("calls"); calls != nullptr && calls->rfind("counts", 0) == 0) {
        items.push_back({"count_bytes", 0});
    }
    if (line.find("handshake") != nullptr) {
        items.push_back({"handshake_bytes", 0});
    }
    return items;
}

// To learn what a line does with its keys, each size is its item's number, and the times count in digits of their own.
constexpr int64_t inner_digits[] = {int64_t{1} << 24U, int64_t{1} << 22U};

Proposal with_labels(const Name &name) {
    Proposal labelled = name;
    for (size_t at = 0; at < name.items.size(); ++at) {
        if (name.items[at].place == 0) {
            labelled.line.with(name.items[at].key, static_cast<int64_t>(at));
        } else {
            labelled.line.args.back().value += "," + std::to_string(at);
        }
    }
    labelled.line.with("gaps", 1);
    for (size_t at = 0; at < name.inner_keys.size(); ++at) {
        if (!name.inner_keys[at].empty()) {
            labelled.line.with(name.inner_keys[at], inner_digits[at]);
        }
    }
    return labelled;
}

template <typename Bursts>
uint64_t chain_of(const Tape &tape, const Bursts &bursts, uint64_t Burst::*member) {
    uint64_t hash = 0;
    for (const Id burst : bursts) {
        hash = chain(hash, tape.bursts[burst].*member);
    }
    return hash;
}

// The datatypes' layouts, for each place in the line's lists, as the first message there has them.
void add_layouts(const Graph &graph, Name &name) {
    const WordKey &layout = *std::find_if(op_info(Op::send).words.begin(), op_info(Op::send).words.end(),
                                          [](const WordKey &key) { return key.name == "layout"; });
    std::map<std::string, std::map<size_t, std::string>> lists;
    bool has_any = false;
    for (const size_t part : graph.distinct) {
        const std::vector<Id> items = name.items_sent(graph.tape, graph.parts[part]);
        std::map<int64_t, size_t> place_by_peer;
        auto item = items.begin();
        for (const bool sending : {true, false}) {
            for (const Action *action : graph.actions(part)) {
                const Event &event = action->event;
                if (sending ? !event.sends() : !event.receives()) {
                    continue;
                }
                if (sending && name.items[*item].key != "bytes" && name.items[*item].key != "back_bytes") {
                    ++item;
                    continue;
                }
                const size_t place = sending ? place_by_peer[action->to_offset] = name.items[*item++].place
                                             : place_by_peer[action->from_offset];
                if (event.layout != Layout::contiguous) {
                    lists[sending ? "layout" : "recv_layout"].emplace(place, layout.words[layout.get(event)]);
                    lists["block"].emplace(place, std::to_string(event.block));
                    has_any = true;
                }
            }
        }
    }
    size_t places = 0;
    for (const Name::Item &item : name.items) {
        places = std::max(places, item.place + 1);
    }
    for (const std::string key : {"layout", "recv_layout", "block"}) {
        std::string text;
        for (size_t place = 0; place < places && has_any; ++place) {
            text +=
                (place > 0 ? "," : "") + lists[key].emplace(place, key == "block" ? "8" : "contiguous").first->second;
        }
        if (has_any && (key != "recv_layout" || lists[key] != lists["layout"]) &&
            find_key(keys_of(name.line), key) != nullptr) {
            name.line.with(key, text);
        }
    }
}

Proposal listed_peers(const Graph &graph) {
    Proposal proposal{motif_line("exchange"), {{"to_peers", {}}, {"from_peers", {}}}};
    bool is_symmetric = true;
    for (size_t part = 0; part < graph.parts.size(); ++part) {
        const int64_t rank = graph.parts[part].rank;
        std::vector<int64_t> peers[2];
        const std::vector<const Action *> actions = graph.actions(part);
        for (const Action *action : actions) {
            peers[0].insert(peers[0].end(), action->event.sends() ? 1 : 0, rank + action->to_offset);
            peers[1].insert(peers[1].end(), action->event.receives() ? 1 : 0, rank + action->from_offset);
        }
        for (size_t side = 0; side < 2; ++side) {
            // Within one burst their order does not count, and sorted lists are more often alike.
            if (graph.parts[part].size() == 1) {
                std::sort(peers[side].begin(), peers[side].end());
            }
            Row row{RankSet({rank}), {}, {}};
            std::for_each(peers[side].begin(), peers[side].end(), [&](int64_t peer) { row.push(peer); });
            if (!row.runs.empty()) {
                proposal.tables[side].rows.push_back(std::move(row));
            }
        }
        is_symmetric = is_symmetric && peers[0] == peers[1];
    }
    proposal.tables.resize(is_symmetric ? 1 : 2);
    for (const Table &table : proposal.tables) {
        proposal.line.with(&table == proposal.tables.data() ? "to" : "from", table.name);
    }
    return proposal;
}

} // namespace

Statement motif_line(std::string name) {
    Statement line;
    line.kind = Kind::motif;
    line.head = std::move(name);
    return line;
}

Tape expansion_of(const Proposal &proposal, int64_t ranks, const std::vector<int64_t> *only) {
    const auto deck = std::make_shared<Deck>();
    Job &job = deck->jobs.emplace_back();
    job.body = {proposal.line};
    job.tables = proposal.tables;
    try {
        return read_tape(*expand_job(deck, 0, ranks), only);
    } catch (const Error &) {
        return {};
    }
}

const Name::Plan &Name::plan(const Tape &tape, const Parts::Part &part) const {
    return plans.at(chain_of(tape, part, &Burst::essence));
}

std::vector<Id> Name::items_sent(const Tape &tape, const Parts::Part &part) const {
    std::multimap<int64_t, Id> left;
    for (const auto &send : plan(tape, part).sends) {
        left.insert(send);
    }
    std::vector<Id> sent;
    each_action(tape, part, [&](const Action &action) {
        if (action.event.sends()) {
            sent.push_back(left.extract(left.lower_bound(action.to_offset)).mapped());
        }
    });
    return sent;
}

std::unique_ptr<Name> Namer::checked(const Graph &graph, const Proposal &proposal, bool &has_same_calls) const {
    auto name = std::make_unique<Name>();
    static_cast<Proposal &>(*name) = proposal;
    name->items = items_of(proposal.line);
    const bool is_one_burst = graph.parts[graph.distinct[0]].size() == 1;
    if (!exact_ && name->is_sweep()) {
        name->inner_keys = {"time", ""};
    } else if (!exact_ && is_one_burst && find_key(keys_of(proposal.line), "overlap") != nullptr) {
        name->inner_keys = {graph.actions(graph.distinct[0])[0]->event.sends() ? "" : "before_send", "overlap"};
    }
    const Proposal labelled = with_labels(*name);
    std::vector<int64_t> others;
    for (size_t at = 1; at < graph.distinct.size() && tape_.size() > most_ranks_expanded; ++at) {
        others.push_back(graph.parts[graph.distinct[at]].rank);
    }
    for (int64_t draw = 0; draw < std::min(tape_.size(), most_ranks_expanded); ++draw) {
        others.push_back(permute(draw, tape_.size(), 0, false));
    }
    has_same_calls = true;
    // Most wrong lines show on the busiest rank.
    for (const std::vector<int64_t> &ranks : {std::vector{graph.parts[graph.distinct[0]].rank}, others}) {
        const Tape line = expansion_of(labelled, tape_.size(), &ranks);
        for (const int64_t rank : ranks) {
            const size_t part = graph.parts.find(rank);
            if (line.ranks.empty() || line.ranks[rank].entries.empty() != (part == graph.parts.size())) {
                return nullptr;
            }
            if (part == graph.parts.size()) {
                continue;
            }
            std::vector<Id> bursts;
            const int64_t total_ns = line.ranks[rank].compute_ns;
            Name::Plan plan{{},
                            total_ns % inner_digits[1],
                            {total_ns / inner_digits[0], total_ns % inner_digits[0] / inner_digits[1]},
                            name->inner_keys[0] == "time"};
            std::vector<uint64_t> kinds;
            TapeReader numbers(line.ranks[rank], rank);
            for (const TapeEntry &entry : line.ranks[rank].entries) {
                for (const Action *action : line.bursts[bursts.emplace_back(entry.burst)].actions) {
                    kinds.push_back(call_bit(action->event.op, action->event.request != none));
                    if (const Event &event = numbers.event(*action); event.sends()) {
                        plan.sends.emplace_back(action->to_offset, static_cast<Id>(event.bytes));
                    }
                }
            }
            const auto member = exact_ ? &Burst::identity : &Burst::essence;
            if (chain_of(line, bursts, member) != chain_of(tape_, graph.parts[part], member)) {
                return nullptr;
            }
            const std::vector<const Action *> actions = graph.actions(part);
            has_same_calls = has_same_calls &&
                             std::equal(kinds.begin(), kinds.end(), actions.begin(), actions.end(),
                                        [](uint64_t kind, const Action *action) {
                                            return kind == call_bit(action->event.op, action->event.request != none);
                                        });
            // Ranks with the same calls share a plan. A chain of ranks that winds through a grid's axes has none.
            const Name::Plan &shared = name->plans.try_emplace(graph.essences[part], plan).first->second;
            if (!std::is_permutation(plan.sends.begin(), plan.sends.end(), shared.sends.begin(), shared.sends.end())) {
                return nullptr;
            }
        }
        // The same calls may still pair up in another way, where one rank is two neighbours.
        if (static_cast<int64_t>(ranks.size()) == tape_.size() && !critical_path(line, {}, {}).is_matched) {
            return nullptr;
        }
    }
    return name;
}

const Name *Namer::in_some_style(const Graph &graph, const Proposal &proposal) {
    unsigned calls = 0;
    for (const size_t part : graph.distinct) {
        for (const Action *action : graph.actions(part)) {
            calls |= call_bit(action->event.op, action->event.request != none);
        }
    }
    const std::vector<MotifKey> &keys = find_callee(Kind::motif, proposal.line.head).motif->keys;
    const auto key =
        std::find_if(keys.begin(), keys.end(), [](const MotifKey &known) { return known.name == "calls"; });
    const bool is_given = key == keys.end() || proposal.line.find("calls") != nullptr || graph.is_reactive;
    static const std::vector<unsigned> calls_by_style = [] {
        std::vector<unsigned> all;
        std::transform(std::begin(styles), std::end(styles), std::back_inserter(all), calls_in);
        return all;
    }();
    std::unique_ptr<Name> best;
    bool has_same_calls = false;
    for (size_t at = 0; at < (is_given ? 1 : std::size(styles)) && !has_same_calls; ++at) {
        if (!is_given && calls_by_style[at] != calls) {
            continue;
        }
        Proposal styled = proposal;
        if (!is_given && styles[at] != key->fallback) {
            styled.line.with("calls", std::string(styles[at]));
        }
        add_words(graph, styled.line);
        std::unique_ptr<Name> name = checked(graph, styled, has_same_calls);
        has_same_calls = has_same_calls && name;
        best = name && (!best || has_same_calls) ? std::move(name) : std::move(best);
    }
    if (best) {
        add_layouts(graph, *best);
        best->ranks = graph.parts.ranks();
        std::string text = best->line.head;
        for (const Arg &arg : best->line.args) {
            text += " " + arg.key + "=" + arg.value;
        }
        for (const Table &table : best->tables) {
            text += print_table(table);
        }
        best->hash = std::hash<std::string>()(text);
    }
    return best ? names_.emplace_back(std::move(best)).get() : nullptr;
}

uint64_t Namer::key_of(const Parts &parts) const {
    uint64_t key = 0;
    for (size_t at = 0; at < parts.size(); ++at) {
        key =
            chain(chain(key, parts[at].rank), chain_of(tape_, parts[at], exact_ ? &Burst::identity : &Burst::essence));
    }
    // The essence leaves out layouts, which one rank shows well enough.
    each_action(tape_, parts[0], [&](const Action &action) {
        key +=
            mix(static_cast<uint64_t>(action.event.layout), action.event.block) * (action.event.op == Op::send ? 1 : 0);
    });
    return key;
}

const Name *Namer::motif(const Parts &parts) {
    const auto [known, is_new] = motifs_.try_emplace(key_of(parts), nullptr);
    // Trying a line takes time for each rank of the run, and a large run may have as many small exchanges as ranks.
    if (is_new && (parts.size() > 2 || tape_.size() <= most_ranks_expanded)) {
        const Graph graph(tape_, parts);
        const Name *&name = known.value();
        propose_motifs(graph, grid_,
                       [&](const Statement &line) { return (name = in_some_style(graph, {line})) != nullptr; });
    }
    return known->second;
}

const Name *Namer::name(const Parts &parts) {
    if (const Name *found = motif(parts)) {
        return found;
    }
    const auto [known, is_new] = listed_.try_emplace(key_of(parts), nullptr);
    if (is_new && parts.size() > 2) {
        const Graph graph(tape_, parts);
        const bool is_worth_it = graph.edges.size() >= fewest_listed_messages && !graph.is_reactive;
        known.value() = is_worth_it ? in_some_style(graph, listed_peers(graph)) : nullptr;
    }
    return known->second;
}

const Name *Namer::name(const Parts &parts, const Proposal &proposal) {
    bool has_same_calls = false;
    std::unique_ptr<Name> name = checked(Graph(tape_, parts), proposal, has_same_calls);
    if (name) {
        name->ranks = parts.ranks();
    }
    return name ? names_.emplace_back(std::move(name)).get() : nullptr;
}

} // namespace motifdeck::extract
