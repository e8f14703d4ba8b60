// One rank's way into the two files that it shares with the other ranks of its node, with no lock and no message.
//
// Sealed blocks are appended to NODE.trace. The rank claims an area of NODE.open by appending to that too, and writes
// its drafts to the two halves in turn, so that one is always whole. The last rank to end well removes NODE.open.
// Only the processes of one node append to a file, which is all that NFS keeps apart.
#pragma once

#include "trace/blocks.hpp"

namespace motifdeck::trace {

// Failures throw std::system_error.
class NodeFiles {
public:
    // Makes the folder and the files as need be, and writes the rank's header.
    NodeFiles(const std::string &folder, uint64_t node, uint32_t rank, const Header &header);

    void append(std::string_view block);
    void write_draft(std::string_view block);
    // The rank has ended well, and its last block is written.
    void leave();
    // The files open again when they are next needed.
    void close();

    // The process that has recorded as this rank in the folder, if one has on this node.
    static std::optional<uint32_t> earlier_process(const std::string &folder, uint64_t node, uint32_t rank);

private:
    struct AreaHead {
        uint32_t half_bytes;
        uint32_t in_use;
    };

    const File &open_file();
    void claim_area(size_t half_bytes);
    void release_area(int64_t start, size_t half_bytes);

    // Without the suffix.
    std::string path_;
    std::optional<File> sealed_file_;
    std::optional<File> open_file_;
    int64_t area_start_ = 0;
    size_t half_bytes_ = 0;
    bool second_half_ = false;
};

} // namespace motifdeck::trace
