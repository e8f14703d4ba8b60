#include "gather.hpp"

#include <utility>

namespace motifdeck::extract {
namespace {

class Gatherer {
public:
    Gatherer(const Tape &tape, const Outline &outline, bool exact_times, Numbers &numbers)
        : tape_(tape), outline_(outline), exact_times_(exact_times), numbers_(numbers),
          log_of_(2 * tape.ranks.size(), none) {
        numbers.nodes.resize(outline.node_count);
    }

    void add_rank(int64_t rank, RankTape own) {
        rank_ = rank;
        own_ = std::move(own);
        from_ = Unpacker(own_.numbers);
        carried_ns_ = 0;
        follows_io_ = false;
        const size_t first_log = numbers_.transfers.size();
        const Stop *stop = outline_.top.routes.at(outline_.routes[own_.sequence]).data();
        walk(outline_.top.nodes, stop, true);
        for (size_t at = first_log; at < numbers_.transfers.size(); ++at) {
            TransferLog &log = numbers_.transfers[at];
            log.packed.shrink_to_fit();
            log_of_[log.sending ? 2 * log.dst + 1 : 2 * log.src] = none;
        }
        for (NodeNumbers &node : numbers_.nodes) {
            node.column.end_rank(rank, numbers_.pool);
            for (FieldNumbers &field : node.fields) {
                field.column.end_rank(rank, numbers_.pool);
            }
        }
        for (LineGaps &gaps : numbers_.gaps) {
            gaps.first.end_rank(rank);
            gaps.later.end_rank(rank);
        }
    }

private:
    struct Opener {
        Id line = 0;
        // Saves looking in the line's set each time.
        Id last_line = ~Id{0};
        Id last_user = 0;
    };

    void walk(const std::vector<Node> &nodes, const Stop *&stop, bool is_first) {
        for (const Node &node : nodes) {
            if (node.is == Node::Is::line) {
                ++stop;
                read_line(node, is_first);
            } else if (node.is == Node::Is::loop) {
                walk_loop(node, outline_.terms[stop++->term]);
            } else {
                const bool is_taken = stop->place < node.end_place;
                numbers_.nodes[node.number].column.push(is_taken ? 1 : 0);
                walk(is_taken ? node.taken : node.otherwise, stop, is_first);
            }
        }
    }

    void walk_loop(const Node &node, const Term &loop) {
        numbers_.nodes[node.number].column.push(loop.iterations);
        bool is_first = true;
        for (const Pass &pass : loop.passes) {
            const Stop *start = node.block->routes.at(pass.sequence).data();
            for (int64_t time = 0; time < pass.times; ++time, is_first = false) {
                const Stop *stop = start;
                walk(node.block->nodes, stop, is_first);
            }
        }
    }

    void read_line(const Node &node, bool is_first) {
        std::vector<FieldNumbers> &fields = numbers_.nodes[node.number].fields;
        const LineKind &kind = tape_.kinds[node.kind];
        if (fields.empty()) {
            fields.resize(kind.motif ? kind.bindings.size() : size_t{plain_field_count});
        }
        for (bool is_done = false; !is_done;) {
            const Call &call = own_.calls[from_.next()];
            is_done = call.ends_token;
            Item *item = own_.items.data() + call.first_item;
            for (const Item *end = item + call.item_count; item != end; ++item) {
                item->value += item->is >= Item::Is::time ? from_.next() : 0;
                if (item->is == Item::Is::names_request) {
                    use_request(item->value, node.number);
                } else if (item->field != no_field) {
                    take(*item, fields.at(item->field), node.number, is_first);
                } else if (item->is == Item::Is::time) {
                    carried_ns_ += item->value;
                }
            }
            follows_io_ = is_io(kind.model.op);
        }
    }

    void take(const Item &item, FieldNumbers &field, Id line, bool is_first) {
        switch (item.is) {
        case Item::Is::time:
            // A motif may have no key for the time before one of its calls.
            return take_time(field, item.value + std::exchange(carried_ns_, 0), is_first);
        case Item::Is::sent:
        case Item::Is::received:
            return take_transfer(item, field);
        case Item::Is::opens_request:
            opener(item.value).line = line;
            [[fallthrough]];
        default:
            field.column.push(item.value);
        }
    }

    void take_time(FieldNumbers &field, int64_t gap_ns, bool is_first) {
        field.is_time = true;
        if (exact_times_) {
            return field.column.push(gap_ns);
        }
        if (!field.gaps) {
            field.gaps = static_cast<uint32_t>(numbers_.gaps.size());
            gaps_.push_back(&numbers_.gaps.emplace_back());
        }
        (is_first ? gaps_[*field.gaps]->first : gaps_[*field.gaps]->later).push(gap_ns, follows_io_);
    }

    void take_transfer(const Item &item, FieldNumbers &field) {
        if (!field.size_key) {
            field.size_key = static_cast<uint32_t>(numbers_.size_keys.size());
            numbers_.size_keys.emplace_back();
        }
        const bool sending = item.is == Item::Is::sent;
        SizeKey &key = numbers_.size_keys[*field.size_key];
        key.keep = std::max(key.keep, item.keep);
        key.sends |= sending;
        key.receives |= !sending;
        const int64_t peer = item.peer;
        int64_t &log = log_of_.at(2 * peer + (sending ? 1 : 0));
        if (log == none) {
            log = static_cast<int64_t>(numbers_.transfers.size());
            numbers_.transfers.push_back({sending ? rank_ : peer, sending ? peer : rank_, sending});
        }
        numbers_.transfers[log].add(*field.size_key, item.channel, item.value);
    }

    Opener &opener(int64_t request) {
        if (static_cast<size_t>(request) >= openers_.size()) {
            openers_.resize(request + 1);
        }
        return openers_[request];
    }

    void use_request(int64_t request, Id user) {
        Opener &known = opener(request);
        if (known.line != known.last_line || user != known.last_user) {
            numbers_.nodes[known.line].request_users.insert(user);
            known = {known.line, known.line, user};
        }
    }

    const Tape &tape_;
    const Outline &outline_;
    bool exact_times_;
    Numbers &numbers_;
    std::vector<LineGaps *> gaps_;
    // By peer and direction.
    std::vector<int64_t> log_of_;
    // By request slot.
    std::vector<Opener> openers_;

    int64_t rank_ = 0;
    RankTape own_;
    Unpacker from_{own_.numbers};
    int64_t carried_ns_ = 0;
    bool follows_io_ = false;
};

} // namespace

Numbers gather_numbers(Tape &tape, const Outline &outline, bool exact_times, const Progress &progress) {
    Numbers numbers;
    Gatherer gatherer(tape, outline, exact_times, numbers);
    const auto ranks = static_cast<int64_t>(tape.ranks.size());
    for (int64_t rank = 0; rank < ranks; ++rank) {
        progress("Gathering values", rank, ranks);
        gatherer.add_rank(rank, std::move(tape.ranks[rank]));
    }
    return numbers;
}

} // namespace motifdeck::extract
