// Makes a tape from a run's events.
#pragma once

#include "model/tape_store.hpp"

namespace motifdeck::extract {

class TapeMaker {
public:
    // Sees each rank on the thread that has read it, and may empty the parts that the tape need not keep.
    using Trim = std::function<void(int64_t rank, RankTape &own)>;

    explicit TapeMaker(int64_t ranks, Trim trim = {});
    TapeMaker(const TapeMaker &) = delete;
    TapeMaker &operator=(const TapeMaker &) = delete;
    ~TapeMaker();

    // `thread` is that of Team::each_rank. Throws Error.
    void read(EventStream &events, int64_t rank, size_t thread);
    void forget(int64_t rank) { store_->set_rank(rank, {}); }
    void forget_all();
    // Collective. Reads the ranks that it does not have yet. The leader gets every rank, and a follower its own. Throws
    // Error.
    Tape finish(const Source &run, const Progress &progress, Team &team);
    // Collective. Gives the leader the ranks that all have read so far; null in a follower, or if any is missing.
    const Tape *gathered(Team &team);
    // With only the ranks that it has.
    Tape take() { return store_->take(); }

private:
    class Writer;
    void collect(Team &team, const std::function<void()> &work);

    int64_t ranks_;
    Trim trim_;
    std::unique_ptr<TapeStore> store_;
    std::vector<std::unique_ptr<Writer>> writers_;
};

// On this thread. With `only`, the other ranks are left empty. Throws Error.
Tape read_tape(const Source &run, const std::vector<int64_t> *only = nullptr);

} // namespace motifdeck::extract
