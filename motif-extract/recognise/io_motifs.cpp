// Finds gathers to one writer, and checkpoints.
#include "recognise/proposals.hpp"

#include <algorithm>

namespace motifdeck::extract::recognise {
namespace {

constexpr size_t most_gathered_parts = 8;

// How many of a rank's events, from `ahead` on, pass the test.
template <typename Test>
size_t count_while(Front &front, int64_t rank, size_t ahead, size_t most, Test test) {
    size_t count = 0;
    while (count < most && front.peek(rank, ahead + count) != nullptr && test(*front.peek(rank, ahead + count))) {
        ++count;
    }
    return count;
}

// What the root's first calls show, given how many messages each sender has.
void propose_incast_root(Front &front, Statement line, int64_t root, size_t messages,
                         std::vector<Proposal> &proposals) {
    const bool handshake = line.find("handshake") != nullptr;
    const size_t posts = messages + (handshake ? 1 : 0);
    if (front.next(root, posts) == nullptr) {
        return;
    }
    const Event *first = front.next(root, posts);
    const bool blocking = std::all_of(first, first + posts, [](const Event &event) { return event.request == none; });
    const Event *after = front.peek(root, posts);
    const bool in_turn = blocking || (after != nullptr && after->op == Op::wait);
    if (in_turn) {
        line.with("receive", blocking ? "recv" : "irecv");
    }
    Candidate candidate{line, {{"bytes", messages}}};
    if (handshake) {
        candidate.open_keys["handshake_bytes"] = 1;
    }
    proposals.push_back({candidate, 0, {distinctive, 3}});

    const size_t first_write = posts + (blocking ? 0 : 1);
    const Event *write = in_turn ? front.peek(root, first_write) : nullptr;
    if (write != nullptr && write->op == Op::write) {
        const int64_t handle = write->handle;
        candidate.line.with("handle", handle);
        const size_t writes = count_while(front, root, first_write, most_gathered_parts, [&](const Event &event) {
            return event.op == Op::write && event.handle == handle;
        });
        std::vector<int64_t> blocks;
        for (size_t index = 0; index < writes; ++index) {
            blocks.push_back(front.peek(root, first_write + index)->block);
        }
        if (*std::max_element(blocks.begin(), blocks.end()) > 0) {
            candidate.line.with("write_block", listed(blocks));
        }
        candidate.open_keys["write_bytes"] = writes;
        proposals.push_back({candidate, 0, {distinctive, 3}});
    }
}

// The ranks of a group share a root, and the next group has another.
int64_t incast_group(Front &front, int64_t root) {
    int64_t rank = 0;
    for (; rank < front.ranks(); ++rank) {
        const Event *event = front.peek(rank, 0);
        if (rank != root && (event == nullptr || (event->to != root && event->from != root))) {
            break;
        }
    }
    return rank;
}

void propose_incast_to(Front &front, int64_t root, std::vector<Proposal> &proposals) {
    const int64_t group = incast_group(front, root);
    if (group <= root || group < std::min<int64_t>(3, front.ranks()) || group < 2) {
        return;
    }
    Statement line = motif_line("incast");
    if (root != 0) {
        line.with("root", root);
    }
    if (group < front.ranks()) {
        line.with("group", group);
    }
    const int64_t sender = root == 0 ? 1 : 0;
    const bool handshake = front.peek(sender, 0)->op == Op::recv;
    if (handshake) {
        line.with("handshake", "yes");
    }
    const size_t first_send = handshake ? 1 : 0;
    size_t messages = count_while(front, sender, first_send, most_gathered_parts,
                                  [&](const Event &event) { return event.op == Op::send && event.to == root; });
    if (messages > 0 && front.peek(sender, first_send)->request != none) {
        line.with("send", "isend");
    }
    // The later sends may be further gathers; with one sender, nothing says that they are not.
    for (messages = group == 2 ? std::min<size_t>(messages, 1) : messages; messages > 0; --messages) {
        propose_incast_root(front, line, root, messages, proposals);
    }
}

// One rank's way through a file that it opens, reads or writes, and closes.
struct FileVisit {
    Event open;
    Event first;
    size_t accesses = 0;
    size_t syncs = 0;
    int64_t bytes = 0;
    // Where each run of consecutive accesses begins.
    std::vector<int64_t> offsets;
};

std::optional<FileVisit> visit_file(Front &front, int64_t rank) {
    size_t ahead = count_while(front, rank, 0, 1, [](const Event &event) { return event.op == Op::comm_group; });
    const Event *event = front.peek(rank, ahead);
    if (event == nullptr || event->op != Op::open) {
        return std::nullopt;
    }
    FileVisit visit;
    visit.open = *event;
    while ((event = front.peek(rank, ++ahead)) != nullptr && event->handle == visit.open.made) {
        if (event->op == Op::close) {
            return visit.accesses > 0 ? std::optional(visit) : std::nullopt;
        }
        if (event->op == Op::sync) {
            ++visit.syncs;
            continue;
        }
        if (visit.accesses++ == 0) {
            visit.first = *event;
        }
        visit.bytes += event->bytes;
        if (event->offset != none || visit.offsets.empty()) {
            visit.offsets.push_back(std::max<int64_t>(event->offset, 0));
        }
    }
    return std::nullopt;
}

int64_t files_opened(Front &front) {
    std::vector<int64_t> files;
    for (int64_t rank = 0; rank < front.ranks(); ++rank) {
        const Event *event = front.peek(rank, 0);
        event = event != nullptr && event->op == Op::comm_group ? front.peek(rank, 1) : event;
        files.push_back(event != nullptr ? event->file : none);
    }
    return std::unique(files.begin(), files.end()) - files.begin();
}

} // namespace

std::vector<Proposal> propose_incasts(Front &front) {
    std::vector<Proposal> proposals;
    const Event *first = front.peek(0, 0);
    if (first == nullptr || (first->op != Op::send && first->op != Op::recv)) {
        return proposals;
    }
    const int64_t peer = std::max(first->to, first->from);
    propose_incast_to(front, 0, proposals);
    if (peer > 0 && front.ranks() > 2) {
        propose_incast_to(front, peer, proposals);
    }
    return proposals;
}

std::vector<Proposal> propose_checkpoints(Front &front) {
    const std::optional<FileVisit> visit = visit_file(front, 0);
    if (!visit || (visit->first.op != Op::write && visit->first.op != Op::read)) {
        return {};
    }
    const bool writes = visit->first.op == Op::write;
    const char *apis[] = {"posix", "stdio", "mpiio", "hdf5"};
    const int64_t files = files_opened(front);
    const auto segments = static_cast<int64_t>(visit->offsets.size());
    Candidate candidate{motif_line(writes ? "write" : "read"), {{"file", 1}}};
    Statement &line = candidate.line;
    const auto add = [&](bool wanted, const char *key, const auto &value) {
        if (wanted) {
            line.with(key, value);
        }
    };
    add(true, "api", apis[static_cast<size_t>(visit->open.api)]);
    add(files == 1 && front.ranks() > 1, "layout", "shared");
    add(files > 1 && files < front.ranks(), "files", files);
    add(visit->first.has(Flag::collective), "collective", "yes");
    add(visit->syncs > 0, "sync", visit->syncs > 1 ? "each" : "yes");
    add(writes, "truncate", visit->open.has(Flag::truncate) ? "yes" : "no");
    add(visit->offsets[0] != 0, "offset", visit->offsets[0]);
    add(visit->open.access == Access::readwrite, "access", "readwrite");
    add(visit->first.block > 0, "block", visit->first.block);
    add(segments > 1, "segments", segments);
    add(visit->accesses > visit->offsets.size(), "transfer", visit->first.bytes);
    // One access to a rank's own file may have any size. Otherwise the size decides the offsets and the calls.
    if (visit->accesses == 1 && files == front.ranks() && visit->offsets[0] == 0) {
        candidate.open_keys["bytes"] = 1;
    } else {
        line.with("bytes", visit->bytes);
    }
    std::vector<Proposal> proposals = {{candidate, 0, {distinctive, 0}}};
    if (segments > 1) {
        line.with("stride", visit->offsets[1] - visit->offsets[0]);
        proposals.push_back({candidate, 0, {distinctive, 1}});
    }
    return proposals;
}

} // namespace motifdeck::extract::recognise
