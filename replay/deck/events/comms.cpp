#include "deck/events/comms.hpp"

#include "deck/base/error.hpp"
#include "deck/base/random.hpp"

#include <algorithm>

namespace motifdeck {

Group::Group(List ranks) : first_(ranks.empty() ? 0 : ranks[0]), size_(static_cast<int64_t>(ranks.size())) {
    if (ranks.group() != nullptr) {
        table_ = ranks.group()->table_;
        return;
    }
    if (std::adjacent_find(ranks.begin(), ranks.end(), [](int64_t a, int64_t b) { return b != a + 1; }) ==
        ranks.end()) {
        return;
    }
    auto table = std::make_shared<Table>();
    table->ranks.assign(ranks.begin(), ranks.end());
    table->hash = mix(first_, size_);
    for (int64_t index = 0; index < size_; ++index) {
        table->hash = mix(table->hash, ranks[index]);
        table->places.emplace_back(ranks[index], index);
    }
    std::sort(table->places.begin(), table->places.end());
    table_ = std::move(table);
}

int64_t Group::index(int64_t rank) const {
    if (!table_) {
        return rank >= first_ && rank < first_ + size_ ? rank - first_ : none;
    }
    const auto at = std::lower_bound(table_->places.begin(), table_->places.end(), std::pair(rank, int64_t{0}));
    return at != table_->places.end() && at->first == rank ? at->second : none;
}

uint64_t Group::hash() const { return table_ ? table_->hash : mix(first_, size_); }

Comms::Comms(int64_t ranks) : slots_(1) {
    slots_[world].id = 1;
    slots_[world].members = Group(ranks);
}

void Comms::missing(int64_t slot) {
    throw Error("communicator " + std::to_string(slot) + " is used before it is made");
}

void Comms::create(const Event &event) {
    const Comm &parent = (*this)[event.comm];
    Comm made;
    if (event.op == Op::comm_dup) {
        made = parent;
    } else if (event.op == Op::comm_graph) {
        made.members = parent.members;
        made.destinations.assign(event.list.begin(), event.list.end());
        made.sources.assign(event.recv_list.begin(), event.recv_list.end());
    } else {
        made.members = Group(event.list);
        made.remote = Group(event.recv_list);
    }
    // The two sides of an inter-communicator see its groups swapped, and start from different parents.
    // Creations over the members alone are not ordered against those over the parent, so they are counted apart.
    const uint64_t origin = event.op == Op::comm_inter ? 0 : parent.id + (event.op == Op::comm_group ? 1 : 0);
    const uint64_t family = mix(origin, made.members.hash() + made.remote.hash());
    made.id = mix(family, made_so_far_[family]++) | 2U;
    if (event.made >= static_cast<int64_t>(slots_.size())) {
        slots_.resize(event.made + 1);
    }
    slots_[event.made] = std::move(made);
}

} // namespace motifdeck
