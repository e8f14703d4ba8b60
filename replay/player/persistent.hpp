// A deck has only the starts of persistent requests. These caches make each request once and restart it.
#pragma once

#include "player/requests.hpp"

#include <unordered_map>

namespace motifdeck {

class PersistentRequests {
public:
    using Signature = std::array<int64_t, 8>;

    // For sends and receives, which each rank makes by itself. The request is null if it has yet to be made.
    std::shared_ptr<Restartable> own(uint64_t comm, const Signature &signature, size_t bytes);

    // For collective and partitioned requests, which must be made in the same order on every rank that shares them.
    // The choice therefore depends only on the sequence of signatures in the `channel`, never on what has completed.
    // Returns null when the channel has had too many signatures.
    std::shared_ptr<Restartable> shared(uint64_t comm, const Signature &channel, const Signature &signature);

    void forget(uint64_t comm);
    void clear();

private:
    struct Turns {
        std::vector<std::shared_ptr<Restartable>> requests;
        size_t next = 0;
    };
    struct SignatureHash {
        size_t operator()(const Signature &signature) const {
            return std::accumulate(signature.begin(), signature.end(), uint64_t{0},
                                   [](uint64_t hash, int64_t part) { return (hash + part) * 0x9e3779b97f4a7c15U; });
        }
    };
    template <class Value>
    using BySignature = std::unordered_map<Signature, Value, SignatureHash>;

    std::map<uint64_t, BySignature<Turns>> own_;
    std::map<uint64_t, BySignature<BySignature<Turns>>> shared_;
    size_t own_bytes_ = 0;
};

} // namespace motifdeck
