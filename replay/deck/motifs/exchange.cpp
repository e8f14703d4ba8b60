#include "deck/motifs/exchange.hpp"

#include "deck/base/error.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace motifdeck::library {
namespace {

constexpr std::string_view call_names[] = {"counts",    "probe",      "irecv",     "recv", "isend",
                                           "send",      "sendrecv",   "evenodd",   "wait", "wait_recv",
                                           "wait_send", "wait_recvs", "wait_sends"};
constexpr size_t most_calls = 16;
constexpr int64_t most_named_partners = 256;
// wait_recvs and wait_sends list their requests one by one.
constexpr int64_t most_listed_requests = 65536;

PassCall call_named(const std::string &word) {
    const auto *found = std::find(std::begin(call_names), std::end(call_names), word);
    if (found == std::end(call_names)) {
        std::string choices;
        for (const std::string_view name : call_names) {
            choices += (choices.empty() ? "" : ", ") + std::string(name);
        }
        throw Error("'" + word + "' cannot stand in calls; the choices are " + choices);
    }
    return static_cast<PassCall>(found - std::begin(call_names));
}

// How many partners the passes tell apart; 0 if each is for all.
size_t partners_named(const std::vector<Pass> &passes) {
    size_t partners = 0;
    for (const Pass &pass : passes) {
        partners = std::max(partners, pass.end == SIZE_MAX ? 0 : pass.end);
    }
    return partners;
}

void check_calls(const std::vector<Pass> &passes, size_t partner) {
    size_t calls = 0;
    int sends = 0;
    int receives = 0;
    bool open_send = false;
    bool open_recv = false;
    for (const Pass &pass : passes) {
        if (!pass.serves(partner)) {
            continue;
        }
        for (const PassCall call : pass.calls) {
            if (pass.calls.size() > 1 && call >= PassCall::wait_recvs) {
                throw Error("wait_recvs and wait_sends are made once, so they cannot be joined with +");
            }
            ++calls;
            sends += call_sends(call) ? 1 : 0;
            receives += call_receives(call) ? 1 : 0;
            const bool ends_sends =
                call == PassCall::wait || call == PassCall::wait_send || call == PassCall::wait_sends;
            const bool ends_recvs =
                call == PassCall::wait || call == PassCall::wait_recv || call == PassCall::wait_recvs;
            open_send = call == PassCall::isend || (open_send && !ends_sends);
            open_recv = call == PassCall::irecv || (open_recv && !ends_recvs);
        }
    }
    if (sends != 1 || receives != 1 || calls > most_calls) {
        throw Error("calls must send once and receive once for each partner, in at most " + std::to_string(most_calls) +
                    " calls, as in calls=irecv,isend,wait");
    }
    if (open_send || open_recv) {
        throw Error("calls leaves requests open; end it with ,wait");
    }
}

// "1-3" is from 1 to before 4.
std::pair<size_t, size_t> parse_partners(const std::string &text) {
    const RankSet places = RankSet::parse(text);
    if (places.highest() >= most_named_partners || places.size() != places.highest() - places.ranks()[0] + 1) {
        throw Error("after a colon, calls takes one partner or a range such as 1-3, below " +
                    std::to_string(most_named_partners));
    }
    return {places.ranks()[0], places.highest() + 1};
}

std::vector<std::string> read_layouts(const MotifCall &call, std::string_view key) {
    std::vector<std::string> words = split_words(call.word(key), ',');
    for (const std::string &word : words) {
        if (word != "contiguous" && word != "strided" && word != "irregular") {
            call.fail("'" + word + "' is no layout; the choices are contiguous, strided and irregular");
        }
    }
    return words;
}

std::string request_name(size_t legs, bool looped, size_t index, bool sends) {
    const std::string own = std::to_string(2 * index + (sends ? 1 : 0));
    return looped ? std::to_string(2 * legs) + "*_k+" + own : own;
}

} // namespace

std::vector<Pass> parse_calls(std::string_view text) {
    std::vector<Pass> passes;
    for (const std::string &joined : split_words(text, ',')) {
        Pass &pass = passes.emplace_back();
        const size_t colon = joined.find(':');
        for (const std::string &word : split_words(joined.substr(0, colon), '+')) {
            pass.calls.push_back(call_named(word));
        }
        if (colon != std::string::npos) {
            std::tie(pass.first, pass.end) = parse_partners(joined.substr(colon + 1));
        }
    }
    for (size_t partner = 0; partner < std::max<size_t>(partners_named(passes), 1); ++partner) {
        check_calls(passes, partner);
    }
    return passes;
}

