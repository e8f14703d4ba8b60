#include "importers/darshan/traced.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace motifdeck::importers::darshan {
namespace {

using TracedAccess = Traced::Access;

// No job runs for 30 years, so this only keeps a damaged time in range.
int64_t to_ns(double seconds) { return seconds > 0 ? static_cast<int64_t>(std::min(seconds, 1e9) * 1e9) : 0; }

class TracedCursor : public Cursor {
public:
    explicit TracedCursor(const Traced &strand) : strand_(strand) { at_ns = strand.open_ns; }

    bool next() override {
        event = Event();
        if (stage_ == Stage::group && (stage_ = Stage::open, strand_.members)) {
            event.op = Op::comm_group;
            event.made = 1;
            event.list = *strand_.members;
        } else if (stage_ == Stage::open) {
            stage_ = Stage::access;
            event = strand_.opening;
        } else if (stage_ == Stage::access) {
            use_file();
        } else if (std::exchange(stage_, Stage::end) == Stage::free && strand_.members) {
            event.op = Op::comm_free;
            event.comm = 1;
        }
        return event.op != Op::compute;
    }

private:
    enum class Stage : uint8_t { group, open, access, free, end };

    void use_file() {
        const bool has_access = at_ < strand_.accesses.size();
        if (synced_ < strand_.syncs && (!has_access || strand_.accesses[at_].at_ns > strand_.sync_ns)) {
            ++synced_;
            event = strand_.sync;
            at_ns = strand_.sync_ns;
        } else if (has_access) {
            const TracedAccess &access = strand_.accesses[at_++];
            event.op = access.writes ? Op::write : Op::read;
            event.bytes = access.bytes;
            event.offset =
                std::exchange(last_end_, access.offset + access.bytes) == access.offset ? none : access.offset;
            event.duration_ns = access.duration_ns;
            if (access.collective) {
                event.set(Flag::collective);
            }
            at_ns = access.at_ns;
        } else {
            stage_ = Stage::free;
            event.op = Op::close;
            at_ns = strand_.close_ns;
        }
        event.handle = 0;
    }

    const Traced &strand_;
    Stage stage_ = Stage::group;
    size_t at_ = 0;
    int64_t synced_ = 0;
    int64_t last_end_ = 0;
};

// Marks each rank's `calls` largest accesses. A collective call is under way once its last rank has entered it.
void mark_collective(std::vector<std::vector<TracedAccess>> &by_user, int64_t calls) {
    for (const std::vector<TracedAccess> &accesses : by_user) {
        calls = std::min(calls, static_cast<int64_t>(accesses.size()));
    }
    if (calls == 0) {
        return;
    }
    std::vector<int64_t> entered_ns(calls);
    for (std::vector<TracedAccess> &accesses : by_user) {
        std::vector<size_t> order(accesses.size());
        std::iota(order.begin(), order.end(), 0);
        std::nth_element(order.begin(), order.begin() + calls - 1, order.end(), [&](size_t a, size_t b) {
            return std::pair(-accesses[a].bytes, a) < std::pair(-accesses[b].bytes, b);
        });
        std::for_each_n(order.begin(), calls, [&](size_t at) { accesses[at].collective = true; });
        auto entered = entered_ns.begin();
        for (const TracedAccess &access : accesses) {
            if (access.collective) {
                *entered = std::max(*entered, access.at_ns);
                ++entered;
            }
        }
    }
    for (std::vector<TracedAccess> &accesses : by_user) {
        auto entered = entered_ns.begin();
        for (TracedAccess &access : accesses) {
            access.at_ns = access.collective ? *entered++ : access.at_ns;
        }
    }
}

// When a file was first used, last written and last used.
struct Times {
    int64_t first_ns = INT64_MAX;
    int64_t written_ns = none;
    int64_t last_ns = none;

    void add(const std::vector<TracedAccess> &accesses) {
        for (const TracedAccess &access : accesses) {
            first_ns = std::min(first_ns, access.at_ns);
            written_ns = access.writes ? std::max(written_ns, access.at_ns) : written_ns;
            last_ns = std::max(last_ns, access.at_ns);
        }
    }
};

// Who last wrote each byte of one file.
class Writers {
public:
    void write(const TracedAccess &access, int64_t rank) {
        const auto end = split(access.offset + access.bytes);
        const auto first = split(access.offset);
        first->second = {rank, access.at_ns};
        stretches_.erase(std::next(first), end);
    }

    // When another rank last wrote any of these bytes, or none.
    int64_t last_write_ns(const TracedAccess &access, int64_t rank) const {
        int64_t last_ns = none;
        auto stretch = std::prev(stretches_.upper_bound(access.offset));
        for (; stretch != stretches_.end() && stretch->first < access.offset + access.bytes; ++stretch) {
            last_ns = stretch->second.first == rank ? last_ns : std::max(last_ns, stretch->second.second);
        }
        return last_ns;
    }

private:
    // From each offset to the next: the rank and the time.
    using Stretches = std::map<int64_t, std::pair<int64_t, int64_t>>;

    Stretches::iterator split(int64_t offset) {
        const auto after = stretches_.upper_bound(offset);
        const auto before = std::prev(after);
        return before->first == offset ? before : stretches_.emplace_hint(after, offset, before->second);
    }

