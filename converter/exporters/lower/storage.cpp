#include "lower/storage.hpp"

#include "lower/passes.hpp"

#include <algorithm>
#include <utility>

namespace motifdeck {

void StorageClient::move(bool writes, std::vector<StorageTransfer> &transfers) {
    const int64_t bytes = std::exchange(writes ? unwritten_bytes_ : unread_bytes_, 0);
    const int64_t parts = std::min(rules_.storage_servers, (bytes + rules_.stripe_bytes - 1) / rules_.stripe_bytes);
    for (int64_t part = 0; part < parts; ++part, ++turn_) {
        transfers.push_back({rank_, (rank_ + turn_) % rules_.storage_servers, turn_, (bytes + part) / parts, writes});
    }
}

std::vector<StorageTransfer> StorageClient::follow(const Event &event) {
    if (event.op == Op::close || (event.op == Op::sync && !event.has(Flag::local))) {
        return flush();
    }
    std::vector<StorageTransfer> transfers;
    if (event.op == Op::read || event.op == Op::write) {
        int64_t &gathered = event.op == Op::write ? unwritten_bytes_ : unread_bytes_;
        gathered += event.bytes;
        if (gathered >= rules_.stripe_bytes) {
            move(event.op == Op::write, transfers);
        }
    }
    return transfers;
}

std::vector<StorageTransfer> StorageClient::flush() {
    std::vector<StorageTransfer> transfers;
    move(false, transfers);
    move(true, transfers);
    return transfers;
}

Spool<StorageTransfer> survey_storage(const Source &source, const LoweringRules &rules, const Progress &progress) {
    Spool<StorageTransfer> by_server(rules.storage_servers);
    const auto note = [&](const std::vector<StorageTransfer> &transfers) {
        for (const StorageTransfer &transfer : transfers) {
            by_server.add(transfer.server, transfer);
        }
    };
    for (int64_t rank = 0; rank < source.info().ranks; ++rank) {
        StorageClient client(rules, rank);
        for_each_event(source, rank, progress, "Finding the I/O",
                       [&](const Event &event) { note(client.follow(event)); });
        note(client.flush());
    }
    return by_server;
}

} // namespace motifdeck
