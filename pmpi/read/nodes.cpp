// Version 2 has a file of blocks for each node. While a second file of drafts stands beside it, the node's ranks have
// not all ended well, and a block may be torn or, if the node itself failed, lost.
#include "deck/base/error.hpp"
#include "read/index.hpp"

namespace motifdeck::trace {
namespace {

struct Draft {
    uint64_t serial = 0;
    uint32_t sequence = 0;
    std::vector<std::string> chunks;
};

// Each rank's latest.
std::map<int64_t, Draft> read_drafts(const std::string &path) {
    std::map<int64_t, Draft> drafts;
    BlockReader blocks(path);
    while (const std::optional<Block> block = blocks.next()) {
        ByteReader reader(block->payload);
        Draft draft = {reader.varint(), block->sequence, {}};
        while (!reader.done()) {
            draft.chunks.emplace_back(reader.text());
        }
        if (draft.serial > drafts[block->rank].serial) {
            drafts[block->rank] = std::move(draft);
        }
    }
    return drafts;
}

} // namespace

void TraceIndex::read_node(const std::string &path, const std::string &open_path, uint64_t node) {
    // The drafts come first: if the program is still running, they can then only be behind the sealed blocks.
    const bool is_open = exists(open_path);
    std::map<int64_t, Draft> drafts = is_open ? read_drafts(open_path) : std::map<int64_t, Draft>();
    if (is_open && drafts.empty() && !exists(path)) {
        return;
    }
    check_version(path, File(path, O_RDONLY).read(sizeof(BlockHead)));

    std::map<int64_t, RankTrace *> here;
    // The ranks that lack a block from before one that is there.
    std::set<int64_t> broken;
    BlockReader blocks(path);
    while (const std::optional<Block> block = blocks.next()) {
        const auto found = here.find(block->rank);
        if (block->sequence == 0) {
            here[block->rank] = &add_rank(block->rank, path, node, Header::parse(block->payload));
        } else if (found == here.end() || block->sequence != found->second->sealed.size() + 1) {
            broken.insert(block->rank);
        } else {
            add_chunk(*found->second, node, block->payload);
            found->second->sealed.push_back({block->offset, block->payload.size()});
        }
    }

    if (!is_open) {
        if (blocks.stray_at) {
            throw Damage("the block at byte " + std::to_string(*blocks.stray_at) + " is cut short or changed");
        }
        if (!broken.empty()) {
            throw Damage("a block of rank " + std::to_string(*broken.begin()) + " is missing or out of place");
        }
        if (here.empty() || std::any_of(here.begin(), here.end(), [](auto rank) { return !rank.second->finished; })) {
            throw Damage("it is cut short, and there is no " + open_path + " to show that the run ended early");
        }
    }
    for (auto &[number, draft] : drafts) {
        const auto found = here.find(number);
        if (found == here.end() || draft.sequence > found->second->sealed.size() + 1) {
            broken.insert(number);
        } else if (draft.sequence == found->second->sealed.size() + 1) {
            for (std::string &chunk : draft.chunks) {
                add_chunk(*found->second, node, found->second->open.emplace_back(std::move(chunk)));
            }
        }
    }
    if (!broken.empty()) {
        info.omitted["ranks_with_lost_blocks"] += static_cast<int64_t>(broken.size());
    }
}

void TraceIndex::read_nodes(const std::vector<std::string> &nodes) {
    for (size_t node = 0; node < nodes.size(); ++node) {
        const std::string path = nodes[node] + std::string(sealed_suffix);
        try {
            read_node(path, nodes[node] + std::string(open_suffix), node);
        } catch (const Damage &damage) {
            refuse(path, damage);
        } catch (const std::system_error &error) {
            throw Error(error.what());
        }
    }
    conclude();
}

} // namespace motifdeck::trace