    Stretches stretches_{{0, {none, none}}};
};

// For one file: pairs of a read's time and that of the write that it must follow.
void add_dependences(const std::vector<const Traced *> &strands, std::vector<std::pair<int64_t, int64_t>> &found) {
    int64_t first_read_ns = INT64_MAX;
    int64_t last_read_ns = none;
    Times times;
    for (const Traced *strand : strands) {
        times.add(strand->accesses);
        for (const TracedAccess &access : strand->accesses) {
            first_read_ns = access.writes ? first_read_ns : std::min(first_read_ns, access.at_ns);
            last_read_ns = access.writes ? last_read_ns : std::max(last_read_ns, access.at_ns);
        }
    }
    if (times.written_ns == none || last_read_ns == none) {
        return;
    }
    // A file that is written and then read back has one barrier, which spares following its bytes.
    if (times.written_ns < first_read_ns) {
        found.emplace_back(first_read_ns, times.written_ns);
        return;
    }
    std::vector<std::pair<const TracedAccess *, int64_t>> all;
    for (const Traced *strand : strands) {
        for (const TracedAccess &access : strand->accesses) {
            if (access.bytes > 0 && access.at_ns <= last_read_ns) {
                all.emplace_back(&access, strand->rank);
            }
        }
    }
    std::stable_sort(all.begin(), all.end(), [](auto a, auto b) { return a.first->at_ns < b.first->at_ns; });
    Writers writers;
    for (const auto &[access, rank] : all) {
        if (access->writes) {
            writers.write(*access, rank);
        } else if (const int64_t written_ns = writers.last_write_ns(*access, rank); written_ns != none) {
            found.emplace_back(access->at_ns, written_ns);
        }
    }
}

} // namespace

std::unique_ptr<Cursor> Traced::open(int64_t /*rank*/) const { return std::make_unique<TracedCursor>(*this); }

std::vector<std::shared_ptr<Traced>> strands_of(const TracedFile &file, int64_t ranks) {
    std::vector<std::shared_ptr<Traced>> strands;
    auto team = std::make_shared<std::vector<int64_t>>();
    for (const TracedFile::User &user : file.users) {
        strands.push_back(std::make_shared<Traced>());
        team->push_back(user.rank);
    }
    Times all;
    std::array<bool, 2> used{};
    for (const bool writes : {false, true}) {
        std::vector<std::vector<TracedAccess>> by_user;
        for (const TracedFile::User &user : file.users) {
            std::vector<TracedAccess> &accesses = by_user.emplace_back();
            accesses.reserve(user.segments[writes ? 1 : 0].size());
            for (const auto &[offset, bytes, start_s, end_s] : user.segments[writes ? 1 : 0]) {
                accesses.push_back({to_ns(start_s), to_ns(end_s - start_s), offset, bytes, writes, false});
            }
            used[writes ? 1 : 0] |= !accesses.empty();
        }
        mark_collective(by_user, file.together || team->size() == 1 ? file.collective_calls[writes ? 1 : 0] : 0);
        for (size_t user = 0; user < strands.size(); ++user) {
            all.add(by_user[user]);
            std::vector<TracedAccess> &accesses = strands[user]->accesses;
            accesses.insert(accesses.end(), by_user[user].begin(), by_user[user].end());
        }
    }
    for (size_t user = 0; user < strands.size(); ++user) {
        Traced &strand = *strands[user];
        const auto earlier = [](const TracedAccess &a, const TracedAccess &b) { return a.at_ns < b.at_ns; };
        std::stable_sort(strand.accesses.begin(), strand.accesses.end(), earlier);
        strand.rank = file.users[user].rank;
        strand.sync = file.sync;
        strand.syncs = file.users[user].syncs;
        strand.opening = file.open;
        strand.opening.made = 0;
        strand.opening.access = !used[1] ? Access::read : used[0] ? Access::readwrite : Access::write;
        if (used[1]) {
            strand.opening.set(Flag::create);
        }
        const auto members = file.together ? team : std::make_shared<std::vector<int64_t>>(1, strand.rank);
        if (file.open.api == Api::mpiio && static_cast<int64_t>(members->size()) < ranks) {
            strand.members = members;
            strand.opening.comm = 1;
        }
        Times own;
        own.add(strand.accesses);
        const Times &times = file.together || strand.accesses.empty() ? all : own;
        strand.open_ns = times.first_ns;
        strand.sync_ns = times.written_ns == none ? times.last_ns : times.written_ns;
        strand.close_ns = times.last_ns;
    }
    return strands;
}

std::vector<int64_t> barriers_for(std::vector<const Traced *> strands) {
    const auto by_file = [](const Traced *a, const Traced *b) { return a->opening.file < b->opening.file; };
    std::stable_sort(strands.begin(), strands.end(), by_file);
    std::vector<std::pair<int64_t, int64_t>> dependences;
    for (auto first = strands.begin(); first != strands.end();) {
        const auto last = std::upper_bound(first, strands.end(), *first, by_file);
        if (std::any_of(first, last, [&](const Traced *strand) { return strand->rank != (*first)->rank; })) {
            add_dependences({first, last}, dependences);
        }
        first = last;
    }
    // The latest place for each barrier serves the most later reads.
    std::sort(dependences.begin(), dependences.end());
    std::vector<int64_t> barriers_ns;
    for (const auto &[read_ns, written_ns] : dependences) {
        if (written_ns < read_ns && (barriers_ns.empty() || barriers_ns.back() < written_ns)) {
            barriers_ns.push_back(read_ns - 1);
        }
    }
    return barriers_ns;
}

} // namespace motifdeck::importers::darshan
