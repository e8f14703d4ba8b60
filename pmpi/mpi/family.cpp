#include "mpi/family.hpp"

#include "record/complaints.hpp"

#include <cstdlib>
#include <dlfcn.h>
#include <link.h>
#include <memory>
#include <mpi.h>
#include <vector>

namespace motifdeck::pmpi {
namespace {

#ifdef OPEN_MPI
constexpr bool built_for_open_mpi = true;
#else
constexpr bool built_for_open_mpi = false;
#endif

bool has_other_mpi(void *library) {
    return dlsym(library, "PMPI_Get_library_version") != nullptr &&
           (dlsym(library, "ompi_mpi_comm_world") != nullptr) != built_for_open_mpi;
}

std::vector<std::string> loaded_mpi_libraries() {
    std::vector<std::string> paths;
    const auto collect = [](dl_phdr_info *object, size_t, void *found) {
        if (std::string_view(object->dlpi_name).find("/libmpi") != std::string_view::npos) {
            static_cast<std::vector<std::string> *>(found)->emplace_back(object->dlpi_name);
        }
        return 0;
    };
    dl_iterate_phdr(collect, &paths);
    return paths;
}

bool launched_as_first_rank() {
    for (const char *name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"}) {
        if (const char *rank = std::getenv(name)) {
            return std::string_view(rank) == "0";
        }
    }
    return true;
}

} // namespace

bool built_for_this_mpi() {
    for (const std::string &path : loaded_mpi_libraries()) {
        const std::unique_ptr<void, int (*)(void *)> library(dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD), dlclose);
        if (!library || !has_other_mpi(library.get())) {
            continue;
        }
        const char *probe = "PMPI_Get_library_version";
        const bool can_run = dlsym(RTLD_NEXT, probe) == dlsym(library.get(), probe);
        if (!can_run || launched_as_first_rank()) {
            complain(std::string("this libmotifdeck.so was built for ") + (built_for_open_mpi ? "Open MPI" : "MPICH") +
                     ", but the program uses " + (built_for_open_mpi ? "MPICH" : "Open MPI") + " (" + path + "), so " +
                     (can_run ? "nothing is recorded" : "it cannot run with the library loaded") +
                     "; rebuild in motifdeck's source folder with `MPICXX=<that MPI's mpicxx> pip install "
                     "--force-reinstall --no-cache-dir .`");
        }
        if (!can_run) {
            std::exit(1);
        }
        return false;
    }
    return true;
}

} // namespace motifdeck::pmpi
