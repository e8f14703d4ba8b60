#include "tidy/filters.hpp"

#include "deck/base/limits.hpp"
#include "tidy/streams.hpp"

#include <set>

namespace motifdeck::extract {
namespace {

// Lets `edit` change each event, or drop it by returning false; and then adds some.
class Edited : public EventStream {
public:
    using Edit = std::function<bool(Event &event, int64_t index)>;
    Edited(std::unique_ptr<EventStream> stream, Edit edit, std::vector<Event> more = {})
        : stream_(std::move(stream)), edit_(std::move(edit)), more_(std::move(more)) {}

    const Event *next() override {
        for (const Event *event = nullptr; stream_ && (event = stream_->next()) != nullptr;) {
            if (event_ = *event; edit_(event_, index_++)) {
                return &event_;
            }
        }
        stream_.reset();
        return added_ < more_.size() ? &more_[added_++] : nullptr;
    }

private:
    std::unique_ptr<EventStream> stream_;
    Edit edit_;
    std::vector<Event> more_;
    Event event_;
    int64_t index_ = 0;
    size_t added_ = 0;
};

// The calls before `first` that make something that is still there then. Communicators all stay, as a later one may
// descend from any.
std::set<int64_t> makers_before(EventStream &stream, int64_t first) {
    std::set<int64_t> makers;
    std::map<std::pair<bool, int64_t>, int64_t> open;
    const Event *event = nullptr;
    for (int64_t index = 0; index < first && (event = stream.next()) != nullptr; ++index) {
        if (makes_comm(event->op) || event->op == Op::comm_free) {
            makers.insert(index);
        } else if (event->op == Op::open || event->op == Op::win_create) {
            open[{event->op == Op::open, event->made}] = index;
        } else if (event->op == Op::close || event->op == Op::win_free) {
            open.erase({event->op == Op::close, event->handle});
        }
    }
    std::for_each(open.begin(), open.end(), [&](const auto &slot) { makers.insert(slot.second); });
    return makers;
}

} // namespace

std::shared_ptr<const Source> without_io(std::shared_ptr<const Source> run) {
    return std::make_shared<Filtered>(std::move(run), [](std::unique_ptr<EventStream> stream, int64_t) {
        return std::make_unique<Edited>(std::move(stream), [](Event &event, int64_t) {
            const Event old = event;
            if (is_io(old.op)) {
                event = Event();
                event.gap_ns = old.gap_ns;
                event.duration_ns = old.duration_ns;
                event.thread = old.thread;
            }
            return old.worker == 0;
        });
    });
}

std::shared_ptr<const Source> stretch_of(const std::shared_ptr<const Source> &run,
                                         std::vector<std::pair<int64_t, int64_t>> calls) {
    const auto cut = std::make_shared<Filtered>(
        run, [run, calls = std::move(calls)](std::unique_ptr<EventStream> stream, int64_t rank) {
            const std::pair<int64_t, int64_t> range = calls[rank];
            return std::make_unique<Edited>(
                std::move(stream),
                [range, makers = makers_before(*run->events(rank), range.first)](Event &event, int64_t index) {
                    if (index < range.first) {
                        event.gap_ns = 0;
                        event.request = none;
                    }
                    return index < range.first ? makers.count(index) != 0 : index < range.second;
                });
        });
    cut->about.complete = false;
    return cut;
}

std::shared_ptr<const Source> with_strays_received(std::shared_ptr<const Source> run, const Findings &findings) {
    // Tidying gives it a small number again.
    constexpr int64_t stray_tag = max_tag;
    std::vector<std::set<int64_t>> strays(run->info().ranks);
    std::vector<std::vector<Event>> receives(strays.size());
    for (int64_t rank = 0; rank < run->info().ranks; ++rank) {
        const std::map<int64_t, Amendment> &amendments = findings.amendments[rank];
        const auto stream = amendments.empty() ? nullptr : run->events(rank);
        const Event *event = nullptr;
        for (int64_t index = 0; stream && (event = stream->next()) != nullptr; ++index) {
            const auto amendment = amendments.find(index);
            if (amendment != amendments.end() && amendment->second.dropped && event->op == Op::send && event->sends()) {
                strays[rank].insert(index);
                Event &receive = receives[event->to].emplace_back();
                receive.op = Op::recv;
                receive.from = rank;
                receive.recv_tag = stray_tag;
                receive.recv_bytes = event->bytes;
            }
        }
    }
    return std::make_shared<Filtered>(std::move(run),
                                      [strays, receives](std::unique_ptr<EventStream> stream, int64_t rank) {
                                          const auto redirect = [&own = strays[rank]](Event &event, int64_t index) {
                                              if (own.count(index) != 0) {
                                                  event.comm = world;
                                                  event.tag = stray_tag;
                                                  event.set(Flag::detached);
                                              }
                                              return true;
                                          };
                                          return std::make_unique<Edited>(std::move(stream), redirect, receives[rank]);
                                      });
}

} // namespace motifdeck::extract
