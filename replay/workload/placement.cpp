#include "workload/placement.hpp"

#include "deck/base/error.hpp"
#include "workload/formatted.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>

namespace motifdeck {
namespace {

// How many ranks the job takes on each of its nodes, or 0 for all.
int64_t ranks_on_each_node(const Job &job) {
    const int64_t nodes = job.nodes.size();
    return job.ranks_per_node > 0 || nodes == 0 ? job.ranks_per_node : (job.ranks + nodes - 1) / nodes;
}

class Placer {
public:
    Placer(const Deck &deck, const std::vector<std::string> &host_of_rank, bool split_single_host);
    Placement place();

private:
    [[noreturn]] void refuse(const Job &job, const std::string &message) const {
        throw Error(deck_.file, std::max(job.line, 1), message);
    }
    std::string title(const Job &job) const { return deck_.jobs.size() == 1 ? "this deck" : "job " + job.name; }
    void give(size_t job, int64_t rank);
    void place_on_nodes(size_t job);
    void place_anywhere(size_t job, int64_t ranks);
    void place_the_rest();
    void describe(size_t job);

    const Deck &deck_;
    Placement placement_;
    std::vector<int64_t> host_of_rank_;
    std::vector<int64_t> node_of_rank_;
    std::vector<std::vector<int64_t>> ranks_of_node_;
    std::vector<int64_t> job_of_rank_;
    int64_t free_ranks_;
    // On a single host, how many ranks count as one node; otherwise 0.
    int64_t node_width_ = 0;
};

Placer::Placer(const Deck &deck, const std::vector<std::string> &host_of_rank, bool split_single_host)
    : deck_(deck), job_of_rank_(host_of_rank.size(), -1), free_ranks_(static_cast<int64_t>(host_of_rank.size())) {
    std::map<std::string, int64_t> hosts;
    for (const std::string &name : host_of_rank) {
        host_of_rank_.push_back(hosts.emplace(name, hosts.size()).first->second);
    }
    if (hosts.size() == 1 && split_single_host) {
        node_width_ = 1;
        for (const Job &job : deck.jobs) {
            node_width_ = std::max(node_width_, ranks_on_each_node(job));
        }
    }
    for (int64_t rank = 0; rank < free_ranks_; ++rank) {
        const int64_t node = node_of_rank_.emplace_back(node_width_ > 0 ? rank / node_width_ : host_of_rank_[rank]);
        ranks_of_node_.resize(std::max<size_t>(ranks_of_node_.size(), node + 1));
        ranks_of_node_[node].push_back(rank);
    }
    placement_.jobs.resize(deck.jobs.size());
    placement_.ranks = free_ranks_;
    placement_.hosts = static_cast<int64_t>(hosts.size());
    placement_.nodes = static_cast<int64_t>(ranks_of_node_.size());
}

void Placer::give(size_t job, int64_t rank) {
    job_of_rank_[rank] = static_cast<int64_t>(job);
    placement_.jobs[job].ranks.push_back(rank);
    --free_ranks_;
}

void Placer::place_on_nodes(size_t index) {
    const Job &job = deck_.jobs[index];
    const int64_t highest = job.nodes.highest();
    if (highest >= placement_.nodes) {
        refuse(job,
               title(job) + " names node " + std::to_string(highest) + ", but the launch has " +
                   counted(placement_.nodes, "node") + "; launch it on " +
                   (node_width_ > 0 ? counted((highest + 1) * node_width_, "rank") : counted(highest + 1, "host")) +
                   " or more, or change its [NID_LIST]");
    }
    const std::vector<int64_t> &given = placement_.jobs[index].ranks;
    for (const int64_t node : job.nodes.ranks()) {
        const std::vector<int64_t> &ranks = ranks_of_node_[node];
        int64_t wanted = ranks_on_each_node(job) > 0 ? ranks_on_each_node(job) : static_cast<int64_t>(ranks.size());
        wanted = job.ranks > 0 ? std::min(wanted, job.ranks - static_cast<int64_t>(given.size())) : wanted;
        // Earlier jobs have taken the node's first ranks.
        const auto first =
            std::find_if(ranks.begin(), ranks.end(), [&](int64_t rank) { return job_of_rank_[rank] < 0; });
        if (ranks.end() - first < wanted && first != ranks.begin()) {
            refuse(job, "jobs " + deck_.jobs[job_of_rank_[ranks[0]]].name + " and " + job.name + " overlap on node " +
                            std::to_string(node) + "; change a [NID_LIST], or share the node with [NUM_CORES]");
        }
        if (ranks.end() - first < wanted) {
            refuse(job, title(job) + " needs " + counted(wanted, "rank") + " on node " + std::to_string(node) +
                            ", which has " + std::to_string(ranks.size()) + "; launch more ranks on each node");
        }
        std::for_each(first, first + wanted, [&](int64_t rank) { give(index, rank); });
    }
    if (job.ranks > static_cast<int64_t>(given.size())) {
        refuse(job, title(job) + " needs " + counted(job.ranks, "rank") + ", but [NID_LIST] and [NUM_CORES] give it " +
                        std::to_string(given.size()) + "; make them agree");
    }
}

void Placer::place_anywhere(size_t index, int64_t ranks) {
    const Job &job = deck_.jobs[index];
    std::map<int64_t, int64_t> on_node;
    int64_t left = ranks;
    for (int64_t rank = 0; rank < placement_.ranks && left != 0; ++rank) {
        if (job_of_rank_[rank] < 0 &&
            (job.ranks_per_node == 0 || on_node[node_of_rank_[rank]]++ < job.ranks_per_node)) {
            give(index, rank);
            --left;
        }
    }
    if (job.ranks > 0 ? left > 0 : left == ranks) {
        refuse(job, title(job) + " does not fit with " + counted(job.ranks_per_node, "rank") +
                        " on each node; launch it on more nodes, or raise its [NUM_CORES]");
    }
}

// Jobs of a fixed size take the lowest free ranks in turn, and the others share what remains evenly.
void Placer::place_the_rest() {
    int64_t fixed_ranks = 0;
    int64_t adapting = 0;
    bool may_leave_ranks = false;
    for (const Job &job : deck_.jobs) {
        may_leave_ranks |= job.nodes.size() > 0 || job.ranks_per_node > 0;
        if (job.nodes.size() == 0) {
            fixed_ranks += job.ranks;
            adapting += job.ranks == 0 ? 1 : 0;
        }
    }
    const bool exact = adapting == 0 && !may_leave_ranks;
    if (fixed_ranks + adapting > free_ranks_ || (exact && fixed_ranks < free_ranks_)) {
        const int64_t needed = placement_.ranks - free_ranks_ + fixed_ranks + adapting;
        refuse(deck_.jobs[0], std::string("this deck needs ") + (exact ? "" : "at least ") + counted(needed, "rank") +
                                  ", but was launched on " + std::to_string(placement_.ranks) + "; use mpirun -n " +
                                  std::to_string(needed));
    }
    for (size_t index = 0; index < deck_.jobs.size(); ++index) {
        const Job &job = deck_.jobs[index];
        if (job.nodes.size() == 0 && job.ranks > 0) {
            place_anywhere(index, job.ranks);
            fixed_ranks -= job.ranks;
        } else if (job.nodes.size() == 0) {
            place_anywhere(index, (free_ranks_ - fixed_ranks + adapting - 1) / adapting);
            --adapting;
        }
    }
}

void Placer::describe(size_t index) {
    const Job &job = deck_.jobs[index];
    JobPlace &place = placement_.jobs[index];
    std::map<int64_t, int64_t> on_host;
    std::set<int64_t> nodes;
    for (const int64_t rank : place.ranks) {
        place.most_on_one_host = std::max(place.most_on_one_host, ++on_host[host_of_rank_[rank]]);
        if (nodes.insert(node_of_rank_[rank]).second) {
            place.nodes.push_back(node_of_rank_[rank]);
        }
    }
    const std::string recorded = job_title(deck_, index) + " was recorded with ";
    for (const Arg &note : job.notes) {
        const int64_t value = std::strtoll(note.value.c_str(), nullptr, 10);
        if (note.key == "ranks_per_node" && value > 0 && value != place.most_on_one_host) {
            placement_.notes.insert(recorded + counted(value, "rank") + " per node, and ran with " +
                                    std::to_string(place.most_on_one_host) + ".");
        } else if (note.key == "threads_per_rank" && value > 1) {
            placement_.notes.insert(recorded + counted(value, "thread") +
                                    " per rank, and ran with 1. Leave as many cores to each rank for a fair test.");
        }
    }
}

Placement Placer::place() {
    if (std::all_of(deck_.jobs.begin(), deck_.jobs.end(), [](const Job &job) { return job.congestor; })) {
        refuse(deck_.jobs.at(0), "every job is a congestor, so none would ever end; remove a [CONGESTOR]");
    }
    bool names_nodes = false;
    for (size_t index = 0; index < deck_.jobs.size(); ++index) {
        if (deck_.jobs[index].nodes.size() > 0) {
            place_on_nodes(index);
            names_nodes = true;
        }
    }
    place_the_rest();
    for (size_t index = 0; index < deck_.jobs.size(); ++index) {
        describe(index);
    }
    if (node_width_ > 0 && (names_nodes || deck_.jobs.size() > 1)) {
        placement_.notes.insert(node_width_ == 1
                                    ? "On a single host, each rank counts as a node."
                                    : "On a single host, every " + counted(node_width_, "rank") + " count as a node.");
    }
    if (free_ranks_ > 0) {
        placement_.notes.insert(counted(free_ranks_, "rank") + " had no job.");
    }
    return placement_;
}

} // namespace

Placement place_jobs(const Deck &deck, const std::vector<std::string> &host_of_rank, bool split_single_host) {
    return Placer(deck, host_of_rank, split_single_host).place();
}

} // namespace motifdeck
