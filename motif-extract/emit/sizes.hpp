// The sizes of messages and of vector collectives' shares. Keys whose transfers meet each other form a class,
// and a class has one value, so that a send and its receive state their size once.
#pragma once

#include "deck/events/source.hpp"
#include "emit/tables.hpp"

namespace motifdeck::extract {

// What a default deck must keep of a transfer's sizes, from the least to the most. `by_owner` is each size,
// in a table with no rows for pairs.
enum class Keep : uint8_t { histogram, total, each, by_owner };

// A key of a line that gives the size of transfers.
struct SizeKey {
    Keep keep = Keep::histogram;
    bool sends = false;
    bool receives = false;
    // A motif's key serves both ends of its messages, so only the senders log them. It may share the value of an
    // earlier key.
    bool is_in_motif = false;
    Id same_as = no_id;
};

class Sizes {
public:
    // A value, and the ranks that it is for if it does not serve all.
    struct Variant {
        std::string text;
        std::vector<int64_t> ranks;
    };

    Sizes(std::vector<SizeKey> keys, const TransferLog &log, int64_t ranks, bool exact, const Progress &progress);

    bool has_summaries() const;
    std::vector<Variant> variants(uint32_t key, Tables &tables);

private:
    struct Class {
        Keep keep = Keep::histogram;
        // Divides every size.
        int64_t unit = 0;
        // Each pair has the number of its row.
        std::vector<PairLabel> pairs;
        std::vector<Runs> rows;
        // The receivers' rows, where they are not the senders'.
        std::vector<std::pair<size_t, Runs>> received;
        // The bytes and messages that each row stands for.
        std::vector<std::pair<int64_t, int64_t>> totals;
        bool is_summarised = false;
        bool is_in_motif = false;
    };
    using Transfer = TransferLog::Transfer;
    using Transfers = TransferLog::Transfers;
    // A class, and a row of it.
    using RowPlace = std::pair<Id, Id>;

    uint32_t class_of(uint32_t key) const;
    void join_keys(Transfers &sent, Transfers &received);
    void add_rows(const Transfers &sent, const Transfers &received, std::vector<RowPlace> &places);
    static std::optional<int64_t> common_size(const Class &whole);
    std::string text_of(const std::vector<PairLabel> &pairs, const std::vector<Runs> &rows, Tables &tables) const;

    std::vector<SizeKey> keys_;
    int64_t ranks_;
    // A union-find forest.
    mutable std::vector<uint32_t> parents_;
    std::vector<Class> classes_;
    std::map<std::pair<uint32_t, bool>, std::vector<Variant>> texts_;
};

} // namespace motifdeck::extract
