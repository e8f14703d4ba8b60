#include "tidy/machine_order.hpp"

#include "deck/base/slots.hpp"
#include "packing.hpp"
#include "tidy/streams.hpp"

#include <algorithm>
#include <set>

namespace motifdeck::extract {
namespace {

// A longer stretch is left as it is, a piece at a time.
constexpr size_t longest_stretch = size_t{1} << 16U;
// A request, its answer, and a way to agree that all are done, twice over.
constexpr size_t most_conversations = 6;

bool is_message_event(const Event &event) {
    return event.op >= Op::send && event.op <= Op::probe && event.count == 0 && !event.has(Flag::cancelled);
}
bool is_blocking_receive(const Event &event) { return event.op == Op::recv && event.request == none; }
bool is_idle(const Event &event) { return event.op == Op::compute || event.op == Op::poll; }

// Works on a stretch of message calls at a time. Within it a request goes by a serial number, which never comes again.
class Settler : public EventStream {
public:
    Settler(std::unique_ptr<EventStream> stream, const Chances &chances, const Sites &lucky)
        : stream_(std::move(stream)), chances_(chances), lucky_(lucky) {}

    const Event *next() override {
        if (given_ == calls_.size() && !read_stretch()) {
            return nullptr;
        }
        OwnedEvent &call = calls_[given_++];
        Event &event = call.event;
        // Requests that were never waited for are now, so the names of their slots are ours to give.
        const auto name = [&](int64_t &serial, bool ends) {
            const auto found = slots_.find(serial);
            serial = found == slots_.end() ? none : found->second;
            if (ends && found != slots_.end()) {
                pool_.release(serial);
                slots_.erase(found);
            }
        };
        if (event.op == Op::wait) {
            std::for_each(call.list.begin(), call.list.end(), [&](int64_t &serial) { name(serial, true); });
            call.list.erase(std::remove(call.list.begin(), call.list.end(), none), call.list.end());
            event.list = call.list;
        } else if (names_request(event)) {
            name(event.handle, event.op == Op::request_free || (event.op == Op::mrecv && event.request == none));
            event.request = event.request == none ? none : event.handle;
        } else if (int64_t &serial = event.op == Op::mprobe ? event.made : event.request; serial != none) {
            const int64_t slot = pool_.take();
            slots_[std::exchange(serial, slot)] = slot;
        }
        return &event;
    }

private:
    using Calls = std::vector<OwnedEvent>;

    static bool names_request(const Event &event) {
        return event.op == Op::mrecv || event.op == Op::pready || event.op == Op::cancel ||
               event.op == Op::request_free;
    }

    void read_ahead() {
        const Event *event = stream_->next();
        if ((has_ahead_ = event != nullptr)) {
            ahead_.assign(*event);
            if (event->op == Op::probe && chances_.ignores_probes(event->site)) {
                make_idle(ahead_);
            } else if (event->op == Op::wait) {
                std::for_each(ahead_.list.begin(), ahead_.list.end(),
                              [&](int64_t &slot) { slot = grown_to(serials_, slot); });
            } else if (names_request(*event)) {
                ahead_.event.handle = grown_to(serials_, event->handle);
            } else if (int64_t &slot = event->op == Op::mprobe ? ahead_.event.made : ahead_.event.request;
                       slot != none) {
                slot = grown_to(serials_, slot) = ++serial_;
            }
        }
    }

    // Reactive calls, other message calls, or one call of another sort.
    bool read_stretch() {
        if (!std::exchange(has_begun_, true)) {
            read_ahead();
        }
        calls_.clear();
        given_ = 0;
        int sort = 0;
        for (std::set<int64_t> open; has_ahead_ && calls_.size() < longest_stretch; read_ahead()) {
            const Event &event = ahead_.event;
            const int own = is_idle(event)                                     ? sort
                            : !is_message_event(event) && event.op != Op::wait ? 1
                            : chances_.reactive.count(event.site) != 0         ? 2
                                                                               : 3;
            if (sort == 1 || (sort != 0 && own != sort) ||
                (sort == 2 && open.empty() && !calls_.empty() && calls_.back().event.op == Op::wait &&
                 !calls_.back().event.has(Flag::polled))) {
                break;
            }
            sort = own;
            if (sort == 2) {
                open.insert(event.request);
                open.erase(none);
                std::for_each(ahead_.list.begin(), ahead_.list.end(), [&](int64_t serial) { open.erase(serial); });
            }
            calls_.push_back(std::move(ahead_));
        }
        if (sort == 2 && !split_conversations()) {
            finish_sends_last();
        } else if (sort == 3) {
            put_off_lucky_tests();
            sort_rows();
        }
        return !calls_.empty();
    }

