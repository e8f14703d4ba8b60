#include "recognise/pattern.hpp"

#include "deck/error.hpp"
#include "deck/expand.hpp"
#include "deck/motif.hpp"
#include "deck/motifs/families.hpp"
#include "deck/random.hpp"
#include "recognise/front.hpp"

#include <algorithm>

namespace motifdeck::extract::recognise {
namespace {

// Item n stands as (first_telltale + n) * telltale_step, which leaves room for a rank to be added to a file.
constexpr int64_t telltale_step = int64_t{1} << 25U;
constexpr int64_t first_telltale = 20011;
constexpr int candidate_line = 2;

uint64_t manner_of(const Event &event) {
    return uint64_t{event.flags} << 32U | static_cast<uint64_t>(event.mode) << 24U |
           static_cast<uint64_t>(event.layout) << 16U | static_cast<uint64_t>(event.api) << 8U |
           static_cast<uint64_t>(event.access);
}

uint64_t other_fields(const Event &event) {
    if (event.op == Op::wait || is_transfer(event.op)) {
        return event.count;
    }
    uint64_t hash = mix(mix(mix(event.offset, event.count), event.stride), event.recv_list.size());
    for (const int64_t member : event.list) {
        hash = mix(hash, member);
    }
    return hash;
}

// The highest slot that a key names, or -1.
int64_t highest_slot(const Statement &line, const char *key) {
    int64_t highest = -1;
    if (const std::string *text = line.find(key)) {
        for (const std::string &item : library::split_words(*text, ',')) {
            highest = std::max<int64_t>(highest, std::stoll(item));
        }
    }
    return highest;
}

// Makes communicators and opens files, so that each name on the line is the slot of that number.
std::vector<Statement> slots_for(const Statement &line) {
    std::vector<Statement> body;
    for (int64_t slot = 1; slot <= std::max(highest_slot(line, "comm"), highest_slot(line, "new") - 1); ++slot) {
        body.push_back(op("comm_dup").with("new", slot));
    }
    for (int64_t slot = 0; slot <= highest_slot(line, "handle"); ++slot) {
        body.push_back(op("open").with("file", slot).with("new", slot).with("access", "write"));
    }
    if (line.find("new") != nullptr && highest_slot(line, "new") < highest_slot(line, "comm")) {
        body.push_back(op("comm_free").with("comm", *line.find("new")));
    }
    for (Statement &statement : body) {
        statement.line = candidate_line - 1;
    }
    return body;
}

} // namespace

bool Pattern::resembles(const Event *events, size_t index) const {
    const Step &step = steps_[index];
    const Event &event = events[index];
    if (event.op != step.op || event.to != step.to || event.from != step.from ||
        (event.request != none) != step.nonblocking) {
        return false;
    }
    if (step.op != Op::wait) {
        return true;
    }
    if (event.list.size() != step.posts) {
        return false;
    }
    // A request cannot be in both sets twice, and the usual case is the same order.
    for (uint32_t post = 0; post < step.posts; ++post) {
        const int64_t request = events[posts_[step.first_post + post]].request;
        if (event.list[post] != request &&
            std::find(event.list.begin(), event.list.end(), request) == event.list.end()) {
            return false;
        }
    }
    return true;
}

bool Pattern::matches(const Event *events) const {
    for (size_t index = 0; index < steps_.size(); ++index) {
        const Step &step = steps_[index];
        const Event &event = events[index];
        if (!resembles(events, index) || manner_of(event) != step.manner || event.tag != step.tag ||
            event.recv_tag != step.recv_tag ||
            event.comm != (step.comm_from == unbound ? step.comm : events[step.comm_from].made) ||
            event.handle != (step.handle_from == unbound ? step.handle : events[step.handle_from].made) ||
            (step.gap_item == unbound && event.gap_ns != 0) ||
            (step.bytes_item == unbound && event.bytes != step.bytes) ||
            (step.recv_item == unbound && event.recv_bytes != step.recv_bytes) ||
            (step.block_item == unbound && event.block != step.block) ||
            (step.file_item == unbound ? event.file != step.file : event.file < step.file) ||
            other_fields(event) != step.rest) {
            return false;
        }
    }
    return made_ == none || events[0].made == made_;
}

Expander::Expander(const Candidate &candidate, int64_t ranks) : makes_comm_(candidate.line.find("new") != nullptr) {
    Statement line = candidate.line;
    line.line = candidate_line;
    std::map<std::string, size_t> keys = candidate.open_keys;
    keys["gap"] = 1;
    if (line.kind == Kind::motif) {
        keys["gaps"] = 1;
    }
    for (const auto &[key, items] : keys) {
        std::string list;
        for (size_t item = 0; item < items; ++item) {
            list += (item == 0 ? "" : ",") + std::to_string((first_telltale + bindings_.size()) * telltale_step);
            bindings_.push_back({key, item});
        }
        line.with(key, list);
    }
    auto deck = std::make_shared<Deck>();
    Job &job = deck->jobs.emplace_back();
    job.body = slots_for(line);
    job.body.push_back(line);
    source_ = expand_job(deck, 0, ranks);
}

std::optional<Pattern> Expander::pattern(int64_t rank) const {
    const auto item = [&](int64_t value) {
        const int64_t index = value / telltale_step - first_telltale;
        return index >= 0 && index < static_cast<int64_t>(bindings_.size()) ? static_cast<int32_t>(index)
                                                                            : Pattern::unbound;
    };
    Pattern pattern;
    std::unordered_map<int64_t, int32_t> requests, comms, files;
    const auto maker = [](const std::unordered_map<int64_t, int32_t> &makers, int64_t slot) {
        const auto found = makers.find(slot);
        return found == makers.end() ? Pattern::unbound : found->second;
    };
    try {
        const std::unique_ptr<EventStream> stream = source_->events(rank);
        while (const Event *event = stream->next()) {
            // A rank with no part in the line is left with the line's gap alone.
            if (event->site != candidate_line || event->op == Op::compute) {
                continue;
            }
            if (pattern.size() == longest_instance) {
                return std::nullopt;
            }
            const auto index = static_cast<int32_t>(pattern.size());
            Pattern::Step &step = pattern.steps_.emplace_back();
            step.op = event->op;
            step.nonblocking = event->request != none;
            step.manner = manner_of(*event);
            step.to = static_cast<int32_t>(event->to);
            step.from = static_cast<int32_t>(event->from);
            step.tag = static_cast<int32_t>(event->tag);
            step.recv_tag = static_cast<int32_t>(event->recv_tag);
            step.comm = static_cast<int32_t>(event->comm);
            step.handle = static_cast<int32_t>(event->handle);
            step.comm_from = maker(comms, event->comm);
            step.handle_from = maker(files, event->handle);
            step.gap_item = item(event->gap_ns);
            step.bytes_item = item(step.bytes = event->bytes);
            step.recv_item = item(step.recv_bytes = event->recv_bytes);
            step.block_item = item(step.block = event->block);
            step.file_item = item(event->file);
            step.file = step.file_item == Pattern::unbound ? event->file : event->file % telltale_step;
            step.rest = other_fields(*event);
            if (event->op == Op::wait) {
                step.first_post = static_cast<uint32_t>(pattern.posts_.size());
                step.posts = static_cast<uint32_t>(event->list.size());
                for (const int64_t request : event->list) {
                    pattern.posts_.push_back(requests.at(request));
                }
            }
            requests[event->request] = index;
            if (event->made != none) {
                (makes_comm(event->op) ? comms : files)[event->made] = index;
            }
            pattern.made_ = makes_comm_ ? event->made : none;
        }
    } catch (const Error &) {
        return std::nullopt;
    }
    return pattern;
}

} // namespace motifdeck::extract::recognise
