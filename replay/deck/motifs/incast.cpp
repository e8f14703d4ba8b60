// Many ranks send to one, which may write what it gets: incast.
#include "deck/motifs/families.hpp"

#include <algorithm>

namespace motifdeck {
namespace library {
namespace {

Statement incast_transfer(const MotifCall &call, const std::string &name, const std::string &peer,
                          const std::string &bytes) {
    const bool sends = name.find("send") != std::string::npos;
    Statement statement = op(name).with(sends ? "to" : "from", peer).with("bytes", bytes);
    if (call.has("comm")) {
        statement.with("comm", call.value("comm"));
    }
    return statement;
}

Statement incast_handshake(const MotifCall &call, const std::string &name, const std::string &peer) {
    return incast_transfer(call, name, peer, call.value("handshake_bytes"));
}

std::vector<Statement> incast_messages(const MotifCall &call, const std::string &name, const std::string &peer) {
    std::vector<Statement> messages;
    for (const std::string &bytes : call.values("bytes")) {
        messages.push_back(incast_transfer(call, name, peer, bytes));
    }
    return messages;
}

std::vector<Statement> incast_sender(const MotifCall &call, const std::string &root) {
    std::vector<Statement> body;
    if (call.word("handshake") == "yes") {
        body.push_back(incast_handshake(call, "recv", root));
    }
    for (Statement &send : incast_messages(call, call.word("send"), root)) {
        body.push_back(send.with("mode", call.word("mode")));
    }
    if (call.word("send") == "isend") {
        body.push_back(op("wait"));
    }
    return body;
}

std::vector<Statement> incast_root(const MotifCall &call, const std::string &senders, const std::string &sender) {
    const std::string receive = call.word("receive");
    std::vector<Statement> each = incast_messages(call, receive == "recv" ? "recv" : "irecv", sender);
    if (call.word("handshake") == "yes") {
        each.insert(receive == "recv" ? each.begin() : each.end(), incast_handshake(call, "send", sender));
    }
    std::vector<Statement> writes;
    if (call.has("handle")) {
        if (!call.has("write_bytes")) {
            call.fail("handle needs write_bytes, the size of each write for one sender");
        }
        const std::vector<int64_t> blocks = call.integers("write_block");
        for (const std::string &bytes : call.values("write_bytes")) {
            const int64_t block = item_of(call, "write_block", blocks, writes.size());
            writes.push_back(op("write").with("handle", call.value("handle")).with("bytes", bytes));
            writes.back().with("block", block).with("stride", block);
        }
    }
    if (receive == "all") {
        std::vector<Statement> body = {loop(senders, "_k", each), op("wait")};
        if (!writes.empty()) {
            body.push_back(loop(senders, "_k", writes));
        }
        return body;
    }
    if (receive == "irecv") {
        each.push_back(op("wait"));
    }
    append(each, std::move(writes));
    return {loop(senders, "_k", each)};
}

std::vector<Statement> expand_incast(const MotifCall &call) {
    const int64_t group = call.has("group") ? std::min(bounded(call, "group", 1), call.ranks()) : call.ranks();
    const int64_t first = call.rank() / group * group;
    const int64_t size = std::min(group, call.ranks() - first);
    const int64_t root = first + std::min(bounded(call, "root", 0, group - 1), size - 1);
    if (call.rank() != root) {
        return incast_sender(call, std::to_string(root));
    }
    const std::string sender = std::to_string(first) + "+_k+(_k>=" + std::to_string(root - first) + ")";
    return incast_root(call, std::to_string(size - 1), sender);
}

} // namespace
} // namespace library

std::vector<Motif> incast_motifs() {
    const std::vector<MotifKey> keys = {
        {"bytes", Meaning::size, "1KiB"},
        {"root", Meaning::peer, "0"},
        {"group", Meaning::number, ""},
        {"receive", Meaning::word, "all", {"all", "irecv", "recv"}},
        {"send", Meaning::word, "send", {"send", "isend"}},
        {"mode", Meaning::word, "standard", {"standard", "synchronous", "buffered", "ready"}},
        {"handshake", Meaning::word, "no", {"no", "yes"}},
        {"handshake_bytes", Meaning::size, "0"},
        {"comm", Meaning::number, ""},
        {"handle", Meaning::number, ""},
        {"write_bytes", Meaning::size, ""},
        {"write_block", Meaning::size, "0"},
    };
    return {{"incast", keys, library::expand_incast}};
}

} // namespace motifdeck
