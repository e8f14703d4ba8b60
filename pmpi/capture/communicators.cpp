#include "capture/communicators.hpp"

#include <algorithm>
#include <numeric>

namespace motifdeck::pmpi {
namespace {

#ifdef MOTIFDECK_OPEN_MPI
// Open MPI translates a rank by searching the other group, so a whole communicator of 100,000 ranks takes a minute.
// Its groups do hold each member's rank in the job, in structures that have begun like these since version 2.
// What we read there is only a guess, which MPI then confirms in a group so small that the search costs nothing.
struct OpenMpiProcess {
    std::array<void *, 5> list_item;
    uint32_t job;
    uint32_t rank;
};
struct OpenMpiGroup {
    std::array<void *, 2> object;
    int size;
    int own_rank;
    int fortran_handle;
    // Each is an OpenMpiProcess's address, or else is odd and has the rank in its upper half.
    const uintptr_t *members;
};

bool guess_job_ranks(MPI_Group group, const int *members, int count, MPI_Group job, int *in_job) {
    const auto &inside = *reinterpret_cast<const OpenMpiGroup *>(group);
    int size = 0;
    int own_rank = 0;
    int job_size = 0;
    mpi.Group_size(group, &size);
    mpi.Group_rank(group, &own_rank);
    mpi.Group_size(job, &job_size);
    if (sizeof(uintptr_t) != 8 || inside.size != size || inside.own_rank != own_rank || inside.members == nullptr) {
        return false;
    }
    for (int nth = 0; nth < count; ++nth) {
        const uintptr_t member = inside.members[members[nth]];
        const uint64_t rank =
            member % 2 != 0 || member == 0 ? member >> 32U : reinterpret_cast<OpenMpiProcess *>(member)->rank;
        in_job[nth] = static_cast<int>(rank);
        if (rank >= static_cast<uint64_t>(job_size) || std::count(in_job, in_job + nth, in_job[nth]) > 0) {
            return false;
        }
    }
    return true;
}

void translate(MPI_Group group, const int *members, int count, MPI_Group job, int *in_job) {
    constexpr int piece = 16;
    for (int first = 0; first < count; first += piece) {
        const int size = std::min(piece, count - first);
        bool confirmed = guess_job_ranks(group, members + first, size, job, in_job + first);
        if (confirmed) {
            MPI_Group guessed = MPI_GROUP_NULL;
            std::array<int, piece> places{};
            mpi.Group_incl(job, size, in_job + first, &guessed);
            mpi.Group_translate_ranks(group, size, members + first, guessed, places.data());
            mpi.Group_free(&guessed);
            for (int nth = 0; nth < size; ++nth) {
                confirmed = confirmed && places[nth] == nth;
            }
        }
        if (!confirmed) {
            mpi.Group_translate_ranks(group, size, members + first, job, in_job + first);
        }
    }
}
#else
void translate(MPI_Group group, const int *members, int count, MPI_Group job, int *in_job) {
    mpi.Group_translate_ranks(group, count, members, job, in_job);
}
#endif

} // namespace

bool job_ranks(MPI_Group group, std::vector<int64_t> &ranks) {
    int size = 0;
    mpi.Group_size(group, &size);
    std::vector<int> members(size);
    std::vector<int> in_job(size);
    std::iota(members.begin(), members.end(), 0);
    if (size > 0) {
        MPI_Group job = MPI_GROUP_NULL;
        mpi.Comm_group(MPI_COMM_WORLD, &job);
        translate(group, members.data(), size, job, in_job.data());
        mpi.Group_free(&job);
    }
    ranks.assign(in_job.begin(), in_job.end());
    return std::find(in_job.begin(), in_job.end(), MPI_UNDEFINED) == in_job.end();
}

} // namespace motifdeck::pmpi
