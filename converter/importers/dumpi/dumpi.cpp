#include "importers/dumpi/dumpi.hpp"

#include "importers/dumpi/rank_reader.hpp"
#include "importers/mapped_file.hpp"

#include <algorithm>

namespace motifdeck::importers::dumpi {

Import::Import(std::string path, int64_t ranks, int64_t files) : ranks_(ranks), files_(files) {
    log_->path = std::move(path);
    log_->set_ranks(ranks, files);
    steps_.resize(ranks);
}

void Import::add(int64_t rank, std::string_view bytes, const std::string &path) {
    reading(path, [&] {
        File file(bytes);
        RankReader reader(*log_, rank, file, steps_.at(rank));
        reader.read();
        // Without a .meta file, this alone shows that the last ranks' files are missing.
        ranks_ = std::max(ranks_, reader.world_size);
        if (!file.host.empty()) {
            log_->info.ranks_per_node = std::max(log_->info.ranks_per_node, ++ranks_by_host_[std::string(file.host)]);
        }
    });
}

std::shared_ptr<Source> Import::finish() {
    log_->set_ranks(ranks_, files_);
    steps_.resize(ranks_);
    resolve_communicators(*log_, steps_);
    return make_source(std::move(log_));
}

std::shared_ptr<Source> read(const std::string &path, int64_t ranks, const std::map<int64_t, std::string> &files,
                             const Progress &progress) {
    const auto count = static_cast<int64_t>(files.size());
    Import import(path, ranks, count);
    int64_t done = 0;
    for (const auto &[rank, file] : files) {
        progress("Reading DUMPI", done++, count);
        import.add(rank, MappedFile(file).bytes(), file);
    }
    return import.finish();
}

} // namespace motifdeck::importers::dumpi
