#include "tape.hpp"

#include "deck/error.hpp"
#include "deck/vocabulary.hpp"
#include "lookahead.hpp"
#include "parallel.hpp"
#include "transfers.hpp"

#include <array>
#include <condition_variable>
#include <mutex>

namespace motifdeck::extract {
namespace {

// What all ranks' readers share. Only the lowest unfinished rank may add to it, so that things are numbered as one
// thread would number them. Ranks that act alike find what they need there already, and so seldom wait.
struct Shared {
    Tape tape;
    Numbering kinds;
    Numbering tokens;
    Numbering sequences;
    Numbering lists;
    Numbering channels;
    bool has_failed = false;
    std::mutex mutex;
    std::condition_variable_any rank_ended;
};

Keep what_to_keep(const Event &event) {
    if (has_shares(event.op)) {
        return has_owned_blocks(event.op) ? Keep::by_owner : event.has(Flag::in_place) ? Keep::each : Keep::total;
    }
    const bool tied = event.has(Flag::in_place) || event.has(Flag::persistent) || event.has(Flag::cancelled);
    return tied || event.count != 0 ? Keep::each : Keep::histogram;
}

class RankReader {
public:
    RankReader(Shared &shared, int64_t rank, int64_t ranks, bool exact)
        : shared_(shared), tape_(shared.tape), rank_(rank), digester_(rank, ranks, exact) {}

    // `match` is null for a plain operation, and otherwise this is its event number `place`.
    void add(const Event &event, const MotifMatch *match, size_t place) {
        uint64_t hash = digester_.add(event);
        follow_requests(event);
        const uint64_t use = match != nullptr ? (match->line + 1) << 32U | place : waits_for_all_ ? 1 : 0;
        hash += digester_.comm().id + use * hash_factor(100);
        const auto [number, is_new] = call_numbers_(hash + event.site * hash_factor(103));
        if (is_new) {
            add_call(event, match, place);
        }
        const Call &call = own_.calls[number];
        if (place == 0) {
            sequence_.push_back(call.token);
            sequence_hash_ = chain(sequence_hash_, call.token);
        }
        pack(own_.numbers, number);
        pack_numbers(event, call);
        if (event.sends()) {
            auto &[messages, bytes] = sent_[match != nullptr ? 1 : 0];
            ++messages;
            bytes += event.bytes;
        }
    }

    void finish() {
        for (Item &item : own_.items) {
            item.value = item.is >= Item::Is::time ? 0 : item.value;
        }
        own_.numbers.shrink_to_fit();
        own_.items.shrink_to_fit();
        const std::lock_guard lock(shared_.mutex);
        await_turn();
        const auto [number, is_new] = shared_.sequences(sequence_hash_);
        if (is_new) {
            tape_.sequences.emplace_back(sequence_);
        }
        own_.sequence = number;
        tape_.messages += sent_[0].first + sent_[1].first;
        tape_.bytes += sent_[0].second + sent_[1].second;
        tape_.motif_messages += sent_[1].first;
        tape_.motif_bytes += sent_[1].second;
        tape_.ranks.push_back(std::move(own_));
        tape_.digest.push_back(digester_.finish());
        shared_.rank_ended.notify_all();
    }

private:
    // These two are called with the mutex held.
    void await_turn() {
        shared_.rank_ended.wait(
            shared_.mutex, [&] { return static_cast<int64_t>(tape_.ranks.size()) == rank_ || shared_.has_failed; });
    }
    Numbering::Found number_in(Numbering &numbering, uint64_t hash) {
        if (!numbering.has(hash)) {
            await_turn();
        }
        return numbering(hash);
    }

    void follow_requests(const Event &event) {
        const auto listed = static_cast<int64_t>(event.list.size());
        waits_for_all_ = event.op == Op::wait && listed == live_requests_;
        if (event.op == Op::wait) {
            live_requests_ -= listed;
        } else if (event.op == Op::request_free || (event.op == Op::mrecv && event.request == none)) {
            --live_requests_;
        } else if (event.op == Op::mprobe || (event.op != Op::mrecv && event.request != none)) {
            ++live_requests_;
        }
    }

    // A call's items on the tape come first, and its transfers lead them.
    void pack_numbers(const Event &event, const Call &call) {
        Item *item = own_.items.data() + call.first_item;
        const Item *end = item + call.item_count;
        const auto put = [&](int64_t value) {
            pack(own_.numbers, value - item->value);
            item++->value = value;
        };
        each_transfer(event, digester_.comm(), rank_, [&](int64_t, bool, int64_t bytes) { put(bytes); });
        while (item != end && item->is >= Item::Is::time) {
            put(item->is == Item::Is::time ? event.gap_ns : item->is == Item::Is::bytes ? event.bytes : event.offset);
        }
    }

