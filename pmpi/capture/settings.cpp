#include "capture/settings.hpp"

#include <array>
#include <climits>
#include <cstdlib>
#include <unistd.h>

namespace motifdeck::pmpi {

std::string setting(const char *name) {
    const char *value = std::getenv(name);
    return value == nullptr ? "" : value;
}

const std::string &trace_folder() {
    // Never destroyed, as it is needed at exit.
    static const auto *const folder = new std::string([] {
        std::string given = setting("MOTIFDECK_OUT");
        std::array<char, PATH_MAX> here{};
        if (!given.empty() && given[0] != '/' && getcwd(here.data(), here.size()) != nullptr) {
            given = here.data() + ("/" + given);
        }
        while (given.size() > 1 && given.back() == '/') {
            given.pop_back();
        }
        return given;
    }());
    return *folder;
}

std::string launched_rank() {
    for (const char *name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID"}) {
        if (const char *rank = std::getenv(name)) {
            return rank;
        }
    }
    // A batch script has this too, but no step.
    return setting("SLURM_STEP_ID").empty() ? "" : setting("SLURM_PROCID");
}

} // namespace motifdeck::pmpi
