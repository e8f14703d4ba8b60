#include "emit/sizes.hpp"

#include "emit/rank_formulas.hpp"
#include "emit/summaries.hpp"
#include "transfers.hpp"

#include <cmath>
#include <numeric>
#include <tuple>

namespace motifdeck::extract {

namespace {

// Rows this short are worth keeping as they are.
constexpr size_t most_exact_runs = 4;
// But not if they drift: each size stays for this many messages, on average, and none starts the row again.
constexpr int64_t fewest_in_drift = 8;

// One end's transfers in one class.
struct End {
    Runs sizes;
    uint64_t channels = 0;
};

// The sizes by one end of the pair, if each pair has one size and that end decides it.
std::optional<std::vector<RankValue>> sizes_by(const std::vector<PairLabel> &pairs, const std::vector<Runs> &rows,
                                               int32_t PairLabel::*end) {
    std::map<int64_t, int64_t> sizes;
    for (const PairLabel &pair : pairs) {
        const Runs &runs = rows[pair.number];
        if (runs.size() > 1 || pair.*end == none ||
            sizes.try_emplace(pair.*end, runs[0].value).first->second != runs[0].value) {
            return std::nullopt;
        }
    }
    std::vector<RankValue> values;
    values.reserve(sizes.size());
    for (const auto &[rank, size] : sizes) {
        values.push_back({rank, size});
    }
    return values;
}

// Ranks that see the same sizes for each owner's block.
struct Viewers {
    std::vector<int64_t> ranks;
    // By owner: its row.
    std::map<int32_t, Id> blocks;
};

std::vector<Viewers> group_viewers(const std::vector<PairLabel> &pairs, const std::vector<Runs> &rows) {
    std::map<int64_t, std::vector<PairLabel>> by_viewer;
    for (const PairLabel &pair : pairs) {
        by_viewer[pair.dst].push_back(pair);
    }
    std::vector<Viewers> groups;
    for (const auto &viewer : by_viewer) {
        auto group = std::find_if(groups.begin(), groups.end(), [&](const Viewers &others) {
            return std::all_of(viewer.second.begin(), viewer.second.end(), [&](const PairLabel &pair) {
                const auto known = others.blocks.find(pair.src);
                return known == others.blocks.end() || hash_runs(rows[known->second]) == hash_runs(rows[pair.number]);
            });
        });
        group = group == groups.end() ? groups.emplace(group) : group;
        group->ranks.push_back(viewer.first);
        for (const PairLabel &pair : viewer.second) {
            group->blocks[pair.src] = pair.number;
        }
    }
    return groups;
}

} // namespace

Sizes::Sizes(std::vector<SizeKey> keys, const TransferLog &log, int64_t ranks, bool exact, const Progress &progress)
    : keys_(std::move(keys)), ranks_(ranks), parents_(keys_.size()), classes_(keys_.size()) {
    for (uint32_t key = 0; key < keys_.size(); ++key) {
        parents_[key] = std::min(key, keys_[key].same_as);
    }
    const auto each_history = [&](const auto &visit) {
        Transfers sent;
        Transfers received;
        for (Id history = 0; history < log.histories(); ++history) {
            if (history % 256 == 0) {
                progress("Matching sizes", history, static_cast<int64_t>(log.histories()));
            }
            log.read(history, sent, received);
            visit(sent, received);
        }
    };
    each_history([&](Transfers &sent, Transfers &received) { join_keys(sent, received); });
    for (uint32_t key = 0; key < keys_.size(); ++key) {
        Class &whole = classes_[class_of(key)];
        whole.keep = std::max({whole.keep, keys_[key].keep, exact ? Keep::each : Keep::histogram});
        whole.unit = std::gcd(whole.unit, classes_[key].unit);
        whole.is_in_motif = keys_[key].is_in_motif;
    }
    std::vector<RowPlace> places;
    // By history: where its rows begin among those.
    std::vector<Id> starts = {0};
    each_history([&](const Transfers &sent, const Transfers &received) {
        add_rows(sent, received, places);
        starts.push_back(static_cast<Id>(places.size()));
    });
    for (const PairLabel &pair : log.pairs()) {
        for (Id at = starts[pair.number]; at < starts[pair.number + 1]; ++at) {
            classes_[places[at].first].pairs.push_back({pair.src, pair.dst, places[at].second});
        }
    }
    for (Class &whole : classes_) {
        const bool may_merge = whole.is_summarised && whole.keep == Keep::histogram && whole.received.empty();
        if (const auto size = may_merge ? common_size(whole) : std::nullopt) {
            whole.pairs.resize(1);
            whole.rows = {{{*size, 1}}};
        }
    }
}

// One size for a class whose pairs are all within the tolerance of it.
std::optional<int64_t> Sizes::common_size(const Class &whole) {
    double bytes = 0;
    double count = 0;
    for (const PairLabel &pair : whole.pairs) {
        bytes += static_cast<double>(whole.totals[pair.number].first);
        count += static_cast<double>(whole.totals[pair.number].second);
    }
    const int64_t size = std::llround(bytes / count / static_cast<double>(whole.unit)) * whole.unit;
    for (size_t at = 0; at < whole.rows.size(); ++at) {
        const auto [row_bytes, row_count] = whole.totals[at];
        if (whole.rows[at].size() > 1 || size_bucket(whole.rows[at][0].value) != size_bucket(size) ||
            static_cast<double>(std::abs(size * row_count - row_bytes)) >
                size_tolerance * static_cast<double>(row_bytes)) {
            return std::nullopt;
        }
    }
    return size;
}

uint32_t Sizes::class_of(uint32_t key) const {
    while (parents_[key] != key) {
        key = parents_[key] = parents_[parents_[key]];
    }
    return key;
}

void Sizes::join_keys(Transfers &sent, Transfers &received) {
    for (const Transfer &transfer : sent.empty() ? received : sent) {
        int64_t &unit = classes_[transfer.key].unit;
        unit =
            unit == transfer.bytes || (unit != 0 && transfer.bytes % unit == 0) ? unit : std::gcd(unit, transfer.bytes);
    }
    if (!received.empty() && !std::equal(sent.begin(), sent.end(), received.begin(), received.end(),
                                         [](const Transfer &a, const Transfer &b) { return a.channel == b.channel; })) {
        for (Transfers *transfers : {&sent, &received}) {
            std::stable_sort(transfers->begin(), transfers->end(),
                             [](const Transfer &a, const Transfer &b) { return a.channel < b.channel; });
        }
    }
    for (auto send = sent.begin(), receive = received.begin(); send != sent.end() && receive != received.end();) {
        if (send->channel == receive->channel) {
            const uint32_t joined = class_of(receive++->key);
            parents_[class_of(send++->key)] = joined;
        } else {
            ++(send->channel < receive->channel ? send : receive);
        }
    }
}

void Sizes::add_rows(const Transfers &sent, const Transfers &received, std::vector<RowPlace> &places) {
    Numbering numbers;
    std::vector<std::tuple<uint32_t, End, End>> ends;
    for (const Transfers *transfers : {&sent, &received}) {
        for (const Transfer &transfer : *transfers) {
            const uint32_t whole = class_of(transfer.key);
            const auto [number, is_new] = numbers(whole * hash_factor(0));
            auto &pair = is_new ? ends.emplace_back(whole, End(), End()) : ends[number];
            End &end = transfers == &sent ? std::get<1>(pair) : std::get<2>(pair);
            append(end.sizes, transfer.bytes);
            end.channels = chain(end.channels, transfer.channel);
        }
    }
    for (auto &[number, sender, receiver] : ends) {
        Class &whole = classes_[number];
        const bool is_one_ended = sender.sizes.empty() || receiver.sizes.empty();
        if (sender.sizes.empty()) {
            sender = receiver;
        } else if (receiver.sizes.empty()) {
            receiver = sender;
        }
        auto &[bytes, count] = whole.totals.emplace_back();
        for (const Run &run : sender.sizes) {
            bytes += run.value * run.times;
            count += run.times;
        }
        const bool same_sizes = hash_runs(sender.sizes) == hash_runs(receiver.sizes);
        // Sizes may move between transfers only if the nth sent is the nth received.
        const bool in_step = same_sizes && sender.channels == receiver.channels && (!is_one_ended || whole.is_in_motif);
        const int64_t unit = std::max<int64_t>(whole.unit, 1);
        Runs row = shortest_cycle(sender.sizes);
        const bool drifts = in_step && row.size() > 2 && row.size() == sender.sizes.size() &&
                            count >= fewest_in_drift * static_cast<int64_t>(row.size());
        if ((row.size() > most_exact_runs || drifts || !same_sizes) && whole.keep == Keep::histogram) {
            const BucketMeans means(sender.sizes, unit);
            row = means(sender.sizes);
            row = shortest_cycle(in_step ? gather_equal_sizes(level_buckets(row, unit)) : row);
            receiver.sizes = means(receiver.sizes);
            whole.is_summarised = true;
        } else if (row.size() > 2 * most_exact_runs && whole.keep == Keep::total && in_step) {
            row = shortest_cycle(gather_equal_sizes(level_buckets(sender.sizes, unit), most_exact_runs));
            whole.is_summarised = true;
        }
        if (!same_sizes) {
            if (Runs other = shortest_cycle(receiver.sizes); hash_runs(other) != hash_runs(row)) {
                whole.received.emplace_back(whole.rows.size(), std::move(other));
            }
        }
        row.shrink_to_fit();
        places.emplace_back(number, whole.rows.size());
        whole.rows.push_back(std::move(row));
    }
}

bool Sizes::has_summaries() const {
    return std::any_of(classes_.begin(), classes_.end(), [](const Class &whole) { return whole.is_summarised; });
}

std::string Sizes::text_of(const std::vector<PairLabel> &pairs, const std::vector<Runs> &rows, Tables &tables) const {
    for (const auto &[end, name] : {std::pair(&PairLabel::src, "src"), std::pair(&PairLabel::dst, "dst")}) {
        const auto sizes = sizes_by(pairs, rows, end);
        if (const auto formula = sizes ? rank_formula(*sizes, ranks_, Number::amount, name) : std::nullopt) {
            return *formula;
        }
    }
    return tables.add("bytes", pairs, rows);
}

std::vector<Sizes::Variant> Sizes::variants(uint32_t key, Tables &tables) {
    const Class &whole = classes_[class_of(key)];
    const bool own_table = !keys_[key].sends && !whole.received.empty();
    std::vector<Variant> &result = texts_[{class_of(key), own_table}];
    if (!result.empty()) {
        return result;
    }
    if (whole.keep == Keep::by_owner) {
        for (Viewers &viewers : group_viewers(whole.pairs, whole.rows)) {
            std::vector<PairLabel> owners;
            std::vector<Runs> rows;
            for (const auto &[owner, row] : viewers.blocks) {
                owners.push_back({owner, none, static_cast<Id>(rows.size())});
                rows.push_back(whole.rows[row]);
            }
            result.push_back({text_of(owners, rows, tables), std::move(viewers.ranks)});
        }
    } else if (own_table) {
        std::vector<Runs> rows = whole.rows;
        for (const auto &[at, runs] : whole.received) {
            rows[at] = runs;
        }
        result.push_back({text_of(whole.pairs, rows, tables), {}});
    } else {
        result.push_back({text_of(whole.pairs, whole.rows, tables), {}});
    }
    return result;
}

} // namespace motifdeck::extract
