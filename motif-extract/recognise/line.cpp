#include "recognise/line.hpp"

#include <algorithm>

namespace motifdeck::extract::recognise {
namespace {

// Bounds the memory that one line takes.
constexpr size_t most_line_events = size_t{1} << 22U;

bool is_payload(const Binding &binding) { return binding.key == "bytes" || binding.key == "back_bytes"; }

// What the calls of an instance have in common besides their peers and order, as keys for its line.
class Manner {
public:
    // `item` is the place of the event's size in the line's list.
    void add(const Event &event, size_t item, bool payload) {
        if (event.op == Op::wait) {
            flag("polled", event, Flag::polled);
        }
        if (!is_transfer(event.op) || !payload) {
            return;
        }
        const auto note = [&](const char *key, const std::string &word) { lists_[key].emplace(item, word); };
        note("comm", std::to_string(event.comm));
        const char *layouts[] = {"contiguous", "strided", "irregular"};
        note(event.to != none ? "layout" : "recv_layout", layouts[static_cast<size_t>(event.layout)]);
        pieces_ = pieces_ || event.layout != Layout::contiguous;
        if (event.mode != Mode::standard) {
            const char *modes[] = {"standard", "synchronous", "buffered", "ready"};
            words_["mode"] = modes[static_cast<size_t>(event.mode)];
        }
        flag("detached", event, Flag::detached);
        flag("persistent", event, Flag::persistent);
        flag("in_place", event, Flag::in_place);
    }

    // False if there is nothing to add.
    bool write(Candidate &candidate) const {
        const size_t before = candidate.line.args.size();
        const std::string layout = list("layout", "contiguous", "recv_layout");
        const std::string recv_layout = list("recv_layout", "contiguous", "layout");
        const auto add = [&](const char *key, const std::string &text, const std::string &usual) {
            if (text != usual) {
                candidate.line.with(key, text);
            }
        };
        add("comm", list("comm", "0", "comm"), "0");
        add("layout", layout, "contiguous");
        add("recv_layout", recv_layout, layout);
        for (const auto &[key, word] : words_) {
            candidate.line.with(key, word);
        }
        if (pieces_) {
            candidate.open_keys["block"] = candidate.open_keys.at("bytes");
        }
        return candidate.line.args.size() > before;
    }

private:
    void flag(const char *key, const Event &event, Flag which) {
        if (event.has(which)) {
            words_[key] = "yes";
        }
    }

    // One word if all items agree. An item that `key` has not seen comes from `other`, or is `usual`.
    std::string list(const char *key, const std::string &usual, const char *other) const {
        std::map<size_t, std::string> items;
        for (const char *source : {key, other}) {
            if (const auto found = lists_.find(source); found != lists_.end()) {
                items.insert(found->second.begin(), found->second.end());
            }
        }
        if (std::all_of(items.begin(), items.end(), [&](auto &item) { return item.second == items.begin()->second; })) {
            return items.empty() ? usual : items.begin()->second;
        }
        std::string text;
        for (size_t item = 0; item <= items.rbegin()->first; ++item) {
            text += (item == 0 ? "" : ",") + (items.count(item) != 0 ? items.at(item) : usual);
        }
        return text;
    }

    std::map<std::string, std::map<size_t, std::string>> lists_;
    std::map<std::string, std::string> words_;
    bool pieces_ = false;
};

bool resembles_front(const Pattern &pattern, Front &front, int64_t rank) {
    for (size_t index = 0; index < pattern.size(); ++index) {
        const Event *events = front.next(rank, index + 1);
        if (events == nullptr || !pattern.resembles(events, index)) {
            return false;
        }
    }
    return true;
}

} // namespace

std::optional<Line> Line::verify(Candidate candidate, Front &front) {
    Line line;
    // The keys found in the first round change the expansion, which the second round then checks.
    for (bool first = true;; first = false) {
        const Expander expander(candidate, front.ranks());
        Manner manner;
        line.bindings_ = expander.bindings();
        line.patterns_.clear();
        line.events_ = 0;
        for (int64_t rank = 0; rank < front.ranks(); ++rank) {
            std::optional<Pattern> pattern = expander.pattern(rank);
            if (!pattern || (line.events_ += pattern->size()) > most_line_events ||
                !resembles_front(*pattern, front, rank)) {
                return std::nullopt;
            }
            for (size_t index = 0; first && index < pattern->size(); ++index) {
                const Pattern::Step &step = pattern->steps()[index];
                const int32_t item = step.to != none ? step.bytes_item : step.recv_item;
                const Binding size = item == Pattern::unbound ? Binding() : line.bindings_[item];
                manner.add(*front.peek(rank, index), size.item, is_payload(size));
            }
            line.patterns_.push_back(std::move(*pattern));
        }
        if (!first || !manner.write(candidate)) {
            break;
        }
    }
    line.candidate_ = std::move(candidate);
    return line.events_ > 0 && line.is_at(front) ? std::optional(std::move(line)) : std::nullopt;
}

bool Line::is_at(Front &front) const {
    // A checkpoint's ranks must agree on its first file.
    int64_t file = none;
    for (int64_t rank = 0; rank < front.ranks(); ++rank) {
        const Pattern &pattern = patterns_[rank];
        if (pattern.size() == 0) {
            continue;
        }
        const Event *events = front.peek(rank, 0);
        if (events == nullptr || !pattern.resembles(events, 0) ||
            (events = front.next(rank, pattern.size())) == nullptr || !pattern.matches(events)) {
            return false;
        }
        for (size_t index = 0; index < std::min<size_t>(2, pattern.size()); ++index) {
            const Pattern::Step &step = pattern.steps()[index];
            if (step.file_item != Pattern::unbound) {
                if (file != none && file != events[index].file - step.file) {
                    return false;
                }
                file = events[index].file - step.file;
            }
        }
    }
    return true;
}

void Line::observe(Front &front) {
    if (lopsided_ || candidate_.open_keys.count("back_bytes") == 0) {
        return;
    }
    std::vector<int64_t> sizes;
    for (int64_t rank = 0; rank < front.ranks() && !lopsided_; ++rank) {
        sizes.assign(candidate_.open_keys.at("bytes"), none);
        const std::vector<Pattern::Step> &steps = patterns_[rank].steps();
        for (size_t index = 0; index < steps.size(); ++index) {
            const int32_t item = steps[index].bytes_item;
            if (item != Pattern::unbound && is_payload(bindings_[item])) {
                int64_t &size = sizes[bindings_[item].item];
                lopsided_ = lopsided_ || (size != none && size != front.peek(rank, index)->bytes);
                size = front.peek(rank, index)->bytes;
            }
        }
    }
}

std::vector<EventBindings> Line::bindings(int64_t rank) const {
    const auto binding = [&](int32_t item) {
        Binding found = item == Pattern::unbound ? Binding() : bindings_[item];
        return found.key == "back_bytes" && !lopsided_ ? Binding{"bytes", found.item} : found;
    };
    std::vector<EventBindings> events;
    for (const Pattern::Step &step : patterns_[rank].steps()) {
        events.push_back({binding(step.gap_item), binding(step.bytes_item), binding(step.recv_item),
                          binding(step.block_item), binding(step.file_item),
                          step.file_item == Pattern::unbound ? 0 : step.file});
    }
    return events;
}

} // namespace motifdeck::extract::recognise
