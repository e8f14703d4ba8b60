#include "capture/step.hpp"

#include "capture/complaints.hpp"
#include "capture/settings.hpp"
#include "encode/node_files.hpp"

#include <algorithm>
#include <cinttypes>
#include <csignal>
#include <strings.h>

namespace motifdeck::pmpi {
namespace {

// Empty if it cannot be read.
std::string kernel_text(const std::string &path) {
    try {
        return trace::File(path, O_RDONLY).read(4096);
    } catch (const std::system_error &) {
        return "";
    }
}

// MPICH's launcher names the job only in answer to a message. Its proxy, which is an ancestor of each rank, has the
// address of mpiexec on its command line.
std::string hydra_address() {
    constexpr std::string_view option("--control-port\0", 15);
    long process = getppid();
    for (int generation = 0; generation < 16 && process > 1; ++generation) {
        const std::string folder = "/proc/" + std::to_string(process);
        const std::string words = kernel_text(folder + "/cmdline");
        if (const size_t at = words.find(option); at != std::string::npos) {
            return words.c_str() + at + option.size();
        }
        const std::string status = kernel_text(folder + "/status");
        const size_t at = status.find("\nPPid:");
        process = at == std::string::npos ? 0 : std::strtol(&status[at + 6], nullptr, 10);
    }
    return "";
}

trace::Timing chosen_timing(bool complains) {
    const std::string timing = setting("MOTIFDECK_TIMING");
    if (strcasecmp(timing.c_str(), "summary") == 0) {
        return trace::Timing::summary;
    }
    if (!timing.empty() && strcasecmp(timing.c_str(), "each") != 0 && complains) {
        complain("MOTIFDECK_TIMING is '" + timing + "', not 'each' or 'summary'; each call's time is kept");
    }
    return trace::Timing::each;
}

} // namespace

// Launchers run inside each other's steps, so the innermost must be tried first.
std::string launch_name() {
    if (std::string own = setting("MOTIFDECK_STEP"); !own.empty()) {
        return own;
    }
    if (const std::string address = setting("PMI_RANK").empty() ? "" : hydra_address(); !address.empty()) {
        return "mpiexec " + address;
    }
    for (const char *name : {"PMIX_NAMESPACE", "I_MPI_HYDRA_UUID", "PALS_APID", "ALPS_APP_ID", "FLUX_JOB_ID"}) {
        if (const std::string value = setting(name); !value.empty() && value.rfind("slurm.", 0) != 0) {
            return "job " + value;
        }
    }
    const std::string step = setting("SLURM_STEP_ID");
    return step.empty() ? "" : "srun " + setting("SLURM_JOB_ID") + "." + step;
}

RankInStep::RankInStep(const std::string &launch, uint32_t own_rank, uint32_t ranks) : rank(own_rank) {
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    node = trace::checksum(host.data() + kernel_text("/proc/sys/kernel/random/boot_id"));

    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    header.started_ms = now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
    header.ranks = ranks;
    header.threads = std::clamp(std::strtol(setting("OMP_NUM_THREADS").c_str(), nullptr, 10), 1L, 65535L);
    header.timing = chosen_timing(rank == 0);
    header.process = getpid();
    if (rank == 0) {
        header.program = program_invocation_short_name;
        header.launch = launch;
    }
    // Open MPI 4 has only 16 bits for the name of a job, but its mpirun also gives each a random key.
    // A job that Slurm has queued again keeps its name.
    const std::string key = setting("OMPI_COMM_WORLD_RANK").empty() ? setting("SLURM_RESTART_COUNT")
                                                                    : setting("OMPI_MCA_orte_precondition_transports");
    header.step = trace::checksum(launch + " " + key, ranks);
    if (ranks == 1) {
        header.step = trace::stir(trace::stir(header.step, node + header.process), header.started_ms);
    }
}

// If a name comes round again, each rank finds its own earlier run, and all move on to the same next folder.
// If that run is still going, they join it: the reader then sees each rank twice, and refuses the mixture.
std::string RankInStep::choose_folder() {
    if (trace::exists(trace_folder() + "/rank-0.trace")) {
        throw std::runtime_error("it already holds a trace of an earlier release");
    }
    for (;; header.step = trace::stir(header.step, 1)) {
        std::array<char, 24> name{};
        std::snprintf(name.data(), name.size(), "/step-%012" PRIx64, header.step >> 16U);
        std::string folder = trace_folder() + name.data();
        const std::optional<uint32_t> earlier = trace::NodeFiles::earlier_process(folder, node, rank);
        if (!earlier || (*earlier != header.process && kill(static_cast<pid_t>(*earlier), 0) == 0)) {
            return folder;
        }
    }
}

} // namespace motifdeck::pmpi