std::vector<MotifKey> exchange_keys(std::string_view calls) {
    std::vector<std::string_view> words(std::begin(call_names), std::end(call_names));
    words.insert(words.end(), {"alltoall", "alltoallv"});
    return {
        {"calls", Meaning::phrase, calls, words},
        {"before_send", Meaning::time, ""},
        {"overlap", Meaning::time, ""},
        {"tag", Meaning::number, ""},
        {"count_bytes", Meaning::size, "4"},
        {"comm", Meaning::number, ""},
        {"layout", Meaning::phrase, "contiguous", {"contiguous", "strided", "irregular"}},
        {"recv_layout", Meaning::phrase, "", {"contiguous", "strided", "irregular"}},
        {"block", Meaning::size, "8"},
        {"mode", Meaning::word, "standard", {"standard", "synchronous", "buffered", "ready"}},
        {"detached", Meaning::word, "no", {"no", "yes"}},
        {"persistent", Meaning::word, "no", {"no", "yes"}},
        {"polled", Meaning::word, "no", {"no", "yes"}},
        {"in_place", Meaning::word, "no", {"no", "yes"}},
    };
}

Exchange::Exchange(const MotifCall &call) : call_(call) {
    try {
        passes_ = parse_calls(call.word("calls"));
    } catch (const Error &error) {
        call.fail(error.what());
    }
    if (call.has("comm")) {
        comms_ = call.values("comm");
    }
    blocks_ = call.values("block");
    layouts_ = read_layouts(call, "layout");
    recv_layouts_ = call.has("recv_layout") ? read_layouts(call, "recv_layout") : layouts_;
    if (call.has("before_send")) {
        before_send_ = call.value("before_send");
    }
    if (call.has("overlap")) {
        overlap_ = call.value("overlap");
    }
}

bool Exchange::takes_turns() const { return partners_named(passes_) > 0; }

std::vector<int64_t> Exchange::turns(size_t legs, bool sends) const {
    std::vector<int64_t> turns(legs);
    int64_t turn = 0;
    for (const Pass &pass : passes_) {
        const bool counts = std::any_of(pass.calls.begin(), pass.calls.end(), sends ? call_sends : call_receives);
        for (size_t leg = pass.first; counts && leg < std::min(pass.end, legs); ++leg) {
            turns[leg] = turn++;
        }
    }
    return turns;
}

std::vector<Statement> Exchange::stage(const std::vector<Leg> &legs, size_t first, size_t end) {
    return write({legs, 0}, first, std::min(end, passes_.size()));
}

std::vector<Statement> Exchange::stage(const std::vector<Message> &out, const std::vector<Message> &in) {
    std::vector<Leg> legs(std::max(out.size(), in.size()));
    for (size_t at = 0; at < legs.size(); ++at) {
        legs[at] = {at < out.size() ? out[at] : Message(), at < in.size() ? in[at] : Message()};
        legs[at].sends_first = at < out.size() ? "rank<" + out[at].peer : "1";
    }
    return stage(legs);
}

std::vector<Statement> Exchange::rounds(int64_t rounds, const std::vector<Leg> &legs) {
    return rounds > 0 ? write({legs, rounds}, 0, passes_.size()) : std::vector<Statement>();
}

std::vector<Statement> Exchange::finish() {
    if (!overlap_) {
        return {};
    }
    return {op("compute").with("time", *overlap_)};
}

std::vector<Statement> Exchange::write(const Legs &legs, size_t first, size_t end) {
    if (const size_t named = partners_named(passes_); named > 0 && (named != legs.list.size() || legs.rounds > 0)) {
        call_.fail("calls names " + std::to_string(named) + " partners, so this must be one exchange with that many");
    }
    std::vector<Statement> body;
    for (size_t at = first; at < end; ++at) {
        const Pass &pass = passes_[at];
        if (pass.calls == std::vector{PassCall::wait}) {
            write_wait("", false, body);
        } else if (pass.calls[0] >= PassCall::wait_recvs) {
            write_wait_for_side(pass, legs, body);
        } else {
            if (legs.rounds > 0 && pass.calls.size() == 1 && call_waits(pass.calls[0])) {
                append(body, finish());
                overlap_.reset();
            }
            std::vector<Statement> calls;
            calls.reserve(legs.list.size() * pass.calls.size());
            for (size_t index = pass.first; index < std::min(pass.end, legs.list.size()); ++index) {
                for (const PassCall call : pass.calls) {
                    write_call(call, legs, index, calls);
                }
            }
            if (legs.rounds > 0) {
                calls = {loop(std::to_string(legs.rounds), "_k", calls)};
            }
            append(body, std::move(calls));
        }
    }
    return body;
}

