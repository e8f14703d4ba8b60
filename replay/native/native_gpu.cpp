#include "native/native_gpu.hpp"

#include "deck/base/text.hpp"
#include "deck/events/vocabulary.hpp"
#include "together.hpp"
#include "workload/formatted.hpp"

#include <algorithm>
#include <array>
#include <csetjmp>
#include <csignal>
#include <utility>

namespace motifdeck {
namespace {

constexpr const char *host_memory_remedy = "or add --host-memory to run from plain memory, which the results will say";

sigjmp_buf after_fault;

// Whether MPI can copy a message within this memory. Its own answer is of no use: each MPI has another call for the
// question, or none, and Open MPI says no when it could do so through UCX. After a no, MPI is fit only to abort.
bool mpi_can_copy(char *from, char *to, int bytes) {
    struct sigaction jump {};
    struct sigaction before {};
    jump.sa_handler = [](int) { siglongjmp(after_fault, 1); };
    sigaction(SIGSEGV, &jump, &before);
    const bool faulted = sigsetjmp(after_fault, 1) != 0;
    if (!faulted) {
        MPI_Sendrecv(from, bytes, MPI_BYTE, 0, 0, to, bytes, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    }
    sigaction(SIGSEGV, &before, nullptr);
    return !faulted;
}

bool is_gpu_memory(const std::string *word) { return word != nullptr && !word->empty() && lower(*word) != "plain"; }

bool lines_name_gpu_memory(const std::vector<Statement> &body) {
    return std::any_of(body.begin(), body.end(), [](const Statement &statement) {
        return is_gpu_memory(statement.find("memory")) || is_gpu_memory(statement.find("recv_memory")) ||
               lines_name_gpu_memory(statement.body) || lines_name_gpu_memory(statement.otherwise);
    });
}

} // namespace

bool names_gpu_memory(const Job &job) { return is_gpu_memory(&job.memory) || lines_name_gpu_memory(job.body); }

NativeGpu::NativeGpu(Machine &machine, Vitals &vitals, const std::string &deck_file, MPI_Comm sharers)
    : machine_(machine), vitals_(vitals), deck_file_(deck_file) {
    using BusId = std::array<char, 32>;
    BusId own{};
    const int ranks = size_of(sharers);
    try {
        driver_ = find_gpu_driver();
        // Neighbours share a GPU: 4 ranks on 2 GPUs get 0, 0, 1 and 1.
        driver_->choose(rank_in(sharers) * std::min(driver_->count_gpus(), ranks) / ranks);
        report_ = {driver_->name(), driver_->gpu_name(), 0};
        driver_->bus_id().copy(own.data(), own.size());
    } catch (const Error &error) {
        driver_.reset();
        why_no_driver_ = error.what();
    }
    std::vector<BusId> all(ranks);
    MPI_Allgather(own.data(), own.size(), MPI_CHAR, all.data(), own.size(), MPI_CHAR, sharers);
    report_.ranks_per_gpu = std::count(all.begin(), all.end(), own);
}

void NativeGpu::try_with_mpi() {
    constexpr int bytes = 64;
    char *data = allocate(2 * bytes, Memory::device);
    commit(data, 2 * bytes);
    if (!mpi_can_copy(data, data + bytes, bytes)) {
        machine_.fail(deck_file_ + ": the deck sends from device memory, which this MPI cannot take. Use an MPI with " +
                      report_.driver + " support and turn that on (for Cray's, MPICH_GPU_SUPPORT_ENABLED=1), " +
                      host_memory_remedy);
    }
    release(data, Memory::device);
}

char *NativeGpu::allocate(size_t bytes, Memory memory) {
    const std::string kind(memory_words[static_cast<size_t>(memory)]);
    if (!driver_) {
        throw Error(deck_file_ + ": the deck has buffers in " + kind + " memory, and there is no GPU (" +
                    why_no_driver_ + "). Run on nodes with GPUs, " + host_memory_remedy);
    }
    if (memory == Memory::device && !std::exchange(tried_with_mpi_, true)) {
        try_with_mpi();
    }
    used_ = true;
    try {
        return static_cast<char *>(driver_->allocate(bytes, memory));
    } catch (const Error &error) {
        throw Error("there is no further " + formatted(static_cast<double>(bytes) / 1e6, 7) + " MB of " + kind +
                    " memory (" + error.what() + "); use fewer ranks on each GPU, or --scale-bytes");
    }
}

void NativeGpu::commit(char *data, size_t bytes) {
    if (bytes > 0) {
        driver_->clear(data, bytes);
        vitals_.buffer_bytes += static_cast<int64_t>(bytes);
    }
}

void NativeGpu::copy(char *to, const char *from, size_t bytes) {
    if (bytes > 0) {
        driver_->copy(to, from, bytes);
    }
}

} // namespace motifdeck
