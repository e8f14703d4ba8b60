// Runs made of other runs.
#include "lower/lower.hpp"

namespace motifdeck {
namespace {

class ShiftedStream : public EventStream {
public:
    ShiftedStream(std::unique_ptr<EventStream> input, int64_t first_rank)
        : input_(std::move(input)), first_rank_(first_rank) {}

    const Event *next() override {
        const Event *event = input_->next();
        if (event == nullptr || (event->op != Op::send && event->op != Op::recv)) {
            return event;
        }
        shifted_ = *event;
        (event->op == Op::send ? shifted_.to : shifted_.from) += first_rank_;
        return &shifted_;
    }

private:
    std::unique_ptr<EventStream> input_;
    int64_t first_rank_;
    Event shifted_;
};

class SideBySide : public Source {
public:
    explicit SideBySide(std::vector<std::shared_ptr<const Source>> jobs) : jobs_(std::move(jobs)) {
        for (const auto &job : jobs_) {
            info_.ranks += job->info().ranks;
        }
    }

    const RunInfo &info() const override { return info_; }
    std::unique_ptr<EventStream> events(int64_t rank) const override {
        int64_t first_rank = 0;
        auto job = jobs_.begin();
        for (; rank >= first_rank + (*job)->info().ranks; ++job) {
            first_rank += (*job)->info().ranks;
        }
        return std::make_unique<ShiftedStream>((*job)->events(rank - first_rank), first_rank);
    }

private:
    std::vector<std::shared_ptr<const Source>> jobs_;
    RunInfo info_;
};

class RepeatedStream : public EventStream {
public:
    RepeatedStream(const Source &source, int64_t rank, int64_t rounds)
        : source_(source), rank_(rank), rounds_left_(rounds), round_(source.events(rank)) {}

    const Event *next() override {
        const Event *event = round_->next();
        if (event == nullptr && --rounds_left_ > 0) {
            round_ = source_.events(rank_);
            event = round_->next();
        }
        return event;
    }

private:
    const Source &source_;
    int64_t rank_;
    int64_t rounds_left_;
    std::unique_ptr<EventStream> round_;
};

class Repeated : public Source {
public:
    Repeated(std::shared_ptr<const Source> source, int64_t rounds) : source_(std::move(source)), rounds_(rounds) {}

    const RunInfo &info() const override { return source_->info(); }
    std::unique_ptr<EventStream> events(int64_t rank) const override {
        return std::make_unique<RepeatedStream>(*source_, rank, rounds_);
    }

private:
    std::shared_ptr<const Source> source_;
    int64_t rounds_;
};

} // namespace

std::shared_ptr<Source> repeated(std::shared_ptr<const Source> lowered, int64_t rounds) {
    return std::make_shared<Repeated>(std::move(lowered), rounds);
}

std::shared_ptr<Source> side_by_side(std::vector<std::shared_ptr<const Source>> lowered) {
    return std::make_shared<SideBySide>(std::move(lowered));
}

} // namespace motifdeck
