#include "deck/check/tally.hpp"

#include "deck/base/limits.hpp"
#include "deck/base/text.hpp"
#include "deck/check/dry_run.hpp"

#include <algorithm>
#include <cmath>

namespace motifdeck {

void Tally::add(const Program &program) {
    // How often the steps before `end` run; NaN if that is not known. Directly in a loop, `iterations` is its count.
    struct Block {
        size_t end;
        double times;
        double iterations;
    };
    std::vector<Block> blocks = {{program.steps.size(), 1, NAN}};
    collectives_.emplace_back();
    for (size_t at = 0; at < program.steps.size(); ++at) {
        while (blocks.back().end <= at) {
            blocks.pop_back();
        }
        const Instruction &step = program.steps[at];
        const Block outer = blocks.back();
        const auto fixed = [](const ValueNode *value) { return value->constant() ? std::round(value->number) : NAN; };
        if (step.code == Instruction::Code::call) {
            add(*step.call, program.rank, outer.times);
        } else if (step.code == Instruction::Code::loop) {
            blocks.push_back({step.target, outer.times * fixed(step.value), fixed(step.value)});
        } else if (step.code == Instruction::Code::unless || step.code == Instruction::Code::every) {
            double times = NAN;
            if (step.code == Instruction::Code::every) {
                const double first = step.at != nullptr ? fixed(step.at) : fixed(step.value) - 1;
                times = outer.times / outer.iterations * std::ceil((outer.iterations - first) / fixed(step.value));
            }
            if (const Instruction &last = program.steps[step.target - 1]; last.code == Instruction::Code::jump) {
                blocks.push_back({last.target, outer.times - times, NAN});
            }
            blocks.push_back({step.target, times, NAN});
        } else if (step.code == Instruction::Code::fail && outer.times > 0) {
            throw Mismatch(step.line, *step.message);
        }
    }
}

void Tally::add(const CompiledCall &call, int64_t rank, double times) {
    const Event &event = call.event;
    const bool counted = times <= max_number;
    const auto count = [&](Count &total) {
        total = {total.calls + times, static_cast<int>(event.site)};
        return counted && total.calls <= max_number;
    };
    if (is_collective(event.op)) {
        const ValueNode *comm = call.names.empty() ? nullptr : call.names.first->value;
        if (comm != nullptr && !comm->constant()) {
            collectives_known_ = false;
        } else if (call.grid_comm != nullptr ? *call.grid_comm == world
                                             : comm == nullptr || std::round(comm->number) == world) {
            collectives_known_ &= count(collectives_.back());
        }
    }
    if (event.op < Op::send || event.op > Op::mprobe) {
        return;
    }
    messages_known_ &= std::none_of(call.settings.begin(), call.settings.end(), [](const Setting &setting) {
        return setting.key->role == Role::rank || setting.key->role == Role::tag;
    });
    if (event.sends()) {
        messages_known_ &= count(messages_[{rank, event.to, event.tag}][0]);
    }
    if (event.receives()) {
        messages_known_ &= count(messages_[{event.from, rank, call.copies_tag ? event.tag : event.recv_tag}][1]);
    }
}

void Tally::verify() const {
    for (const auto &[key, counts] : messages_) {
        if (messages_known_ && counts[0].calls != counts[1].calls) {
            throw Mismatch(counts[counts[0].calls > counts[1].calls ? 0 : 1].line,
                           "rank " + std::to_string(key[0]) + " sends " + shown(counts[0].calls) +
                               " messages with tag " + std::to_string(key[2]) + " to rank " + std::to_string(key[1]) +
                               ", which receives " + shown(counts[1].calls));
        }
    }
    for (size_t rank = 1; collectives_known_ && rank < collectives_.size(); ++rank) {
        const Count &first = collectives_[0];
        const Count &own = collectives_[rank];
        if (own.calls != first.calls) {
            throw Mismatch((own.calls > first.calls ? own : first).line,
                           "rank 0 joins " + shown(first.calls) + " collectives of the whole job, but rank " +
                               std::to_string(rank) + " joins " + shown(own.calls));
        }
    }
}

} // namespace motifdeck
