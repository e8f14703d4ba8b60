#include "player/verifier.hpp"

#include "deck/base/error.hpp"
#include "deck/base/random.hpp"

#include <algorithm>
#include <cstring>

namespace motifdeck {
namespace {

constexpr int64_t word_bytes = 8;

// The sum of several keys' patterns is the pattern of their sum.
uint64_t pattern_word(uint64_t key, int64_t offset) { return key * (mix(0, offset) | 1U); }

void write_pattern(char *data, int64_t bytes, uint64_t key) {
    for (int64_t at = 0; at < bytes; at += word_bytes) {
        const uint64_t word = pattern_word(key, at);
        std::memcpy(data + at, &word, std::min(word_bytes, bytes - at));
    }
}

uint64_t pattern_key(int64_t sender, int64_t receiver, int64_t tag = 0) { return mix(mix(sender, receiver), tag) | 1U; }

// Whether each receiver gets a block of its own.
bool is_personal(Op op) {
    return op == Op::scatter || op == Op::scatterv || op == Op::alltoall || op == Op::alltoallv ||
           op == Op::alltoallw || op == Op::neighbor_alltoall || op == Op::neighbor_alltoallv;
}

std::vector<Expected> expect_sum(const Event &event, const Comm &comm, int64_t rank, const Sides &sides, char *in) {
    const int64_t place = comm.members.index(rank);
    const int64_t terms = event.op == Op::scan ? place + 1 : event.op == Op::exscan ? place : comm.peers().size();
    if (terms == 0) {
        return {};
    }
    Expected result{in, sides.in.total(), 0, 0, none};
    for (int64_t term = 0; term < terms; ++term) {
        result.key += pattern_key(comm.peers()[term], none);
    }
    for (int64_t block = 0; sides.out.blocks > 1 && block < place; ++block) {
        result.phase += sides.out.size(block);
    }
    return {result};
}

class VerifiableStream : public EventStream {
public:
    explicit VerifiableStream(std::unique_ptr<EventStream> events) : events_(std::move(events)) {}

    const Event *next() override {
        const Event *given = events_->next();
        if (given == nullptr) {
            return nullptr;
        }
        event_ = *given;
        event_.gap_ns = 0;
        event_.layout = Layout::contiguous;
        event_.flags &= ~(static_cast<uint16_t>(Flag::in_place) | static_cast<uint16_t>(Flag::persistent));
        if (event_.op == Op::plugin || event_.op == Op::poll) {
            event_.op = Op::compute;
        } else if (is_reduction(event_.op)) {
            const auto in_words = [](int64_t bytes) { return (bytes + word_bytes - 1) / word_bytes * word_bytes; };
            event_.type = Type::int64;
            event_.reduce = Reduce::sum;
            event_.bytes = in_words(event_.bytes);
            sizes_.resize(event_.recv_list.size());
            std::transform(event_.recv_list.begin(), event_.recv_list.end(), sizes_.begin(), in_words);
            event_.recv_list = sizes_;
        }
        return &event_;
    }

private:
    std::unique_ptr<EventStream> events_;
    Event event_;
    std::vector<int64_t> sizes_;
};

} // namespace

std::unique_ptr<EventStream> verifiable(std::unique_ptr<EventStream> events) {
    return std::make_unique<VerifiableStream>(std::move(events));
}

void fill_message(char *data, int64_t bytes, int64_t sender, int64_t receiver, int64_t tag) {
    write_pattern(data, bytes, pattern_key(sender, receiver, tag));
}

Expected expect_message(char *data, int64_t bytes, int64_t sender, int64_t receiver, int64_t tag) {
    std::memset(data, 0, bytes);
    return {data, bytes, pattern_key(sender, receiver, tag), 0, sender};
}

std::vector<Expected> prepare_collective(const Event &event, const Comm &comm, int64_t rank, char *out, char *in) {
    const Sides sides = sides_of(event, comm, rank);
    if (sides.out.total() > INT32_MAX || sides.in.total() > INT32_MAX) {
        // Blocks may then share memory.
        return {};
    }
    if (is_reduction(event.op)) {
        write_pattern(out, sides.out.total(), pattern_key(rank, none));
        std::memset(in, 0, sides.in.total());
        return expect_sum(event, comm, rank, sides, in);
    }
    const bool personal = is_personal(event.op);
    const bool neighbors = is_neighbor(event.op);
    for (int64_t block = 0; block < sides.out.blocks; out += sides.out.size(block++)) {
        const int64_t receiver = !personal ? none : neighbors ? comm.destinations[block] : comm.peers()[block];
        fill_message(out, sides.out.size(block), rank, receiver, 0);
    }
    const bool from_root = event.op == Op::bcast || event.op == Op::scatter || event.op == Op::scatterv;
    std::vector<Expected> stretches;
    for (int64_t block = 0; block < sides.in.blocks; in += sides.in.size(block++)) {
        const int64_t sender = from_root ? event.root : neighbors ? comm.sources[block] : comm.peers()[block];
        stretches.push_back(expect_message(in, sides.in.size(block), sender, personal ? rank : none, 0));
    }
    return stretches;
}

int64_t verify(const std::vector<Expected> &stretches) {
    int64_t checked = 0;
    for (const Expected &expected : stretches) {
        for (int64_t at = 0; at < expected.bytes; at += word_bytes) {
            const uint64_t word = pattern_word(expected.key, expected.phase + at);
            if (std::memcmp(expected.data + at, &word, std::min(word_bytes, expected.bytes - at)) != 0) {
                const std::string origin =
                    expected.sender == none ? "of a reduction" : "from rank " + std::to_string(expected.sender);
                throw Error("verification failed: the " + std::to_string(expected.bytes) + " bytes " + origin +
                            " are wrong near byte " + std::to_string(at));
            }
        }
        checked += expected.bytes;
    }
    return checked;
}

} // namespace motifdeck
