#include "recognise/walk.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace motifdeck::extract::recognise {

using library::Call;
using library::Pass;

bool Style::has(Call call) const {
    return std::any_of(passes.begin(), passes.end(),
                       [&](const Pass &pass) { return std::count(pass.begin(), pass.end(), call) != 0; });
}

const std::vector<Style> &styles() {
    static const std::vector<Style> all = [] {
        std::vector<std::string> texts = {"sendrecv"};
        for (const char *waits :
             {"wait", "wait_recvs,wait_sends", "wait_sends,wait_recvs", "wait_recv,wait_send", "wait_send,wait_recv",
              "wait_recv,wait_sends", "wait_sends,wait_recv", "wait_recv+wait_send", "wait_send+wait_recv"}) {
            for (const std::string posts : {"irecv,isend,", "irecv+isend,", "isend,irecv,", "isend+irecv,"}) {
                texts.push_back(posts + waits);
            }
        }
        library::append(texts, {"irecv+send+wait", "irecv+isend+wait", "isend+irecv+wait", "isend+recv+wait",
                                "irecv+isend+wait_recv+wait_send", "irecv+isend+wait_send+wait_recv", "irecv,send,wait",
                                "irecv,send,wait_recv", "irecv+send,wait", "irecv+send,wait_recv",
                                "irecv,send+wait_recv", "isend,recv,wait", "isend,recv,wait_send", "isend+recv,wait",
                                "send,recv", "send+recv", "evenodd"});
        std::vector<Style> list;
        const auto add = [&](const std::string &text, bool sweeps) {
            list.push_back({text, library::parse_calls(text), sweeps});
        };
        for (const std::string &text : texts) {
            add(text, false);
        }
        for (const std::string receives : {"recv,", "irecv,wait,", "irecv+wait,", "irecv,wait_recv,"}) {
            for (const char *sends : {"send", "isend,wait", "isend+wait", "isend,wait_send"}) {
                add(receives + sends, true);
            }
        }
        add("recv+send", false);
        // Counts before a Sendrecv would look like any two exchanges in a row.
        for (const char *counts : {"counts+", "counts,"}) {
            for (const char *text :
                 {"irecv+send+wait", "irecv+isend+wait", "irecv,isend,wait", "irecv+isend,wait", "irecv,send,wait"}) {
                add(counts + std::string(text), false);
            }
        }
        return list;
    }();
    return all;
}

bool Walk::could_add_leg(const Pass &pass, const Partners &partners) const {
    const bool sends = pass[0] == Call::isend || pass[0] == Call::send;
    const bool receives = pass[0] == Call::irecv || pass[0] == Call::recv;
    const int64_t to = receives ? none : partners.to;
    const int64_t from = sends ? none : partners.from;
    if (to == none && from == none) {
        return true;
    }
    const Event *event = front_->peek(rank_, at_);
    return event != nullptr && ((to != none && event->to == to) || (from != none && event->from == from));
}

bool Walk::add_leg(const Pass &pass, const Partners &partners) {
    legs_.push_back({partners});
    return std::all_of(pass.begin(), pass.end(), [&](Call step) { return call(step, legs_.back()); });
}

bool Walk::finish_stage(const std::vector<Pass> &passes) {
    for (size_t at = 1; at < passes.size(); ++at) {
        for (size_t leg = 0; leg < (passes[at][0] >= Call::wait_recvs ? 1 : legs_.size()); ++leg) {
            for (const Call step : passes[at]) {
                if (!legs_.empty() && !call(step, legs_[leg])) {
                    return false;
                }
            }
        }
    }
    legs_.clear();
    first_open_ = 0;
    return true;
}

bool Walk::stage(const std::vector<Pass> &passes, const std::vector<Partners> &legs) {
    return std::all_of(legs.begin(), legs.end(), [&](const Partners &leg) { return add_leg(passes[0], leg); }) &&
           finish_stage(passes);
}

bool Walk::call(Call step, OpenLeg &leg) {
    const auto [to, from, sends_first] = leg.partners;
    switch (step) {
    case Call::irecv:
        first_open_ = std::min<size_t>(first_open_, &leg - legs_.data());
        return transfer(Op::recv, none, from, &leg.recv_request);
    case Call::isend:
        first_open_ = std::min<size_t>(first_open_, &leg - legs_.data());
        return transfer(Op::send, to, none, &leg.send_request);
    case Call::recv:
        return transfer(Op::recv, none, from, nullptr);
    case Call::send:
        return transfer(Op::send, to, none, nullptr);
    case Call::evenodd:
        if (to != rank_) {
            return call(sends_first ? Call::send : Call::recv, leg) && call(sends_first ? Call::recv : Call::send, leg);
        }
        [[fallthrough]];
    case Call::counts:
    case Call::sendrecv:
        return transfer(Op::sendrecv, to, from, nullptr);
    case Call::wait:
        return wait(legs_.data() + first_open_, legs_.size() - first_open_, true, true) &&
               (first_open_ = legs_.size()) > 0;
    case Call::wait_recv:
    case Call::wait_send:
        return wait(&leg, 1, step == Call::wait_send, step == Call::wait_recv);
    case Call::wait_recvs:
    case Call::wait_sends:
        return wait(legs_.data(), legs_.size(), step == Call::wait_sends, step == Call::wait_recvs);
    }
    return false;
}

bool Walk::transfer(Op op, int64_t to, int64_t from, int64_t *request) {
    if (to == none && from == none) {
        return true;
    }
    const Event *event = front_->peek(rank_, at_++);
    if (event == nullptr || event->op != op || event->to != to || event->from != from ||
        (event->request != none) != (request != nullptr)) {
        return false;
    }
    if (request != nullptr) {
        *request = event->request;
    }
    return true;
}

// The count and the sum stand for the set; the expansion's check is exact.
bool Walk::wait(OpenLeg *first, size_t legs, bool sends, bool receives) {
    size_t count = 0;
    int64_t sum = 0;
    for (OpenLeg *leg = first; leg != first + legs; ++leg) {
        for (int64_t *request : {sends ? &leg->send_request : nullptr, receives ? &leg->recv_request : nullptr}) {
            if (request != nullptr && *request != none) {
                ++count;
                sum += std::exchange(*request, none);
            }
        }
    }
    if (count == 0) {
        return true;
    }
    const Event *event = front_->peek(rank_, at_++);
    return event != nullptr && event->op == Op::wait && event->list.size() == count &&
           std::accumulate(event->list.begin(), event->list.end(), int64_t{0}) == sum;
}

} // namespace motifdeck::extract::recognise
