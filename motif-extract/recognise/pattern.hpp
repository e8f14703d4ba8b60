// What a motif line expands to on one rank, for comparing with a run's events.
#pragma once

#include "recognise/recogniser.hpp"

#include <map>
#include <optional>

namespace motifdeck::extract::recognise {

// A line that may describe some events.
struct Candidate {
    // Without the keys that bindings fill.
    Statement line;
    // Those keys, with the number of items in each; `gap` and `gaps` are always among them.
    std::map<std::string, size_t> open_keys;
};

class Pattern {
public:
    // An index into Expander::bindings, or one of these.
    static constexpr int32_t unbound = -1;

    struct Step {
        Op op;
        bool nonblocking;
        uint64_t manner;
        int32_t to, from, tag, recv_tag, comm, handle;
        // The earlier steps that made this one's communicator and file, if any did.
        int32_t comm_from = unbound, handle_from = unbound;
        // A wait's requests are those of the steps `posts[first_post]` onwards.
        uint32_t first_post = 0, posts = 0;
        int32_t gap_item = unbound, bytes_item = unbound, recv_item = unbound, block_item = unbound,
                file_item = unbound;
        // Where unbound. A bound file is its key plus `file`.
        int64_t bytes, recv_bytes, block, file;
        // Of every other field.
        uint64_t rest;
    };

    const std::vector<Step> &steps() const { return steps_; }
    size_t size() const { return steps_.size(); }
    // Whether `size()` events are what the line gives, with suitable values for its open keys.
    bool matches(const Event *events) const;
    // Whether an event is step `index` as far as calls, peers and waits go. Those before it must be too.
    bool resembles(const Event *events, size_t index) const;

private:
    friend class Expander;
    std::vector<Step> steps_;
    std::vector<uint32_t> posts_;
    // The communicator that the line makes for the deck.
    int64_t made_ = none;
};

// Expands a candidate with the deck's own expander, with a telltale value for each item of its open keys.
class Expander {
public:
    Expander(const Candidate &candidate, int64_t ranks);

    // Nothing if the line is refused, or is too long.
    std::optional<Pattern> pattern(int64_t rank) const;
    const std::vector<Binding> &bindings() const { return bindings_; }

private:
    std::vector<Binding> bindings_;
    std::shared_ptr<Source> source_;
    bool makes_comm_;
};

} // namespace motifdeck::extract::recognise
