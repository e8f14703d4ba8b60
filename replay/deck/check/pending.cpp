#include "deck/check/pending.hpp"

namespace motifdeck {

void PendingQueue::push(Pending &call) {
    call.queue = this;
    call.before = back_;
    call.after = nullptr;
    (back_ != nullptr ? back_->after : front_) = &call;
    back_ = &call;
}

void PendingQueue::remove(Pending &call) {
    (call.before != nullptr ? call.before->after : front_) = call.after;
    (call.after != nullptr ? call.after->before : back_) = call.before;
}

PendingQueue &Channel::queue(int64_t tag) {
    if (tag != usual_tag_ && (!usual_.empty() || (!others_.empty() && others_.count(tag) != 0))) {
        return others_[tag];
    }
    usual_tag_ = tag;
    return usual_;
}

void Channel::tidy(int64_t tag) {
    if (const auto found = others_.empty() ? others_.end() : others_.find(tag);
        found != others_.end() && found->second.empty()) {
        others_.erase(found);
    }
}

void Channel::note_match(int64_t sent_place, int64_t posted_place) {
    Matches *last = matches.empty() ? nullptr : &matches.back();
    if (last != nullptr && last->sent + last->length == sent_place && last->posted + last->length == posted_place) {
        ++last->length;
    } else {
        matches.push_back({sent_place, posted_place, 1});
    }
}

} // namespace motifdeck
