#include "tidy/renumbering.hpp"

#include <algorithm>

namespace motifdeck::extract {

NamedSlots *Renumbering::slots_of_handle(Op op) {
    if (op == Op::mrecv || op == Op::pready || op == Op::cancel || op == Op::request_free) {
        return &requests_;
    }
    if (is_one_sided(op) && op != Op::win_create) {
        return &windows_;
    }
    return is_io(op) ? &files_ : nullptr;
}

bool Renumbering::apply_wait(Event &event) {
    waited_.clear();
    for (const int64_t name : event.list) {
        if (const int64_t slot = requests_.find(false, name); slot != none) {
            waited_.push_back(slot);
            requests_.release(slot);
            if (!unready_.empty()) {
                unready_.erase(slot);
            }
        }
    }
    if (!std::is_sorted(waited_.begin(), waited_.end())) {
        std::sort(waited_.begin(), waited_.end());
    }
    event.list = waited_;
    return !waited_.empty();
}

bool Renumbering::apply(Event &event) {
    if (event.op == Op::wait) {
        return apply_wait(event);
    }
    if (event.comm != world && (event.comm = comms_.find(false, event.comm)) == none) {
        return false;
    }
    NamedSlots *handles = event.handle == none && is_io(event.op) ? nullptr : slots_of_handle(event.op);
    if (handles != nullptr && (event.handle = handles->find(false, event.handle)) == none) {
        return false;
    }
    if (event.request != none) {
        event.request = event.op == Op::mrecv ? event.handle : requests_.make(false, event.request);
    }
    if (event.made != none && event.op != Op::rename) {
        NamedSlots &made = event.op == Op::mprobe       ? requests_
                           : event.op == Op::open       ? files_
                           : event.op == Op::win_create ? windows_
                                                        : comms_;
        event.made = made.make(false, event.made);
    }
    switch (event.op) {
    case Op::send:
        if (event.count > 0 && event.request != none) {
            unready_[event.request].assign(event.count, true);
        }
        break;
    case Op::pready: {
        std::vector<bool> &parts = unready_[event.handle];
        const auto place = [&](int64_t part) { return parts.begin() + std::clamp<int64_t>(part, 0, parts.size()); };
        std::fill(place(event.offset), place(event.offset + event.count), false);
        break;
    }
    case Op::mprobe:
        probed_.insert(event.made);
        break;
    case Op::mrecv:
        probed_.erase(event.handle);
        if (event.request == none) {
            requests_.release(event.handle);
        }
        break;
    case Op::lock:
        locks_.emplace(event.handle, event.to);
        break;
    case Op::unlock:
        locks_.erase({event.handle, event.to});
        break;
    case Op::comm_free:
        comms_.release(event.comm);
        break;
    case Op::request_free:
    case Op::win_free:
    case Op::close:
        handles->release(event.handle);
        break;
    default:
        break;
    }
    return true;
}

bool Renumbering::finish(Event &event) {
    event = Event();
    if (!probed_.empty()) {
        event.op = Op::mrecv;
        event.handle = probed_.extract(probed_.begin()).value();
        requests_.release(event.handle);
        return true;
    }
    for (auto &[request, parts] : unready_) {
        const auto first = std::find(parts.begin(), parts.end(), true);
        const auto last = std::find(first, parts.end(), false);
        if (first != last) {
            std::fill(first, last, false);
            event.op = Op::pready;
            event.handle = request;
            event.offset = first - parts.begin();
            event.count = last - first;
            return true;
        }
    }
    if (requests_.live() > 0) {
        waited_.clear();
        requests_.list(false, waited_);
        for (const int64_t slot : waited_) {
            requests_.release(slot);
        }
        event.op = Op::wait;
        event.list = waited_;
        return true;
    }
    if (!locks_.empty()) {
        event.op = Op::unlock;
        std::tie(event.handle, event.to) = locks_.extract(locks_.begin()).value();
        return true;
    }
    return false;
}

} // namespace motifdeck::extract