    static OwnedEvent wait_for(std::vector<int64_t> serials, const Event &like) {
        OwnedEvent wait;
        wait.event.op = Op::wait;
        wait.event.site = like.site;
        wait.event.flags = like.flags & static_cast<uint32_t>(Flag::polled);
        wait.list = std::move(serials);
        return wait;
    }

    // The call stays for its time alone.
    static void make_idle(OwnedEvent &call) {
        const Event old = call.event;
        call.event = Event();
        call.event.gap_ns = old.gap_ns;
        call.event.duration_ns = old.duration_ns;
        call.list.clear();
    }

    void put_off_lucky_tests() {
        for (size_t at = 0; at < calls_.size(); ++at) {
            if (calls_[at].event.op != Op::wait || lucky_.count(calls_[at].event.site) == 0) {
                continue;
            }
            size_t later = at + 1;
            for (; later < calls_.size() && (calls_[later].event.request != none || is_idle(calls_[later].event));) {
                ++later;
            }
            if (later < calls_.size() && calls_[later].event.op == Op::wait) {
                calls_[later].list.insert(calls_[later].list.end(), calls_[at].list.begin(), calls_[at].list.end());
                make_idle(calls_[at]);
            } else {
                calls_[at].event.flags = 0;
            }
        }
    }

    // Each call keeps its place in time, and takes another's request or message.
    void sort_rows() {
        for (size_t first = 0, end = 0; first < calls_.size(); first = std::max(end, first + 1)) {
            const Event &head = calls_[first].event;
            std::vector<size_t> row;
            for (end = first; end < calls_.size() && chances_.varying.count(head.site) != 0; ++end) {
                const Event &event = calls_[end].event;
                if (!is_idle(event) && (event.site != head.site || event.op != head.op ||
                                        (event.op != Op::wait && !is_blocking_receive(event)))) {
                    break;
                }
                row.insert(row.end(), is_idle(event) ? 0 : 1, end);
            }
            if (row.size() > 1 && head.op == Op::wait) {
                std::vector<int64_t> serials;
                for (const size_t at : row) {
                    serials.insert(serials.end(), calls_[at].list.begin(), calls_[at].list.end());
                }
                std::sort(serials.begin(), serials.end());
                auto serial = serials.begin();
                for (const size_t at : row) {
                    // A Waitsome's groups are chance too.
                    const bool one_by_one = serials.size() == row.size();
                    calls_[at].list.assign(serial, one_by_one ? serial + 1 : at == row.back() ? serials.end() : serial);
                    serial += one_by_one ? 1 : 0;
                }
            } else if (row.size() > 1) {
                std::vector<Event> receives;
                std::transform(row.begin(), row.end(), std::back_inserter(receives),
                               [&](size_t at) { return calls_[at].event; });
                std::map<int64_t, int64_t> turns;
                std::multimap<std::pair<int64_t, int64_t>, Event> sorted;
                for (const Event &receive : receives) {
                    sorted.emplace(std::pair(turns[receive.from]++, receive.from), receive);
                }
                auto at = row.begin();
                for (auto &[order, receive] : sorted) {
                    receive.gap_ns = calls_[*at].event.gap_ns;
                    calls_[*at++].event = receive;
                }
            }
        }
    }

