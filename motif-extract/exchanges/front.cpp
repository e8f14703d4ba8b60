#include "exchanges/front.hpp"

namespace motifdeck::extract {
namespace {

// Bursts that a closed set may take from one rank although they bring it no nearer to closing.
constexpr uint32_t most_unrelated_bursts = 64;

uint64_t channel_hash(int64_t rank, const Burst::Use &use, uint64_t comm, int64_t tag) {
    const int64_t peer = rank + use.offset;
    return chain(chain(comm + tag * hash_factor(1), use.sent > 0 ? rank : peer), use.sent > 0 ? peer : rank);
}

uint64_t channel_hash(int64_t rank, const Burst::Use &use) { return channel_hash(rank, use, use.comm, use.tag); }

int64_t count_in(const ByHash<int64_t> &counts, uint64_t key) {
    const auto found = counts.find(key);
    return found == counts.end() ? 0 : found->second;
}

void add_count(ByHash<int64_t> &counts, uint64_t key, int64_t more) {
    if ((counts[key] += more) == 0) {
        counts.erase(key);
    }
}

} // namespace

Front::Front(const Tape &tape) : tape_(tape), at_(tape.size()), ahead_(tape.size()), has_passed_(tape.size()) {
    for (int64_t rank = 0; rank < tape.size(); ++rank) {
        hash_ += has_ended(rank) ? 0 : mix(rank, peek(rank)->number);
        pass_local(rank);
    }
}

void Front::add(int64_t rank) {
    added_.emplace_back(rank, peek(rank));
    ++ahead_[rank];
}

void Front::undo(size_t keep) {
    for (; added_.size() > keep; added_.pop_back()) {
        --ahead_[added_.back().first];
    }
}

Front::Outcome Front::close_collective(int64_t rank) {
    const Comm &comm = peek(rank)->actions[0]->comm;
    if (count_in(owed_, chain(comm.id, rank)) > 0) {
        return {Outcome::Is::plain, rank};
    }
    for (int64_t place = 0; place < comm.members.size(); ++place) {
        const int64_t member = comm.members[place];
        const Burst *next = peek(member);
        if (next == nullptr || next->is != Burst::Is::collective || next->actions[0]->comm.id != comm.id ||
            is_in_step(member) || (!owed_.empty() && count_in(owed_, chain(comm.id, member)) > 0)) {
            return {Outcome::Is::waits, member};
        }
    }
    for (int64_t place = 0; place < comm.members.size(); ++place) {
        add(comm.members[place]);
    }
    return {Outcome::Is::closed, rank};
}

Front::Outcome Front::close(int64_t rank, bool force, size_t most) {
    if (peek(rank)->is == Burst::Is::collective) {
        return close_collective(rank);
    }
    const size_t start = added_.size();
    const auto fail = [&](Outcome::Is is, int64_t at) {
        undo(start);
        return Outcome{is, at};
    };
    ByHash<int64_t> open;
    ByHash<uint32_t> unrelated;
    // A channel that may be open, and the rank that would have to close it if its count has this sign.
    struct Need {
        uint64_t channel;
        int64_t rank;
        int64_t sign;
    };
    std::vector<Need> needs;
    for (int64_t next = rank; next != none;) {
        const Burst *burst = peek(next);
        if (burst == nullptr || burst->is != Burst::Is::messages || added_.size() - start == most) {
            return fail(Outcome::Is::waits, next);
        }
        const auto closes = [&](const Burst::Use &use) {
            return count_in(open, channel_hash(next, use)) * use.sent < 0;
        };
        if (added_.size() > start && std::none_of(burst->uses.begin(), burst->uses.end(), closes)) {
            const auto is_own = [&](const auto &taken) { return taken.first == next; };
            if (!(force || (is_in_step(next) && std::any_of(added_.rbegin(), added_.rend() - start, is_own))) ||
                ++unrelated[mix(next, 0)] > most_unrelated_bursts) {
                return fail(Outcome::Is::waits, next);
            }
        }
        for (const Burst::Use &use : burst->uses) {
            const uint64_t channel = channel_hash(next, use);
            // A motif's messages have tag 0 on the whole job, so plain ones must not be on their way there either.
            if (!unmatched_.empty() &&
                (unmatched_.count(channel) != 0 || unmatched_.count(channel_hash(next, use, 1, 0)) != 0)) {
                const bool meets_plain = count_in(unmatched_, channel) * use.sent < 0;
                return meets_plain ? fail(Outcome::Is::plain, next) : fail(Outcome::Is::waits, next + use.offset);
            }
            add_count(open, channel, use.sent);
            needs.push_back({channel, next + use.offset, use.sent > 0 ? 1 : -1});
        }
        add(next);
        while (!needs.empty() && count_in(open, needs.back().channel) * needs.back().sign <= 0) {
            needs.pop_back();
        }
        next = needs.empty() ? none : needs.back().rank;
    }
    return {Outcome::Is::closed, rank};
}

Parts Front::parts() const {
    auto sorted = added_;
    std::stable_sort(sorted.begin(), sorted.end(), [](const auto &a, const auto &b) { return a.first < b.first; });
    Parts parts;
    for (const auto &[rank, burst] : sorted) {
        parts.add(rank, burst->number);
    }
    return parts;
}

bool Front::has_next(const Parts &parts) const {
    for (size_t at = 0; at < parts.size(); ++at) {
        const Parts::Part part = parts[at];
        const std::vector<TapeEntry> &entries = tape_.ranks[part.rank].entries;
        if (at_[part.rank] + part.size() > entries.size() ||
            !std::equal(part.begin(), part.end(), entries.data() + at_[part.rank],
                        [](Id burst, const TapeEntry &entry) { return burst == entry.burst; })) {
            return false;
        }
    }
    return true;
}

Front::Taken Front::take(const Parts &parts, std::vector<std::vector<bool>> &is_shared) {
    Taken taken;
    for (size_t at = 0; at < parts.size(); ++at) {
        const Parts::Part part = parts[at];
        for (size_t entry = at_[part.rank]; entry < at_[part.rank] + part.size(); ++entry) {
            is_shared[part.rank][entry] = true;
            taken.sizes += static_cast<uint32_t>(chain(part.rank, tape_.ranks[part.rank].entries[entry].sizes));
            taken.bytes += tape_.ranks[part.rank].entries[entry].bytes;
        }
        taken.follows_gap = taken.follows_gap || has_passed_[part.rank];
        has_passed_[part.rank] = false;
        move(part.rank, part.size());
        pass_local(part.rank);
    }
    return taken;
}

void Front::move(int64_t rank, size_t bursts) {
    const std::vector<TapeEntry> &entries = tape_.ranks[rank].entries;
    hash_ -= mix(rank, entries[at_[rank]].burst);
    at_[rank] += bursts;
    hash_ += has_ended(rank) ? 0 : mix(rank, entries[at_[rank]].burst);
}

void Front::note_unshared(int64_t rank, const Burst &burst) {
    for (const Burst::Use &use : burst.uses) {
        add_count(unmatched_, channel_hash(rank, use), use.sent);
        hash_ += channel_hash(rank, use) * use.sent;
    }
    if (burst.is == Burst::Is::collective) {
        const Comm &comm = burst.actions[0]->comm;
        const auto owe = [&](int64_t member, int64_t more) {
            add_count(owed_, chain(comm.id, member), more);
            hash_ += chain(comm.id, member) * more;
        };
        if (count_in(owed_, chain(comm.id, rank)) == 0) {
            for (int64_t place = 0; place < comm.members.size(); ++place) {
                owe(comm.members[place], 1);
            }
        }
        owe(rank, -1);
    }
    has_passed_[rank] = true;
    move(rank, 1);
}

void Front::pass_local(int64_t rank) {
    for (const Burst *next = nullptr; (next = peek(rank)) != nullptr && next->is == Burst::Is::local;) {
        note_unshared(rank, *next);
    }
}

void Front::pass(int64_t rank) {
    note_unshared(rank, *peek(rank));
    pass_local(rank);
}

} // namespace motifdeck::extract
