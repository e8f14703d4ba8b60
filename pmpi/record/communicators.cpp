#include "record/communicators.hpp"

#include <algorithm>
#include <numeric>

namespace motifdeck::pmpi {

bool job_ranks(MPI_Group group, std::vector<int64_t> &ranks) {
    int size = 0;
    PMPI_Group_size(group, &size);
    std::vector<int> members(size);
    std::vector<int> in_job(size);
    std::iota(members.begin(), members.end(), 0);
    if (size > 0) {
        MPI_Group job = MPI_GROUP_NULL;
        PMPI_Comm_group(MPI_COMM_WORLD, &job);
        PMPI_Group_translate_ranks(group, size, members.data(), job, in_job.data());
        PMPI_Group_free(&job);
    }
    ranks.assign(in_job.begin(), in_job.end());
    return std::find(in_job.begin(), in_job.end(), MPI_UNDEFINED) == in_job.end();
}

} // namespace motifdeck::pmpi
