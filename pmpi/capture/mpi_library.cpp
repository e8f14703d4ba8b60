#include "capture/mpi_library.hpp"

#include "capture/call.hpp"
#include "capture/complaints.hpp"
#include "capture/loader.hpp"
#include "capture/settings.hpp"

#include <dlfcn.h>

namespace motifdeck::pmpi {
namespace {

constexpr std::string_view standard_abi = "the MPI 5 standard ABI";
constexpr std::string_view open_mpi = "Open MPI";
constexpr std::string_view mpich = "MPICH";
constexpr std::string_view other_family = "another MPI";

#if defined(MPI_ABI_VERSION)
constexpr std::string_view built_for = standard_abi;
#elif defined(OPEN_MPI)
constexpr std::string_view built_for = open_mpi;
#elif defined(MPICH) || defined(MPICH_NAME) || defined(MPICH_VERSION)
constexpr std::string_view built_for = mpich;
#else
constexpr std::string_view built_for = other_family;
#endif

std::string_view family_in_use(std::string_view path) {
    int major = 0;
    int minor = 0;
    if (void *get_version = find_next("PMPI_Abi_get_version")) {
        reinterpret_cast<int (*)(int *, int *)>(get_version)(&major, &minor);
    }
    // The drafts of that ABI lack the call.
    if (major > 0 || path.find("/libmpi_abi.") != std::string_view::npos) {
        return standard_abi;
    }
    return find_next("ompi_mpi_comm_world") != nullptr ? open_mpi
           : find_next("MPIR_Dup_fn") != nullptr       ? mpich
                                                       : other_family;
}

// A program that names an object has its own copy, which the MPI library then uses too.
[[maybe_unused]] void *find_object(const char *name) {
    void *found = dlsym(RTLD_DEFAULT, name);
    return found != nullptr ? found : find_next(name);
}

// Returns whether all the calls are there. Some objects are optional.
bool fill_in() {
    bool whole = true;
#define MOTIFDECK_FIND(name)                                                                                           \
    mpi.name = reinterpret_cast<decltype(mpi.name)>(find_next("PMPI_" #name));                                         \
    whole = whole && mpi.name != nullptr;
    MOTIFDECK_MPI_CALLS(MOTIFDECK_FIND)
#undef MOTIFDECK_FIND
#define MOTIFDECK_FIND(name) mpi.ompi_##name = find_object("ompi_" #name);
    MOTIFDECK_MPI_OBJECTS(MOTIFDECK_FIND)
#undef MOTIFDECK_FIND
    return whole;
}

bool has_further_calls(const std::string &path) {
    // Another preloaded tool may define calls that MPI lacks.
    [[maybe_unused]] const auto has = [&](const char *name) { return library_of(find_next(name)) == path; };
    bool found = false;
#ifndef MOTIFDECK_HAS_MPI_4
    found = found || has("PMPI_Isendrecv");
#endif
#ifndef MOTIFDECK_HAS_LARGE_COUNT
    found = found || has("PMPI_Send_c");
#endif
#ifndef MOTIFDECK_HAS_MPI_4_1
    found = found || has("PMPI_Buffer_flush");
#endif
    return found;
}

} // namespace

MpiFit find_mpi() {
    const std::string path = library_of(find_next("PMPI_Comm_rank"));
    const auto advise = [&](std::string_view used, const char *result, void (*say)(const std::string &)) {
        if (is_first_rank()) {
            say("this libmotifdeck.so was built for " + std::string(built_for) + ", but the program uses " +
                std::string(used) + " (" + path + "), so " + result +
                "; rebuild in motifdeck's source folder with `MPICXX=<that MPI's mpicxx> pip install "
                "--force-reinstall --no-cache-dir .`");
        }
    };
    const std::string_view family = family_in_use(path);
    if (family != built_for || !fill_in()) {
        advise(family != built_for ? family : "an older version", "nothing is recorded", explain);
        return MpiFit::foreign;
    }
    if (has_further_calls(path)) {
        advise("a newer version", "the calls that are new in it are not recorded", complain);
        return MpiFit::has_further_calls;
    }
    return MpiFit::exact;
}

} // namespace motifdeck::pmpi
