#include "encode/node_files.hpp"

#include <cinttypes>
#include <cstdio>

namespace motifdeck::trace {
namespace {

constexpr size_t first_half_bytes = 2040;
// Headers are about 100 bytes each, and come first unless a rank is very late.
constexpr int64_t header_search_bytes = 1 << 20;

std::string node_path(const std::string &folder, uint64_t node) {
    std::array<char, 24> name{};
    std::snprintf(name.data(), name.size(), "/node-%016" PRIx64, node);
    return folder + name.data();
}

// The last `private_levels` are for their owner alone. Ranks race to make them.
void make_folders(const std::string &folder, int private_levels) {
    const auto make = [&] { return syscall(SYS_mkdirat, AT_FDCWD, folder.c_str(), private_levels > 0 ? 0700 : 0777); };
    if (make() == 0 || errno == EEXIST) {
        return;
    }
    if (const size_t slash = folder.rfind('/'); errno == ENOENT && slash != 0 && slash != std::string::npos) {
        make_folders(folder.substr(0, slash), private_levels - 1);
        if (make() == 0 || errno == EEXIST) {
            return;
        }
    }
    throw std::system_error(errno, std::generic_category(), folder);
}

} // namespace

NodeFiles::NodeFiles(const std::string &folder, uint64_t node, uint32_t rank, const Header &header)
    : path_(node_path(folder, node)) {
    make_folders(folder, 2);
    claim_area(first_half_bytes);
    sealed_file_.emplace(path_ + std::string(sealed_suffix), O_WRONLY | O_APPEND | O_CREAT);
    append(make_block(rank, 0, header.bytes()));
}

std::optional<uint32_t> NodeFiles::earlier_process(const std::string &folder, uint64_t node, uint32_t rank) {
    const std::string path = node_path(folder, node) + std::string(sealed_suffix);
    if (exists(path)) {
        BlockReader reader(path, header_search_bytes);
        while (const std::optional<Block> block = reader.next()) {
            if (block->rank == rank && block->sequence == 0) {
                return Header::parse(block->payload).process;
            }
        }
    }
    return std::nullopt;
}

void NodeFiles::append(std::string_view block) {
    if (!sealed_file_) {
        sealed_file_.emplace(path_ + std::string(sealed_suffix), O_WRONLY | O_APPEND);
    }
    sealed_file_->append(block);
}

const File &NodeFiles::open_file() {
    return open_file_ ? *open_file_ : open_file_.emplace(path_ + std::string(open_suffix), O_RDWR | O_CREAT);
}

void NodeFiles::claim_area(size_t half_bytes) {
    const AreaHead head = {static_cast<uint32_t>(half_bytes), 1};
    std::string area(sizeof head + 2 * half_bytes, 0);
    std::memcpy(area.data(), &head, sizeof head);
    const int64_t start = File(path_ + std::string(open_suffix), O_WRONLY | O_APPEND | O_CREAT).append(area);
    // In this order, leave() always finds one of the two in use.
    if (half_bytes_ > 0) {
        release_area(area_start_, half_bytes_);
    }
    area_start_ = start;
    half_bytes_ = half_bytes;
}

void NodeFiles::release_area(int64_t start, size_t half_bytes) {
    const AreaHead head = {static_cast<uint32_t>(half_bytes), 0};
    open_file().write({reinterpret_cast<const char *>(&head), sizeof head}, start);
}

void NodeFiles::write_draft(std::string_view block) {
    if (block.size() > half_bytes_) {
        claim_area(2 * block.size());
    }
    second_half_ = !second_half_;
    open_file().write(block, area_start_ + static_cast<int64_t>(sizeof(AreaHead) + (second_half_ ? half_bytes_ : 0)));
}

void NodeFiles::leave() {
    close();
    release_area(area_start_, half_bytes_);
    AreaHead head{};
    for (int64_t at = 0; open_file().read(&head, sizeof head, at) > 0;
         at += static_cast<int64_t>(sizeof head) + 2 * int64_t{head.half_bytes}) {
        if (head.in_use != 0 || head.half_bytes == 0) {
            return close();
        }
    }
    close();
    syscall(SYS_unlinkat, AT_FDCWD, (path_ + std::string(open_suffix)).c_str(), 0);
}

void NodeFiles::close() {
    for (std::optional<File> *file : {&sealed_file_, &open_file_}) {
        if (*file) {
            (*file)->close();
            file->reset();
        }
    }
}

} // namespace motifdeck::trace