    bool split_conversations() {
        std::map<int64_t, Calls> by_tag;
        std::map<int64_t, int64_t> tag_of;
        std::set<std::tuple<int64_t, int64_t, bool>> used;
        for (const OwnedEvent &call : calls_) {
            const Event &event = call.event;
            if (event.op == Op::sendrecv ||
                ((event.sends() || event.receives()) &&
                 !used.emplace(event.tag + event.recv_tag, std::max(event.to, event.from), event.sends()).second)) {
                return false;
            }
            if (is_message_event(event)) {
                by_tag[tag_of[event.request] = event.tag + event.recv_tag];
            }
        }
        if (by_tag.size() > most_conversations || by_tag.empty()) {
            return false;
        }
        Calls ordered;
        for (OwnedEvent &call : calls_) {
            if (call.event.op == Op::wait) {
                for (const int64_t serial : call.list) {
                    const auto tag = tag_of.find(serial);
                    (tag == tag_of.end() ? by_tag.rbegin()->second : by_tag[tag->second])
                        .push_back(wait_for({serial}, call.event));
                }
                make_idle(call);
            }
            (is_idle(call.event) ? ordered : by_tag[call.event.tag + call.event.recv_tag]).push_back(std::move(call));
        }
        for (auto &[tag, calls] : by_tag) {
            settle_conversation(calls);
            std::move(calls.begin(), calls.end(), std::back_inserter(ordered));
        }
        calls_ = std::move(ordered);
        return true;
    }

    // Calls of one sort in a row go in order of peer. A wait for a send goes last, as nothing depends on it.
    static void settle_conversation(Calls &calls) {
        std::set<int64_t> sends;
        std::for_each(calls.begin(), calls.end(),
                      [&](const OwnedEvent &call) { sends.insert(call.event.sends() ? call.event.request : none); });
        const auto is_early = [&](const OwnedEvent &call) {
            return call.event.op != Op::wait || sends.count(call.list[0]) == 0;
        };
        std::stable_partition(calls.begin(), calls.end(), is_early);
        const auto sort_of = [](const Event &event) {
            return std::pair(event.op == Op::probe ? Op::recv : event.op, event.request != none);
        };
        for (auto first = calls.begin(); first != calls.end();) {
            const auto end = std::find_if(first, calls.end(), [&](const OwnedEvent &call) {
                return sort_of(call.event) != sort_of(first->event);
            });
            std::stable_sort(first, end, [](const OwnedEvent &a, const OwnedEvent &b) {
                return std::tie(a.event.to, a.event.from, a.list) < std::tie(b.event.to, b.event.from, b.list);
            });
            first = end;
        }
    }

    void finish_sends_last() {
        std::map<int64_t, std::pair<int64_t, int64_t>> by_peer;
        std::set<int64_t> sends;
        for (const OwnedEvent &call : calls_) {
            if (is_message_event(call.event)) {
                if (call.event.request == none) {
                    return;
                }
                ++(call.event.sends() ? by_peer[call.event.to].first : by_peer[call.event.from].second);
                sends.insert(call.event.sends() ? call.event.request : none);
            }
        }
        sends.erase(none);
        const auto is_even = [&](const auto &peer) {
            return peer.second == std::pair(by_peer.begin()->second.first, by_peer.begin()->second.first);
        };
        if (sends.empty() || !std::all_of(by_peer.begin(), by_peer.end(), is_even)) {
            return;
        }
        // One receive stays open until the first send, which keeps the stretch in one burst.
        std::vector<int64_t> last(sends.begin(), sends.end());
        bool has_sent = false;
        const Event *test = nullptr;
        for (OwnedEvent &call : calls_) {
            has_sent = has_sent || call.event.sends();
            test = call.event.op == Op::wait ? &call.event : test;
            call.list.erase(std::remove_if(call.list.begin(), call.list.end(),
                                           [&](int64_t serial) { return sends.count(serial) != 0; }),
                            call.list.end());
            if (!has_sent && call.list.size() > 1 && last.size() == sends.size()) {
                last.push_back(call.list.back());
                call.list.pop_back();
            }
        }
        calls_.push_back(wait_for(std::move(last), test != nullptr ? *test : Event()));
    }

