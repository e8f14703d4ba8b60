// The machine that the replay really runs on.
#pragma once

#include "native/native_gpu.hpp"
#include "native/plugins.hpp"
#include "native/watchdog.hpp"
#include "native/work.hpp"

namespace motifdeck {

class NativeMachine final : public Machine {
public:
    int64_t now_ns() override { return clock_.now_ns(); }
    int64_t compute_until(int64_t deadline_ns) override;
    void work(Work kind, int64_t ns, int64_t threads) override;
    void expect_work(Work kind, int64_t threads) override { crew_.prepare(kind, threads); }

    char *allocate(size_t bytes) override;
    void release(char *memory, size_t bytes) override;
    void commit(char *memory, size_t bytes) override;
    void rewrite(char *memory, size_t bytes, int64_t deadline_ns) override;
    Gpu *gpu() override { return gpu_.get(); }
    GpuReport gpu_report() const override { return gpu_ ? gpu_->report() : GpuReport{}; }

    void start(const Seat &seat) override;
    void stop() override;
    void begin_pass() override { plugins_->set_up(); }
    void end_pass() override { plugins_->clean_up(); }
    void announce(const Stage &stage) override { watchdog_->announce(stage); }

    Files *files() override { return files_.get(); }
    void run_plugin(uint32_t line) override { plugins_->run(line); }
    Pulse &pulse() override { return vitals_->pulse; }
    std::set<std::string> notes() const override;

    void idle_until(MPI_Request &request) override;
    void fail(const std::string &message) override;

private:
    void calibrate(const Deck &deck, MPI_Comm host);
    void find_gpu(const Seat &seat, MPI_Comm host);

    Vitals unwatched_{};
    Clock clock_;
    WorkCrew crew_{clock_};
    // More ranks than processors: compute then leaves the processor to ranks that need it.
    bool crowded_ = false;
    // Committed since the free memory was last looked at.
    size_t unchecked_bytes_ = 0;
    Vitals *vitals_ = &unwatched_;
    std::unique_ptr<Plugins> plugins_;
    std::unique_ptr<Files> files_;
    std::unique_ptr<Watchdog> watchdog_;
    std::unique_ptr<NativeGpu> gpu_;
};

} // namespace motifdeck
