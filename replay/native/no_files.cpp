// For a build without io/.
#include "files.hpp"
#include "together.hpp"

#if !__has_include("io/open_file.hpp")
namespace motifdeck {

std::unique_ptr<Files> open_files(MPI_Comm launch, MPI_Comm job, size_t /*job_index*/,
                                  std::shared_ptr<const Source> survey, const FileOptions & /*options*/) {
    together(launch, [&] {
        const auto events = survey ? survey->events(rank_in(job)) : nullptr;
        for (const Event *event = nullptr; events && (event = events->next()) != nullptr;) {
            if (is_io(event->op)) {
                throw Error("this build cannot replay file I/O");
            }
        }
    });
    return nullptr;
}

} // namespace motifdeck
#endif
