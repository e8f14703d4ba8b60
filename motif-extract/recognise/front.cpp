#include "recognise/front.hpp"

#include "deck/random.hpp"

namespace motifdeck::extract::recognise {
namespace {

uint64_t front_channel(int64_t sender, int64_t receiver, int64_t tag) { return mix(mix(sender, receiver), tag); }

bool may_begin_motif(const Event &event) {
    return is_transfer(event.op) || event.op == Op::open || event.op == Op::comm_group;
}

} // namespace

Front::Front(const Source &run) {
    ranks_.reserve(run.info().ranks);
    for (int64_t rank = 0; rank < run.info().ranks; ++rank) {
        ranks_.push_back({run.events(rank), Comms(run.info().ranks)});
    }
}

bool Front::fill(Rank &state, size_t ahead) {
    if (ahead >= longest_instance) {
        return false;
    }
    if (state.at >= 32 && 2 * state.at >= state.window.size()) {
        for (size_t index = 0; index < state.at; ++index) {
            const Event &old = state.window[index];
            for (int lists = (old.list.empty() ? 0 : 1) + (old.recv_list.empty() ? 0 : 1); lists > 0; --lists) {
                state.lists.pop_front();
            }
        }
        state.window.erase(state.window.begin(), state.window.begin() + static_cast<ptrdiff_t>(state.at));
        state.at = 0;
    }
    while (state.stream && state.window.size() <= state.at + ahead) {
        const Event *event = state.stream->next();
        if (event == nullptr) {
            state.stream.reset();
            break;
        }
        Event &kept = state.window.emplace_back(*event);
        for (List *list : {&kept.list, &kept.recv_list}) {
            // A vector collective's sizes are long, and of no use here.
            const bool needed = !list->empty() && !is_collective(kept.op);
            *list = needed ? List(state.lists.emplace_back(list->begin(), list->end())) : List();
        }
    }
    return state.at + ahead < state.window.size();
}

void Front::advance(int64_t rank, size_t count) {
    Rank &state = ranks_[rank];
    for (size_t index = 0; index < count; ++index) {
        state.comms.follow(state.window[state.at++]);
    }
    state.position += static_cast<int64_t>(count);
    passed_ += static_cast<int64_t>(count);
}

void Front::skip(int64_t rank) {
    const Event &event = *peek(rank, 0);
    const auto add = [&](uint64_t channel, int64_t change) {
        if ((balance_[channel] += change) == 0) {
            balance_.erase(channel);
        }
    };
    if (event.sends()) {
        add(front_channel(rank, event.to, event.tag), 1);
    }
    if (event.receives()) {
        add(front_channel(event.from, rank, event.recv_tag), -1);
    }
    advance(rank, 1);
}

bool Front::owed(int64_t rank, const Event &event) const {
    const auto balance = [&](uint64_t channel) {
        const auto found = balance_.find(channel);
        return found == balance_.end() ? 0 : found->second;
    };
    return !balance_.empty() && ((event.sends() && balance(front_channel(rank, event.to, event.tag)) < 0) ||
                                 (event.receives() && balance(front_channel(event.from, rank, event.recv_tag)) > 0));
}

bool Front::joins_all(int64_t rank, const Event &event) const {
    const bool joint = (is_collective(event.op) && event.request == none) || event.op == Op::comm_split;
    return joint && comm(rank, event.comm).members.size() == ranks();
}

const std::vector<int64_t> &Front::settle(int64_t limit) {
    for (bool again = true; again;) {
        again = false;
        ready_.clear();
        for (int64_t rank = 0; rank < ranks(); ++rank) {
            while (position(rank) < limit) {
                const Event *event = peek(rank, 0);
                if (event == nullptr || joins_all(rank, *event)) {
                    break;
                }
                if (may_begin_motif(*event) && !owed(rank, *event)) {
                    ready_.push_back(rank);
                    break;
                }
                // A Sendrecv that pays one debt may make another, for a rank already visited.
                again = again || event->op == Op::sendrecv;
                skip(rank);
            }
        }
    }
    return ready_;
}

bool Front::pass_collective(int64_t limit) {
    const int64_t before = passed_;
    for (int64_t rank = 0; rank < ranks(); ++rank) {
        advance(rank, position(rank) < limit && peek(rank, 0) != nullptr ? 1 : 0);
    }
    return passed_ > before;
}

} // namespace motifdeck::extract::recognise