void Exchange::write_call(PassCall call, const Legs &legs, size_t index, std::vector<Statement> &body) {
    const Leg &leg = legs.list[index];
    const bool looped = legs.rounds > 0;
    const bool sends = call == PassCall::isend || call == PassCall::send || call == PassCall::wait_send;
    const Message &message = sends ? leg.out : leg.in;
    const std::string request = request_name(legs.list.size(), looped, index, sends);
    // A rank cannot take turns with itself.
    const bool alone = call == PassCall::evenodd && leg.out.peer == std::to_string(call_.rank());
    if (call == PassCall::wait) {
        write_wait("", looped, body);
    } else if (call == PassCall::counts || call == PassCall::sendrecv || alone) {
        if (!leg.out.peer.empty() || !leg.in.peer.empty()) {
            body.push_back(both_ways(leg, call == PassCall::counts));
        }
    } else if (call == PassCall::evenodd) {
        const auto receive_from = [&](const std::string &peers) {
            if (!leg.in.peer.empty()) {
                const std::string peer = "if(" + leg.sends_first + "," + peers + ")";
                body.push_back(transfer("recv", {peer, leg.in.bytes, leg.in.kind, leg.in.tag}, false));
            }
        };
        receive_from("none," + leg.in.peer);
        write_call(PassCall::send, legs, index, body);
        receive_from(leg.in.peer + ",none");
    } else if (message.peer.empty()) {
        return;
    } else if (call == PassCall::probe) {
        body.push_back(op("probe").with("from", message.peer).with("tag", tag(message)));
        if (!comms_.empty()) {
            body.back().with("comm", item_of(call_, "comm", comms_, message.kind));
        }
        pass_on(body.back(), "polled");
    } else if (call_waits(call)) {
        write_wait(request, looped, body);
    } else if (call == PassCall::send || call == PassCall::recv) {
        body.push_back(transfer(sends ? "send" : "recv", message, sends));
        take_before_send(sends && !looped, body.back());
    } else {
        body.emplace_back(transfer(sends ? "isend" : "irecv", message, sends)).with("request", request);
        pass_on(body.back(), "persistent");
        take_before_send(sends && !looped, body.back());
        posted_ = true;
    }
}

void Exchange::take_before_send(bool is_due, Statement &send) {
    if (is_due && before_send_) {
        send.with("gap", *std::exchange(before_send_, std::nullopt));
    }
}

void Exchange::write_wait(const std::string &requests, bool looped, std::vector<Statement> &body) {
    if (!posted_) {
        return;
    }
    Statement &wait = body.emplace_back(op("wait"));
    if (requests.empty()) {
        posted_ = false;
    } else {
        wait.with("requests", requests);
    }
    pass_on(wait, "polled");
    if (overlap_ && !looped) {
        wait.with("gap", *overlap_);
        overlap_.reset();
    }
}

void Exchange::write_wait_for_side(const Pass &pass, const Legs &legs, std::vector<Statement> &body) {
    const bool sends = pass.calls[0] == PassCall::wait_sends;
    const auto each = static_cast<int64_t>(legs.list.size());
    if (legs.rounds > most_listed_requests / std::max<int64_t>(each, 1)) {
        call_.fail("wait_recvs and wait_sends serve at most " + std::to_string(most_listed_requests) +
                   " partners; use wait");
    }
    std::string requests;
    for (int64_t index = 0; index < std::max<int64_t>(legs.rounds, 1) * each; ++index) {
        const Leg &leg = legs.list[index % each];
        if (pass.serves(index % each) && !(sends ? leg.out : leg.in).peer.empty()) {
            requests += (requests.empty() ? "" : ",") + request_name(each, false, index, sends);
        }
    }
    if (!requests.empty()) {
        write_wait(requests, false, body);
    }
}

Statement Exchange::transfer(const char *name, const Message &message, bool sends) const {
    Statement statement = op(name);
    statement.with(sends ? "to" : "from", message.peer).with("tag", tag(message)).with("bytes", message.bytes);
    if (!comms_.empty()) {
        statement.with("comm", item_of(call_, "comm", comms_, message.kind));
    }
    add_layout(statement, message, sends);
    if (sends) {
        pass_on(statement, "mode");
        pass_on(statement, "detached");
    }
    return statement;
}

Statement Exchange::both_ways(const Leg &leg, bool counts) const {
    const bool sends = !leg.out.peer.empty();
    const bool receives = !leg.in.peer.empty();
    const auto bytes = [&](const Message &message) { return counts ? call_.value("count_bytes") : message.bytes; };
    Statement statement = op("sendrecv");
    statement.with("to", sends ? leg.out.peer : "none").with("from", receives ? leg.in.peer : "none");
    statement.with("tag", sends ? tag(leg.out) : "0").with("bytes", sends ? bytes(leg.out) : "0");
    statement.with("recv_tag", receives ? tag(leg.in) : "0").with("recv_bytes", receives ? bytes(leg.in) : "0");
    const Message &message = sends ? leg.out : leg.in;
    if (!comms_.empty()) {
        statement.with("comm", item_of(call_, "comm", comms_, message.kind));
    }
    if (!counts) {
        add_layout(statement, message, sends);
        pass_on(statement, "in_place");
        if (sends) {
            pass_on(statement, "detached");
        }
    }
    return statement;
}

std::string Exchange::tag(const Message &message) const {
    return call_.has("tag") ? call_.value("tag") : std::to_string(message.tag);
}

void Exchange::add_layout(Statement &statement, const Message &message, bool sends) const {
    const std::string &layout = item_of(call_, "layout", sends ? layouts_ : recv_layouts_, message.kind);
    if (layout != "contiguous") {
        statement.with("layout", layout).with("block", item_of(call_, "block", blocks_, message.kind));
    }
}

void Exchange::pass_on(Statement &statement, const char *key) const {
    if (call_.has(key)) {
        statement.with(key, call_.word(key));
    }
}

} // namespace motifdeck::library
