#include "tidy/survey.hpp"

#include <algorithm>
#include <unordered_set>

namespace motifdeck::extract {

class Survey::Stream : public EventStream {
public:
    Stream(const Survey &survey, int64_t rank) : survey_(survey), rank_(rank), stream_(survey.run_.events(rank)) {}

    const Event *next() override {
        const Event *event = stream_->next();
        watcher_.follow(event);
        if (event == nullptr) {
            const std::lock_guard lock(survey_.mutex_);
            survey_.chances_.merge(watcher_.chances);
        } else {
            each_file(*event, [&](int64_t file) { use(file, event->site); });
        }
        return event;
    }

private:
    void use(int64_t file, uint32_t site) {
        if (used_.insert(file).second) {
            const std::lock_guard lock(survey_.mutex_);
            Users &users = survey_.uses_[{site, files_by_site_[site]++}];
            users.earliest = std::min<int64_t>(users.earliest, used_.size());
            users.file_by_rank[rank_] = file;
        }
    }

    const Survey &survey_;
    int64_t rank_;
    std::unique_ptr<EventStream> stream_;
    ChanceWatcher watcher_;
    std::unordered_set<int64_t> used_;
    std::unordered_map<uint32_t, int64_t> files_by_site_;
};

std::unique_ptr<EventStream> Survey::events(int64_t rank) const { return std::make_unique<Stream>(*this, rank); }

std::unordered_map<int64_t, int64_t> Survey::file_numbers() const {
    std::multimap<std::pair<int64_t, int64_t>, const Users *> in_order;
    for (const auto &[use, users] : uses_) {
        in_order.emplace(std::pair(users.earliest, users.file_by_rank.begin()->first), &users);
    }
    std::unordered_map<int64_t, int64_t> numbers;
    for (const auto &[place, users] : in_order) {
        for (const auto &[rank, file] : users->file_by_rank) {
            numbers.emplace(file, numbers.size());
        }
    }
    return numbers;
}

} // namespace motifdeck::extract