    std::unique_ptr<EventStream> stream_;
    const Chances &chances_;
    const Sites &lucky_;
    OwnedEvent ahead_;
    bool has_begun_ = false;
    bool has_ahead_ = false;
    // By the recorded slot.
    std::vector<int64_t> serials_;
    int64_t serial_ = 0;
    Calls calls_;
    size_t given_ = 0;
    std::unordered_map<int64_t, int64_t> slots_;
    SlotPool pool_;
};

} // namespace

void Chances::merge(const Chances &other) {
    for (const auto member : site_sets) {
        (this->*member).insert((other.*member).begin(), (other.*member).end());
    }
    for (const auto &[site, tests] : other.tested_at) {
        tested_at[site].insert(tests.begin(), tests.end());
    }
}

Sites Chances::lucky_tests() const {
    Sites lucky;
    for (const auto &[site, tests] : tested_at) {
        for (const uint32_t test : tests) {
            if (waited.count(site) != 0 && spinning.count(test) == 0 && reactive.count(test) == 0) {
                lucky.insert(test);
            }
        }
    }
    return lucky;
}

void ChanceWatcher::end_row() {
    if (row_calls_ > 1 && orders_.try_emplace(mix(row_set_, row_site_), row_order_).first->second != row_order_) {
        chances.varying.insert(row_site_);
    }
    row_calls_ = 0;
    row_order_ = row_set_ = 0;
}

void ChanceWatcher::follow_probes(const Event *event) {
    if (probed_at_ != 0 && (event == nullptr || event->op != Op::compute)) {
        if (event == nullptr || (event->op != Op::poll && (event->op != Op::wait || !event->has(Flag::polled)))) {
            chances.heeded.insert(probed_at_);
        }
        probed_at_ = 0;
    }
    if (event != nullptr && event->op == Op::probe && event->has(Flag::polled) && event->site != 0) {
        chances.probing.insert(probed_at_ = event->site);
    }
}

void ChanceWatcher::follow(const Event *event) {
    follow_probes(event);
    if (event != nullptr && is_idle(*event)) {
        has_spun_ = has_spun_ || (event->op == Op::poll && !event->has(Flag::aside));
        return;
    }
    const bool is_wait = event != nullptr && event->op == Op::wait;
    if (row_calls_ > 0 && (event == nullptr || event->site != row_site_ || !(is_wait || is_blocking_receive(*event)))) {
        end_row();
    }
    const bool is_message = is_wait || (event != nullptr && is_message_event(*event));
    if (is_message && event->site != 0) {
        const bool is_test = event->has(Flag::polled);
        const auto add_to_row = [&](int64_t which) {
            row_site_ = event->site;
            row_order_ = chain(row_order_, which);
            row_set_ += chain(0, which);
        };
        for (const int64_t slot : is_wait ? event->list : List()) {
            const Request &request = grown_to(requests_, slot);
            add_to_row(posted_ - request.serial);
            if (is_test) {
                chances.tested_at[request.site].insert(event->site);
            } else if (std::exchange(last_waited_, request.site) != request.site) {
                chances.waited.insert(request.site);
            }
            --open_;
        }
        if (is_blocking_receive(*event)) {
            add_to_row(event->from);
        }
        row_calls_ += is_wait || is_blocking_receive(*event) ? 1 : 0;
        if (event->request != none) {
            grown_to(requests_, event->request) = {event->site, ++posted_};
            ++open_;
        }
        if (is_test && has_spun_) {
            chances.spinning.insert(event->site);
        }
        if (burst_sites_.size() < longest_stretch && (burst_sites_.empty() || burst_sites_.back() != event->site)) {
            burst_sites_.push_back(event->site);
        }
        reactions_ += event->sends() && std::exchange(has_tested_, false) ? 1 : 0;
        has_tested_ = has_tested_ || is_test;
    }
    has_spun_ = false;
    if (!is_message || open_ <= 0) {
        if (reactions_ >= 2) {
            chances.reactive.insert(burst_sites_.begin(), burst_sites_.end());
        }
        burst_sites_.clear();
        reactions_ = 0;
        open_ = 0;
        has_tested_ = false;
    }
}

std::shared_ptr<const Source> without_machine_order(std::shared_ptr<const Source> run, const Chances &chances) {
    return std::make_shared<Filtered>(
        std::move(run), [chances, lucky = chances.lucky_tests()](std::unique_ptr<EventStream> stream, int64_t) {
            return std::make_unique<Settler>(std::move(stream), chances, lucky);
        });
}

} // namespace motifdeck::extract
