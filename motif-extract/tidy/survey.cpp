#include "tidy/survey.hpp"

#include "packing.hpp"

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

std::string Survey::packed() const {
    std::string bytes;
    for (const auto member : Chances::site_sets) {
        pack_all(bytes, chances_.*member);
    }
    pack(bytes, static_cast<int64_t>(chances_.tested_at.size()));
    for (const auto &[site, tests] : chances_.tested_at) {
        pack(bytes, site);
        pack_all(bytes, tests);
    }
    for (const auto &[use, users] : uses_) {
        for (const auto &[rank, file] : users.file_by_rank) {
            pack_all(bytes, std::array<int64_t, 5>{use.first, use.second, users.earliest, rank, file});
        }
    }
    return bytes;
}

void Survey::add(const std::string &packed) {
    Unpacker from(packed);
    const auto add_sites = [&](Sites &sites) {
        const std::vector<int64_t> more = from.all();
        sites.insert(more.begin(), more.end());
    };
    for (const auto member : Chances::site_sets) {
        add_sites(chances_.*member);
    }
    for (int64_t left = from.next(); left > 0; --left) {
        add_sites(chances_.tested_at[from.next()]);
    }
    while (!from.done()) {
        const std::vector<int64_t> use = from.all();
        Users &users = uses_[{use[0], use[1]}];
        users.earliest = std::min(users.earliest, use[2]);
        users.file_by_rank[use[3]] = use[4];
    }
}

void Survey::share(Team &team) {
    if (team.size() > 1) {
        team.collect([] {}, [&](const Team::Send &send) { send(packed()); },
                     [&](const std::string &other) { add(other); });
        add(team.announce(packed()));
    }
}

bool Survey::has_seen_chance() const {
    const std::lock_guard lock(mutex_);
    return !chances_.varying.empty() || !chances_.reactive.empty();
}

std::vector<int64_t> Survey::file_users() const {
    std::vector<int64_t> ranks;
    for (const auto &[use, users] : uses_) {
        for (const auto &[rank, file] : users.file_by_rank) {
            ranks.push_back(rank);
        }
    }
    return ranks;
}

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
