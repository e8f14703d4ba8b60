#include "together.hpp"

#include <algorithm>
#include <cstdint>
#include <exception>
#include <numeric>

namespace motifdeck {

int rank_in(MPI_Comm comm) {
    int rank = 0;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

int size_of(MPI_Comm comm) {
    int size = 0;
    MPI_Comm_size(comm, &size);
    return size;
}

OwnedComm::~OwnedComm() {
    // Freeing is collective, and a rank that fails may be alone in unwinding.
    if (comm_ != MPI_COMM_NULL && std::uncaught_exceptions() == 0) {
        MPI_Comm_free(&comm_);
    }
}

void together(MPI_Comm comm, const std::function<void()> &step) {
    const int ranks = size_of(comm);
    int failed = ranks;
    std::string message;
    try {
        step();
    } catch (const std::bad_alloc &) {
        message = "out of memory";
        failed = rank_in(comm);
    } catch (const std::exception &error) {
        message = error.what();
        failed = rank_in(comm);
    }
    int lowest = ranks;
    MPI_Allreduce(&failed, &lowest, 1, MPI_INT, MPI_MIN, comm);
    if (lowest < ranks) {
        broadcast(message, lowest, comm);
        throw SharedError(message, ranks, lowest == rank_in(comm));
    }
}

void broadcast(std::string &text, int root, MPI_Comm comm) {
    constexpr uint64_t piece = 1U << 30U;
    uint64_t size = text.size();
    MPI_Bcast(&size, 1, MPI_UINT64_T, root, comm);
    text.resize(size);
    for (uint64_t at = 0; at < size; at += piece) {
        MPI_Bcast(&text[at], static_cast<int>(std::min(piece, size - at)), MPI_CHAR, root, comm);
    }
}

std::vector<std::string> gather(const std::string &text, MPI_Comm comm) {
    const int size = static_cast<int>(text.size());
    std::vector<int> sizes(rank_in(comm) == 0 ? size_of(comm) : 0);
    MPI_Gather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, 0, comm);
    std::vector<int> starts(sizes.size() + 1);
    std::partial_sum(sizes.begin(), sizes.end(), starts.begin() + 1);
    std::string all(starts.back(), '\0');
    MPI_Gatherv(text.data(), size, MPI_CHAR, all.data(), sizes.data(), starts.data(), MPI_CHAR, 0, comm);
    std::vector<std::string> texts;
    for (size_t rank = 0; rank < sizes.size(); ++rank) {
        texts.push_back(all.substr(starts[rank], sizes[rank]));
    }
    return texts;
}

} // namespace motifdeck