    void add_call(const Event &event, const MotifMatch *match, size_t place) {
        if (event.op == Op::plugin) {
            throw Error("a plugin's calls are not known until it runs; record its replay, and convert that trace");
        }
        const std::lock_guard lock(shared_.mutex);
        tape_.has_sites |= event.site != 0;
        const Id kind = kind_of(event, match);
        const size_t first = own_.items.size();
        if (match != nullptr) {
            add_motif_items(event, tape_.kinds[kind], match->events[place]);
        } else {
            add_plain_items(event);
        }
        own_.calls.push_back({place == 0 ? token_of(event, kind, match != nullptr) : 0,
                              match == nullptr || place + 1 == match->events.size(), static_cast<uint32_t>(first),
                              static_cast<uint32_t>(own_.items.size() - first)});
    }

    Id kind_of(const Event &event, const MotifMatch *match) {
        const uint64_t hash =
            match != nullptr ? mix(hash_factor(0), match->line) : mix(hash_words(event), event.request != none ? 1 : 0);
        const auto [number, is_new] = number_in(shared_.kinds, hash);
        if (is_new) {
            LineKind &kind = tape_.kinds.emplace_back();
            kind.model = event;
            kind.model.list = kind.model.recv_list = List();
            kind.motif = match != nullptr ? std::optional(match->line) : std::nullopt;
        }
        return number;
    }

    // Calls of one kind are told apart by their site. Peers stand in where there is none, numbered in the
    // order that the rank meets them, so that ranks which act alike still have the same tokens.
    Id token_of(const Event &event, Id kind, bool is_motif) {
        const uint64_t label = mix(kind, event.site);
        uint64_t variant = 0;
        if (makes_comm(event.op) && !is_motif) {
            variant = list_number(event.list);
        } else if (event.site == 0 && !is_motif) {
            variant = mix(mix(event.to, event.from), mix(event.root, event.comm));
        }
        const auto [number, is_new] = number_in(shared_.tokens, mix(label, variants_[label](mix(variant, 0)).number));
        if (is_new) {
            tape_.tokens.push_back({kind, is_motif || is_collective(event.op) || makes_comm(event.op)});
        }
        return number;
    }

    void add_item(Item::Is is, uint32_t field, int64_t value = 0) {
        own_.items.push_back({is, Keep::each, field, 0, 0, value});
    }

    void add_transfers(const Event &event, uint32_t sent_field, uint32_t received_field) {
        each_transfer(event, digester_.comm(), rank_, [&](int64_t peer, bool sending, int64_t) {
            const uint32_t channel =
                number_in(shared_.channels, mix(channel_of(event, digester_.comm(), sending), 0)).number;
            own_.items.push_back({sending ? Item::Is::sent : Item::Is::received, what_to_keep(event),
                                  sending ? sent_field : received_field, static_cast<uint32_t>(peer), channel, 0});
        });
    }

    void add_motif_items(const Event &event, LineKind &kind, const EventBindings &bindings) {
        const auto field = [&](const Binding &binding) -> uint32_t {
            if (binding.key.empty()) {
                return no_field;
            }
            const auto is_same = [&](const Binding &known) {
                return known.key == binding.key && known.item == binding.item;
            };
            if (std::none_of(kind.bindings.begin(), kind.bindings.end(), is_same)) {
                await_turn();
            }
            const auto at = std::find_if(kind.bindings.begin(), kind.bindings.end(), is_same);
            const auto index = static_cast<uint32_t>(at - kind.bindings.begin());
            if (at == kind.bindings.end()) {
                kind.bindings.push_back(binding);
            }
            return index;
        };
        const uint32_t bytes = field(bindings.bytes);
        const uint32_t received = field(bindings.recv_bytes);
        add_transfers(event, bytes, has_shares(event.op) && received == no_field ? bytes : received);
        add_item(Item::Is::time, field(bindings.gap));
        if (bytes != no_field && !has_messages(event.op) && !has_shares(event.op)) {
            add_item(Item::Is::bytes, bytes);
        }
        if (!bindings.block.key.empty()) {
            add_item(Item::Is::fixed, field(bindings.block), event.block);
        }
        if (!bindings.file.key.empty()) {
            add_item(Item::Is::fixed, field(bindings.file), event.file - bindings.file_shift);
        }
    }

