#include "importers/otf2/views.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace motifdeck::importers::otf2 {

int64_t Views::access(int64_t rank, uint32_t file, int64_t view, Access access) {
    const auto number = static_cast<int64_t>(answers_.size());
    answers_.push_back(none);
    uses_[file][view].push_back({access, rank, number});
    return number;
}

int64_t Views::sync(int64_t rank, uint32_t file, int64_t file_ranks) {
    syncs_[file].ranks = file_ranks;
    answers_.push_back(0);
    return syncs_[file].by_rank[rank].emplace_back(answers_.size() - 1);
}

int64_t Views::place(Uses first, Uses last, int64_t base) {
    std::vector<Use> by_offset(first, last);
    std::sort(by_offset.begin(), by_offset.end(), [](const Use &a, const Use &b) {
        return std::pair(a.etypes, a.skip_bytes + a.bytes) < std::pair(b.etypes, b.skip_bytes + b.bytes);
    });
    int64_t least = 1;
    int64_t common = 0;
    for (size_t at = 0; at < by_offset.size(); ++at) {
        const Use &use = by_offset[at];
        common = std::gcd(common, use.bytes);
        if (const int64_t room = at + 1 < by_offset.size() ? by_offset[at + 1].etypes - use.etypes : 0; room > 0) {
            least = std::max(least, (use.skip_bytes + use.bytes + room - 1) / room);
        }
    }
    // Every access is of whole etypes. If no such etype parts them, they did overlap.
    int64_t etype_bytes = least <= common ? common : 1;
    for (int64_t factor = 1; least <= common && factor * factor <= common; ++factor) {
        for (const int64_t divisor : {factor, common / factor}) {
            etype_bytes = common % factor == 0 && divisor >= least ? std::min(etype_bytes, divisor) : etype_bytes;
        }
        if (etype_bytes == least) {
            break;
        }
    }
    int64_t end = base;
    for (auto use = first; use != last; ++use) {
        const __int128 offset = __int128{use->etypes} * etype_bytes + base + use->skip_bytes;
        answers_[use->number] = static_cast<int64_t>(std::min<__int128>(offset, most_offset));
        end = std::max(end, answers_[use->number] + use->bytes);
    }
    return end;
}

void Views::finish() {
    for (auto &[file, views] : std::exchange(uses_, {})) {
        int64_t end = 0;
        std::map<int64_t, int64_t> last_ends;
        for (auto &[view, uses] : views) {
            // Ranks are read one after another, so each one's accesses lie together.
            std::vector<Uses> starts;
            std::vector<int64_t> first_offsets;
            for (auto use = uses.begin(); use != uses.end(); ++use) {
                if (use == uses.begin() || use->rank != std::prev(use)->rank) {
                    starts.push_back(use);
                }
                if (use->bytes > 0 && first_offsets.size() < starts.size()) {
                    first_offsets.resize(starts.size(), none);
                    first_offsets.back() = use->etypes;
                }
            }
            first_offsets.erase(std::remove(first_offsets.begin(), first_offsets.end(), none), first_offsets.end());
            std::sort(first_offsets.begin(), first_offsets.end());
            if (std::adjacent_find(first_offsets.begin(), first_offsets.end()) != first_offsets.end()) {
                starts.push_back(uses.end());
                for (size_t part = 0; part + 1 < starts.size(); ++part) {
                    end = place(starts[part], starts[part + 1], end);
                }
            } else {
                const bool begins_at_zero = !first_offsets.empty() && first_offsets[0] == 0;
                end = std::max(end, place(uses.begin(), uses.end(), begins_at_zero ? end : 0));
            }
            for (const Use &use : uses) {
                int64_t &offset = answers_[use.number];
                int64_t &last_end = last_ends.try_emplace(use.rank, none).first->second;
                offset = std::exchange(last_end, offset + use.bytes) == offset ? none : offset;
            }
            log_.omit("file_views_assumed");
        }
    }
    for (const auto &[file, syncs] : syncs_) {
        size_t agreed = static_cast<int64_t>(syncs.by_rank.size()) == syncs.ranks ? SIZE_MAX : 0;
        for (const auto &[rank, numbers] : syncs.by_rank) {
            agreed = std::min(agreed, numbers.size());
        }
        for (const auto &[rank, numbers] : syncs.by_rank) {
            std::for_each_n(numbers.begin(), agreed, [&](int64_t number) { answers_[number] = 1; });
            log_.omit(sync_call, static_cast<int64_t>(numbers.size() - agreed));
        }
    }
}

bool Views::amend(Event &call) const {
    const int64_t answer = answers_[std::exchange(call.made, none)];
    if (call.op == Op::sync) {
        return answer != 0;
    }
    call.offset = answer;
    return true;
}

} // namespace motifdeck::importers::otf2
