// A job's reads and writes as messages to and from storage servers.
//
// Like a parallel file system's client, a rank gathers small accesses until they fill a stripe, or until a sync or a
// close. It then moves them in even parts, to as many servers as they fill stripes, taking the servers in turn. With
// four servers and stripes of 1 MiB, rank 1 sends a 3 MiB write to servers 1, 2 and 3, and its next to 0, 1 and 2.
//
// Trace replayers have no wildcards, so a server cannot answer requests. It learns its transfers from a first pass, and
// posts them all at its start; each then moves when its client posts the other half.
#pragma once

#include "deck/events/source.hpp"
#include "lower/rules.hpp"
#include "lower/spool.hpp"

namespace motifdeck {

struct StorageTransfer {
    int64_t client;
    int64_t server;
    // Its place among the client's transfers.
    int64_t turn;
    int64_t bytes;
    bool writes;
};

class StorageClient {
public:
    StorageClient(const LoweringRules &rules, int64_t rank) : rules_(rules), rank_(rank) {}

    // The transfers that a file operation sets off.
    std::vector<StorageTransfer> follow(const Event &event);
    // Those for what is left at the rank's end.
    std::vector<StorageTransfer> flush();

private:
    void move(bool writes, std::vector<StorageTransfer> &transfers);

    const LoweringRules &rules_;
    int64_t rank_;
    int64_t turn_ = 0;
    int64_t unread_bytes_ = 0;
    int64_t unwritten_bytes_ = 0;
};

// Every transfer, by server.
Spool<StorageTransfer> survey_storage(const Source &source, const LoweringRules &rules, const Progress &progress);

} // namespace motifdeck