    void add_plain_items(const Event &event) {
        const OpInfo &info = op_info(event.op);
        const auto field_with = [&](auto &&wanted) {
            const auto at = std::find_if(info.numbers.begin(), info.numbers.end(), wanted);
            return at == info.numbers.end() ? no_field : static_cast<uint32_t>(at - info.numbers.begin());
        };
        const auto field_of = [&](Role one, Role other) {
            return field_with([&](const NumberKey &key) { return key.role == one || key.role == other; });
        };
        add_transfers(event, field_of(Role::sent, Role::shares), field_of(Role::received, Role::shares));
        add_item(Item::Is::time, gap_field);
        if (const uint32_t field = field_of(Role::block, Role::size); field != no_field) {
            add_item(Item::Is::bytes, field);
        }
        const uint32_t offset = field_with([](const NumberKey &key) { return key.member == &Event::offset; });
        if (offset != no_field) {
            add_item(Item::Is::offset, offset);
        }
        for (uint32_t field = 0; field < info.numbers.size(); ++field) {
            const NumberKey &key = info.numbers[field];
            // A rank that is left out of a new communicator does not evaluate its name.
            if (key.role > Role::size && field != offset && (key.member != &Event::made || event.made != none)) {
                add_item(Item::Is::fixed, field, event.*key.member);
            }
            if (key.role == Role::request && key.member == &Event::handle && event.op != Op::mrecv) {
                add_item(Item::Is::names_request, no_field, event.handle);
            } else if (key.member == &Event::root) {
                const Comm &comm = digester_.comm();
                add_item(Item::Is::fixed, default_field, comm.remote.size() == 0 && event.root == comm.members[0]);
            }
        }
        if (event.request != none) {
            add_item(Item::Is::opens_request, request_field, event.request);
        }
        if (event.op == Op::wait) {
            add_wait_items(event);
        } else if (!info.lists.empty()) {
            add_item(Item::Is::fixed, list_field, list_number(event.list));
            add_item(Item::Is::fixed, recv_list_field, list_number(event.recv_list));
        }
    }

    void add_wait_items(const Event &event) {
        std::vector<int64_t> requests(event.list.begin(), event.list.end());
        std::sort(requests.begin(), requests.end());
        add_item(Item::Is::fixed, list_field, list_number(requests));
        add_item(Item::Is::fixed, default_field, waits_for_all_ ? 1 : 0);
        for (const int64_t request : requests) {
            add_item(Item::Is::names_request, no_field, request);
        }
    }

    int64_t list_number(List list) {
        uint64_t hash = hash_factor(0);
        for (const int64_t value : list) {
            hash = mix(hash, value);
        }
        const auto [number, is_new] = number_in(shared_.lists, hash);
        if (is_new) {
            tape_.lists.emplace_back(list.begin(), list.end());
        }
        return number;
    }

    Shared &shared_;
    Tape &tape_;
    int64_t rank_;
    Digester digester_;
    RankTape own_;
    Numbering call_numbers_;
    std::unordered_map<uint64_t, Numbering> variants_;
    Sequence sequence_;
    uint64_t sequence_hash_ = hash_factor(0);
    // Messages and bytes, outside motifs and in them.
    std::array<std::pair<int64_t, int64_t>, 2> sent_{};
    int64_t live_requests_ = 0;
    bool waits_for_all_ = false;
};

void read_with_motifs(Lookahead ahead, RankMatcher &matcher, const std::vector<bool> &allowed, RankReader &reader) {
    while (const size_t count = ahead.fill()) {
        const MotifMatch *match = matcher.match(ahead.events(), count);
        const size_t covered = match != nullptr ? match->events.size() : 1;
        const bool as_motif = match != nullptr && allowed[match->line];
        for (size_t place = 0; place < covered; ++place) {
            reader.add(ahead.events()[place], as_motif ? match : nullptr, as_motif ? place : 0);
        }
        ahead.skip(covered);
    }
}

} // namespace

Tape read_tape(const Source &run, const Recogniser &recogniser, const std::vector<bool> &allowed, bool exact,
               const Progress &progress) {
    const int64_t ranks = run.info().ranks;
    const bool with_motifs = std::find(allowed.begin(), allowed.end(), true) != allowed.end();
    Shared shared;
    each_rank(ranks, run.is_thread_safe(), "Reading events", progress, [&](int64_t rank, size_t /*thread*/) {
        try {
            RankReader reader(shared, rank, ranks, exact);
            auto stream = run.events(rank);
            if (with_motifs) {
                read_with_motifs({std::move(stream), std::max<size_t>(recogniser.lookahead(), 1)},
                                 *recogniser.matcher(rank), allowed, reader);
            } else {
                while (const Event *event = stream->next()) {
                    reader.add(*event, nullptr, 0);
                }
            }
            reader.finish();
        } catch (...) {
            const std::lock_guard lock(shared.mutex);
            shared.has_failed = true;
            shared.rank_ended.notify_all();
            throw;
        }
    });
    return std::move(shared.tape);
}

} // namespace motifdeck::extract
